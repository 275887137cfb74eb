//! The store of replies behind `--record` and `--replay`.
//!
//! A reply is kept under the model, the whole request, and the [`Draw`] that it belongs to, so that
//! repeats of a case are never copies of each other. The store is a folder of JSON Lines files. Only
//! an index is held in memory.

mod entry;
mod recorder;
mod replayer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use entry::{Draw, ModelIdentity, Side};
use entry::{Entry, StoredRequest};
pub(crate) use recorder::Recorder;
pub(crate) use replayer::Replayer;

use super::{Model, ModelError, Reply, Request};

/// Where replies come from, and whether they are kept.
#[derive(Clone)]
pub(crate) enum Replies {
    Live(Arc<dyn Model>),
    Record(Arc<dyn Model>, Arc<Recorder>),
    Replay(Arc<Replayer>),
}

impl Replies {
    /// The model that one sample talks to.
    pub(crate) fn for_draw(&self, identity: &ModelIdentity, sample: &Arc<Asking>) -> Arc<dyn Model> {
        let access = match self {
            Self::Live(model) => return Arc::clone(model),
            Self::Record(model, recorder) => Access::Record(Arc::clone(model), Arc::clone(recorder)),
            Self::Replay(replayer) => Access::Replay(Arc::clone(replayer)),
        };
        Arc::new(Stored { access, identity: identity.clone(), sample: Arc::clone(sample) })
    }

    /// Says that a sample has had all the replies that it wanted.
    pub(crate) fn end_sample(&self, sample: &Asking) {
        if let Self::Record(_, recorder) = self {
            recorder.end_sample(&sample.draw);
        }
    }
}

enum Access {
    Record(Arc<dyn Model>, Arc<Recorder>),
    Replay(Arc<Replayer>),
}

struct Stored {
    access: Access,
    identity: ModelIdentity,
    sample: Arc<Asking>,
}

/// One sample's requests, to however many models.
pub(crate) struct Asking {
    pub(crate) draw: Draw,
    /// How often it has made each request.
    asked: Mutex<HashMap<u64, u32>>,
}

impl Asking {
    pub(crate) fn new(draw: Draw) -> Arc<Self> {
        Arc::new(Self { draw, asked: Mutex::default() })
    }
}

#[async_trait::async_trait]
impl Model for Stored {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let stored = StoredRequest::new(&self.identity, request);
        let occurrence = *self
            .sample
            .asked
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(stored.digest())
            .and_modify(|times| *times += 1)
            .or_default();
        match &self.access {
            Access::Replay(replayer) => replayer.replay(&self.sample.draw, occurrence, &stored),
            Access::Record(model, recorder) => {
                let result = model.complete(request).await;
                if let Some(entry) = Entry::new(&self.sample.draw, occurrence, stored, &result) {
                    recorder.append(&entry).map_err(|problem| ModelError::Setup(problem.headline()))?;
                }
                result
            }
        }
    }
}
