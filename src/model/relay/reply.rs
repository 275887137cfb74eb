//! A provider's response as it came, and what can be read from it.

use std::sync::OnceLock;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use sse_stream::SseByteStream;

use super::RouteKind;
use crate::json;
use crate::model::wire::{self, AnswerStream};
use crate::model::{Api, Message, ModelError, Request, Stop, Usage};

#[derive(Clone)]
pub(crate) struct RawReply {
    pub(crate) status: StatusCode,
    pub(crate) content_type: String,
    pub(crate) body: Bytes,
    /// The body as one value, which a stream has to be put together into. Missing where it broke off.
    value: OnceLock<Option<Value>>,
}

/// What a transcript and a bill need of a response.
#[derive(Default)]
pub(crate) struct Reading {
    /// The model's turn, in a conversation.
    pub(crate) message: Option<Message>,
    pub(crate) usage: Usage,
    pub(crate) model_version: Option<String>,
    /// Why that turn is no whole answer.
    pub(crate) stop: Option<Stop>,
    /// The provider's words, where it turned the request down.
    pub(crate) rejection: Option<String>,
}

pub(super) fn is_stream(content_type: &str) -> bool {
    content_type.starts_with("text/event-stream")
}

impl RawReply {
    pub(crate) fn new(status: StatusCode, content_type: String, body: Bytes) -> Self {
        Self { status, content_type, body, value: OnceLock::new() }
    }

    /// Text that is no JSON is a string.
    pub(super) fn value(&self, kind: RouteKind) -> Option<&Value> {
        let read = || match (kind, json::parse_rounding(&self.body)) {
            // Without `alt=sse`, Gemini streams one JSON list of events.
            (RouteKind::Conversation(api), Ok(Value::Array(events))) => assemble(api, events.into_iter().map(Some)),
            (_, Ok(value)) => Some(value),
            (RouteKind::Conversation(api), Err(_)) if is_stream(&self.content_type) => assemble(api, self.events()),
            (_, Err(_)) => Some(String::from_utf8_lossy(&self.body).into()),
        };
        self.value.get_or_init(read).as_ref()
    }

    /// The data of each event, where `None` stands for the line `[DONE]`.
    fn events(&self) -> impl Iterator<Item = Option<Value>> {
        // The parser drops a last event that no empty line follows.
        let chunks = [self.body.clone(), Bytes::from_static(b"\n\n")].map(Ok::<_, std::io::Error>);
        let events = SseByteStream::new(stream::iter(chunks)).collect::<Vec<_>>().now_or_never().unwrap_or_default();
        events.into_iter().map_while(Result::ok).filter_map(|event| match event.data?.trim() {
            "[DONE]" => Some(None),
            data => json::parse_rounding(data.as_bytes()).ok().map(Some),
        })
    }

    /// Whether it is an error, whatever its status.
    pub(super) fn is_fault(&self, kind: RouteKind) -> bool {
        let wants_json = matches!(kind, RouteKind::Conversation(_) | RouteKind::Embeddings);
        let is_sound = |value: &Value| !value.is_string() && !wire::reports_an_error(value);
        !self.status.is_success() || (wants_json && !self.value(kind).is_some_and(is_sound))
    }

    pub(crate) fn read(&self, kind: RouteKind) -> Reading {
        let Some(value) = self.value(kind) else { return Reading::default() };
        let turn = match kind {
            _ if self.is_fault(kind) => wire::fault(self.status, &HeaderMap::new(), value, str::to_owned),
            RouteKind::Conversation(api) => wire::of(api).decode(value.clone()),
            RouteKind::Embeddings => return Reading { usage: wire::embeddings::usage(value), ..Reading::default() },
            RouteKind::Free | RouteKind::Other => return Reading::default(),
        };
        match (turn, kind) {
            (Ok(turn), RouteKind::Conversation(api)) => {
                let reply = turn.into_reply(api, &Request::default(), None);
                Reading {
                    usage: reply.usage(),
                    model_version: reply.message.origin.as_ref().and_then(|origin| origin.model.clone()),
                    message: Some(reply.message),
                    stop: reply.stop,
                    rejection: None,
                }
            }
            (Err(error @ ModelError::Rejected(_)), _) => {
                Reading { rejection: Some(error.to_string()), ..Reading::default() }
            }
            _ if self.status.is_success() => Reading::default(),
            _ => Reading { rejection: Some(format!("the provider answered {}", self.status)), ..Reading::default() },
        }
    }
}

/// The body that would have come at once, or the first event that is an error.
fn assemble(api: Api, events: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let unheard = Request::default();
    let mut answer = AnswerStream::new(&unheard);
    let mut assembly = wire::of(api).assembly();
    for event in events {
        match event {
            None => assembly.mark_done(),
            Some(event) if wire::reports_an_error(&event) => return Some(event),
            Some(event) => {
                assembly.add(event, &mut answer);
            }
        }
    }
    assembly.finish()
}
