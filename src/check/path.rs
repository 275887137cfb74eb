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

    /// Parses a path in which `[*]` stands for every item of a list.
    pub(crate) fn parse_with_wildcards(text: &str) -> Result<Self, String> {
        Self::parse(
            text.replace("[*]", ".*").strip_prefix(if text.starts_with("[*]") { "." } else { "" }).unwrap_or(text),
        )
    }

    /// Parses an `expectedPath`, whose `$expected` prefix is optional.
    pub(crate) fn parse_expected(text: &str) -> Result<Self, String> {
        match text {
            "$expected" => Ok(Self::default()),
            _ => Self::parse(text.strip_prefix("$expected.").unwrap_or(text)),
        }
    }

    pub(crate) fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| child(value, step))
    }

    /// Puts a value there, and makes objects on the way where there is nothing.
    pub(super) fn set(&self, root: &mut Value, value: Value) {
        let place = self.0.iter().try_fold(root, |at, step| match at {
            Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
            Value::Null | Value::Object(_) => Some(&mut at[step]),
            _ => None,
        });
        if let Some(place) = place {
            *place = value;
        }
    }

    /// Each end of the path and what lies there, where a step `*` branches over a list's items. Where there
    /// are none, that step stays in the path.
    pub(super) fn find_all<'a>(&self, root: Option<&'a Value>) -> Vec<(Self, Option<&'a Value>)> {
        self.0.iter().fold(vec![(Self::default(), root)], |found, step| {
            let below = |(path, value): (Self, Option<&'a Value>)| match value {
                Some(Value::Array(items)) if step == "*" && !items.is_empty() => {
                    items.iter().enumerate().map(|(index, item)| (path.with(index.to_string()), Some(item))).collect()
                }
                _ => vec![(path.with(step.clone()), value.and_then(|value| child(value, step)))],
            };
            found.into_iter().flat_map(below).collect()
        })
    }

    pub(super) fn with(&self, step: String) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// The same path, from one step further out.
    pub(super) fn below(&self, root: &str) -> Self {
        Self([root.to_owned()].into_iter().chain(self.0.iter().cloned()).collect())
    }

    pub(crate) fn steps(&self) -> &[String] {
        &self.0
    }

    /// Whether one is the other or leads into it.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }

    pub(super) fn has_wildcard(&self) -> bool {
        self.0.iter().any(|step| step == "*")
    }

    /// As it follows a root's name: `.a.b`, or nothing.
    pub(crate) fn as_suffix(&self) -> String {
        self.0.iter().flat_map(|step| [".", step]).collect()
    }

    /// Its first step, and the path from there.
    pub(crate) fn split_first(&self) -> Option<(&str, Self)> {
        self.0.split_first().map(|(first, rest)| (first.as_str(), Self(rest.to_vec())))
    }

    /// The top-level key that the path goes through.
    pub(crate) fn first(&self) -> Option<&str> {
        self.0.first().map(String::as_str)
    }
}

fn child<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    }
}

impl std::fmt::Display for ValuePath {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0.join("."))
    }
}
