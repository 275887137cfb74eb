//! A step that works on a session of its own.

use std::sync::Arc;

use super::control::Computed;
use super::error::InSession;
use super::scope::Scope;
use super::{AgentError, Cause, Context, Session, Step, Typed};

/// From the parent, and the child at its end.
pub(super) type Squash = Arc<dyn Fn(&Session, Scope) -> Result<Session, Cause> + Send + Sync>;

/// Runs a step on a child session, and then merges that into the parent.
///
/// The child starts as a copy. Its new messages are appended, and its variables overwrite the parent's.
///
/// ```
/// use promptmgr::engine::{Agent, Session, Subroutine};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let aside = Subroutine::new(Agent::new().user("Think it over.").assistant("42"))
///     .isolated_context()
///     .squash_with(|parent: Session, child: Session| parent.with_var("answer", child.last_text()));
/// let session = Agent::new().add(aside).user("It is ${answer}.").run().await?;
/// assert_eq!((session.messages().len(), session.last_text().as_ref()), (1, "It is 42."));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Subroutine {
    body: Arc<dyn Step>,
    is_isolated: bool,
    retains_messages: bool,
    init: Option<Computed<Session>>,
    pub(super) squash: Option<Squash>,
}

impl Subroutine {
    /// A subroutine that runs this step.
    pub fn new(body: impl Step + 'static) -> Self {
        Self { body: Arc::new(body), is_isolated: false, retains_messages: true, init: None, squash: None }
    }

    /// The child starts empty, and its variables stay its own.
    pub fn isolated_context(self) -> Self {
        Self { is_isolated: true, ..self }
    }

    /// With `false`, the child's messages are not appended.
    pub fn retain_messages(self, retains: bool) -> Self {
        Self { retains_messages: retains, ..self }
    }

    /// Makes the child's first session from the parent.
    pub fn init_with<V: Typed, A: Typed, W: Typed, B: Typed>(
        self,
        init: impl Fn(Session<V, A>) -> Session<W, B> + Send + Sync + 'static,
    ) -> Self {
        Self { init: Some(Arc::new(move |scope| init(scope.session.cast()?).cast())), ..self }
    }

    /// Takes the place of the whole merge. It gets the parent and then the child.
    pub fn squash_with<V: Typed, A: Typed, W: Typed, B: Typed>(
        self,
        squash: impl Fn(Session<V, A>, Session<W, B>) -> Session<V, A> + Send + Sync + 'static,
    ) -> Self {
        Self {
            squash: Some(Arc::new(move |parent, child| squash(parent.cast()?, child.session.cast()?).cast())),
            ..self
        }
    }
}

#[async_trait::async_trait]
impl Step for Subroutine {
    async fn apply(&self, parent: Session, context: &Context) -> Result<Session, AgentError> {
        let start = match &self.init {
            Some(init) => init(Scope::new(&parent, context)).in_session(&parent)?,
            None if self.is_isolated => parent.blank(),
            None => parent.clone(),
        };
        let (known, logged) = (start.messages().len(), context.log_length());
        let (child, ended) = match self.body.apply(start, context).await {
            Ok(child) => (child, Ok(())),
            // The loop around it goes on from the parent, so that has to be whole.
            Err(AgentError { cause: Cause::EndOfInput, session }) => (session, Err(Cause::EndOfInput)),
            Err(AgentError { cause, session }) => {
                return Err(AgentError::new(cause, parent.followed_by(session.since(known))));
            }
        };
        if self.squash.is_some() || !self.retains_messages {
            context.mark_since(logged, "in a subroutine");
        }
        let merged = match &self.squash {
            Some(_) if ended.is_err() => parent,
            Some(squash) => squash(&parent, Scope::new(&child, context)).in_session(&parent)?,
            None => {
                let merged = parent.followed_by(child.since(known).filter(|_| self.retains_messages));
                match (self.is_isolated, &self.init) {
                    (true, _) => merged,
                    (false, None) => merged.replace_vars(child.vars().clone()),
                    (false, Some(_)) => merged.replace_vars(parent.vars().overwritten_by(child.vars())),
                }
            }
        };
        ended.in_session(&merged).map(|()| merged)
    }
}
