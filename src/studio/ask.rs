//! Asks a model about a context box. A reply and a preview differ only in where the request goes.

use std::sync::Arc;

use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;

use super::assemble::{Piece, messages_of};
use super::graph::Graph;
use super::models::Reached;
use super::names::ROOT;
use super::reply_facts::Question;
use super::thread::CaseLink;
use super::{Result, Studio, aside};
use crate::engine::{Event, Session, Vars};
use crate::model::{Role, Sampling, ToolMode};
use crate::report::{Sample, take_secrets_out};
use crate::run::Rehearsal;
use crate::server::Refusal;

const MAX_ROUNDS: usize = 8;
const MAX_TOOL_CALLS: usize = 128;

pub(super) struct Asking<'a> {
    pub(super) studio: &'a Arc<Studio>,
    pub(super) graph: &'a Graph,
    pub(super) pieces: &'a [Piece],
    pub(super) reached: Reached,
    pub(super) is_a_preview: bool,
    pub(super) stop: CancellationToken,
}

/// What a case's thread gets back.
#[derive(Clone)]
pub(super) struct Rehearsed {
    pub(super) sample: Sample,
    pub(super) question: Question,
}

impl Asking<'_> {
    /// With tools as JSON, only the whole reply shows whether it is a call or the answer.
    pub(super) fn comes_whole(&self) -> Result<bool> {
        let has_tools = match &self.graph.thread.case {
            Some(case) => self.studio.project_of(case)?.suite(&case.suite)?.has_tools(),
            None => !self.studio.settings()?.usable_tools(&self.graph.thread).is_empty(),
        };
        Ok(has_tools && self.reached.target.identity.tool_mode == ToolMode::Json)
    }

    pub(super) async fn run(self, hear: impl Fn(Event) + Send + Sync + 'static) -> Result<Option<Rehearsed>> {
        match &self.graph.thread.case {
            Some(case) => self.rehearse(case, hear).await.map(Some),
            None => self.chat(hear).await.map(|()| None),
        }
    }

    async fn chat(mut self, hear: impl Fn(Event)) -> Result<()> {
        let settings = self.studio.settings()?;
        let sampling =
            Sampling { temperature: settings.temperature, max_tokens: settings.max_tokens, ..Sampling::default() };
        sampling.remove_from(Arc::make_mut(&mut self.reached.target.params));
        let mut llm = self.reached.llm().max_rounds(MAX_ROUNDS).max_tool_calls(MAX_TOOL_CALLS);
        if let Some(temperature) = sampling.temperature {
            llm = llm.temperature(temperature);
        }
        if let Some(limit) = sampling.max_tokens {
            llm = llm.max_tokens(limit);
        }
        for name in settings.usable_tools(&self.graph.thread) {
            for tool in name.tools(self.studio, &self.graph.listing) {
                llm = llm.add_tool(tool);
            }
        }
        let mut events = llm.stream(Session::<Vars>::create(Vars::default(), messages_of(self.pieces)));
        while let Some(event) = events.next().await {
            hear(event.map_err(|error| Refusal::because(error.to_string()))?);
        }
        Ok(())
    }

    async fn rehearse(self, case: &CaseLink, hear: impl Fn(Event) + Send + Sync + 'static) -> Result<Rehearsed> {
        let project = self.studio.project_of(case)?;
        let (root, said): (Vec<&Piece>, Vec<&Piece>) = self.pieces.iter().partition(|piece| piece.node == Some(ROOT));
        if !self.graph.thread.blocks.iter().any(|block| block.node() == Some(ROOT)) {
            return Err(Refusal::because("a case's thread needs its system prompt in the context; add it back"));
        }
        let prompt = root.first().map(|root| root.text.clone()).unwrap_or_default();
        let input = said.iter().find(|piece| piece.role == Role::User).map_or(&case.input, |piece| &piece.text).clone();
        // A preview's new message has no node yet, and would go under the active one.
        let parent_of =
            |piece: &Piece| piece.node.map_or(Some(self.graph.thread.active), |id| self.graph.nodes.get(&id)?.parent);
        let is_the_case = matches!(said.as_slice(), [only] if only.role == Role::User && parent_of(only) == Some(ROOT));
        let question = match is_the_case {
            true => {
                Question::Input { label: case.label_for(&prompt, &input), input: input.clone(), prompt: prompt.clone() }
            }
            false => Question::FollowUp,
        };
        let rehearsal = Rehearsal {
            suite_id: case.suite.clone(),
            case_id: case.case_id.clone(),
            prompt,
            input,
            follow_up: (!is_the_case).then(|| messages_of(said)),
            target: self.reached.target,
            model: self.reached.model,
            may_ask_other_models: !self.is_a_preview,
        };
        let stop = self.stop;
        let drawn = aside(async move || {
            let sample = stop.run_until_cancelled(rehearsal.run(&project, hear)).await;
            Ok(sample.ok_or_else(|| Refusal::because("stopped"))??)
        });
        let mut sample = drawn.await?;
        take_secrets_out(&mut sample);
        Ok(Rehearsed { sample, question })
    }
}

impl CaseLink {
    /// As in `v1.2.0, edited`.
    fn label_for(&self, prompt: &str, input: &str) -> String {
        let name = self.path.clone().unwrap_or_else(|| format!("v{}", self.version));
        let edited = if prompt == self.prompt { "" } else { ", edited" };
        let another_input = if input == self.input { "" } else { ", another input" };
        format!("{name}{edited}{another_input}")
    }
}
