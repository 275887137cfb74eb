//! Why an agent stopped short.

use super::Session;
use crate::model::{ModelError, Stop};
use crate::tool::ToolError;

/// A failed step, with the conversation as far as it got.
#[derive(Clone, Debug, thiserror::Error)]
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

/// What made a step fail.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The model gave no reply.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The model's reply is no answer.
    #[error(transparent)]
    Stopped(#[from] Stop),
    /// A tool call failed.
    #[error(transparent)]
    Tool(#[from] ToolError),
    /// The model asked for more tool calls than this limit.
    #[error("the model asked for more tool calls than the limit of {0}")]
    TooManyToolCalls(usize),
}
