//! Why an agent stopped short.

use super::{Cause, Session};

/// A failed step, with the conversation as far as it got.
///
/// ```
/// use promptmgr::engine::{Agent, Cause};
///
/// # #[tokio::main] async fn main() {
/// let error = Agent::new().system("Hello.").user("I am ${name}.").run().await.unwrap_err();
/// assert!(matches!(&error.cause, Cause::MissingVar(path) if path == "name"));
/// assert_eq!(error.session.last_text(), "Hello.");
/// # }
/// ```
#[derive(Clone, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct AgentError {
    /// What went wrong.
    pub cause: Cause,
    /// The conversation up to and including the turn that failed.
    pub session: Session,
}

impl AgentError {
    /// A failure that ended `session`.
    pub fn new(cause: impl Into<Cause>, session: Session) -> Self {
        Self { cause: cause.into(), session }
    }
}

/// An error that leaves `main` is printed this way, and a whole conversation would bury its cause.
impl std::fmt::Debug for AgentError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("AgentError").field("cause", &self.cause).finish_non_exhaustive()
    }
}

pub(super) trait InSession<T> {
    /// Makes a cause the failure of this session.
    fn in_session(self, session: &Session) -> Result<T, AgentError>;
}

impl<T, E: Into<Cause>> InSession<T> for Result<T, E> {
    fn in_session(self, session: &Session) -> Result<T, AgentError> {
        self.map_err(|cause| AgentError::new(cause, session.clone()))
    }
}
