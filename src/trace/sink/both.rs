//! A file, with the console beside it.

use super::{ConsoleSink, FileSink, Sink};
use crate::trace::{Event, Page, Query, Trace, TraceError, ValidationStats};

pub(crate) struct Both(pub(crate) FileSink, pub(crate) ConsoleSink);

#[async_trait::async_trait]
impl Sink for Both {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        self.0.write(events).await?;
        // A reader that has left, as `head` does, must not undo what the file has.
        let _ = self.1.write(events).await;
        Ok(())
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        self.0.get(id).await
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        self.0.list(query).await
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        self.0.stats().await
    }
}
