//! The trait that everything in an agent implements.

use super::{AgentError, Context, Session};

/// Takes a session further. Agents, loops, subroutines, parallel sources and scenarios are all steps.
///
/// ```
/// use promptmgr::engine::{Agent, AgentError, Context, Session, Step};
///
/// /// Runs the second agent if the first fails.
/// struct Fallback(Agent, Agent);
///
/// #[promptmgr::async_trait]
/// impl Step for Fallback {
///     async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
///         match self.0.apply(session.clone(), context).await {
///             Ok(session) => Ok(session),
///             Err(error) => {
///                 context.warn(error.to_string());
///                 self.1.apply(session, context).await
///             }
///         }
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), AgentError> {
/// let session = Agent::new().add(Fallback(Agent::new().user("${missing}"), Agent::new().user("Hi"))).run().await?;
/// assert_eq!((session.last_text().as_ref(), session.warnings().len()), ("Hi", 1));
/// # Ok(()) }
/// ```
#[async_trait::async_trait]
pub trait Step: Send + Sync {
    /// The session after this step.
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError>;
}

impl Context {
    /// Runs a step as the whole of this run, and puts what that took in the session.
    pub(crate) async fn execute(&self, step: &dyn Step, start: Session) -> Result<Session, AgentError> {
        match step.apply(start.clone(), self).await {
            Ok(end) => Ok(self.settle(&start, &end)),
            Err(error) => Err(AgentError { session: self.settle(&start, &error.session), ..error }),
        }
    }
}
