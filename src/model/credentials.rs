//! What proves to a provider who is asking, and keeps that out of the provider's own words.

use base64::Engine;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Request, Url};
use secrecy::{ExposeSecret, SecretString};

use super::{Api, wire};

/// A shorter key is a placeholder such as `ollama`, and may well be a word of the reply.
const MIN_LENGTH_IN_REPLIES: usize = 12;

/// Nothing is graded in an error, so less is needed there. A shorter value would be found in any sentence.
const MIN_LENGTH_IN_ERRORS: usize = 6;

const CREDENTIAL_WORDS: [&str; 7] = ["key", "auth", "token", "secret", "password", "sig", "cookie"];

/// The headers and query keys that are known to hold no secret, and that an error has reason to name.
const PUBLIC_NAMES: [&str; 5] = ["api-version", "anthropic-version", "anthropic-beta", "content-type", "accept"];

const MASK: &str = "[KEY]";

pub(super) struct Credentials {
    /// The key's header, and those that the user configured, which win over it.
    headers: HeaderMap,
    /// What a server must not be able to echo into a reply.
    known_secrets: Vec<SecretString>,
    /// All that may be a secret, the longest first, which a server must not be able to echo into an error.
    possible_secrets: Vec<SecretString>,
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

        let mut known: Vec<String> = key.iter().map(|key| key.expose_secret().to_owned()).collect();
        let mut possible = known.clone();
        for (name, value) in values_in_headers(configured).into_iter().chain(values_in_address(base_url)) {
            let name = name.to_lowercase();
            if CREDENTIAL_WORDS.iter().any(|word| name.contains(word)) {
                known.extend(value.rsplit(' ').next().map(str::to_owned));
            }
            if !PUBLIC_NAMES.contains(&name.as_str()) {
                // An error may quote only the token of `Bearer …`, or one cookie of several.
                let pieces = value.split([' ', ';', ',', '=']).filter(|piece| !["Bearer", "Basic"].contains(piece));
                possible.extend(pieces.map(str::to_owned));
                possible.push(value);
            }
        }
        let possible = possible.iter().flat_map(|secret| spellings(secret)).collect();
        Ok(Self {
            headers,
            known_secrets: longest_first(known, MIN_LENGTH_IN_REPLIES),
            possible_secrets: longest_first(possible, MIN_LENGTH_IN_ERRORS),
        })
    }

    /// Puts the credentials on one request. A user and password in the address have their header already, and win.
    pub(super) fn authorize(&self, request: &mut Request) {
        for (name, value) in &self.headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
    }

    /// Masks the body of any response.
    pub(super) fn mask(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in self.known_secrets.iter().map(ExposeSecret::expose_secret) {
            if memchr::memmem::find(&bytes, secret.as_bytes()).is_some() {
                bytes = String::from_utf8_lossy(&bytes).replace(secret, MASK).into();
            }
        }
        bytes
    }

    /// Masks a server's words about an error, which may quote any part of the request.
    pub(super) fn mask_error(&self, words: &str) -> String {
        let secrets = self.possible_secrets.iter().map(ExposeSecret::expose_secret);
        secrets.fold(words.to_owned(), |words, secret| words.replace(secret, MASK))
    }
}

fn values_in_headers(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}

/// The values of the query and the password, each as it is written and as a server reads it.
fn values_in_address(url: &Url) -> Vec<(String, String)> {
    let mut values: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    for pair in url.query().unwrap_or_default().split('&') {
        let (name, written) = pair.split_once('=').unwrap_or(("", pair));
        values.push((name.to_owned(), written.to_owned()));
        values.push((name.to_owned(), percent_decoded(written)));
    }
    if !url.username().is_empty() || url.password().is_some() {
        let written = url.password().unwrap_or(url.username());
        let pair = percent_decoded(&format!("{}:{}", url.username(), url.password().unwrap_or_default()));
        let in_header = base64::engine::general_purpose::STANDARD.encode(pair);
        values.extend([written.to_owned(), percent_decoded(written), in_header].map(|it| ("password".to_owned(), it)));
    }
    values
}

fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A secret as it is, as it stands in an address, and as it stands in JSON that an error quotes.
fn spellings(secret: &str) -> [String; 4] {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    let in_json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    let in_address = percent_encoding::utf8_percent_encode(secret, RESERVED).to_string();
    [secret.to_owned(), in_address, in_json.replace('/', "\\/"), in_json]
}

/// A secret that holds a shorter one has to be masked before it, or its rest would be left standing.
fn longest_first(mut secrets: Vec<String>, min_length: usize) -> Vec<SecretString> {
    secrets.retain(|secret| secret.len() >= min_length);
    secrets.sort_by(|left, right| right.len().cmp(&left.len()).then(left.cmp(right)));
    secrets.dedup();
    secrets.into_iter().map(SecretString::from).collect()
}
