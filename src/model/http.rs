//! Sends a request in one wire API's shape, and reads the response.

use std::sync::Mutex;

use futures_util::{StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, Response, StatusCode, Url};
use serde::de::IgnoredAny;
use sse_stream::SseByteStream;

use super::transport::{MAX_RESPONSE_BYTES, MAX_STREAM_BYTES, Transport};
use super::wire::{self, AnswerStream, Body, Extra, Turn, broken_arguments, cloud};
use super::{Api, ModelError, Reply, Request, Stop};
use crate::json::{self, ParseError};
use crate::lock::lock;

/// How often a provider may hand back an unfinished turn to be continued.
const MAX_CONTINUATIONS: usize = 8;

pub(super) struct HttpModel {
    pub(super) transport: Transport,
    pub(super) api: Api,
    pub(super) model: String,
}

/// A request as it goes on the wire.
pub(super) struct Prepared {
    url: Url,
    pub(super) body: Body,
    /// What the reply's thinking will be bound to.
    prefix: Option<String>,
}

impl HttpModel {
    pub(super) fn prepare(&self, request: &Request, left_out: &[Extra]) -> Prepared {
        let wire = wire::of(self.api);
        let mut request = request.clone();
        broken_arguments::bound(self.api, &mut request);
        for extra in left_out {
            extra.remove_from_request(&mut request);
        }
        let mut body = wire.encode(&self.model, &request);
        json::merge(&mut body, &wire.sampling(request.sampling, &self.transport.base_url));
        for extra in left_out {
            extra.remove_from_body(self.api, &mut body);
        }
        wire.add_params(&mut body, &request.params);
        body.retain(|_, value| !value.is_null());
        let prefix = wire.bind_thinking(&mut body, &request);
        // The marks come and go between turns, which must not make earlier thinking look stale.
        wire.add_cache_marks(&mut body, &request);

        let mut url = self.transport.url_of(&wire.route(&self.model));
        if request.is_streamed() {
            wire.ask_for_stream(&mut url, &mut body);
            if left_out.contains(&Extra::StreamOptions) {
                body.shift_remove("stream_options");
            }
        }
        if let Some(route) = cloud::reroute_for_vertex(self.api, &self.transport.base_url, &mut body) {
            url = self.transport.url_of(&route);
        }
        Prepared { url, body, prefix }
    }

    /// Sends the request, and any further ones that the provider needs in order to finish the turn.
    pub(super) async fn ask(&self, prepared: &Prepared, request: &Request) -> Result<Reply, ModelError> {
        let turn = self.exchange(&prepared.url, &prepared.body, request).await?;
        self.finish(turn, prepared, request).await
    }

    /// The same from the first response on.
    pub(super) async fn finish(
        &self,
        mut turn: Turn,
        prepared: &Prepared,
        request: &Request,
    ) -> Result<Reply, ModelError> {
        let Prepared { url, body, prefix } = prepared;
        if turn.worth_another_try && !request.has_emitted() {
            turn = self.exchange(url, body, request).await?.instead_of(turn);
        }
        if turn.is_paused() {
            let mut continued = body.clone();
            for _ in 0..MAX_CONTINUATIONS {
                if !wire::of(self.api).resume(&mut continued, &turn) {
                    break;
                }
                turn = self.exchange(url, &continued, request).await?.after(turn);
            }
        }
        Ok(turn.held_against(token_limit(body)).into_reply(self.api, request, prefix.clone()))
    }

    pub(super) async fn fetch_embeddings(&self, request: &Request) -> Result<Reply, ModelError> {
        let (route, mut body) = wire::embeddings::encode(self.api, &self.model, request)?;
        json::merge(&mut body, &request.params);
        let turn = self.exchange(&self.transport.url_of(&route), &body, request).await?;
        Ok(turn.into_reply(self.api, request, None))
    }

    async fn exchange(&self, url: &Url, body: &Body, request: &Request) -> Result<Turn, ModelError> {
        let body = serde_json::to_vec(body).map_err(|cause| ModelError::Rejected(cause.to_string()))?;
        let mut response = self.transport.send(Method::POST, url.clone(), Some(body)).await?;
        // A fault comes as plain JSON, and so does the reply of a server that cannot stream.
        let is_json =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if request.is_streamed() && response.status().is_success() && !is_json {
            return self.listen(response, request).await;
        }
        let Some(bytes) = self.transport.read(&mut response).await? else {
            return Ok(too_large(MAX_RESPONSE_BYTES));
        };
        let status = response.status();
        match request.embeds.then(|| json::parse_rounding(&bytes)) {
            Some(Ok(body)) if status.is_success() && !wire::reports_an_error(&body) => {
                Ok(wire::embeddings::decode(&body))
            }
            _ => self.read(status, response.headers(), &bytes),
        }
    }

    /// Puts the events together into the body that the server would have sent at once, and reads that.
    async fn listen(&self, response: Response, request: &Request) -> Result<Turn, ModelError> {
        let (status, headers) = (response.status(), response.headers().clone());
        let mut assembly = wire::of(self.api).assembly();
        let mut answer = AnswerStream::new(request);
        let shared = &Mutex::new(Seen::default());
        let seen = move || lock(shared);
        let chunks = stream::try_unfold(response, move |mut response: Response| async move {
            let chunk = response.chunk().await.map_err(|cause| self.transport.fault(cause))?;
            Ok::<_, ModelError>(chunk.filter(|chunk| seen().admit(chunk)).map(|chunk| (chunk, response)))
        });
        let mut events = SseByteStream::new(chunks.boxed()).boxed();
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => self.transport.credentials.mask(event.data.unwrap_or_default().into_bytes()),
                Err(sse_stream::Error::Body(cause)) => {
                    return Err(cause
                        .downcast()
                        .map_or_else(|cause| ModelError::unavailable(cause.to_string()), |fault| *fault));
                }
                Err(cause) => return Err(ModelError::unavailable(format!("the stream is unreadable: {cause}"))),
            };
            let is_whole = match (data.trim_ascii(), json::parse_rounding(&data)) {
                (b"", _) => false,
                (b"[DONE]", _) => {
                    assembly.mark_done();
                    true
                }
                (_, Ok(event)) if !wire::reports_an_error(&event) => assembly.add(event, &mut answer),
                (_, Ok(event)) => return self.transport.fault_in(status, &headers, &event),
                (_, Err(_)) => return self.read(status, &headers, &data),
            };
            if is_whole {
                break;
            }
        }
        let seen = seen();
        if seen.length > MAX_STREAM_BYTES {
            return Ok(too_large(MAX_STREAM_BYTES));
        }
        match assembly.finish() {
            Some(body) => self.read(status, &headers, &self.transport.credentials.mask(body.to_string().into_bytes())),
            None => match seen.bare_error() {
                Some(bytes) => self.read(status, &headers, &self.transport.credentials.mask(bytes.to_vec())),
                None => Err(ModelError::unavailable("the stream broke off before its end")),
            },
        }
    }

    pub(super) fn read(&self, status: StatusCode, headers: &HeaderMap, bytes: &[u8]) -> Result<Turn, ModelError> {
        match json::parse_rounding(bytes) {
            Ok(body) if status.is_success() && !wire::reports_an_error(&body) => wire::of(self.api).decode(body),
            Ok(body) => self.transport.fault_in(status, headers, &body),
            // Well-formed but for its strings or its depth: the model's doing, not the network's.
            Err(cause) if status.is_success() && serde_json::from_slice::<IgnoredAny>(bytes).is_ok() => {
                Ok(Turn::stopped(Stop::NoAnswer(match cause {
                    ParseError::Syntax(_) => format!("it holds broken Unicode or an impossible number: {cause}"),
                    _ => cause.to_string(),
                })))
            }
            Err(_) => self.transport.fault_in(status, headers, &String::from_utf8_lossy(bytes).into()),
        }
    }
}

/// How much of a stream has gone by, and its end.
#[derive(Default)]
struct Seen {
    length: usize,
    tail: Vec<u8>,
}

impl Seen {
    const TAIL: usize = 8 << 10;

    fn admit(&mut self, chunk: &[u8]) -> bool {
        self.length += chunk.len();
        self.tail.drain(..self.tail.len().saturating_sub(Self::TAIL));
        self.tail.extend_from_slice(chunk);
        self.length <= MAX_STREAM_BYTES
    }

    /// Gemini may end a stream with a JSON error that is no event.
    fn bare_error(&self) -> Option<&[u8]> {
        let start = memchr::memmem::rfind(&self.tail, b"\n{").map_or(0, |newline| newline + 1);
        Some(&self.tail[start..])
            .filter(|rest| json::parse_rounding(rest).is_ok_and(|body| wire::reports_an_error(&body)))
    }
}

/// The most output tokens that a body allows, under any API's name for that.
fn token_limit(body: &Body) -> Option<u64> {
    let at_the_top = ["max_tokens", "max_completion_tokens", "max_output_tokens"].iter().find_map(|key| body.get(*key));
    at_the_top.or_else(|| body.get("generationConfig")?.get("maxOutputTokens"))?.as_u64()
}

fn too_large(limit: usize) -> Turn {
    Turn::stopped(Stop::NoAnswer(format!("it is larger than the limit of {} MiB", limit >> 20)))
}
