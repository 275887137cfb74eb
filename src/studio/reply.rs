//! One reply, from its first word to its node. It goes on whether or not a page is open.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::ask::{Asking, Rehearsed};
use super::assemble::Piece;
use super::graph::Graph;
use super::names::{ModelName, NodeId, ThreadId};
use super::news::News;
use super::progress::Live;
use super::thread::Node;
use super::view::LiveReply;
use super::{Result, Studio, now};
use crate::lock::lock;
use crate::server::Refusal;

/// How often the pages hear of a reply at most. A long one is told less often, since all of it is sent each time.
const PACE: Duration = Duration::from_millis(50);
const KEEP_EVERY: Duration = Duration::from_millis(500);
/// Another studio may change the thread at the same moment, and a reply has been paid for.
const TRIES_TO_STORE: usize = 3;

#[derive(Clone)]
pub(super) struct Job {
    pub(super) studio: Arc<Studio>,
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
    pub(super) model: ModelName,
}

impl Job {
    fn live<T>(&self, look: impl FnOnce(&mut Live) -> T) -> Option<T> {
        lock(&self.studio.live).get_mut(&(self.thread, self.node)).map(look)
    }

    pub(super) async fn run(self, asked: Result<Arc<(Vec<Piece>, Graph)>>) {
        let began = Instant::now();
        let stop = self.live(|live| live.stop.clone()).unwrap_or_default();
        let ending = tokio::select! {
            biased;
            () = stop.cancelled() => Err(Refusal::because("stopped")),
            ending = self.ask(asked, stop.clone()) => ending,
            never = self.report_progress() => never,
        };
        let price = self.studio.locate(&self.model).ok().and_then(|(target, _)| target.price());
        let usage = self.live(|live| live.usage).unwrap_or_default();
        let finish = |node: &mut Node| {
            node.updated_at = now();
            let reply = node.reply.get_or_insert_default();
            reply.is_streaming = false;
            reply.studio = None;
            reply.usage = usage;
            reply.latency_ms = began.elapsed().as_millis() as u64;
            reply.cost_usd = price.and_then(|price| price.of(usage));
            match ending.clone() {
                Ok(None) => {}
                Ok(Some(Rehearsed { sample, question })) => node.content = reply.take_sample(sample, question),
                Err(refusal) => reply.error = Some(refusal.message),
            }
        };
        let store = || self.studio.change(self.thread, |graph| graph.node_mut(self.node).map(finish));
        let stored = (1..TRIES_TO_STORE).fold(store(), |stored, _| stored.or_else(|_| store()));
        lock(&self.studio.live).remove(&(self.thread, self.node));
        // One that was stopped may have been deleted.
        if let (Err(refusal), false) = (stored, stop.is_cancelled()) {
            self.studio.tell_trouble("A reply could not be stored", &refusal);
        }
    }

    async fn ask(&self, asked: Result<Arc<(Vec<Piece>, Graph)>>, stop: CancellationToken) -> Result<Option<Rehearsed>> {
        let asked = asked?;
        let (pieces, graph) = &*asked;
        let reached = self.studio.reach(&self.model)?;
        let asking = Asking { studio: &self.studio, graph, pieces, reached, is_a_preview: false, stop };
        if asking.comes_whole()? {
            self.live(|live| (live.comes_whole, live.has_news) = (true, true));
        }
        let job = self.clone();
        asking.run(move |event| job.live(|live| live.hear(&event)).unwrap_or_default()).await
    }

    async fn report_progress<T>(&self) -> T {
        let mut pause = PACE;
        let mut kept_at = Instant::now();
        let mut kept_turns = 0;
        let mut unkept = None;
        loop {
            tokio::time::sleep(pause).await;
            let news = self.live(|live| std::mem::take(&mut live.has_news).then(|| (live.so_far(), live.comes_whole)));
            if let Some(((text, turns), comes_whole)) = news.flatten() {
                self.studio.tell(&News::Live(LiveReply::new(self.thread, self.node, &text, &turns, comes_whole)));
                pause = PACE * (1 + text.len() as u32 / 20_000);
                unkept = Some((text, turns));
            }
            // A call to a tool is kept at once, since it may have effects that outlast a kill.
            let is_due = |turns: usize| turns > kept_turns || kept_at.elapsed() >= KEEP_EVERY;
            if let Some((text, turns)) = unkept.take_if(|(_, turns)| is_due(turns.len())) {
                // The whole is stored at the end, where a failure is told.
                let _ = self.studio.keep_partial(self.thread, self.node, &text, &turns);
                kept_at = Instant::now();
                kept_turns = turns.len();
            }
        }
    }
}
