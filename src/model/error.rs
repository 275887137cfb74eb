//! Why a model gave no reply.

use std::time::Duration;

/// A call that ended without a reply. A reply that is no answer is a [`Stop`](super::Stop) instead.
///
/// ```
/// use promptmgr::model::{Api, Model, ModelError, Provider, Request};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let nowhere = Provider::new(Api::OpenAiChat, "no address", "my-model");
/// assert!(matches!(nowhere.complete(&Request::default()).await, Err(ModelError::Setup(_))));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The key was refused.
    #[error("the provider refused the key: {0}")]
    KeyRefused(String),
    /// The account has no credit or quota left.
    #[error("the provider's quota is spent: {0}")]
    QuotaSpent(String),
    /// No request can succeed as things are set up: an unknown model, a wrong address.
    #[error("{0}")]
    Setup(String),
    /// Replies are being replayed, and this request has none.
    #[error("{0}")]
    NotRecorded(String),
    /// The provider found fault with this request, and would again.
    #[error("the provider rejected the request: {0}")]
    Rejected(String),
    /// The provider could not be reached or was busy. Another try may succeed.
    #[error("the provider gave no reply: {message}")]
    #[non_exhaustive]
    Unavailable {
        /// What happened.
        message: String,
        /// How long the server asked to be left alone.
        retry_after: Option<Duration>,
        /// How long it is until a rate limit's allowance is whole again. There may be room for a call before then.
        reset_after: Option<Duration>,
        /// Whether the cause was a rate limit.
        throttled: bool,
    },
}

impl ModelError {
    /// A passing fault, with no advice on when to try again.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable { message: message.into(), retry_after: None, reset_after: None, throttled: false }
    }
}
