//! The models, the tools and the rules around a conversation that the engine runs.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::{ConnectedModel, Transcript, fault_of_every_request};
use crate::check::{Finding, FindingKind, Output};
use crate::dataset::{Case, CaseKey};
use crate::engine::{
    Agent, AgentError, Cause, Console, Context, Event, Limits, Logged, OnToolError, Session, Setting, SuiteModel,
};
use crate::error::Problem;
use crate::model::store::Asking;
use crate::model::{ModelError, Stop, ToolCall};
use crate::project::{Project, Suite};
use crate::report::{Outcome, Sample, StoredMessage};
use crate::tool::{CaseContext, CaseTools, ToolSet};

/// What one sample may take, unless the config allows more calls to tools.
const SAMPLE_LIMITS: Limits = Limits { steps: 10_000, calls: 200, tool_calls: 8, bytes: 64 << 20 };

#[derive(Clone)]
pub(crate) struct Harness {
    suite_id: String,
    /// The suite's own model.
    pub(crate) model: ConnectedModel,
    /// The other models that its flow names.
    pub(crate) flow_models: Vec<ConnectedModel>,
    pub(crate) tools: Option<Arc<ToolSet>>,
    /// The schema that the provider is to hold the answer to.
    output_schema: Option<Arc<Value>>,
    pub(crate) unwrap_json: bool,
    stops_at_tool_call: bool,
    max_tool_calls: Option<usize>,
    on_tool_error: OnToolError,
    /// Hears each conversation as it happens.
    pub(crate) listener: Option<Arc<dyn Fn(Event) + Send + Sync>>,
}

/// What belongs to one sample alone. Its grading shares this with its conversation.
pub(crate) struct SampleScope {
    /// Which sample it is, and the account of its calls.
    pub(crate) asking: Arc<Asking>,
    pub(crate) tools: Option<Arc<CaseTools>>,
}

/// A conversation that is ready to start.
pub(super) struct ConversationStart {
    pub(super) agent: Agent,
    pub(super) session: Session,
    /// The system message that the transcript leaves out.
    pub(super) known_prompt: String,
}

impl Harness {
    pub(crate) fn new(
        project: &Project,
        suite: &Suite,
        model: ConnectedModel,
        flow_models: Vec<ConnectedModel>,
        tools: Option<Arc<ToolSet>>,
    ) -> Self {
        let runner = &project.config.tool_runner;
        let harness = Self {
            suite_id: suite.config.id.clone(),
            model,
            flow_models,
            tools,
            output_schema: None,
            unwrap_json: false,
            stops_at_tool_call: suite.config.stop_at_tool_call,
            max_tool_calls: runner.max_tool_calls_per_case,
            on_tool_error: runner.on_error.unwrap_or(OnToolError::Fail),
            listener: None,
        };
        harness.with_output_rules_of(suite)
    }

    /// The same, asking for its answer and reading it as this suite does.
    pub(crate) fn with_output_rules_of(self, suite: &Suite) -> Self {
        let schema = suite.grader.schema.as_ref().filter(|_| suite.config.structured_output);
        let output_schema = schema.map(|schema| Arc::clone(&schema.source));
        Self { output_schema, unwrap_json: suite.config.unwrap_json, ..self }
    }

    /// Every model whose answers are under test, with the suite's own first.
    pub(crate) fn models(&self) -> impl Iterator<Item = &ConnectedModel> {
        std::iter::once(&self.model).chain(&self.flow_models)
    }

    /// `stubs` are the results that stand in for some of the tools.
    pub(crate) fn scope_for(&self, asking: Arc<Asking>, stubs: Option<Arc<Map<String, Value>>>) -> SampleScope {
        let tools = self.tools.as_ref().map(|tools| Arc::new(tools.for_case(self.context_of(&asking), stubs)));
        SampleScope { asking, tools }
    }

    /// What the user's functions are told of the sample that they serve.
    pub(super) fn context_of(&self, asking: &Asking) -> CaseContext {
        CaseContext {
            suite_id: self.suite_id.clone(),
            hashed_case_id: CaseKey::of(&asking.draw.case).into(),
            raw_case_id: asking.draw.case.clone(),
            provider: self.model.target.provider.clone(),
            model: self.model.target.identity.model.clone(),
        }
    }

    /// The models and tools for one sample's agent, which file their replies and calls under that sample.
    pub(crate) fn setting(&self, scope: &SampleScope) -> Setting {
        let for_engine = |connected: &ConnectedModel| SuiteModel {
            model: connected.for_sample(&scope.asking),
            params: Arc::clone(&connected.target.params),
            tool_choice: connected.target.settings.tool_choice,
            parallel_tool_calls: connected.target.settings.parallel_tool_calls,
        };
        Setting {
            models: self.models().map(for_engine).collect(),
            tools: scope.tools.clone().map(|tools| tools as _),
            attachments: Vec::new(),
            output_schema: self.output_schema.clone(),
            max_tool_calls: self.max_tool_calls,
            on_tool_error: Some(self.on_tool_error),
            // Only a sample stops there. A chat goes on.
            stops_at_tool_call: false,
            unwrap_json: self.unwrap_json,
            seed: Some(CaseKey::of(&scope.asking.draw.case).0),
            limits: None,
            console: Some(Arc::new(NoTerminal)),
        }
    }

    fn limits(&self) -> Limits {
        let tool_calls = self.max_tool_calls.unwrap_or(SAMPLE_LIMITS.tool_calls);
        // Each call to a tool takes a call to the model, and the answer takes one more.
        let calls = SAMPLE_LIMITS.calls.max(tool_calls.saturating_add(1));
        Limits { tool_calls, calls, ..SAMPLE_LIMITS }
    }

    /// Runs the conversation to its end. An error means that no other case could run either.
    pub(super) async fn converse(
        &self,
        opening: ConversationStart,
        case: &Case,
        scope: &SampleScope,
        read_output: impl FnOnce(&Session, &Context) -> Result<Output, Cause>,
    ) -> Result<Transcript, Problem> {
        let attachments = case.attachments().iter().map(|file| file.read()).collect::<Result<_, _>>()?;
        let stops_at_tool_call = self.stops_at_tool_call;
        let setting = Setting { limits: Some(self.limits()), attachments, stops_at_tool_call, ..self.setting(scope) };
        let mut context = Context::new(setting).with_log();
        if let Some(listener) = &self.listener {
            context = context.with_sink(Arc::clone(listener));
        }

        let began = Instant::now();
        let ended = context.execute(&opening.agent, opening.session).await;
        let account = scope.asking.settle();
        let latency = began.elapsed().saturating_sub(account.time_held_back) + account.time_saved;
        let spending = context.spending();

        let (output, session) = match ended {
            Ok(session) => (read_output(&session, &context), session),
            Err(AgentError { cause, session }) => (Err(cause), session),
        };
        let output = context.calls_stopped_at().map_or(output, |calls| Ok(output_of_calls(&calls)));
        let (output, failure) = match output {
            Ok(output) => (Some(output), None),
            Err(cause) => (None, Some(self.finding_for(cause, &session)?)),
        };
        let outage = spending.outage.map(|cause| Finding::new(FindingKind::Outage, cause));
        let store = |logged: Logged| StoredMessage {
            note: logged.note.map(str::to_owned),
            ..StoredMessage::new(&logged.message, &opening.known_prompt)
        };
        // An agent may have asked a model of its own, whose price nobody knows.
        let is_every_call_priced = account.all.calls == u64::from(spending.replies);
        let sample = Sample {
            findings: outage.or(failure).into_iter().collect(),
            warnings: session.warnings().to_vec(),
            latency_ms: latency.as_millis() as u64,
            calls: spending.replies,
            usage: spending.usage,
            cost_usd: account.all.cost_usd.filter(|_| is_every_call_priced),
            saved: account.all.saved,
            batched: account.is_batched,
            model_version: spending.model_version,
            messages: context.take_log().into_iter().map(store).collect(),
            ..Sample::new(Outcome::Error)
        };
        let used_the_cache = account.paid != account.all;
        let paid = if used_the_cache { account.paid } else { sample.bill() };
        Ok(Transcript { sample, output, paid })
    }

    pub(crate) fn last_answer(&self, session: &Session) -> Result<Output, Cause> {
        let answer = session.last_answer().ok_or_else(|| Stop::NoAnswer("the assistant never spoke".to_owned()))?;
        Ok(match &answer.structured {
            Some(value) => Output::of(value.clone()),
            None => Output::read(&answer.text(), self.unwrap_json),
        })
    }

    /// Why this sample has no answer, or as an error, why no other would have one either.
    pub(crate) fn finding_for(&self, cause: Cause, session: &Session) -> Result<Finding, Problem> {
        let message = cause.to_string();
        let kind = match &cause {
            Cause::Setup(_) => return Err(Problem::new(message).hint("correct the agent")),
            Cause::Model(ModelError::Unavailable { .. }) => FindingKind::Outage,
            Cause::Model(error) => match fault_of_every_request(error, &self.provider_names()) {
                Some(problem) => return Err(problem),
                None => FindingKind::Rejected,
            },
            Cause::Stopped(Stop::CutOff(_)) => FindingKind::CutOff,
            Cause::Stopped(Stop::Refused(_)) => FindingKind::Refusal,
            Cause::Stopped(Stop::NoAnswer(_)) => FindingKind::NoAnswer,
            Cause::TooManyToolCalls(_) => FindingKind::TooManyCalls,
            Cause::Invalid { .. } => FindingKind::Validation,
            Cause::MissingVar(_) | Cause::EndOfInput | Cause::Type(_) | Cause::Limit(_) | Cause::Other(_) => {
                FindingKind::Flow
            }
            Cause::Tool(error) => {
                let result = session.last_message().and_then(|message| message.tool_result.as_ref());
                let tool = result.map_or("", |result| &result.call.name);
                return Ok(Finding::new(FindingKind::Tool, format!("{}: {message}", error.kind.code())).at(tool));
            }
        };
        Ok(Finding::new(kind, message))
    }

    /// For a hint that puts backticks around it. An error does not say which of a flow's providers it came from.
    fn provider_names(&self) -> String {
        let providers: IndexSet<&str> = self.models().map(|model| model.target.provider.as_str()).collect();
        providers.into_iter().collect::<Vec<_>>().join("` or `")
    }
}

/// A sample that stops at its calls has no answer, so they are its output.
fn output_of_calls(calls: &[ToolCall]) -> Output {
    Output::of(calls.iter().map(|call| serde_json::json!({"name": call.name, "args": call.arguments})).collect())
}

struct NoTerminal;

#[async_trait::async_trait]
impl Console for NoTerminal {
    async fn ask(&self, _: Option<&str>, _: &str, _: &Session) -> Result<Option<String>, Cause> {
        Err(Cause::Setup("a `cli` source needs a person at a terminal, and a suite has none".to_owned()))
    }
}
