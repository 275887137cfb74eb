//! The store of replies behind `--record`, `--replay` and `--cache`.
//!
//! A reply is kept under the model, the whole request, and the [`Draw`] that it belongs to, so that
//! repeats of a case are never copies of each other. Only an index is held in memory.

mod cache;
mod entry;
mod recorder;
mod replayer;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub(crate) use cache::Cache;
pub(crate) use entry::{Draw, ModelIdentity};
use entry::{Entry, StoredRequest};
pub(crate) use recorder::Recorder;
pub(crate) use replayer::Replayer;

use super::{Bill, Model, ModelError, Price, Reply, Request};
use crate::lock::lock;

/// Where replies come from, and whether they are kept.
#[derive(Clone)]
pub(crate) enum Replies {
    Live(Arc<dyn Model>),
    Record(Arc<dyn Model>, Arc<Recorder>),
    Replay(Arc<Replayer>),
    Cache(Arc<dyn Model>, Arc<Cache>),
}

impl Replies {
    /// The model that one sample talks to.
    pub(crate) fn for_draw(
        &self,
        identity: &ModelIdentity,
        price: Option<Price>,
        sample: &Arc<Asking>,
    ) -> Arc<dyn Model> {
        Arc::new(Drawn { replies: self.clone(), identity: identity.clone(), price, sample: Arc::clone(sample) })
    }

    /// Says that a sample has had all the replies that it wanted.
    pub(crate) fn end_sample(&self, sample: &Asking) {
        if let Self::Record(_, recorder) = self {
            recorder.end_sample(&sample.draw);
        }
    }
}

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
}

/// What some requests took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Account {
    pub(crate) all: Bill,
    /// The part that did not come from the cache.
    pub(crate) paid: Bill,
    /// How long the replies that came from the store took at first.
    pub(crate) time_saved: Duration,
}

impl Asking {
    pub(crate) fn new(draw: Draw, stand_in: Option<Draw>) -> Arc<Self> {
        Arc::new(Self { draw, stand_in, asked: Mutex::default(), account: Mutex::default(), cached: Mutex::default() })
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
}

struct Drawn {
    replies: Replies,
    identity: ModelIdentity,
    price: Option<Price>,
    sample: Arc<Asking>,
}

impl Drawn {
    /// The request as the store keeps it, and how often the sample has made it before.
    fn key(&self, request: &Request) -> (StoredRequest, u32) {
        let stored = StoredRequest::new(&self.identity, request);
        let occurrence = *lock(&self.sample.asked).entry(stored.digest()).and_modify(|times| *times += 1).or_default();
        (stored, occurrence)
    }

    fn reuse(&self, entry: Entry) -> Result<Reply, ModelError> {
        lock(&self.sample.account).time_saved += Duration::from_millis(entry.latency_ms);
        entry.into_result()
    }
}

#[async_trait::async_trait]
impl Model for Drawn {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let (draw, began, mut is_cached) = (&self.sample.draw, Instant::now(), false);
        let reply = match &self.replies {
            Replies::Live(model) => model.complete(request).await?,
            Replies::Replay(replayer) => {
                let (stored, occurrence) = self.key(request);
                self.reuse(replayer.find(draw, self.sample.stand_in.as_ref(), occurrence, &stored)?)?
            }
            Replies::Record(model, recorder) => {
                let (stored, occurrence) = self.key(request);
                let result = model.complete(request).await;
                if let Some(entry) = Entry::new(draw, occurrence, stored, &result, began.elapsed()) {
                    recorder.append(&entry).map_err(|problem| ModelError::Setup(problem.headline()))?;
                }
                result?
            }
            Replies::Cache(model, cache) => {
                let (stored, occurrence) = self.key(request);
                *lock(&self.sample.cached) = Some(cache.path(draw, occurrence, &stored));
                if let Some(entry) = cache.find(draw, occurrence, &stored) {
                    is_cached = true;
                    self.reuse(entry)?
                } else {
                    let result = Ok(model.complete(request).await?);
                    Entry::new(draw, occurrence, stored, &result, began.elapsed())
                        .iter()
                        .for_each(|entry| cache.keep(entry));
                    result?
                }
            }
        };
        let (bill, mut account) = (Bill::of_call(reply.usage(), self.price), lock(&self.sample.account));
        account.all += bill;
        if !is_cached {
            account.paid += bill;
        }
        Ok(reply)
    }
}
