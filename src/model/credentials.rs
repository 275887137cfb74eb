//! What proves to a provider who is asking, and keeps that out of the provider's own words.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};

use super::{Api, wire};

/// A shorter key is a placeholder such as `ollama`, and may well be a word of the reply.
const MIN_SECRET_LENGTH: usize = 12;

pub(super) struct Credentials {
    /// The key's header, and those that the user configured, which win over it.
    headers: HeaderMap,
    /// What a server must not be able to echo into a message or a report.
    secrets: Vec<SecretString>,
}

impl Credentials {
    pub(super) fn new(
        api: Api,
        base_url: &Url,
        key: Option<&SecretString>,
        configured: &HeaderMap,
    ) -> Result<Self, String> {
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let (name, value) = wire::of(api).authorization(base_url, key.expose_secret());
            let mut value =
                HeaderValue::try_from(value).map_err(|_| "the key holds a line break or a control character")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.extend(configured.clone());

        let is_credential =
            |name: &HeaderName| ["key", "auth", "token", "secret"].iter().any(|word| name.as_str().contains(word));
        let in_headers = configured.iter().filter(|(name, _)| is_credential(name));
        let in_headers =
            in_headers.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next()).map(SecretString::from);
        let secrets = key.cloned().into_iter().chain(in_headers);
        let secrets = secrets.filter(|secret| secret.expose_secret().len() >= MIN_SECRET_LENGTH).collect();
        Ok(Self { headers, secrets })
    }

    /// Puts the credentials on one request, in place of any headers of the same names.
    pub(super) fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        request.headers(self.headers.clone())
    }

    pub(super) fn mask(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if memchr::memmem::find(&bytes, secret.as_bytes()).is_some() {
                bytes = String::from_utf8_lossy(&bytes).replace(secret, "[KEY]").into();
            }
        }
        bytes
    }
}
