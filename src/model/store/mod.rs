//! The store of replies, which records, replays and caches them.
//!
//! A reply is kept under the model, the whole request, and the [`Draw`] that it belongs to, so that
//! repeats of a case are never copies of each other. Only an index is held in memory.
//!
//! There are two kinds of `Exchange`: a [`Request`], in `conversation`, and an app's own request, in `relayed`.

mod asking;
mod cache;
mod conversation;
mod draw;
mod entry;
mod exchange;
mod ignored;
mod library_schemas;
mod recorder;
mod relayed;
mod replayer;

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;

pub(crate) use asking::{Account, Asking};
pub(crate) use cache::Cache;
use conversation::{StoredReply, StoredRequest};
pub(crate) use draw::Draw;
pub(crate) use entry::RecordingError;
pub(crate) use ignored::IgnoredText;
pub(crate) use recorder::Recorder;
use relayed::RelayedReply;
pub(crate) use relayed::RelayedRequest;
pub(crate) use replayer::Replayer;

use super::relay::RawReply;
use super::request::Journey;
use super::{Bill, Model, ModelError, ModelIdentity, Price, Reply, Request};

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
        Arc::new(SampleModel { replies: self.clone(), identity: identity.clone(), price, sample: Arc::clone(sample) })
    }

    /// The same store, for the replies of the server with this fingerprint.
    pub(crate) fn at_endpoint(&self, fingerprint: String) -> Self {
        match self {
            Self::Cache(model, cache) => Self::Cache(Arc::clone(model), cache.at_endpoint(fingerprint).into()),
            Self::Live(_) | Self::Record(..) | Self::Replay(_) => self.clone(),
        }
    }

    /// The reply to an app's request, from the store or else from `live`. A stored one comes with the time that it took then.
    pub(crate) async fn relay(
        &self,
        sample: &Asking,
        stored: impl FnOnce() -> RelayedRequest,
        live: impl Future<Output = Result<RawReply, ModelError>>,
    ) -> Result<(RawReply, Option<Duration>), ModelError> {
        let (reply, time_saved) = match self {
            Self::Live(_) => return Ok((live.await?, None)),
            Self::Replay(replayer) => {
                let (reply, time_saved) = sample.replay(replayer, &stored())?;
                (reply, Some(time_saved))
            }
            Self::Record(_, recorder) => (sample.record(recorder, &stored(), to_store(live)).await?, None),
            Self::Cache(_, cache) => sample.through_cache(cache, &stored(), to_store(live)).await?,
        };
        let reply = reply.into_raw().ok_or_else(|| ModelError::Setup("a stored reply is damaged".to_owned()))?;
        Ok((reply, time_saved))
    }

    /// Says that a sample has had all the replies that it wanted.
    pub(crate) fn end_sample(&self, sample: &Asking) {
        if let Self::Record(_, recorder) = self {
            recorder.end_sample(&sample.draw);
        }
    }
}

/// A model as one sample sees it: behind the store, and charged to the sample's account.
struct SampleModel {
    replies: Replies,
    identity: ModelIdentity,
    price: Option<Price>,
    sample: Arc<Asking>,
}

impl SampleModel {
    /// Asks the model itself. The reply's journey is noted apart, since the store does not keep it.
    async fn ask(&self, model: &Arc<dyn Model>, request: &Request, journey: &mut Journey) -> Result<Reply, ModelError> {
        let stored = || StoredRequest::new(&self.identity, request);
        let ticket = if request.embeds { None } else { self.sample.ticket_for(stored) };
        let reply = match ticket {
            Some(_) => model.complete(&Request { ticket, ..request.clone() }).await?,
            None => model.complete(request).await?,
        };
        *journey = reply.journey;
        if journey.is_batched {
            self.sample.count_batch();
        }
        // Parallel sources wait side by side, so the first one's wait stands for all of theirs.
        if request.branch.iter().all(|position| *position == 0) {
            self.sample.count_wait(journey.held_back);
        }
        Ok(reply)
    }
}

#[async_trait::async_trait]
impl Model for SampleModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let stored = || StoredRequest::new(&self.identity, request);
        let mut is_cached = false;
        let mut journey = Journey::default();
        let reply: Reply = match &self.replies {
            Replies::Live(model) => self.ask(model, request, &mut journey).await?,
            Replies::Replay(replayer) => self.sample.replay(replayer, &stored())?.0.into(),
            Replies::Record(model, recorder) => {
                let live = self.ask(model, request, &mut journey).map_ok(StoredReply::from);
                self.sample.record(recorder, &stored(), live).await?.into()
            }
            Replies::Cache(model, cache) => {
                let live = self.ask(model, request, &mut journey).map_ok(StoredReply::from);
                let (reply, time_saved) = self.sample.through_cache(cache, &stored(), live).await?;
                is_cached = time_saved.is_some();
                reply.into()
            }
        };
        self.sample.charge(Bill::of_call(reply.usage(), self.price).after(journey), is_cached);
        Ok(reply)
    }
}

async fn to_store(live: impl Future<Output = Result<RawReply, ModelError>>) -> Result<RelayedReply, ModelError> {
    live.await.map(RelayedReply::from)
}
