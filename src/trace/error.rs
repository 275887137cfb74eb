//! Why a trace could not be written or read.

use super::Status;
use crate::engine::AgentError;
use crate::error::Problem;

/// A failure of tracing. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The trace has ended, and takes nothing more.
    #[error("the trace is {}, and cannot be changed", .0.name())]
    Closed(Status),
    /// No trace has this id.
    #[error("there is no trace `{0}`")]
    NotFound(String),
    /// What was asked makes no sense, and would not on another try.
    #[error("{0}")]
    Invalid(String),
    /// The sink could not be reached, written or read.
    #[error("{0}")]
    Sink(String),
    /// A traced agent's model gave no answer.
    #[error(transparent)]
    Agent(#[from] AgentError),
}

impl TraceError {
    /// For a failure that must not stop the caller's own work.
    pub(super) fn warn(&self) {
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "warning: tracing: {}", crate::text::printable(&self.to_string()));
    }
}

impl From<Problem> for TraceError {
    fn from(problem: Problem) -> Self {
        Self::Sink(problem.headline())
    }
}

impl From<TraceError> for crate::Error {
    fn from(error: TraceError) -> Self {
        Problem::new(error.to_string()).into()
    }
}
