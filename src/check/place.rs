//! A place in a sample: one of the values that a path can start at, and the way on from there.

use std::borrow::Cow;

use serde_json::Value;

use super::ValuePath;
use crate::text::choose_from;

const ROOTS: [&str; 9] =
    ["output", "text", "toolCalls", "messages", "latencyMs", "usage", "costUsd", "trace", "response"];
const TRACE_PARTS: [&str; 8] =
    ["decision", "steps", "categories", "policies", "score", "inputs", "relations", "validation"];

#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) root: &'static str,
    pub(super) path: ValuePath,
}

impl Place {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let path = ValuePath::parse_with_wildcards(text)?;
        let (first, rest) = path.split_first().unwrap_or_default();
        let root = ROOTS.into_iter().find(|root| *root == first).ok_or_else(|| {
            let others = choose_from("", ROOTS);
            format!("a path cannot start at `{first}`: for a field write `output.{text}`, or {others}")
        })?;
        if let Some(part) = rest.first().filter(|part| root == "trace" && !TRACE_PARTS.contains(part)) {
            return Err(format!("a trace has no `{part}`: {}", choose_from(part, TRACE_PARTS)));
        }
        Ok(Self { root, path: rest })
    }

    pub(super) fn in_output(path: ValuePath) -> Self {
        Self { root: "output", path }
    }

    /// Its path in the output, if it lies there.
    pub(super) fn field(&self) -> Option<&ValuePath> {
        (self.root == "output").then_some(&self.path)
    }

    /// The place in `expected` that stands for it, unless a check names another.
    pub(super) fn counterpart(&self) -> Option<&ValuePath> {
        (matches!(self.root, "output" | "text") && !self.path.has_wildcard()).then_some(&self.path)
    }

    /// The value that its path starts at. `other` gives any but the output.
    pub(super) fn start<'a>(&self, output: &'a Value, other: &dyn Fn(&str) -> Option<Value>) -> Option<Cow<'a, Value>> {
        match self.root {
            "output" => Some(Cow::Borrowed(output)),
            name => other(name).map(Cow::Owned),
        }
    }

    /// What lies there, with `[*]` as a list of the items. There is nothing if any of them is missing.
    pub(super) fn find(&self, output: &Value, other: &dyn Fn(&str) -> Option<Value>) -> Option<Value> {
        let start = self.start(output, other)?;
        if !self.path.has_wildcard() {
            return self.path.find(&start).cloned();
        }
        self.path.find_all(Some(&start)).into_iter().map(|(_, item)| item.cloned()).collect()
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.root, self.path.as_suffix())
    }
}
