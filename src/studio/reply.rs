//! One reply, from its first word to its node. It goes on whether or not a page is open.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::assemble::Piece;
use super::graph::Graph;
use super::names::{ModelName, NodeId, ROOT, ThreadId};
use super::progress::Live;
use super::thread::{Answered, CaseLink, Node};
use super::{Result, Studio, aside, now, view};
use crate::engine::{Event, Session, Vars};
use crate::lock::lock;
use crate::model::{Message, Role, Sampling};
use crate::report::{Sample, StoredMessage, take_secrets_out};
use crate::run::Rehearsal;
use crate::server::Refusal;

const MAX_ROUNDS: usize = 8;
const MAX_TOOL_CALLS: usize = 128;
/// How often the pages hear of a reply at most. A long one is told less often, since all of it is sent each time.
const PACE: Duration = Duration::from_millis(50);
const KEEP_EVERY: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Job {
    pub(super) studio: Arc<Studio>,
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
    pub(super) model: ModelName,
}

enum Ending {
    Said,
    /// With how many of its messages were given to it, and if it was graded, which prompt it answered.
    Rehearsed(Box<Sample>, usize, Option<Answered>),
}

impl Job {
    fn live<T>(&self, look: impl FnOnce(&mut Live) -> T) -> Option<T> {
        lock(&self.studio.live).get_mut(&(self.thread, self.node)).map(look)
    }

    pub(super) async fn run(self, asked: Result<Arc<(Vec<Piece>, Graph)>>) {
        let (began, stop) = (Instant::now(), self.live(|live| live.stop.clone()).unwrap_or_default());
        let work = async {
            let asked = asked?;
            let (pieces, graph) = &*asked;
            match &graph.thread.case {
                Some(case) => self.rehearse(case, pieces, graph, stop.clone()).await,
                None => self.chat(pieces, graph).await,
            }
        };
        let ending = tokio::select! {
            biased;
            () = stop.cancelled() => Err(Refusal::because("stopped")),
            ending = work => ending,
            never = self.report_progress() => never,
        };
        let price = self.studio.locate(&self.model).ok().and_then(|(target, _)| target.price());
        let usage = self.live(|live| live.usage).unwrap_or_default();
        let finish = |node: &mut Node| {
            node.updated_at = now();
            let reply = node.reply.get_or_insert_default();
            (reply.is_streaming, reply.usage, reply.latency_ms) = (false, usage, began.elapsed().as_millis() as u64);
            reply.cost_usd = price.and_then(|price| price.of(usage));
            match ending {
                Ok(Ending::Said) => {}
                Ok(Ending::Rehearsed(sample, context, prompt)) => node.take_sample(*sample, context, prompt),
                Err(refusal) => reply.error = Some(refusal.message),
            }
        };
        let stored = self.studio.change(self.thread, |graph| graph.node_mut(self.node).map(finish));
        lock(&self.studio.live).remove(&(self.thread, self.node));
        // One that was stopped may have been deleted.
        if let (Err(refusal), false) = (stored, stop.is_cancelled()) {
            self.studio.tell_trouble("A reply could not be stored", &refusal);
        }
    }

    async fn report_progress<T>(&self) -> T {
        let (mut kept_at, mut unkept, mut pause) = (Instant::now(), None, PACE);
        loop {
            tokio::time::sleep(pause).await;
            let news = self
                .live(|live| std::mem::take(&mut live.has_news).then(|| (live.text.clone(), json!(live.tool_logs))));
            if let Some((text, tool_logs)) = news.flatten() {
                let (thread, node, html) = (self.thread, self.node, view::html(&text));
                self.studio.tell(&json!({"type": "live", "thread": thread, "node": node, "content": text, "html": html, "toolLogs": tool_logs}));
                (pause, unkept) = (PACE * (1 + text.len() as u32 / 20_000), Some(text));
            }
            if let Some(text) = unkept.take_if(|_| kept_at.elapsed() >= KEEP_EVERY) {
                // The whole is stored at the end, where a failure is told.
                let _ = self.studio.keep_partial(self.thread, self.node, &text);
                kept_at = Instant::now();
            }
        }
    }

    fn hear(&self, event: &Event) {
        self.live(|live| {
            match event {
                Event::Text(words) if std::mem::take(&mut live.has_ended_turn) && !live.text.is_empty() => {
                    live.text.extend(["\n\n", words]);
                }
                Event::Text(words) => live.text.push_str(words),
                Event::Message(message) => {
                    let mut call = message.tool_result.as_ref().and_then(|_| StoredMessage::new(message, "").tool);
                    take_secrets_out(&mut call);
                    live.tool_logs.extend(call);
                    message.origin.iter().for_each(|origin| live.usage += origin.usage);
                    live.has_ended_turn = true;
                }
                _ => {}
            }
            // A secret may come in several pieces, so the whole text is searched.
            if let Cow::Owned(masked) = crate::redact::without_secrets(&live.text) {
                live.text = masked;
            }
            live.has_news = true;
        });
    }

    async fn chat(&self, pieces: &[Piece], graph: &Graph) -> Result<Ending> {
        let (settings, mut reached) = (self.studio.settings()?, self.studio.reach(&self.model)?);
        let sampling =
            Sampling { temperature: settings.temperature, max_tokens: settings.max_tokens, ..Sampling::default() };
        sampling.remove_from(Arc::make_mut(&mut reached.target.params));
        let mut llm = reached.llm().max_rounds(MAX_ROUNDS).max_tool_calls(MAX_TOOL_CALLS);
        llm = sampling.temperature.into_iter().fold(llm, |llm, temperature| llm.temperature(temperature));
        llm = sampling.max_tokens.into_iter().fold(llm, |llm, limit| llm.max_tokens(limit));
        for name in settings.usable_tools(&graph.thread) {
            llm = name.tools(&self.studio, &graph.listing).into_iter().fold(llm, |llm, tool| llm.add_tool(tool));
        }
        let messages = pieces.iter().map(|piece| Message::new(piece.role, &piece.text));
        let mut events = llm.stream(Session::<Vars>::create(Vars::default(), messages));
        while let Some(event) = events.next().await {
            self.hear(&event.map_err(|error| Refusal::because(error.to_string()))?);
        }
        Ok(Ending::Said)
    }

    async fn rehearse(
        &self,
        case: &CaseLink,
        pieces: &[Piece],
        graph: &Graph,
        stop: CancellationToken,
    ) -> Result<Ending> {
        let (project, reached) = (self.studio.project_of(case)?, self.studio.reach(&self.model)?);
        let prompt =
            pieces.iter().find(|piece| piece.node == Some(ROOT)).map(|root| root.text.clone()).unwrap_or_default();
        let said: Vec<&Piece> = pieces.iter().filter(|piece| piece.node != Some(ROOT)).collect();
        let input =
            said.iter().find(|piece| piece.role == Role::User).map_or(case.input.clone(), |piece| piece.text.clone());
        let follow_up = (said.len() != 1 || said[0].role != Role::User).then(|| turns_of(&said, graph));
        let marks = [(prompt != case.prompt, ", edited"), (input != case.input, ", another input")];
        let label = case.path.clone().unwrap_or_else(|| format!("v{}", case.version))
            + &marks.iter().filter(|(holds, _)| *holds).map(|(_, words)| *words).collect::<String>();
        let given = follow_up.as_ref().map(|turns| turns.iter().skip_while(|(role, _)| *role == Role::System).count());
        let rehearsal = Rehearsal {
            suite_id: case.suite.clone(),
            case_id: case.case_id.clone(),
            prompt: prompt.clone(),
            input: input.clone(),
            follow_up,
            target: reached.target,
            model: reached.model,
        };
        let job = self.clone();
        let graded = aside(async move || {
            let graded = stop.run_until_cancelled(rehearsal.run(&project, move |event| job.hear(&event))).await;
            Ok(graded.ok_or_else(|| Refusal::because("stopped"))??)
        });
        let sample = graded.await?;
        let prompts = sample.messages.iter().take_while(|said| said.role == Role::System).count();
        let is_scripted = sample.messages.first().is_some_and(|said| said.scripted);
        let context = match given {
            Some(turns) if !is_scripted => prompts + turns,
            _ => super::cases::opening_of(&sample, &input),
        };
        Ok(Ending::Rehearsed(sample.into(), context, given.is_none().then_some(Answered { label, text: prompt })))
    }
}

/// A flow's input is no message, so the turns that the flow made of it stand in its place.
fn turns_of(said: &[&Piece], graph: &Graph) -> Vec<(Role, String)> {
    let mut turns: Vec<(Role, String)> = Vec::new();
    for piece in said {
        let facts = piece.node.and_then(|id| graph.nodes.get(&id)?.reply.as_ref());
        let earlier: Vec<_> = facts
            .iter()
            .flat_map(|facts| &facts.transcript)
            .filter(|said| said.note.is_none() && said.tool_calls.is_empty())
            .collect();
        if earlier.first().is_some_and(|first| first.role == Role::User) {
            turns.pop_if(|(role, _)| *role == Role::User);
        }
        turns.extend(earlier.into_iter().map(|said| (said.role, said.content.clone().unwrap_or_default())));
        turns.push((piece.role, piece.text.clone()));
    }
    turns
}
