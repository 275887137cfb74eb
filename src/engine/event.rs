//! A run as a stream of what happens in it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::stream::{self, Stream};

use super::{AgentError, Attrs, Session, Vars};
use crate::model::{Message, ToolCall};

/// Something that happens while an agent runs. [`Agent::stream`](super::Agent::stream) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<V = Vars, A = Attrs> {
    /// More of a model's text.
    Text(String),
    /// A whole call, just before its tool runs.
    ToolCall(ToolCall),
    /// A whole message, of any role.
    Message(Arc<Message>),
    /// A validator rejected the last message, with this instruction.
    Rejected(String),
    /// Something that did not stop the run.
    Warning(String),
    /// The final session, which ends the stream.
    Done(Session<V, A>),
}

pub(super) type Sink = Arc<dyn Fn(Event) + Send + Sync>;

/// The events of the run that `start` makes. It advances only while the stream is polled, so dropping
/// the stream cancels it.
pub(super) fn stream_of<V, A, Run>(
    start: impl FnOnce(Sink) -> Run,
) -> impl Stream<Item = Result<Event<V, A>, AgentError>> + Send + Unpin
where
    V: Send + Sync,
    Run: Future<Output = Result<Session<V, A>, AgentError>> + Send,
{
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let mut run: Option<Pin<Box<Run>>> = Some(Box::pin(start(Arc::new(move |event| drop(sender.send(event))))));
    let mut end = None;
    stream::poll_fn(move |task| {
        // A model may send its text from another task, which this then wakes up for.
        let mut event = match events.poll_recv(task) {
            Poll::Ready(event) => event,
            Poll::Pending => events.try_recv().ok(),
        };
        if event.is_none()
            && let Some(running) = &mut run
        {
            if let Poll::Ready(result) = running.as_mut().poll(task) {
                (run, end) = (None, Some(result.map(Event::Done)));
            }
            event = events.try_recv().ok();
        }
        let event = match event {
            Some(Event::Text(text)) => Event::Text(text),
            Some(Event::ToolCall(call)) => Event::ToolCall(call),
            Some(Event::Message(message)) => Event::Message(message),
            Some(Event::Rejected(instruction)) => Event::Rejected(instruction),
            Some(Event::Warning(text)) => Event::Warning(text),
            Some(Event::Done(_)) | None if run.is_some() => return Poll::Pending,
            Some(Event::Done(_)) | None => return Poll::Ready(end.take()),
        };
        Poll::Ready(Some(Ok(event)))
    })
}
