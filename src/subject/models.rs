//! The models that a sample asks.

use std::sync::Arc;

use crate::error::Problem;
use crate::model::store::{Asking, Replies};
use crate::model::{Model, ModelError};
use crate::project::Target;

/// A model at a provider, and where its replies come from.
#[derive(Clone)]
pub(crate) struct ConnectedModel {
    pub(crate) target: Target,
    pub(crate) replies: Replies,
}

impl ConnectedModel {
    /// The model as one sample talks to it: its calls are counted, and stored, under that sample.
    pub(crate) fn for_sample(&self, asking: &Arc<Asking>) -> Arc<dyn Model> {
        self.replies.for_draw(&self.target.identity, self.target.price(), asking)
    }

    pub(crate) fn is_replayed(&self) -> bool {
        matches!(self.replies, Replies::Replay(_))
    }
}

/// The problem behind an error that every other request to this provider would meet too.
pub(crate) fn fault_of_every_request(error: &ModelError, provider: &str) -> Option<Problem> {
    let hint = match error {
        ModelError::KeyRefused(_) => format!("check the key for `{provider}`"),
        ModelError::QuotaSpent(_) => format!("check the plan and billing at `{provider}`"),
        ModelError::Setup(_) => format!("check the model and `baseUrl` of `{provider}`"),
        ModelError::NotRecorded(_) => "run with `--record` to ask the model".to_owned(),
        ModelError::Rejected(_) | ModelError::Unavailable { .. } => return None,
    };
    Some(Problem::new(error.to_string()).hint(hint))
}
