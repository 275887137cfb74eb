//! An agent: steps that run in order over a session.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::Stream;

use super::control::{Branch, Transform, predicate};
use super::error::InSession;
use super::event::stream_of;
use super::{AgentError, Attrs, Context, Event, Loop, Session, Setting, Source, Step, Subroutine, Typed, Vars};
use crate::error::BoxError;
use crate::model::Role;

/// Steps that run in order. `V` and `A` are the types of the sessions that its closures see.
///
/// ```
/// use promptmgr::engine::{Agent, Session};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Countdown { left: u32 }
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let tick = Agent::<Countdown>::typed().user("${left}").transform(|session| session.update(|vars| vars.left -= 1));
/// let agent = Agent::<Countdown>::typed()
///     .loop_while(|session| session.vars().left > 0, tick)
///     .conditional_else(|session| session.messages().len() == 3, Agent::new().assistant("Go!"), Agent::new());
/// assert_eq!(agent.execute(Session::from_vars(Countdown { left: 3 })).await?.last_text(), "Go!");
/// # Ok(()) }
/// ```
#[must_use]
pub struct Agent<V = Vars, A = Attrs> {
    steps: Vec<Arc<dyn Step>>,
    types: PhantomData<fn() -> (V, A)>,
}

impl Agent {
    /// An agent with no steps, whose variables are JSON.
    pub fn new() -> Self {
        Self::typed()
    }
}

impl<V: Typed, A: Typed> Agent<V, A> {
    pub(super) fn first(&self, steps: usize) -> Self {
        Self { steps: self.steps.iter().take(steps).cloned().collect(), types: PhantomData }
    }

    /// An agent with no steps, whose variables and attributes have types.
    pub fn typed() -> Self {
        Self { steps: Vec::new(), types: PhantomData }
    }

    /// Adds any step.
    #[expect(clippy::should_implement_trait, reason = "it builds, and has nothing to do with `+`")]
    pub fn add(mut self, step: impl Step + 'static) -> Self {
        self.steps.push(Arc::new(step));
        self
    }

    /// Appends a system message.
    pub fn system(self, source: impl Source + 'static) -> Self {
        self.add(Say(Role::System, source))
    }

    /// Appends a user's message.
    pub fn user(self, source: impl Source + 'static) -> Self {
        self.add(Say(Role::User, source))
    }

    /// Appends the assistant's message.
    pub fn assistant(self, source: impl Source + 'static) -> Self {
        self.add(Say(Role::Assistant, source))
    }

    /// Maps the session.
    pub fn transform(self, map: impl Fn(Session<V, A>) -> Session<V, A> + Send + Sync + 'static) -> Self {
        self.try_transform(move |session| Ok(map(session)))
    }

    /// Maps the session, or fails.
    pub fn try_transform(
        self,
        map: impl Fn(Session<V, A>) -> Result<Session<V, A>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.add(Transform::new(move |scope| map(scope.session.cast()?)?.cast()))
    }

    /// Runs `then` if the condition holds.
    pub fn conditional(
        self,
        condition: impl Fn(&Session<V, A>) -> bool + Send + Sync + 'static,
        then: impl Step + 'static,
    ) -> Self {
        self.conditional_else(condition, then, Agent::new())
    }

    /// Runs `then` if the condition holds, and `otherwise` if not.
    pub fn conditional_else(
        self,
        condition: impl Fn(&Session<V, A>) -> bool + Send + Sync + 'static,
        then: impl Step + 'static,
        otherwise: impl Step + 'static,
    ) -> Self {
        self.add(Branch { condition: predicate(condition), then: Arc::new(then), otherwise: Arc::new(otherwise) })
    }

    /// Repeats `body` while the condition holds, at most 100 times. [`Loop`] has more options.
    pub fn loop_while(
        self,
        condition: impl Fn(&Session<V, A>) -> bool + Send + Sync + 'static,
        body: impl Step + 'static,
    ) -> Self {
        self.add(Loop::new(body).while_true(condition))
    }

    /// Repeats `body` until its input ends, as a chat does.
    pub fn loop_forever(self, body: impl Step + 'static) -> Self {
        self.add(Loop::new(body).max_iterations(usize::MAX))
    }

    /// Runs `body` on a copy of the session, and merges the result. [`Subroutine`] has more options.
    pub fn subroutine(self, body: impl Step + 'static) -> Self {
        self.add(Subroutine::new(body))
    }

    /// Runs the steps on an empty session.
    pub async fn run(&self) -> Result<Session<V, A>, AgentError>
    where
        V: Default,
    {
        self.execute(Session::default()).await
    }

    /// Runs the steps in order, and gives the final session or the first error.
    pub async fn execute(&self, session: Session<V, A>) -> Result<Session<V, A>, AgentError> {
        self.execute_in(session, Context::new(Setting::default())).await
    }

    async fn execute_in(&self, session: Session<V, A>, context: Context) -> Result<Session<V, A>, AgentError> {
        let end = context.execute(self, session.cast().in_session(&Session::empty())?).await?;
        end.cast().in_session(&end)
    }

    /// Runs the steps, and gives what happens as it happens. The last item is [`Event::Done`] or an error, also
    /// where a reply breaks off. Dropping the stream cancels the request under way.
    ///
    /// ```
    /// use promptmgr::StreamExt;
    /// use promptmgr::engine::{Agent, Event, Llm, Session};
    /// use promptmgr::model::ScriptedModel;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
    /// let agent = Agent::new().user("Hi").assistant(Llm::new(ScriptedModel::new().say("Hello!")));
    /// let (mut events, mut shown) = (agent.stream(Session::empty()), String::new());
    /// while let Some(event) = events.next().await {
    ///     if let Event::Text(text) = event? {
    ///         shown += &text;
    ///     }
    /// }
    /// assert_eq!(shown, "Hello!");
    /// # Ok(()) }
    /// ```
    pub fn stream(
        &self,
        session: Session<V, A>,
    ) -> impl Stream<Item = Result<Event<V, A>, AgentError>> + Send + Unpin + use<V, A> {
        let agent = self.clone();
        stream_of(
            |sink| async move { agent.execute_in(session, Context::new(Setting::default()).with_sink(sink)).await },
        )
    }
}

#[async_trait::async_trait]
impl<V, A> Step for Agent<V, A> {
    async fn apply(&self, mut session: Session, context: &Context) -> Result<Session, AgentError> {
        for step in &self.steps {
            context.admit_step().in_session(&session)?;
            session = step.apply(session, context).await?;
        }
        Ok(session)
    }
}

impl<V, A> Clone for Agent<V, A> {
    fn clone(&self) -> Self {
        Self { steps: self.steps.clone(), types: PhantomData }
    }
}

impl<V: Typed, A: Typed> Default for Agent<V, A> {
    fn default() -> Self {
        Self::typed()
    }
}

impl<V, A> std::fmt::Debug for Agent<V, A> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Agent").field("steps", &self.steps.len()).finish()
    }
}

struct Say<S>(Role, S);

#[async_trait::async_trait]
impl<S: Source> Step for Say<S> {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        self.1.supply(session, &self.0.into(), context).await
    }
}
