//! Checks as flows branch on them: with `not`, `ignoreCase` and `[*]`, and in groups.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::op::Test;
use super::{Op, ValuePath};

/// A test of one value, or a group of conditions.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ConditionSpec {
    /// Starts at `vars`, `last`, `messages`, `toolCalls` or `iteration`. `[*]` means every item.
    pub(crate) path: Option<String>,
    /// What is asked of the value there.
    pub(crate) op: Option<Op>,
    /// What it is compared with.
    #[serde(default, deserialize_with = "crate::json::present")]
    pub(crate) value: Option<Value>,
    /// Turns the result round. A missing path still does not hold.
    #[serde(default)]
    pub(crate) not: bool,
    /// Compares text without regard to case.
    #[serde(default)]
    pub(crate) ignore_case: bool,
    /// Holds when all of these do.
    pub(crate) all: Option<Vec<ConditionSpec>>,
    /// Holds when one of these does.
    pub(crate) any: Option<Vec<ConditionSpec>>,
}

/// An operator with its operand and its modifiers.
#[derive(Debug)]
pub(crate) struct Comparison {
    test: Test,
    not: bool,
    lowers: bool,
    is_about_presence: bool,
}

impl Comparison {
    pub(crate) fn new(op: Op, value: Option<&Value>, not: bool, ignore_case: bool) -> Result<Self, String> {
        let lowers = ignore_case && op != Op::Regex;
        let test = match (op, value) {
            (Op::Equals, None) => return Err("`equals` needs a `value` to compare with".to_owned()),
            (Op::Regex, Some(Value::String(source))) => Test::Regex(super::Pattern::new(source, ignore_case)?),
            _ if lowers => Test::new(op, value.map(lowercase).as_ref())?,
            _ => Test::new(op, value)?,
        };
        Ok(Self { test, not, lowers, is_about_presence: matches!(op, Op::Exists | Op::Absent) })
    }

    /// Whether it holds of all that `path` finds in `root`, which has to be something.
    pub(crate) fn holds(&self, path: &ValuePath, root: Option<&Value>) -> Result<bool, String> {
        let found = path.find_all(root);
        for actual in &found {
            let lowered = actual.filter(|_| self.lowers).map(lowercase);
            let is_missing = actual.is_none() && !self.is_about_presence;
            if is_missing || self.test.holds(lowered.as_ref().or(*actual))? == self.not {
                return Ok(false);
            }
        }
        Ok(!found.is_empty())
    }
}

fn lowercase(value: &Value) -> Value {
    match value {
        Value::String(text) => text.to_lowercase().into(),
        Value::Array(items) => items.iter().map(lowercase).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), lowercase(value))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn modifiers_never_make_a_pass_of_nothing() {
        let root = json!({"name": "Ada", "items": [{"sku": "a"}, {"sku": "b"}], "none": []});
        let rows = [
            ("name", Op::Equals, json!("ada"), (false, true), true),
            ("name", Op::Regex, json!("^a"), (false, true), true),
            ("name", Op::Contains, json!("x"), (true, false), true),
            ("nowhere", Op::Contains, json!("x"), (true, false), false),
            ("nowhere", Op::Exists, json!(null), (true, false), true),
            ("items[*].sku", Op::OneOf, json!(["a", "b"]), (false, false), true),
            ("items[*].sku", Op::Equals, json!("a"), (false, false), false),
            ("items[*].sku", Op::Equals, json!("a"), (true, false), false),
            ("items[*].sku", Op::Equals, json!("c"), (true, false), true),
            ("none[*]", Op::Equals, json!("c"), (true, false), false),
        ];
        for (path, op, value, (not, ignore_case), wanted) in rows {
            let comparison = Comparison::new(op, Some(&value), not, ignore_case).unwrap();
            let holds = comparison.holds(&ValuePath::parse_with_wildcards(path).unwrap(), Some(&root));
            assert_eq!(holds, Ok(wanted), "{path} {op:?} {value}");
        }
    }
}
