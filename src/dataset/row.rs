//! What every format is read into, before a case is made of it.

use serde_json::{Map, Value};

use crate::error::Problem;
use crate::text::nearest;

pub(super) const KEYS: [&str; 8] =
    ["caseId", "input", "expected", "tags", "knownFailure", "checks", "attachments", "toolResults"];

/// A case's keys, as its file has them.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) line: usize,
    pub(crate) fields: Map<String, Value>,
}

impl Row {
    /// The keys that are ignored, each with the one that it is nearly.
    pub(crate) fn slips(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let unknown = self.fields.keys().filter(|key| !KEYS.contains(&key.as_str()));
        unknown.filter_map(|key| Some((key.as_str(), nearest(key, KEYS)?)))
    }
}

/// A file that was read as a whole.
#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) rows: Vec<Result<Row, Problem>>,
    pub(super) warnings: Vec<Problem>,
}
