//! The steps that decide what runs: transforms, branches and loops.

use std::sync::Arc;

use super::error::InSession;
use super::scope::Scope;
use super::{AgentError, Cause, Context, Session, Step, Typed};

/// Something that a closure or a flow file computes from a run.
pub(super) type Computed<T> = Arc<dyn Fn(Scope) -> Result<T, Cause> + Send + Sync>;

pub(super) fn predicate<V: Typed, A: Typed>(
    holds: impl Fn(&Session<V, A>) -> bool + Send + Sync + 'static,
) -> Computed<bool> {
    Arc::new(move |scope| Ok(holds(&scope.session.cast()?)))
}

pub(super) struct Transform(Computed<Session>);

impl Transform {
    pub(super) fn new(map: impl Fn(Scope) -> Result<Session, Cause> + Send + Sync + 'static) -> Self {
        Self(Arc::new(map))
    }
}

#[async_trait::async_trait]
impl Step for Transform {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        let mapped = (self.0)(Scope::new(&session, context)).in_session(&session)?;
        context.announce(&mapped, session.messages().len());
        Ok(mapped)
    }
}

pub(super) struct Branch {
    pub(super) condition: Computed<bool>,
    pub(super) then: Arc<dyn Step>,
    pub(super) otherwise: Arc<dyn Step>,
}

#[async_trait::async_trait]
impl Step for Branch {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        let holds = (self.condition)(Scope::new(&session, context)).in_session(&session)?;
        if holds { &self.then } else { &self.otherwise }.apply(session, context).await
    }
}

/// Repeats a step. The end of its input, as from a spent list, leaves it cleanly.
///
/// ```
/// use promptmgr::engine::{Agent, Loop, Session};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let nag = Loop::new(Agent::new().user("Well?")).while_true(|session: &Session| session.last_text() != "Done");
/// let session = Agent::new().add(nag.max_iterations(3)).run().await?;
/// assert_eq!((session.messages().len(), session.warnings().len()), (3, 1));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Loop {
    body: Arc<dyn Step>,
    pub(super) condition: Option<Computed<bool>>,
    max_iterations: usize,
}

impl Loop {
    /// A loop with no condition.
    pub fn new(body: impl Step + 'static) -> Self {
        Self { body: Arc::new(body), condition: None, max_iterations: 100 }
    }

    /// Tests this before each pass.
    pub fn while_true<V: Typed, A: Typed>(
        self,
        condition: impl Fn(&Session<V, A>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { condition: Some(predicate(condition)), ..self }
    }

    /// After this many passes it warns, and the agent goes on. The default is 100.
    pub fn max_iterations(self, limit: usize) -> Self {
        Self { max_iterations: limit, ..self }
    }
}

#[async_trait::async_trait]
impl Step for Loop {
    async fn apply(&self, mut session: Session, context: &Context) -> Result<Session, AgentError> {
        let mut context = context.clone();
        context.iteration = 0;
        loop {
            context.admit_step().in_session(&session)?;
            let goes_on = self.condition.as_ref().map_or(Ok(true), |holds| holds(Scope::new(&session, &context)));
            if !goes_on.in_session(&session)? {
                return Ok(session);
            }
            if context.iteration >= self.max_iterations {
                context.warn(format!(
                    "a loop reached its bound of {}",
                    crate::text::count(self.max_iterations, "iteration")
                ));
                return Ok(session);
            }
            session = match self.body.apply(session, &context).await {
                Err(AgentError { cause: Cause::EndOfInput, session }) => return Ok(session),
                result => result?,
            };
            context.iteration += 1;
            // A body that never waits must not keep the rest of the program from running.
            tokio::task::coop::consume_budget().await;
        }
    }
}
