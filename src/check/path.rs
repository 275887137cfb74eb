//! Dotted paths into a JSON value.

use serde_json::Value;

/// A path such as `items.0.sku`. The empty path is the value itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ValuePath(Vec<String>);

impl ValuePath {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        let steps: Vec<String> = text.split('.').map(str::to_owned).collect();
        if steps.iter().any(String::is_empty) {
            return Err(format!("the path `{text}` has an empty step"));
        }
        // Left alone, `items[0]` would name a key that no output has, and `equals` would always hold.
        if text.contains('[') && text.contains(']') {
            return Err(format!(
                "the path `{text}` has brackets, but an index is a step of its own, as in `items.0.sku`"
            ));
        }
        Ok(Self(steps))
    }

    /// Parses an `expectedPath`, whose `$expected` prefix is optional.
    pub(crate) fn parse_expected(text: &str) -> Result<Self, String> {
        match text {
            "$expected" => Ok(Self::default()),
            _ => Self::parse(text.strip_prefix("$expected.").unwrap_or(text)),
        }
    }

    pub(crate) fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        })
    }

    /// The top-level key that the path goes through.
    pub(crate) fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }
}

impl std::fmt::Display for ValuePath {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.join("."))
    }
}
