//! The [`Source`] trait, and the source that tries again until a validator is content.
//!
//! They share a file because each is defined by the other: any source can be validated, and the result is a source.

use std::sync::Arc;

use super::error::InSession;
use super::scope::Scope;
use super::{AgentError, Cause, Context, Event, Session, Validator, validate};
use crate::model::{Message, Role};

/// Supplies the next message of a conversation.
///
/// ```
/// use promptmgr::engine::source::{Source, Wanted};
/// use promptmgr::engine::{Agent, AgentError, Context, Session};
/// use promptmgr::model::Message;
///
/// struct Count;
///
/// #[promptmgr::async_trait]
/// impl Source for Count {
///     async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
///         let text = format!("{} so far", session.messages().len());
///         Ok(context.append(&session, Message::new(wanted.role, text)))
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), AgentError> {
/// assert_eq!(Agent::new().user("Hi").assistant(Count).run().await?.last_text(), "1 so far");
/// # Ok(()) }
/// ```
#[async_trait::async_trait]
pub trait Source: Send + Sync {
    /// The session with the wanted message at its end, after any turns that it took to get one.
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError>;

    /// Whether another try could give anything else.
    fn can_vary(&self) -> bool {
        true
    }

    /// This source, with each message held against a validator.
    fn validate(self, validator: impl Into<Validator>) -> Validated
    where
        Self: Sized + 'static,
    {
        Validated::new(Arc::new(self)).validate(validator)
    }
}

/// What a [`Source`] is asked for.
///
/// [`Source`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Wanted {
    /// The message's role.
    pub role: Role,
    /// On a later try: the message that was rejected, and the validator's instruction.
    pub rejected: Option<(Message, String)>,
    /// What a model has asked the user through `ask_user`.
    pub question: Option<String>,
}

impl From<Role> for Wanted {
    fn from(role: Role) -> Self {
        Self { role, rejected: None, question: None }
    }
}

/// A source whose messages are validated, from [`Source::validate`].
///
/// A model's next try is shown its rejected reply and the instruction, which the session never holds. A person
/// is shown the instruction, a literal is tried once, and other sources are drawn from again.
///
/// ```
/// use promptmgr::engine::{Agent, Llm, Source, validate};
/// use promptmgr::model::ScriptedModel;
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let model = ScriptedModel::new().say("Far too long").say("Short");
/// let brief = Llm::new(model).validate(validate::length(..=5)).max_attempts(3).raise_error(false);
/// let session = Agent::new().user("Hi").assistant(brief).run().await?;
/// assert_eq!((session.messages().len(), session.last_text().as_ref()), (2, "Short"));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Validated {
    pub(super) source: Arc<dyn Source>,
    validator: Option<Validator>,
    max_attempts: usize,
    raises: bool,
}

impl Validated {
    pub(super) fn new(source: Arc<dyn Source>) -> Self {
        Self { source, validator: None, max_attempts: 1, raises: true }
    }

    /// Adds a validator, which has to accept the message too.
    pub fn validate(self, validator: impl Into<Validator>) -> Self {
        let validator = validate::all(self.validator.into_iter().chain([validator.into()]));
        Self { validator: Some(validator), ..self }
    }

    /// Limits the tries, the first included. The default is 1.
    pub fn max_attempts(self, limit: usize) -> Self {
        Self { max_attempts: limit, ..self }
    }

    /// With `false`, running out of tries gives a warning and the last message instead of an error.
    pub fn raise_error(self, raises: bool) -> Self {
        Self { raises, ..self }
    }

    /// The session after the last try, and whether that was valid.
    pub(super) async fn try_for_valid(
        &self,
        mut session: Session,
        wanted: &Wanted,
        context: &Context,
    ) -> Result<(Session, bool), AgentError> {
        let (mut wanted, mut attempts) = (wanted.clone(), 0);
        loop {
            attempts += 1;
            let tried = self.source.supply(session, &wanted, context).await?;
            let Some(validator) = &self.validator else { return Ok((tried, true)) };
            // The tools that a model called on the way have run, so their turns stay.
            session = tried.without_last();
            let scope = Scope { session: &session, context, last: tried.last_message() };
            let Some(instruction) = validator.judge(&tried.last_text(), scope).in_session(&tried)? else {
                return Ok((tried, true));
            };
            if attempts >= self.max_attempts || !self.source.can_vary() {
                let cause = Cause::Invalid { attempts, instruction };
                if self.raises {
                    return Err(AgentError::new(cause, tried));
                }
                context.warn(cause.to_string());
                return Ok((tried, false));
            }
            context.emit(|| Event::Rejected(instruction.clone()));
            context.mark_since(context.log_length().saturating_sub(1), "rejected");
            context.note(Message::new(Role::User, &instruction).into(), Some("from the validator"));
            wanted.rejected = tried.last_message().cloned().map(|message| (message, instruction));
        }
    }
}

#[async_trait::async_trait]
impl Source for Validated {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        Ok(self.try_for_valid(session, wanted, context).await?.0)
    }

    fn can_vary(&self) -> bool {
        self.source.can_vary()
    }
}
