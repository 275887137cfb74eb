//! Carries bytes to one provider and back. Of what they say, it reads only errors.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, Response, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::credentials::Credentials;
use super::wire::{self, Turn};
use super::{Api, ModelError};

pub(super) const MAX_RESPONSE_BYTES: usize = 16 << 20;
/// Each token comes in an envelope of its own, so a stream is far larger than its reply.
pub(super) const MAX_STREAM_BYTES: usize = 128 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Transport {
    client: Client,
    /// The base of every route.
    pub(super) base_url: Url,
    pub(super) credentials: Credentials,
    timeout: Duration,
}

impl Transport {
    pub(super) fn new(api: Api, base_url: Url, credentials: Credentials, timeout: Duration) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in wire::of(api).fixed_headers() {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        let client = client_for(&base_url).default_headers(headers).build().map_err(|cause| {
            format!("cannot set up HTTPS ({}); are the system's `ca-certificates` installed?", root_cause(&cause))
        })?;
        Ok(Self { client, base_url, credentials, timeout })
    }

    pub(super) fn with_timeout_of_at_least(&self, timeout: Duration) -> Self {
        Self { timeout: self.timeout.max(timeout), ..self.clone() }
    }

    pub(super) fn url_of(&self, route: &str) -> Url {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{route}", self.base_url.path().trim_end_matches('/')));
        url
    }

    /// Sends a request with the credentials. The response may have any status, and its body is not read yet.
    pub(super) async fn send(&self, method: Method, url: Url, body: Option<Vec<u8>>) -> Result<Response, ModelError> {
        self.send_with(method, url, &HeaderMap::new(), body.map(Into::into)).await
    }

    /// The same with more headers, over which the credentials and the configured headers win.
    pub(super) async fn send_with(
        &self,
        method: Method,
        url: Url,
        headers: &HeaderMap,
        body: Option<Bytes>,
    ) -> Result<Response, ModelError> {
        let Some(command) = &self.credentials.command else {
            return self.send_once(method, url, headers, body, None).await;
        };
        let token = command.token(None).await.map_err(ModelError::Setup)?;
        let response = self.send_once(method.clone(), url.clone(), headers, body.clone(), Some(&token.secret)).await?;
        // AWS answers 403 to a token that has expired.
        if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Ok(response);
        }
        let not_renewed = |cause| ModelError::KeyRefused(format!("HTTP {}, and {cause}", response.status().as_u16()));
        let renewed = command.token(Some(&token)).await.map_err(not_renewed)?;
        if renewed.secret.expose_secret() == token.secret.expose_secret() {
            return Ok(response);
        }
        self.send_once(method, url, headers, body, Some(&renewed.secret)).await
    }

    async fn send_once(
        &self,
        method: Method,
        url: Url,
        headers: &HeaderMap,
        body: Option<Bytes>,
        token: Option<&SecretString>,
    ) -> Result<Response, ModelError> {
        let mut request = self.client.request(method, url).build().map_err(|cause| self.fault(cause))?;
        *request.timeout_mut() = Some(self.timeout);
        *request.body_mut() = body.map(Into::into);
        self.credentials.authorize(&mut request, token);
        let further: Vec<_> = headers.iter().filter(|(name, _)| !request.headers().contains_key(*name)).collect();
        for (name, value) in further {
            request.headers_mut().append(name, value.clone());
        }
        self.client.execute(request).await.map_err(|cause| self.fault(cause))
    }

    /// The whole body with the credentials masked, or `None` where it is larger than any sound reply.
    pub(super) async fn read(&self, response: &mut Response) -> Result<Option<Vec<u8>>, ModelError> {
        let bytes = read_body(response).await.map_err(|cause| self.fault(cause))?;
        Ok(bytes.map(|bytes| self.credentials.mask(bytes)))
    }

    /// What a response means that is an error, with no credentials in its words.
    pub(super) fn fault_in(&self, status: StatusCode, headers: &HeaderMap, body: &Value) -> Result<Turn, ModelError> {
        wire::fault(status, headers, body, |words| self.credentials.mask_error(words))
    }

    pub(super) fn fault(&self, error: reqwest::Error) -> ModelError {
        // The rest of the address may hold credentials.
        let origin = self.base_url.origin().ascii_serialization();
        let error = error.without_url();
        // These would be the same at every try, so they are no outage.
        match tls_error(&error) {
            Some(cause @ rustls::Error::InvalidCertificate(_)) => {
                return ModelError::Setup(format!(
                    "the certificate of {origin} is refused ({cause}); to trust a private authority, \
                     name its file in `SSL_CERT_FILE`"
                ));
            }
            Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) if error.is_connect() => {
                return ModelError::Setup(format!("{origin} does not speak HTTPS"));
            }
            _ => {}
        }
        ModelError::unavailable(if error.is_connect() {
            format!("cannot connect to {origin}: {}", root_cause(&error))
        } else if error.is_timeout() {
            format!("{origin} did not answer within {} ms", self.timeout.as_millis())
        } else {
            format!("the connection to {origin} broke: {}", root_cause(&error))
        })
    }
}

fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    // The `source` of an I/O error passes over the error that it wraps.
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(wrapped) => tls_error(wrapped),
        None => tls_error(error.source()?),
    }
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
