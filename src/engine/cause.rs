//! The reasons for which a step can fail.

use std::sync::Arc;

use crate::error::BoxError;
use crate::model::{ModelError, Stop};
use crate::tool::ToolError;

/// What made a step fail. [`AgentError`](super::AgentError) has an example.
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
    /// A validator rejected every try.
    #[error("{} rejected: {instruction}", if *attempts == 1 { "1 try was".to_owned() } else { format!("{attempts} tries were") })]
    #[non_exhaustive]
    Invalid {
        /// How many there were.
        attempts: usize,
        /// What it said of the last.
        instruction: String,
    },
    /// A `${…}` names this path, at which there is nothing.
    #[error("there is no value at `{0}`")]
    MissingVar(String),
    /// A list is spent or the terminal's input has ended, outside any loop.
    #[error("the input has ended")]
    EndOfInput,
    /// A value does not fit the type that it is wanted as.
    #[error("a value does not fit its type: {0}")]
    Type(String),
    /// The agent is put together wrongly, as with a bad pattern or schema.
    #[error("{0}")]
    Setup(String),
    /// A case of a suite passed one of its limits.
    #[error("{0}")]
    Limit(String),
    /// Your own code failed.
    #[error(transparent)]
    Other(Arc<dyn std::error::Error + Send + Sync>),
}

impl From<BoxError> for Cause {
    fn from(error: BoxError) -> Self {
        error.downcast().map_or_else(|other| Self::Other(other.into()), |cause| *cause)
    }
}

impl From<serde_json::Error> for Cause {
    fn from(error: serde_json::Error) -> Self {
        Self::Type(error.to_string())
    }
}
