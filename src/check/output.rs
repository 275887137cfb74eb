//! Turns a model's final reply into the value that is checked.

use serde_json::Value;

use super::{Finding, FindingKind};
use crate::json::{self, ParseError};

/// The final reply parsed as JSON, or its text where it is not JSON.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) value: Value,
    /// Why the reply stayed text, which explains a failure better than the checks that then fail.
    pub(super) not_json: Option<Finding>,
}

impl Output {
    pub(crate) fn of(value: Value) -> Self {
        Self { value, not_json: None }
    }

    pub(crate) fn into_json(self) -> Option<Value> {
        self.not_json.is_none().then_some(self.value)
    }

    /// Reads a reply. With `unwrap_json`, JSON inside a Markdown fence counts as the reply.
    pub(crate) fn read(reply: &str, unwrap_json: bool) -> Self {
        let cause = match json::parse(reply) {
            Ok(value) => return Self { value, not_json: None },
            Err(cause) => cause,
        };
        let (kind, message) = match (fenced(reply).map(json::parse), cause) {
            (Some(Ok(value)), _) if unwrap_json => return Self { value, not_json: None },
            (Some(Ok(_)), _) => (
                FindingKind::Fence,
                "the JSON is inside a Markdown fence; ask for bare JSON, or set `unwrapJson` on the suite".to_owned(),
            ),
            (Some(Err(cause)), _) => {
                (FindingKind::InvalidJson, format!("the reply is a Markdown fence without valid JSON: {cause}"))
            }
            (None, ParseError::Syntax(_)) if !reply.trim_start().starts_with(['{', '[']) => {
                (FindingKind::Prose, "the reply is prose, not JSON".to_owned())
            }
            (None, cause) => (FindingKind::InvalidJson, format!("the reply is not valid JSON: {cause}")),
        };
        let finding = Finding { actual: Some(reply.into()), ..Finding::new(kind, message) };
        Self { value: reply.into(), not_json: Some(finding) }
    }
}

/// What stands between the first and the last fence, less the name of its language.
fn fenced(reply: &str) -> Option<&str> {
    let (_, opened) = reply.split_once("```")?;
    let (inside, _) = opened.rsplit_once("```")?;
    Some(inside.trim_matches('`').trim_start_matches(|c: char| c.is_ascii_alphanumeric()))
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
