//! Finds the prefixes that requests share, has the provider cache them, and sends one request ahead to fill the cache.
//!
//! Writing a prefix costs more than sending it plain, so marking one that differs from case to case would raise the
//! bill. Nothing here knows the cases. Instead, the more writes have gone unread, the more often a new prefix has to
//! come before it is marked.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::cache_marks::{Boundary, CacheMarks, PromptCache};
use super::{Model, ModelError, Reply, Request, Role};
use crate::lock::lock;
use crate::text::estimated_tokens;

/// No model caches fewer than 512 tokens, and the estimate may be too low by a third.
const MIN_TOKENS: u64 = 340;

/// For each so many writes that were never read, a prefix has to have come once more.
const UNREAD_WRITES_A_SIGHTING: usize = 2;

pub(super) struct Caching<M> {
    inner: M,
    cache: PromptCache,
    /// Of the tools, the system prompt and the examples. One of them may be shared where another is not.
    histories: Mutex<[History; 3]>,
}

#[derive(Default)]
struct History {
    by_hash: HashMap<u64, Prefix>,
    unread_writes: usize,
}

#[derive(Default)]
struct Prefix {
    sightings: usize,
    entry: Option<CacheEntry>,
}

/// What the provider should have in its cache.
struct CacheEntry {
    /// Fires when the request that writes it has ended, in whatever way.
    written: CancellationToken,
    last_used: Instant,
    was_read: bool,
}

/// What one request does about the cache.
#[derive(Default)]
struct Intent {
    boundaries: Vec<Boundary>,
    reads: Vec<CancellationToken>,
    writes: Vec<DropGuard>,
}

impl<M> Caching<M> {
    pub(super) fn new(inner: M, cache: PromptCache) -> Self {
        Self { inner, cache, histories: Mutex::default() }
    }

    fn intent_of(&self, request: &Request) -> Intent {
        let prefixes = prefixes_of(request);
        let mut intent = Intent::default();
        for (history, prefix) in lock(&self.histories).iter_mut().zip(prefixes) {
            if let Some((boundary, hash)) = prefix
                && history.decide_to_mark(hash, self.cache, &mut intent)
            {
                intent.boundaries.push(boundary);
            }
        }
        // A batch leaves only when every sample has asked, so its requests neither wait nor are waited for.
        if request.ticket.is_some() {
            return Intent { boundaries: intent.boundaries, ..Intent::default() };
        }
        intent
    }
}

impl History {
    /// Where the prefix is worth a mark, adds to the intent whether the request will write or read it.
    fn decide_to_mark(&mut self, hash: u64, cache: PromptCache, intent: &mut Intent) -> bool {
        let prefix = self.by_hash.entry(hash).or_default();
        let earlier_sightings = prefix.sightings;
        prefix.sightings += 1;
        if let Some(entry) = prefix.entry.as_mut().filter(|entry| entry.last_used.elapsed() < cache.lifetime()) {
            self.unread_writes -= usize::from(!entry.was_read);
            entry.was_read = true;
            entry.last_used = Instant::now();
            intent.reads.push(entry.written.clone());
            return true;
        }
        if earlier_sightings < self.unread_writes / UNREAD_WRITES_A_SIGHTING {
            return false;
        }
        let written = CancellationToken::new();
        intent.writes.push(written.clone().drop_guard());
        prefix.entry = Some(CacheEntry { written, last_used: Instant::now(), was_read: false });
        self.unread_writes += 1;
        true
    }
}

/// Each boundary that the request has, with a hash of all before it, unless that is too short to be cached.
fn prefixes_of(request: &Request) -> [Option<(Boundary, u64)>; 3] {
    let tools = (!request.tools.is_empty()).then(|| (Boundary::Tools, serde_json::json!(request.tools).to_string()));
    let system = request.instructions().filter(|text| !text.trim().is_empty()).map(|text| (Boundary::System, text));
    let mut hasher = DefaultHasher::new();
    let mut tokens = 0;
    [tools, system, examples_in(request)].map(|part| {
        let (boundary, text) = part?;
        text.hash(&mut hasher);
        tokens += estimated_tokens(&text);
        (tokens >= MIN_TOKENS).then(|| (boundary, hasher.finish()))
    })
}

/// The turns up to the last answer that was written for the model, and not by it.
fn examples_in(request: &Request) -> Option<(Boundary, String)> {
    let given: Vec<_> = request.turns().take_while(|turn| turn.raw.is_none()).collect();
    let (_question, before_it) = given.split_last()?;
    let count = before_it.iter().rposition(|turn| turn.role == Role::Assistant)? + 1;
    Some((Boundary::Examples(count), serde_json::json!(given[..count]).to_string()))
}

#[async_trait::async_trait]
impl<M: Model> Model for Caching<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if self.cache == PromptCache::Off {
            return self.inner.complete(request).await;
        }
        let Intent { boundaries, reads, writes: _held_until_the_reply } = self.intent_of(request);
        let came_at = Instant::now();
        // An entry can be read only once the request that writes it has been answered.
        for written in reads {
            written.cancelled().await;
        }
        let held_back = came_at.elapsed();
        let marked = Request { cache_marks: CacheMarks { boundaries, cache: self.cache }, ..request.clone() };
        Ok(self.inner.complete(&marked).await?.after_waiting(held_back))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::model::Message;

    /// Answers after a second with whether the request was marked.
    struct Slow;

    #[async_trait::async_trait]
    impl Model for Slow {
        async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
            tokio::time::sleep(Duration::from_secs(1)).await;
            Ok(Message::new(Role::Assistant, request.cache_marks.boundaries.len().to_string()).into())
        }
    }

    async fn ask(model: &Caching<Slow>, name: usize) -> Reply {
        let system = Message::new(Role::System, format!("{name} {}", "rule ".repeat(1000)));
        model.complete(&Request::new([system, Message::new(Role::User, "Hi")])).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn one_request_goes_ahead_and_another_once_the_entry_has_expired() {
        let model = Caching::new(Slow, PromptCache::FiveMinutes);
        for (idle_seconds, waits) in [(0, [0, 1, 1]), (200, [0, 0, 0]), (200, [0, 0, 0]), (301, [0, 1, 1])] {
            tokio::time::sleep(Duration::from_secs(idle_seconds)).await;
            let replies = futures_util::future::join_all([0; 3].map(|name| ask(&model, name))).await;
            assert!(replies.iter().map(|reply| reply.journey.held_back.as_secs()).eq(waits), "{replies:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn prefixes_that_never_return_stop_being_marked_and_a_shared_one_still_is() {
        let model = Caching::new(Slow, PromptCache::FiveMinutes);
        let mut marks = String::new();
        for name in [1, 2, 3, 4, 5, 6, 0, 0, 0] {
            marks += &ask(&model, name).await.message.text();
        }
        assert_eq!(marks, "110000011");
    }
}
