//! What an app gave for one input, whatever its form.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::JoinHandle;

use crate::check::{Finding, FindingKind};
use crate::lock::lock;
use crate::tool::{Logs, MAX_RESULT_BYTES};

/// How long the last of what a process printed may take to arrive.
pub(super) const PRINTING_GRACE: Duration = Duration::from_millis(100);

pub(super) struct AppAnswer {
    /// A string is read as a reply's text.
    pub(super) result: Result<Value, Finding>,
    pub(super) logs: String,
}

pub(super) fn app_fault(message: impl Into<String>) -> Finding {
    Finding::new(FindingKind::App, message)
}

pub(super) fn too_large() -> Finding {
    app_fault(format!("the app's output is larger than the limit of {} MiB", MAX_RESULT_BYTES >> 20))
}

/// Collects what a process prints, in bounded memory, so that it never blocks on a full pipe.
#[derive(Default)]
pub(super) struct Printed {
    logs: Arc<Mutex<Logs>>,
    readers: Vec<JoinHandle<()>>,
}

impl Printed {
    pub(super) fn listen_to(&mut self, mut pipe: impl AsyncRead + Send + Unpin + 'static) {
        let logs = Arc::clone(&self.logs);
        self.readers.push(tokio::spawn(async move {
            let mut chunk = vec![0; 16 << 10];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                lock(&logs).push(&chunk[..length]);
            }
        }));
    }

    /// What has come since this was last called.
    pub(super) fn take(&self) -> String {
        std::mem::take(&mut *lock(&self.logs)).into_text()
    }

    /// The same, for a process that has ended.
    pub(super) async fn take_the_rest(&mut self) -> String {
        let readers = futures_util::future::join_all(std::mem::take(&mut self.readers));
        // A process that has left its group may hold the pipe open for ever.
        let _ = tokio::time::timeout(PRINTING_GRACE, readers).await;
        self.take()
    }
}
