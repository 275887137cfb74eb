//! An agent: steps that run in order over a session.

use std::sync::Arc;

use super::{AgentError, Session};
use crate::model::{Message, Role};

/// Supplies the next message of a conversation.
#[async_trait::async_trait]
pub trait Source: Send + Sync {
    /// The session with a message in `role` added, after any turns that it took to get one.
    async fn extend(&self, session: Session, role: Role) -> Result<Session, AgentError>;
}

/// Text that is used exactly as it is.
#[derive(Clone, Debug)]
pub struct Literal(String);

impl Literal {
    /// A source of this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }
}

#[async_trait::async_trait]
impl Source for Literal {
    async fn extend(&self, session: Session, role: Role) -> Result<Session, AgentError> {
        Ok(session.add_message(Message::new(role, &self.0)))
    }
}

#[async_trait::async_trait]
impl Source for &'static str {
    async fn extend(&self, session: Session, role: Role) -> Result<Session, AgentError> {
        Literal::new(*self).extend(session, role).await
    }
}

/// Steps that each add to a conversation.
#[derive(Clone, Default)]
#[must_use]
pub struct Agent {
    steps: Vec<(Role, Arc<dyn Source>)>,
}

impl Agent {
    /// An agent with no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step that appends a system message.
    pub fn system(self, source: impl Source + 'static) -> Self {
        self.step(Role::System, source)
    }

    /// Adds a step that appends a user's message.
    pub fn user(self, source: impl Source + 'static) -> Self {
        self.step(Role::User, source)
    }

    /// Adds a step that appends the assistant's message.
    pub fn assistant(self, source: impl Source + 'static) -> Self {
        self.step(Role::Assistant, source)
    }

    fn step(mut self, role: Role, source: impl Source + 'static) -> Self {
        self.steps.push((role, Arc::new(source)));
        self
    }

    /// Runs the steps in order, and gives the final session or the first error.
    pub async fn execute(&self, mut session: Session) -> Result<Session, AgentError> {
        for (role, source) in &self.steps {
            session = source.extend(session, *role).await?;
        }
        Ok(session)
    }
}
