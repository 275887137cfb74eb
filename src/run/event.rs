//! How a caller follows a run, and stops it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::model::batch::AwaitedBatch;
use crate::report::Sample;

#[derive(Clone, Copy, Debug)]
pub(crate) enum RunEvent<'a> {
    /// A stretch of work began, which is expected to take this many samples.
    StageStarted {
        name: &'a str,
        samples: usize,
    },
    /// The same, where the number depends on what the samples show.
    SearchStarted {
        name: &'a str,
    },
    SampleFinished {
        case: &'a str,
        sample: &'a Sample,
    },
    /// Samples have begun to wait for a batch.
    BatchAwaited(AwaitedBatch<'a>),
    StageEnded,
}

#[derive(Clone)]
pub(crate) struct Control {
    pub(crate) cancel: CancellationToken,
    pub(crate) emit: Arc<dyn Fn(RunEvent) + Send + Sync>,
}

impl Default for Control {
    fn default() -> Self {
        Self { cancel: CancellationToken::new(), emit: Arc::new(|_| ()) }
    }
}
