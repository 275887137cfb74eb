//! Holds events back, to send them in batches.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Sink, send_held};
use crate::trace::{Event, Page, Prompts, Query, Trace, TraceError, ValidationStats};

const BATCH: usize = 10;
const INTERVAL: Duration = Duration::from_secs(5);
/// A sink that stays down must not fill memory.
const MAX_HELD: usize = 100_000;

/// Sends events on in order: at 10, every 5 seconds, with a trace's start or end, before a read, and on
/// [`Client::close`](crate::trace::Client::close). Where that fails, it keeps them for the next time.
///
/// ```
/// use promptmgr::trace::{Buffered, Client, HttpSink};
///
/// let client = Client::with_sink(Buffered::new(HttpSink::new("http://127.0.0.1:1667", Some("the key"), None)));
/// ```
pub struct Buffered<S> {
    shared: Arc<Shared<S>>,
    /// Ends the timer, which starts with the first event.
    timer: OnceLock<DropGuard>,
}

struct Shared<S> {
    sink: S,
    held: Mutex<Vec<Event>>,
}

impl<S: Sink> Shared<S> {
    async fn flush(&self) -> Result<(), TraceError> {
        send_held(&self.sink, &mut *self.held.lock().await).await?;
        self.sink.flush().await
    }
}

impl<S: Sink + 'static> Buffered<S> {
    /// Wraps a sink.
    pub fn new(sink: S) -> Self {
        Self { shared: Shared { sink, held: Mutex::default() }.into(), timer: OnceLock::new() }
    }

    fn start_timer(&self) -> DropGuard {
        let (shared, dropped) = (Arc::clone(&self.shared), CancellationToken::new());
        let guard = dropped.clone().drop_guard();
        let tick = async move {
            loop {
                let is_last = tokio::time::timeout(INTERVAL, dropped.cancelled()).await.is_ok();
                shared.flush().await.err().iter().for_each(TraceError::warn);
                if is_last {
                    break;
                }
            }
        };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(tick);
        }
        guard
    }
}

#[async_trait::async_trait]
impl<S: Sink + 'static> Sink for Buffered<S> {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        self.timer.get_or_init(|| self.start_timer());
        let mut held = self.shared.held.lock().await;
        if held.len() >= MAX_HELD {
            send_held(&self.shared.sink, &mut held).await?;
        }
        let (batches, ends) = (held.len() / BATCH, events.iter().any(Event::closes));
        held.extend_from_slice(events);
        if !ends && held.len() / BATCH == batches {
            return Ok(());
        }
        match send_held(&self.shared.sink, &mut held).await {
            // They are kept, so only the end of a trace has to hear of it.
            Err(TraceError::Sink(_)) if !ends => Ok(()),
            sent => sent,
        }
    }

    async fn start(&self, event: &Event) -> Result<Prompts, TraceError> {
        self.flush().await?;
        self.shared.sink.start(event).await
    }

    async fn flush(&self) -> Result<(), TraceError> {
        self.shared.flush().await
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        self.flush().await?;
        self.shared.sink.get(id).await
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        self.flush().await?;
        self.shared.sink.list(query).await
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        self.flush().await?;
        self.shared.sink.stats().await
    }
}
