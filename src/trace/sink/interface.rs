//! What every sink does.

use std::sync::Arc;

use crate::trace::{Event, Page, Prompts, Query, Trace, TraceError, ValidationStats};

/// Takes events, and may give traces back. It has to take the same event twice without doubling it.
///
/// ```
/// use promptmgr::trace::{Event, Sink, TraceError};
///
/// struct Log;
///
/// #[promptmgr::async_trait]
/// impl Sink for Log {
///     async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
///         events.iter().for_each(|event| eprintln!("{} {}", event.trace_id, event.event_key));
///         Ok(())
///     }
/// }
/// ```
#[async_trait::async_trait]
pub trait Sink: Send + Sync {
    /// Takes events, in order. [`TraceError::Sink`] means that another try may succeed.
    async fn write(&self, events: &[Event]) -> Result<(), TraceError>;

    /// Takes a trace's first event, and gives the instructions that agents should use.
    async fn start(&self, event: &Event) -> Result<Prompts, TraceError> {
        self.write(std::slice::from_ref(event)).await.map(|()| Prompts::default())
    }

    /// Sends on whatever it holds back.
    async fn flush(&self) -> Result<(), TraceError> {
        Ok(())
    }

    /// The trace with this id.
    async fn get(&self, _id: &str) -> Result<Trace, TraceError> {
        Err(write_only())
    }

    /// Some traces, the newest first.
    async fn list(&self, _query: &Query) -> Result<Page, TraceError> {
        Err(write_only())
    }

    /// How many traces ended in which way.
    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        Err(write_only())
    }
}

/// Sends these events, and keeps them only where another try may succeed: one that was refused would be again, and
/// would hold up all after it.
pub(crate) async fn send_held(sink: &(impl Sink + ?Sized), held: &mut Vec<Event>) -> Result<(), TraceError> {
    let sent = if held.is_empty() { Ok(()) } else { sink.write(held).await };
    if !matches!(sent, Err(TraceError::Sink(_))) {
        held.clear();
    }
    sent
}

fn write_only() -> TraceError {
    TraceError::Invalid("this sink keeps nothing that could be read".to_owned())
}

#[async_trait::async_trait]
impl<S: Sink + ?Sized> Sink for Arc<S> {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        S::write(self, events).await
    }

    async fn start(&self, event: &Event) -> Result<Prompts, TraceError> {
        S::start(self, event).await
    }

    async fn flush(&self) -> Result<(), TraceError> {
        S::flush(self).await
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        S::get(self, id).await
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        S::list(self, query).await
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        S::stats(self).await
    }
}
