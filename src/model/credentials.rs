//! What proves to a provider who is asking, and keeps that out of the provider's own words.

use std::sync::Arc;

use base64::Engine;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Request, Url};
use secrecy::{ExposeSecret, SecretString};

use super::wire::{self, cloud};
use super::{Api, KeyCommand, parse_header};
use crate::redact::looks_like_a_token;

/// A shorter key is a placeholder such as `ollama`, and may well be a word of the reply.
const MIN_LENGTH_IN_REPLIES: usize = 12;

/// Nothing is graded in an error, so less is needed there. A shorter value would be found in any sentence.
const MIN_LENGTH_IN_ERRORS: usize = 6;

const CREDENTIAL_WORDS: [&str; 7] = ["key", "auth", "token", "secret", "password", "sig", "cookie"];

/// The headers and query keys that are known to hold no secret, and that an error has reason to name.
const PUBLIC_NAMES: [&str; 5] = ["api-version", "anthropic-version", "anthropic-beta", "content-type", "accept"];

const MASK: &str = "[KEY]";

/// Where a provider's key comes from.
#[derive(Clone, Debug)]
pub(super) enum Key {
    Fixed(SecretString),
    Command(Arc<KeyCommand>),
}

#[derive(Clone)]
pub(super) struct Credentials {
    api: Api,
    base_url: Url,
    pub(super) command: Option<Arc<KeyCommand>>,
    /// The key's header, and those that the user configured, which win over it.
    headers: HeaderMap,
    /// What a server must not be able to echo into a reply.
    known_secrets: Vec<SecretString>,
    /// All that may be a secret, the longest first, which a server must not be able to echo into an error.
    possible_secrets: Vec<SecretString>,
}

impl Credentials {
    pub(super) fn new(api: Api, base_url: &Url, key: Option<&Key>, configured: &HeaderMap) -> Result<Self, String> {
        let (key, command) = match key {
            Some(Key::Fixed(key)) => (Some(key), None),
            Some(Key::Command(command)) => (None, Some(Arc::clone(command))),
            None => (None, None),
        };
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
            api,
            base_url: base_url.clone(),
            command,
            headers,
            known_secrets: longest_first(known, MIN_LENGTH_IN_REPLIES),
            possible_secrets: longest_first(possible, MIN_LENGTH_IN_ERRORS),
        })
    }

    /// Puts the credentials on one request. A user and password in the address have their header already, and win.
    pub(super) fn authorize(&self, request: &mut Request, token: Option<&SecretString>) {
        for (name, value) in &self.headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        if let Some((name, value)) = token.and_then(|token| self.header_for(token.expose_secret())) {
            request.headers_mut().entry(name).or_insert(value);
        }
    }

    fn header_for(&self, token: &str) -> Option<(HeaderName, HeaderValue)> {
        if cloud::takes_no_bearer_token(self.api, &self.base_url) {
            let (name, value) = wire::of(self.api).authorization(&self.base_url, token);
            return parse_header(name, &value);
        }
        parse_header("authorization", &format!("Bearer {token}"))
    }

    /// Each spelling of each token that the command has printed.
    fn tokens(&self, min_length: usize) -> Vec<SecretString> {
        let issued = self.command.iter().flat_map(|command| command.issued());
        longest_first(issued.flat_map(|token| spellings(token.expose_secret())).collect(), min_length)
    }

    /// Masks the body of any response.
    pub(super) fn mask(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in
            self.tokens(MIN_LENGTH_IN_REPLIES).iter().chain(&self.known_secrets).map(ExposeSecret::expose_secret)
        {
            if memchr::memmem::find(&bytes, secret.as_bytes()).is_some() {
                bytes = String::from_utf8_lossy(&bytes).replace(secret, MASK).into();
            }
        }
        bytes
    }

    /// Masks a server's words about an error, which may quote any part of the request.
    pub(super) fn mask_error(&self, words: &str) -> String {
        let tokens = self.tokens(MIN_LENGTH_IN_ERRORS);
        let secrets = tokens.iter().chain(&self.possible_secrets).map(ExposeSecret::expose_secret);
        secrets.fold(words.to_owned(), |words, secret| words.replace(secret, MASK))
    }
}

fn values_in_headers(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}

/// The values of the query, the password and any token in the path, each as it is written and as a server reads it.
fn values_in_address(url: &Url) -> Vec<(String, String)> {
    let mut values: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    for pair in url.query().unwrap_or_default().split('&') {
        let (name, written) = pair.split_once('=').unwrap_or(("", pair));
        values.push((name.to_owned(), written.to_owned()));
        values.push((name.to_owned(), percent_decoded(written)));
    }
    for written in url.path().split('/').filter(|segment| looks_like_a_token(segment)) {
        values.extend([written.to_owned(), percent_decoded(written)].map(|it| ("path".to_owned(), it)));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn header_at(api: Api, address: &str, is_from_a_command: bool) -> String {
        let (url, secret) = (Url::parse(address).unwrap(), SecretString::from("k"));
        let key = (!is_from_a_command).then(|| Key::Fixed(secret.clone()));
        let credentials = Credentials::new(api, &url, key.as_ref(), &HeaderMap::new()).unwrap();
        let mut request = Request::new(reqwest::Method::POST, url);
        credentials.authorize(&mut request, is_from_a_command.then_some(&secret));
        let headers = values_in_headers(request.headers());
        headers.into_iter().map(|(name, value)| format!("{name}: {value}")).collect()
    }

    #[test]
    fn an_error_cannot_echo_a_token_in_the_path() {
        let url = Url::parse("https://gateway.example/a1b2c3d4e5f6a1b2c3d4/openai/v1").unwrap();
        let credentials = Credentials::new(Api::OpenAiChat, &url, None, &HeaderMap::new()).unwrap();
        assert_eq!(credentials.mask_error(&format!("Cannot POST {}", url.path())), "Cannot POST /[KEY]/openai/v1");
    }

    #[test]
    fn each_cloud_gets_a_key_and_a_token_where_it_looks_for_them() {
        let bearer = "authorization: Bearer k";
        let vertex = "https://aiplatform.googleapis.com/v1/projects/p/locations/global/publishers";
        let rows = [
            (Api::OpenAiResponses, "https://r.openai.azure.com/openai/v1", "api-key: k", bearer),
            (Api::Anthropic, "https://r.services.ai.azure.com/anthropic/v1", "x-api-key: k", bearer),
            (Api::OpenAiResponses, "https://bedrock-mantle.us-east-1.api.aws/openai/v1", bearer, bearer),
            (Api::Anthropic, "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1", bearer, bearer),
            (Api::Anthropic, &format!("{vertex}/anthropic"), bearer, bearer),
            (Api::Gemini, &format!("{vertex}/google/"), "x-goog-api-key: k", bearer),
            (Api::Gemini, "https://generativelanguage.googleapis.com/v1beta", "x-goog-api-key: k", "x-goog-api-key: k"),
        ];
        for (api, address, of_key, of_token) in rows {
            assert_eq!(
                [header_at(api, address, false), header_at(api, address, true)],
                [of_key, of_token],
                "{address}"
            );
        }
    }
}
