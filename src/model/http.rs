//! Sends a request in one wire API's shape, and reads the response.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::wire::{self, Turn, Wire};
use super::{Api, Endpoint, Model, ModelError, Reply, Request, Stop};
use crate::json::{self, ParseError};

const MAX_RESPONSE_BYTES: usize = 16 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How often a provider may hand back an unfinished turn to be continued.
const MAX_CONTINUATIONS: usize = 8;

/// A shorter key is a placeholder such as `ollama`, and may well be a word of the reply.
const MIN_SECRET_LENGTH: usize = 12;

pub(super) struct HttpModel {
    client: Client,
    api: Api,
    url: Url,
    model: String,
    timeout: Duration,
    /// What a server must not be able to echo into a message or a report.
    secrets: Vec<SecretString>,
}

impl HttpModel {
    pub(super) fn new(endpoint: &Endpoint) -> Result<Self, String> {
        let wire = endpoint.api.wire();
        let mut url = endpoint.base_url.clone();
        url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), wire.route(&endpoint.model)));

        // A redirect would carry the key to a host that nobody configured.
        let mut client = Client::builder()
            .default_headers(headers(wire, endpoint)?)
            .user_agent(concat!("promptmgr/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(endpoint.timeout);
        if is_loopback(&url) {
            client = client.no_proxy();
            if url.scheme() == "http" {
                // Loading the system's roots takes time, and fails where there are none.
                client = client.tls_certs_only([]);
            }
        }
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

    async fn exchange(&self, body: &Map<String, Value>) -> Result<Turn, ModelError> {
        let body = serde_json::to_vec(body).map_err(|cause| ModelError::Rejected(cause.to_string()))?;
        let sent = self.client.post(self.url.clone()).body(body).send();
        let mut response = sent.await.map_err(|cause| self.transport_fault(cause))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.transport_fault(cause))? {
            if bytes.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Ok(Turn::stopped(Stop::NoAnswer(format!(
                    "it is larger than the limit of {} MiB",
                    MAX_RESPONSE_BYTES >> 20
                ))));
            }
            bytes.extend_from_slice(&chunk);
        }
        self.read(response.status(), response.headers(), &self.without_secrets(bytes))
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
        let wire = self.api.wire();
        let mut body = wire.encode(&self.model, request);
        wire.add_params(&mut body, &request.params);
        body.retain(|_, value| !value.is_null());

        let mut turn = self.exchange(&body).await?;
        if turn.worth_another_try {
            turn = self.exchange(&body).await?.instead_of(turn);
        }
        for _ in 0..MAX_CONTINUATIONS {
            if !wire.resume(&mut body, &turn) {
                break;
            }
            turn = self.exchange(&body).await?.after(turn);
        }
        Ok(turn.into_reply(self.api))
    }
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

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
