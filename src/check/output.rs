//! Turns a model's final reply into the value that is checked.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Finding, FindingKind};
use crate::json::{self, Fence, ParseError};

/// The final reply parsed as JSON, or its text where it is not JSON.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) value: Value,
    /// Why the reply stayed text, which explains a failure better than the checks that then fail.
    pub(super) not_json: Option<Finding>,
}

/// A reply that is plain text, or a bare word that JSON knows too.
#[derive(Debug)]
pub(super) struct PlainReply {
    /// A string, without the white space around it.
    pub(super) text: Value,
    /// The number, boolean or null that the text also is.
    pub(super) scalar: Option<Value>,
}

impl PlainReply {
    pub(super) fn of_text(text: &str) -> Self {
        let is_bare = !text.trim().starts_with(['"', '[', '{']);
        let scalar = if is_bare { json::parse(text.trim()).ok() } else { None };
        Self { text: text.trim().into(), scalar }
    }

    /// The reading that counts where there can be only one. It is the text where `expected` is that very text.
    pub(super) fn main_reading(&self, expected: Option<&Value>) -> &Value {
        let is_text_expected = expected.and_then(Value::as_str).is_some_and(|expected| self.text == expected.trim());
        self.scalar.as_ref().filter(|_| !is_text_expected).unwrap_or(&self.text)
    }
}

impl Output {
    /// The output as plain text, unless it is a JSON object, list or string. `reply` gives the model's final reply.
    pub(super) fn as_plain_reply(&self, reply: impl FnOnce() -> Option<Value>) -> Option<PlainReply> {
        if self.value.is_object() || self.value.is_array() {
            return None;
        }
        // A flow's output need not be its final reply.
        let reply = reply();
        let is_its_source = |text: &&str| json::parse(text).is_ok_and(|value| value == self.value);
        match (&self.value, reply.as_ref().and_then(Value::as_str).filter(is_its_source)) {
            (Value::String(text), None) => Some(PlainReply { text: text.trim().into(), scalar: None }),
            (Value::String(_), Some(_)) | (_, None) => None,
            (_, Some(source)) => Some(PlainReply::of_text(source)),
        }
    }

    pub(crate) fn of(value: Value) -> Self {
        Self { value, not_json: None }
    }

    pub(crate) fn into_json(self) -> Option<Value> {
        self.not_json.is_none().then_some(self.value)
    }

    /// Reads a reply. With `unwrap_json`, JSON inside a Markdown fence counts as the reply.
    pub(crate) fn read(reply: &str, unwrap_json: bool) -> Self {
        let unmarked = reply.trim_start_matches('\u{feff}');
        let cause = match json::parse(unmarked) {
            Ok(value) => return Self { value, not_json: None },
            Err(cause) => cause,
        };
        let fence = Fence::first_in(unmarked).filter(|fence| fence.after.is_some());
        let has_several_fences = fence.as_ref().is_some_and(Fence::is_followed_by_another);
        let (kind, message) = match (fence.map(|fence| json::parse(fence.inside)), cause) {
            _ if has_several_fences => {
                (FindingKind::InvalidJson, "the reply has several Markdown fences, and not one JSON value".to_owned())
            }
            (Some(Ok(value)), _) if unwrap_json => return Self { value, not_json: None },
            (Some(Ok(_)), _) => (
                FindingKind::Fence,
                "the JSON is inside a Markdown fence; ask for bare JSON, or set `unwrapJson` on the suite".to_owned(),
            ),
            (Some(Err(cause)), _) => {
                (FindingKind::InvalidJson, format!("the reply is a Markdown fence without valid JSON: {cause}"))
            }
            (None, ParseError::Syntax(_)) if !unmarked.trim_start().starts_with(['{', '[']) => {
                (FindingKind::Prose, "the reply is prose, not JSON".to_owned())
            }
            (None, cause) => (FindingKind::InvalidJson, format!("the reply is not valid JSON: {cause}")),
        };
        let finding = Finding { actual: Some(reply.into()), ..Finding::new(kind, message) };
        Self { value: reply.into(), not_json: Some(finding) }
    }
}

/// A reply that is JSON, bare or in a fence, with its escapes read. `None` for any other, and for one without escapes.
///
/// Unless the check `is_about_words`, it is about the layout, so escaped line breaks and ASCII punctuation stay.
pub(super) fn without_escapes(reply: &str, is_about_words: bool) -> Option<String> {
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4}|\\u[0-9a-f]{4}|\\.").ok());
    if !reply.contains('\\') || Output::read(reply, true).not_json.is_some() {
        return None;
    }
    let is_layout = |text: &str| text.chars().all(|c| c.is_ascii() && !c.is_ascii_alphanumeric());
    let read = |escape: &Captures| match serde_json::from_str::<String>(&format!("\"{}\"", &escape[0])) {
        Ok(meant) if is_about_words || !is_layout(&meant) => meant,
        _ => escape[0].to_owned(),
    };
    Some(ESCAPE.as_ref()?.replace_all(reply, read).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_is_not_json_is_named() {
        let deep = format!("{}{}", "[".repeat(101), "]".repeat(101));
        let rows = [
            (" {\"a\": 1}\n", None),
            ("Sure!", Some(FindingKind::Prose)),
            ("```json\n{\"a\": 1}\n```", Some(FindingKind::Fence)),
            ("Here:\r\n```\r\n[1]\r\n```\r\nEnjoy", Some(FindingKind::Fence)),
            ("```\n[1]\n```\nor\n```\n[2]\n```", Some(FindingKind::InvalidJson)),
            ("{\"a\": ", Some(FindingKind::InvalidJson)),
            ("{\"a\": \"\\ud83d\"}", Some(FindingKind::InvalidJson)),
            ("123456789012345678901234567890", Some(FindingKind::InvalidJson)),
            (&deep, Some(FindingKind::InvalidJson)),
        ];
        for (reply, wanted) in rows {
            assert_eq!(Output::read(reply, false).not_json.map(|finding| finding.kind), wanted, "{reply}");
        }
    }

    #[test]
    fn a_fence_is_unwrapped_on_request() {
        assert_eq!(Output::read("```JSON\n{\"a\": \"```\"}\n```", true).value, json!({"a": "```"}));
    }
}
