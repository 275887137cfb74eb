//! Sends a request in one wire API's shape, and reads the response.

use std::borrow::Cow;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use sse_stream::SseByteStream;

use super::wire::{self, Assembly, Turn, Wire};
use super::{Api, Endpoint, Model, ModelError, Reply, Request, Stop};
use crate::json::{self, ParseError};
use crate::lock::lock;

const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// Each token comes in an envelope of its own, so a stream is far larger than its reply.
const MAX_STREAM_BYTES: usize = 128 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How often a provider may hand back an unfinished turn to be continued.
const MAX_CONTINUATIONS: usize = 8;

/// A shorter key is a placeholder such as `ollama`, and may well be a word of the reply.
const MIN_SECRET_LENGTH: usize = 12;

pub(super) struct HttpModel {
    client: Client,
    api: Api,
    /// The base of every route.
    url: Url,
    model: String,
    timeout: Duration,
    /// What a server must not be able to echo into a message or a report.
    secrets: Vec<SecretString>,
}

impl HttpModel {
    pub(super) fn new(endpoint: &Endpoint) -> Result<Self, String> {
        let wire = endpoint.api.wire();
        let url = endpoint.base_url.clone();

        let client = client_for(&url).default_headers(headers(wire, endpoint)?).timeout(endpoint.timeout);
        let client = client.build().map_err(|cause| {
            format!("cannot set up HTTPS ({}); are the system's `ca-certificates` installed?", root_cause(&cause))
        })?;

        let is_credential =
            |name: &HeaderName| ["key", "auth", "token", "secret"].iter().any(|word| name.as_str().contains(word));
        let in_headers = endpoint.headers.iter().filter(|(name, _)| is_credential(name));
        let in_headers =
            in_headers.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next()).map(SecretString::from);
        let secrets = endpoint.key.iter().cloned().chain(in_headers);
        let secrets = secrets.filter(|secret| secret.expose_secret().len() >= MIN_SECRET_LENGTH).collect();
        Ok(Self { client, api: endpoint.api, url, model: endpoint.model.clone(), timeout: endpoint.timeout, secrets })
    }

    fn url_of(&self, route: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", self.url.path().trim_end_matches('/')));
        url
    }

    async fn exchange(&self, route: &str, body: &Map<String, Value>, request: &Request) -> Result<Turn, ModelError> {
        let (mut url, mut body) = (self.url_of(route), Cow::Borrowed(body));
        let assembly = request.is_streamed().then(|| self.api.wire().stream(&mut url, body.to_mut()));
        let body = serde_json::to_vec(&body).map_err(|cause| ModelError::Rejected(cause.to_string()))?;
        let sent = self.client.post(url).body(body).send();
        let mut response = sent.await.map_err(|cause| self.transport_fault(cause))?;
        // A fault comes as plain JSON, and so does the reply of a server that cannot stream.
        let is_json =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if let Some(assembly) = assembly.filter(|_| response.status().is_success() && !is_json) {
            return self.listen(response, assembly, request).await;
        }
        let Some(bytes) = read_body(&mut response).await.map_err(|cause| self.transport_fault(cause))? else {
            return Ok(too_large(MAX_RESPONSE_BYTES));
        };
        let (status, bytes) = (response.status(), self.without_secrets(bytes));
        match request.embeds.then(|| json::parse_rounding(&bytes)) {
            Some(Ok(body)) if status.is_success() && body["error"].is_null() => Ok(wire::embeddings::decode(&body)),
            _ => self.read(status, response.headers(), &bytes),
        }
    }

    pub(super) async fn get(&self, route: &str, query: &[(&str, &str)]) -> Result<Value, ModelError> {
        let mut url = self.url_of(route);
        for (key, value) in query {
            url.query_pairs_mut().append_pair(key, value);
        }
        let mut response = self.client.get(url).send().await.map_err(|cause| self.transport_fault(cause))?;
        let bytes = read_body(&mut response).await.map_err(|cause| self.transport_fault(cause))?;
        let (status, bytes) = (response.status(), self.without_secrets(bytes.unwrap_or_default()));
        if !status.is_success() {
            self.read(status, response.headers(), &bytes)?;
        }
        Ok(json::parse_rounding(&bytes).unwrap_or_default())
    }

    /// Puts the events together into the body that the server would have sent at once, and reads that.
    async fn listen(
        &self,
        response: Response,
        mut assembly: Box<dyn Assembly>,
        request: &Request,
    ) -> Result<Turn, ModelError> {
        let (status, headers) = (response.status(), response.headers().clone());
        let shared = &Mutex::new(Seen::default());
        let seen = move || lock(shared);
        let chunks = stream::try_unfold(response, move |mut response: Response| async move {
            let chunk = response.chunk().await.map_err(|cause| self.transport_fault(cause))?;
            Ok::<_, ModelError>(chunk.filter(|chunk| seen().admit(chunk)).map(|chunk| (chunk, response)))
        });
        let mut events = SseByteStream::new(chunks.boxed()).boxed();
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => self.without_secrets(event.data.unwrap_or_default().into_bytes()),
                Err(sse_stream::Error::Body(cause)) => {
                    return Err(cause
                        .downcast()
                        .map_or_else(|cause| ModelError::unavailable(cause.to_string()), |fault| *fault));
                }
                Err(cause) => return Err(ModelError::unavailable(format!("the stream is unreadable: {cause}"))),
            };
            let is_whole = match (data.trim_ascii(), json::parse_rounding(&data)) {
                (b"", _) => false,
                (b"[DONE]", _) => true,
                (_, Ok(event)) if event["error"].is_null() && event["type"] != "error" => assembly.add(event, request),
                (_, Ok(event)) => return wire::fault(status, &headers, &event),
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
            Some(body) => self.read(status, &headers, &self.without_secrets(body.to_string().into_bytes())),
            None => match seen.bare_error() {
                Some(bytes) => self.read(status, &headers, &self.without_secrets(bytes.to_vec())),
                None => Err(ModelError::unavailable("the stream broke off before its end")),
            },
        }
    }

    fn read(&self, status: StatusCode, headers: &HeaderMap, bytes: &[u8]) -> Result<Turn, ModelError> {
        match json::parse_rounding(bytes) {
            Ok(body) if status.is_success() && body["error"].is_null() => self.api.wire().decode(body),
            Ok(body) => wire::fault(status, headers, &body),
            // Well-formed but for its strings or its depth: the model's doing, not the network's.
            Err(cause) if status.is_success() && serde_json::from_slice::<IgnoredAny>(bytes).is_ok() => {
                Ok(Turn::stopped(Stop::NoAnswer(match cause {
                    ParseError::Syntax(_) => format!("it holds broken Unicode or an impossible number: {cause}"),
                    _ => cause.to_string(),
                })))
            }
            Err(_) => wire::fault(status, headers, &String::from_utf8_lossy(bytes).into()),
        }
    }

    fn without_secrets(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if memchr::memmem::find(&bytes, secret.as_bytes()).is_some() {
                bytes = String::from_utf8_lossy(&bytes).replace(secret, "[KEY]").into();
            }
        }
        bytes
    }

    fn transport_fault(&self, error: reqwest::Error) -> ModelError {
        // The rest of the address may hold credentials.
        let origin = self.url.origin().ascii_serialization();
        ModelError::unavailable(match (error.is_connect(), error.is_timeout()) {
            (false, true) => format!("{origin} did not answer within {} ms", self.timeout.as_millis()),
            (true, _) => format!("cannot connect to {origin}: {}", root_cause(&error.without_url())),
            (false, false) => format!("the connection to {origin} broke: {}", root_cause(&error.without_url())),
        })
    }
}

#[async_trait::async_trait]
impl Model for HttpModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        if request.embeds {
            let (route, mut body) = wire::embeddings::encode(self.api, &self.model, request)?;
            json::merge(&mut body, &request.params);
            return Ok(self.exchange(&route, &body, request).await?.into_reply(self.api));
        }
        let wire = self.api.wire();
        let route = wire.route(&self.model);
        let mut body = wire.encode(&self.model, request);
        json::merge(&mut body, &wire.sampling(request.sampling, &self.url));
        wire.add_params(&mut body, &request.params);
        body.retain(|_, value| !value.is_null());

        let mut turn = self.exchange(&route, &body, request).await?;
        if turn.worth_another_try && !request.has_emitted() {
            turn = self.exchange(&route, &body, request).await?.instead_of(turn);
        }
        for _ in 0..MAX_CONTINUATIONS {
            if !wire.resume(&mut body, &turn) {
                break;
            }
            turn = self.exchange(&route, &body, request).await?.after(turn);
        }
        Ok(turn.into_reply(self.api))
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
        Some(&self.tail[start..]).filter(|rest| json::parse_rounding(rest).is_ok_and(|body| !body["error"].is_null()))
    }
}

fn too_large(limit: usize) -> Turn {
    Turn::stopped(Stop::NoAnswer(format!("it is larger than the limit of {} MiB", limit >> 20)))
}

fn headers(wire: &dyn Wire, endpoint: &Endpoint) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in wire.fixed_headers() {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = &endpoint.key {
        let (name, value) = wire.authorization(&endpoint.base_url, key.expose_secret());
        let mut value =
            HeaderValue::try_from(value).map_err(|_| "the key holds a line break or a control character")?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    headers.extend(endpoint.headers.clone());
    Ok(headers)
}

/// `None` where it is larger than any sound reply.
pub(crate) async fn read_body(response: &mut Response) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > MAX_RESPONSE_BYTES {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// A client that talks to this address and to no other.
pub(crate) fn client_for(url: &Url) -> reqwest::ClientBuilder {
    // A redirect would carry the key to a host that nobody configured.
    let client = Client::builder()
        .user_agent(concat!("promptmgr/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    match (is_loopback(url), url.scheme()) {
        // Loading the system's roots takes time, and fails where there are none.
        (true, "http") => client.no_proxy().tls_certs_only([]),
        (true, _) => client.no_proxy(),
        (false, _) => client,
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
