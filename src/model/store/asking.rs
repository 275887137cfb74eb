//! One sample's way through the store, for any kind of request.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::entry::{self, Entry, Key};
use super::exchange::Exchange;
use super::{Cache, Draw, Recorder, Replayer};
use crate::error::Problem;
use crate::lock::lock;
use crate::model::batch::{Seat, Ticket};
use crate::model::{Bill, ModelError};

/// One sample's requests, to however many models.
pub(crate) struct Asking {
    pub(crate) draw: Draw,
    /// Another draw, whose recorded replies a replay may take where this one has none.
    stand_in: Option<Draw>,
    /// How often it has made each request.
    asked: Mutex<HashMap<u64, u32>>,
    account: Mutex<Account>,
    /// Where the cache has its latest reply.
    cached: Mutex<Option<PathBuf>>,
    /// Present where its requests may go in batches.
    seat: OnceLock<Arc<Seat>>,
}

/// What some requests took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Account {
    pub(crate) all: Bill,
    /// The part that did not come from the cache.
    pub(crate) paid: Bill,
    /// How long the replies that came from the store took at first.
    pub(crate) time_saved: Duration,
    /// How long its requests waited for their turn.
    pub(crate) time_held_back: Duration,
    /// Whether one of its replies came in a batch.
    pub(crate) is_batched: bool,
}

impl Asking {
    pub(crate) fn new(draw: Draw, stand_in: Option<Draw>) -> Arc<Self> {
        Arc::new(Self {
            draw,
            stand_in,
            asked: Mutex::default(),
            account: Mutex::default(),
            cached: Mutex::default(),
            seat: OnceLock::new(),
        })
    }

    pub(crate) fn take_seat(&self, seat: Arc<Seat>) {
        self.seat.get_or_init(|| seat);
    }

    /// What lets a request go in a batch, if it is to. A resumed run finds it there again by its stored form.
    pub(super) fn ticket_for<E: Exchange>(&self, request: impl FnOnce() -> E) -> Option<Ticket> {
        let seat = self.seat.get()?;
        seat.ticket_for(entry::digest(&serde_json::to_value(request()).ok()?))
    }

    /// Says that its latest reply was of no use, so that the next run asks again.
    pub(crate) fn uncache_last(&self) {
        // One that stays only gives the same error again.
        let _ = lock(&self.cached).take().map(std::fs::remove_file);
    }

    /// What it has taken since this was last called.
    pub(crate) fn settle(&self) -> Account {
        std::mem::take(&mut lock(&self.account))
    }

    pub(crate) fn charge(&self, bill: Bill, is_cached: bool) {
        let mut account = lock(&self.account);
        account.all += bill;
        if !is_cached {
            account.paid += bill;
        }
    }

    pub(super) fn count_wait(&self, held_back: Duration) {
        lock(&self.account).time_held_back += held_back;
    }

    pub(super) fn count_batch(&self) {
        lock(&self.account).is_batched = true;
    }

    /// What a call gives, and how long it took without its wait for its turn.
    async fn timed<T>(&self, call: impl Future<Output = T>) -> (T, Duration) {
        let held_back = || lock(&self.account).time_held_back;
        let (began, held_back_before) = (Instant::now(), held_back());
        let result = call.await;
        (result, began.elapsed().saturating_sub(held_back().saturating_sub(held_back_before)))
    }

    /// The recorded reply, and the time that it took then.
    pub(super) fn replay<E: Exchange>(
        &self,
        replayer: &Replayer,
        request: &E,
    ) -> Result<(E::Reply, Duration), ModelError> {
        let found = replayer.find(&self.next_key(request)?, self.stand_in.as_ref()).map_err(store_fault)?;
        let (entry, path) = found.ok_or_else(|| replayer.explain_miss(&self.draw, request))?;
        let result = entry.result().map_err(|cause| store_fault(Problem::io("read", path, &cause)))?;
        let time_saved = self.count_time_saved(&entry);
        Ok((result?, time_saved))
    }

    /// Asks through `live`, and records what comes of that.
    pub(super) async fn record<E: Exchange>(
        &self,
        recorder: &Recorder,
        request: &E,
        live: impl Future<Output = Result<E::Reply, ModelError>>,
    ) -> Result<E::Reply, ModelError> {
        let key = self.next_key(request)?;
        let (result, latency) = self.timed(live).await;
        if let Some(entry) = Entry::new(key, request, &result, latency).map_err(unstorable)? {
            recorder.append(&entry).map_err(store_fault)?;
        }
        result
    }

    /// Takes the reply from the cache, or else asks through `live` and keeps it. One that was cached comes with the time that it took then.
    pub(super) async fn through_cache<E: Exchange>(
        &self,
        cache: &Cache,
        request: &E,
        live: impl Future<Output = Result<E::Reply, ModelError>>,
    ) -> Result<(E::Reply, Option<Duration>), ModelError> {
        let key = self.next_key(request)?;
        let path = cache.path(&key);
        *lock(&self.cached) = Some(path.clone());
        if let Some(entry) = cache.find(&key)
            && let Ok(Ok(reply)) = entry.result()
        {
            return Ok((reply, Some(self.count_time_saved(&entry))));
        }
        let (result, latency) = self.timed(live).await;
        if result.is_ok()
            && let Some(entry) = Entry::new(key, request, &result, latency).map_err(unstorable)?
        {
            cache.keep(&path, &entry);
        }
        Ok((result?, None))
    }

    /// The key of a request that is about to be made. Asking for the same one again gives the next occurrence.
    fn next_key(&self, request: &impl Exchange) -> Result<Key<'_>, ModelError> {
        let request = serde_json::to_value(request).map_err(unstorable)?;
        let digest = entry::digest(&request);
        let occurrence = *lock(&self.asked).entry(digest).and_modify(|times| *times += 1).or_default();
        Ok(Key { draw: &self.draw, occurrence, request, digest })
    }

    fn count_time_saved(&self, entry: &Entry) -> Duration {
        let time_saved = Duration::from_millis(entry.latency_ms);
        lock(&self.account).time_saved += time_saved;
        time_saved
    }
}

/// A store that cannot be read or written fails every other request too.
fn store_fault(problem: Problem) -> ModelError {
    ModelError::Setup(problem.headline())
}

fn unstorable(cause: serde_json::Error) -> ModelError {
    ModelError::Setup(format!("the exchange cannot be stored: {cause}"))
}
