//! An app's request and its reply as the store keeps them: in the API's own shape, and without any header.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::IgnoredText;
use super::exchange::{Difference, Exchange};
use crate::json;
use crate::model::relay::{RawReply, RawRequest, RouteKind};

/// A string of this length without a space is a file, which a hash tells apart as well.
const FILE_LENGTH: usize = 8 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct RelayedRequest {
    model: String,
    method: String,
    route: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    query: String,
    body: Value,
}

impl RelayedRequest {
    pub(crate) fn new(request: &RawRequest, ignored: &IgnoredText) -> Self {
        let stored_text = |text: &str| {
            if text.len() >= FILE_LENGTH && text.is_ascii() && !text.contains(' ') {
                return hash_of(text);
            }
            // Git rewrites line endings on Windows, which must not make a prompt a different one.
            ignored.left_out_of_text(&text.replace("\r\n", "\n"))
        };
        let body = match &request.json {
            Some(body) => json::map_strings(body, &stored_text),
            None if request.body.is_empty() => Value::Null,
            None => hash_of(&BASE64.encode(without_boundary(&request.body))).into(),
        };
        Self {
            model: request.model().to_owned(),
            method: request.method.to_string(),
            route: request.route.clone(),
            query: request.query.clone(),
            body,
        }
    }

    pub(crate) fn digest(&self) -> u64 {
        json::digest(&serde_json::json!(self).to_string())
    }

    fn address(&self) -> String {
        format!("{} {}?{}", self.method, self.route, self.query).trim_end_matches('?').to_owned()
    }
}

/// Whether a stored request has the same reply whichever sample makes it.
///
/// Many apps embed their documents when the first question comes, and which sample that is differs from run to run.
pub(super) fn serves_any_sample(request: &Value) -> bool {
    let Some(route) = request["route"].as_str() else { return false };
    request["method"] == "GET" || RouteKind::of_post(route) == RouteKind::Embeddings
}

fn hash_of(text: &str) -> String {
    format!("hash:{:016x}", json::digest(text))
}

/// An upload's parts are separated by its first line, which its client makes up each time.
fn without_boundary(body: &[u8]) -> Vec<u8> {
    let lines = || body.split(|byte| *byte == b'\n');
    match lines().next().map(<[u8]>::trim_ascii_end).filter(|first| first.starts_with(b"--")) {
        Some(boundary) => lines().filter(|line| !line.starts_with(boundary)).collect::<Vec<_>>().join(&b'\n'),
        None => body.to_vec(),
    }
}

impl Exchange for RelayedRequest {
    type Reply = RelayedReply;

    /// An app may try again, or go on without the reply.
    fn outlives_an_outage(&self) -> bool {
        true
    }

    fn closeness(&self, recorded: &Self) -> impl Ord {
        let (own, other) = (self.body.to_string(), recorded.body.to_string());
        let shared_start = own.bytes().zip(other.bytes()).take_while(|(own, other)| own == other).count();
        (self.route == recorded.route, shared_start, std::cmp::Reverse(own.len().abs_diff(other.len())))
    }

    fn first_difference(&self, recorded: &Self) -> Option<Difference> {
        if self.address() != recorded.address() {
            return Some(Difference {
                part: "the route".to_owned(),
                recorded: recorded.address(),
                now: self.address(),
            });
        }
        let shown = |value: Option<&Value>| value.map_or("(none)".to_owned(), json::to_text);
        if let Some(first) = crate::check::differences("", Some(&recorded.body), Some(&self.body)).first() {
            let part = if first.path.is_empty() { "the body".to_owned() } else { format!("`{}`", first.path) };
            return Some(Difference { part, recorded: shown(first.expected), now: shown(first.actual) });
        }
        let (recorded, now) = (recorded.body.to_string(), self.body.to_string());
        (recorded != now).then(|| Difference { part: "the order of its keys".to_owned(), recorded, now })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RelayedReply {
    status: u16,
    content_type: String,
    /// Byte for byte, so that a stream is replayed as it came.
    body: String,
    /// Whether the body is no text, and is therefore in Base64.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    base64: bool,
}

impl From<RawReply> for RelayedReply {
    fn from(reply: RawReply) -> Self {
        let (body, base64) = match str::from_utf8(&reply.body) {
            Ok(text) => (text.to_owned(), false),
            Err(_) => (BASE64.encode(&reply.body), true),
        };
        Self { status: reply.status.as_u16(), content_type: reply.content_type, body, base64 }
    }
}

impl RelayedReply {
    /// Missing where the entry is damaged.
    pub(super) fn into_raw(self) -> Option<RawReply> {
        let body = if self.base64 { BASE64.decode(self.body).ok()? } else { self.body.into_bytes() };
        Some(RawReply::new(StatusCode::from_u16(self.status).ok()?, self.content_type, body.into()))
    }
}
