//! How a caller follows a run, and stops it.

use tokio_util::sync::CancellationToken;

use crate::report::Outcome;

#[derive(Clone, Copy, Debug)]
pub(crate) enum RunEvent<'a> {
    /// A stretch of work began, which is expected to take this many samples.
    StageStarted {
        name: &'a str,
        samples: usize,
    },
    SampleFinished(Outcome),
    StageEnded,
}

pub(crate) struct Control {
    pub(crate) cancel: CancellationToken,
    pub(crate) emit: Box<dyn Fn(RunEvent) + Send + Sync>,
}

impl Default for Control {
    fn default() -> Self {
        Self { cancel: CancellationToken::new(), emit: Box::new(|_| ()) }
    }
}
