//! Asks a model for its reasoning, and records it.

use serde_json::Value;

use super::prompts::with_context;
use super::{
    Abort, Change, Client, Decision, Prompts, Reasoning, Stage, Status, Subject, Trace, TraceError, TraceHandle,
    extract, format_decision_prompt, submitted,
};
use crate::engine::source::verbatim;
use crate::engine::{Agent, Llm};

/// One decision, which may take several questions to a model.
///
/// ```
/// use promptmgr::engine::Llm;
/// use promptmgr::model::ScriptedModel;
/// use promptmgr::trace::{Client, ConsoleSink, TracedAgent};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let llm = Llm::new(ScriptedModel::new().say(r#"{"steps": [{"title": "Low risk"}], "decision": {"action": "approve"}}"#));
/// let mut agent = TracedAgent::new(Client::with_sink(ConsoleSink::new()), "claims", "C-17");
/// agent.start().await?;
/// agent.chat(&llm, "Pay the claim?", &[("amount", 120.into())]).await?;
/// let trace = agent.end().await?;
/// assert_eq!(trace.stats().categories, ["risk_assessment"]);
/// # Ok(()) }
/// ```
#[must_use]
pub struct TracedAgent {
    client: Client,
    subject: Subject,
    use_structured_prompt: bool,
    use_argument_prompt: bool,
    own_prompts: Prompts,
    /// With the prompts that the sink asked for.
    started: Option<(TraceHandle, Prompts)>,
    chats: usize,
    last: Option<(String, Reasoning)>,
    decision: Option<Decision>,
}

impl TracedAgent {
    /// An agent that asks for steps and a decision as JSON.
    pub fn new(client: Client, workflow_id: impl Into<String>, entity_id: impl Into<String>) -> Self {
        let workflow_id = workflow_id.into();
        Self {
            client,
            subject: Subject::new(&workflow_id, &workflow_id, "decision", entity_id),
            use_structured_prompt: true,
            use_argument_prompt: false,
            own_prompts: Prompts::default(),
            started: None,
            chats: 0,
            last: None,
            decision: None,
        }
    }

    /// Says who decides. The default is the workflow's id.
    pub fn agent_id(mut self, id: impl Into<String>) -> Self {
        self.subject.agent_id = id.into();
        self
    }

    /// Says what sort of thing is decided on. The default is `decision`.
    pub fn entity_type(mut self, entity_type: impl Into<String>) -> Self {
        self.subject.entity_type = entity_type.into();
        self
    }

    /// Names the trace for people.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { subject: self.subject.title(title), ..self }
    }

    /// With this and the argument prompt off, the model gets no instructions.
    pub fn use_structured_prompt(self, use_structured_prompt: bool) -> Self {
        Self { use_structured_prompt, ..self }
    }

    /// Asks for a tree of arguments. It wins over the structured prompt.
    pub fn use_argument_prompt(self, use_argument_prompt: bool) -> Self {
        Self { use_argument_prompt, ..self }
    }

    /// Uses these instructions, whatever the server offers.
    pub fn prompts(self, own_prompts: Prompts) -> Self {
        Self { own_prompts, ..self }
    }

    /// Opens the trace, unless it is open, and gives its handle, through which more can be added.
    pub async fn start(&mut self) -> Result<&mut TraceHandle, TraceError> {
        let started = match self.started.take() {
            Some(started) => started,
            None => {
                let mut handle = self.client.draft(self.subject.clone());
                handle.start().await.map(|prompts| (handle, prompts))?
            }
        };
        Ok(&mut self.started.insert(started).0)
    }

    /// Asks one question, records the reasoning in the reply, and gives the reply. The model does not see earlier
    /// chats. Where the sink fails now, [`end`](Self::end) sends the reasoning again.
    pub async fn chat(&mut self, llm: &Llm, message: &str, context: &[(&str, Value)]) -> Result<String, TraceError> {
        self.start().await?.check_active()?;
        let stage = match (self.use_argument_prompt, self.use_structured_prompt) {
            (true, _) => Stage::Argument,
            (false, true) => Stage::Structured,
            (false, false) => Stage::Passive,
        };
        let overrides: Vec<_> =
            [&self.own_prompts].into_iter().chain(self.started.iter().map(|(_, theirs)| theirs)).collect();
        let opening = match stage.instructions(&overrides) {
            Some(words) => {
                Agent::new().system(verbatim(words)).user(verbatim(format_decision_prompt(message, context)))
            }
            None => Agent::new().user(verbatim(with_context(message, context))),
        };
        let session = opening.assistant(llm.clone()).run().await?;
        let reply = session.last_text().to_string();
        let calls = session.messages().flat_map(|said| &said.tool_calls);
        let reasoning = extract(submitted(calls).as_ref().unwrap_or(&reply));
        self.chats += 1;
        let prefix = if self.chats == 1 { String::new() } else { format!("c{}_", self.chats) };
        self.decision = reasoning.decision.clone().or(self.decision.take());
        self.last = Some((reply.clone(), reasoning.clone()));
        let handle = self.start().await?;
        handle.queue_reasoning(reasoning, &prefix);
        handle.send().await.err().iter().for_each(TraceError::warn);
        Ok(reply)
    }

    /// What was found in the last reply.
    pub fn extracted_reasoning(&self) -> Option<&Reasoning> {
        self.last.as_ref().map(|(_, reasoning)| reasoning)
    }

    fn reply(&self) -> Option<String> {
        self.last.as_ref().map(|(reply, _)| reply.clone())
    }

    /// The trace so far, to export or to measure.
    pub fn trace(&self) -> Trace {
        let draft = || self.client.draft(self.subject.clone()).trace();
        let mut trace = self.started.as_ref().map_or_else(draft, |(handle, _)| handle.trace());
        trace.reasoning.decision = trace.reasoning.decision.or_else(|| self.decision.clone());
        trace.reply = self.reply();
        trace
    }

    /// Seals the trace with the last decision, or with the action `completed` if there was none.
    pub async fn end(&mut self) -> Result<Trace, TraceError> {
        let (decision, reply) = (self.decision.clone(), self.reply());
        self.start().await?.conclude(decision, reply).await
    }

    /// Ends the trace without a decision.
    pub async fn abort(&mut self, reason: &str) -> Result<(), TraceError> {
        let abort = Abort { reason: Some(reason.to_owned()), reply: self.reply() };
        self.start().await?.write(Change::Aborted(abort)).await
    }
}

/// Runs some work inside a trace, which is sealed if the work succeeds, and aborted with its error if not.
///
/// ```
/// use promptmgr::engine::Llm;
/// use promptmgr::model::ScriptedModel;
/// use promptmgr::trace::{Client, ConsoleSink, TracedAgent, traced};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let llm = Llm::new(ScriptedModel::new().say("- Low risk\n\nApproved."));
/// let agent = TracedAgent::new(Client::with_sink(ConsoleSink::new()), "claims", "C-17");
/// let (reply, trace) = traced(agent, async |agent| agent.chat(&llm, "Pay the claim?", &[]).await).await?;
/// assert_eq!(trace.reply, Some(reply));
/// # Ok(()) }
/// ```
pub async fn traced<T, E: From<TraceError> + std::fmt::Display>(
    mut agent: TracedAgent,
    work: impl AsyncFnOnce(&mut TracedAgent) -> Result<T, E>,
) -> Result<(T, Trace), E> {
    agent.start().await?;
    let result = work(&mut agent).await;
    let is_open = agent.start().await?.get_status() == Status::Active;
    let ended = match result.as_ref().map(drop).map_err(E::to_string) {
        _ if !is_open => Ok(()),
        Ok(()) => agent.end().await.map(drop),
        Err(reason) => agent.abort(&reason).await,
    };
    // The work's result is paid for, and must not be lost to a sink that is down.
    ended.err().iter().for_each(TraceError::warn);
    result.map(|value| (value, agent.trace()))
}
