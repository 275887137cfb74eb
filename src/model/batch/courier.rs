//! What each vendor's batch API has to do.

use std::collections::HashMap;

use crate::model::ModelError;

/// One request in a batch.
pub(super) struct Item {
    /// Sixteen hexadecimal digits, which every vendor allows.
    pub(super) id: String,
    /// JSON on one line, as it would be sent directly.
    pub(super) body: String,
}

/// What became of one request.
#[derive(Clone)]
pub(super) enum Outcome {
    /// The provider's answer, which may be an error.
    Response { status: u16, body: Vec<u8> },
    /// It expired, was cancelled, or is not among the results.
    Unanswered(String),
    /// The provider turned the whole batch down.
    BatchFailed(String),
}

/// What came of a batch that has ended.
pub(super) struct Results {
    pub(super) by_id: HashMap<String, Outcome>,
    /// What goes for the requests that have no result of their own.
    pub(super) of_the_rest: Outcome,
}

impl Results {
    pub(super) fn none_since(cause: &str) -> Self {
        Self { by_id: HashMap::new(), of_the_rest: Outcome::Unanswered(cause.to_owned()) }
    }

    pub(super) fn of_failure(cause: String) -> Self {
        Self { by_id: HashMap::new(), of_the_rest: Outcome::BatchFailed(cause) }
    }
}

/// Why a batch API gave no answer.
pub(super) enum BatchError {
    /// The server has no such batch, file or route.
    NotFound(ModelError),
    Other(ModelError),
}

impl From<ModelError> for BatchError {
    fn from(error: ModelError) -> Self {
        Self::Other(error)
    }
}

impl From<BatchError> for ModelError {
    fn from((BatchError::NotFound(error) | BatchError::Other(error)): BatchError) -> Self {
        error
    }
}

/// The batch API for one model.
#[async_trait::async_trait]
pub(super) trait Courier: Send + Sync {
    /// The most bytes of requests that one batch takes.
    fn max_bytes(&self) -> usize;

    /// Lists at most one batch, which costs nothing, and fails where the server has no such API.
    async fn probe(&self) -> Result<(), BatchError>;

    /// Starts a batch, and gives its id.
    async fn submit(&self, items: &[&Item]) -> Result<String, BatchError>;

    /// The results, or nothing while the batch is still running.
    async fn poll(&self, id: &str) -> Result<Option<Results>, BatchError>;
}
