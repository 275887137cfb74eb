//! What every format is read into, before a case is made of it.

use serde_json::{Map, Value};

use crate::error::Problem;
use crate::text::nearest;

pub(super) const KEYS: [&str; 9] =
    ["caseId", "input", "messages", "expected", "tags", "knownFailure", "checks", "attachments", "toolResults"];

/// A row keeps its file's other columns under this key. No run reads them, but `add-case` copies them.
pub(super) const OTHER_COLUMNS: &str = "(other columns)";

/// A case's keys, as its file has them.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) line: usize,
    pub(crate) fields: Map<String, Value>,
}

impl Row {
    /// What it has beside the parts of a case.
    pub(crate) fn other_values(&self) -> impl Iterator<Item = (&String, &Value)> {
        let is_other = |key: &str| !KEYS.contains(&key) && key != OTHER_COLUMNS;
        let set_apart = self.fields.get(OTHER_COLUMNS).and_then(Value::as_object).into_iter().flatten();
        self.fields.iter().chain(set_apart).filter(move |(key, _)| is_other(key))
    }

    /// The keys that are ignored although they look as if they were meant for us, each with a remedy.
    pub(super) fn slips(&self) -> impl Iterator<Item = (&str, String)> {
        let unknown = self.fields.keys().filter(|key| !KEYS.contains(&key.as_str()));
        unknown.filter_map(|key| {
            let slip = || key_like(key).map(|meant| format!("did you mean `{meant}`?"));
            Some((key.as_str(), remedy_for_foreign_key(key).map(str::to_owned).or_else(slip)?))
        })
    }
}

/// The key that this name is likely a slip for. Many files have a `message` that is no conversation.
pub(super) fn key_like(name: &str) -> Option<&'static str> {
    nearest(name, KEYS.into_iter().filter(|key| *key != "messages"))
}

/// The tags or paths in a text. Pandas writes a list of them as Python does, as in `['a', 'b']`.
pub(super) fn words_in(text: &str) -> Value {
    let listed = text.strip_prefix("['").and_then(|rest| rest.strip_suffix("']"));
    let words: Vec<&str> = match listed {
        Some(listed) => listed.split("', '").collect(),
        None => text.split([',', ';', '|', '\n']).collect(),
    };
    words.into_iter().map(str::trim).filter(|word| !word.is_empty()).collect()
}

/// What to write in place of a key under which other tools keep a case's checks.
pub(super) fn remedy_for_foreign_key(key: &str) -> Option<&'static str> {
    let key = key.to_lowercase();
    if matches!(key.as_str(), "assert" | "asserts" | "assertion" | "assertions") {
        Some(r#"write these as "checks": [{"path": "text", "op": "contains", "value": "…"}]"#)
    } else if key.starts_with("__expected") {
        Some("put a plain value under `expected`, and a test such as `contains: …` under `checks`")
    } else {
        None
    }
}

/// A file that was read as a whole.
#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) rows: Vec<Result<Row, Problem>>,
    pub(super) warnings: Vec<Problem>,
}
