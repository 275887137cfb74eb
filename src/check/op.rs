//! The one kind of check: a path, an operator and an operand.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::CheckResult;
use super::path::ValuePath;
use super::pattern::Pattern;
use crate::json;

/// What a check asks of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Op {
    Equals,
    OneOf,
    Contains,
    Regex,
    NumericRange,
    Exists,
    Absent,
}

impl Op {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Equals => "equals",
            Self::OneOf => "oneOf",
            Self::Contains => "contains",
            Self::Regex => "regex",
            Self::NumericRange => "numericRange",
            Self::Exists => "exists",
            Self::Absent => "absent",
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    min: Option<Number>,
    max: Option<Number>,
}

/// An operator with an operand of the right shape for it.
#[derive(Debug)]
pub(super) enum Test {
    Equals(Option<Value>),
    OneOf(Vec<Value>),
    Contains(Value),
    Regex(Pattern),
    NumericRange(Range),
    Exists,
    Absent,
}

impl Test {
    pub(super) fn new(op: Op, operand: Option<&Value>) -> Result<Self, String> {
        let needs = |what: &str| {
            let found = operand.map_or("none", json::kind);
            format!("`{}` needs {what} to compare with, and has {found}", op.name())
        };
        match (op, operand) {
            (Op::Exists, _) => Ok(Self::Exists),
            (Op::Absent, _) => Ok(Self::Absent),
            (Op::Equals, _) => Ok(Self::Equals(operand.cloned())),
            (Op::OneOf, Some(Value::Array(items))) if !items.is_empty() => Ok(Self::OneOf(items.clone())),
            (Op::OneOf, _) => Err(needs("a list of one or more values")),
            (Op::Contains, Some(item)) => Ok(Self::Contains(item.clone())),
            (Op::Contains, None) => Err(needs("a value")),
            (Op::Regex, Some(Value::String(source))) => Pattern::new(source, false).map(Self::Regex),
            (Op::Regex, _) => Err(needs("a pattern in a string")),
            (Op::NumericRange, Some(bounds @ Value::Object(_))) => match Range::deserialize(bounds) {
                Ok(Range { min: None, max: None }) => Err("`numericRange` needs `min` or `max`".to_owned()),
                Ok(Range { min: Some(min), max: Some(max) }) if order(&min, &max).is_gt() => {
                    Err(format!("`numericRange` has `min` {min} above `max` {max}"))
                }
                Ok(range) => Ok(Self::NumericRange(range)),
                Err(cause) => Err(format!("`numericRange` needs numbers in `min` and `max`: {cause}")),
            },
            (Op::NumericRange, _) => Err(needs("`{min, max}`")),
        }
    }

    /// Whether the test holds, or why that could not be decided.
    pub(super) fn holds(&self, actual: Option<&Value>) -> Result<bool, String> {
        let is_set = actual.is_some_and(|value| !value.is_null());
        Ok(match (self, actual) {
            (Self::Exists, _) => is_set,
            (Self::Absent, _) => !is_set,
            (Self::Regex(pattern), _) => pattern.is_match(&actual.map(javascript_string).unwrap_or_default())?,
            (Self::Equals(None), _) => actual.is_none(),
            (Self::Equals(Some(wanted)), Some(actual)) => json::equal(wanted, actual),
            (Self::OneOf(allowed), Some(actual)) => allowed.iter().any(|item| json::equal(item, actual)),
            (Self::Contains(Value::String(part)), Some(Value::String(text))) => text.contains(part),
            (Self::Contains(part @ (Value::Number(_) | Value::Bool(_))), Some(Value::String(text))) => {
                text.contains(&javascript_string(part))
            }
            (Self::Contains(wanted), Some(Value::Array(items))) => items.iter().any(|item| json::equal(item, wanted)),
            (Self::NumericRange(Range { min, max }), Some(Value::Number(number))) => {
                min.iter().all(|min| order(number, min).is_ge()) && max.iter().all(|max| order(number, max).is_le())
            }
            _ => false,
        })
    }

    fn failure(&self) -> &'static str {
        match self {
            Self::Equals(_) => "is not the expected value",
            Self::OneOf(_) => "is none of the allowed values",
            Self::Contains(_) => "does not contain the expected value",
            Self::Regex(_) => "does not match the pattern",
            Self::NumericRange(_) => "is not a number in the range",
            Self::Exists => "is missing or null",
            Self::Absent => "should be missing or null",
        }
    }
}

/// Orders two numbers without rounding where both are integers.
fn order(left: &Number, right: &Number) -> Ordering {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// A value as JavaScript's `String` gives it, except that null is empty and an object is its JSON.
fn javascript_string(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Array(items) => items.iter().map(javascript_string).collect::<Vec<_>>().join(","),
        other => json::to_text(other),
    }
}

#[derive(Debug)]
enum Operand {
    /// Given with the check, or not needed.
    Fixed(Option<Value>, Test),
    /// Read from each case's `expected`.
    Expected(ValuePath),
}

/// A check that is ready to run.
#[derive(Debug)]
pub(crate) struct Check {
    pub(super) path: ValuePath,
    op: Op,
    operand: Operand,
}

impl Check {
    pub(crate) fn new(path: &str, op: Op, value: Option<Value>, expected_path: Option<&str>) -> Result<Self, String> {
        let path = ValuePath::parse(path)?;
        let operand = if value.is_some() || matches!(op, Op::Exists | Op::Absent) {
            let test = Test::new(op, value.as_ref())?;
            Operand::Fixed(value, test)
        } else {
            Operand::Expected(expected_path.map_or(Ok(path.clone()), ValuePath::parse_expected)?)
        };
        Ok(Self { path, op, operand })
    }

    /// The check that stands in for a missing assertions file.
    pub(super) fn whole_output_equals_expected() -> Self {
        Self { path: ValuePath::default(), op: Op::Equals, operand: Operand::Expected(ValuePath::default()) }
    }

    /// Where in `expected` the operand comes from, if it does.
    pub(super) fn expected_path(&self) -> Option<&ValuePath> {
        match &self.operand {
            Operand::Expected(path) => Some(path),
            Operand::Fixed(..) => None,
        }
    }

    /// Says why the check could not run on a case with this `expected`.
    pub(super) fn unfit_for(&self, expected: &Value) -> Option<String> {
        let path = self.expected_path()?;
        let cause = Test::new(self.op, path.find(expected)).err()?;
        Some(format!("the check on `{}` reads `expected.{path}`: {cause}", self.path))
    }

    /// Runs the check. An error says why it could not be decided.
    pub(super) fn run(&self, output: &Value, expected: &Value) -> Result<CheckResult, String> {
        let for_this_case;
        let (operand, test) = match &self.operand {
            Operand::Fixed(value, test) => (value.as_ref(), test),
            Operand::Expected(path) => {
                for_this_case = Test::new(self.op, path.find(expected))?;
                (path.find(expected), &for_this_case)
            }
        };
        let actual = self.path.find(output);
        let passed =
            test.holds(actual).map_err(|cause| format!("the check on `{}` was given up: {cause}", self.path))?;
        Ok(CheckResult {
            field: self.path.to_string(),
            op: self.op.name().to_owned(),
            passed,
            actual: actual.cloned(),
            expected: operand.cloned(),
            message: if passed { "holds" } else { test.failure() }.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn holds(path: &str, op: Op, value: Option<Value>) -> bool {
        let output = json!({"n": 5.0, "s": "AB12", "null": null, "items": [{"sku": "x"}, 2], "big": 9_007_199_254_740_993_u64, "emoji": "😀"});
        Check::new(path, op, value, None).unwrap().run(&output, &json!({"s": "AB12", "n": 6})).unwrap().passed
    }

    #[test]
    fn each_op_holds_and_fails() {
        let rows = [
            ("s", Op::Equals, None, true),
            ("n", Op::Equals, None, false),
            ("nowhere", Op::Equals, None, true),
            ("null", Op::Equals, None, false),
            ("nowhere", Op::Equals, Some(json!(null)), false),
            ("items.0.sku", Op::Equals, Some(json!("x")), true),
            ("n", Op::OneOf, Some(json!([4, 5])), true),
            ("n", Op::OneOf, Some(json!(["5"])), false),
            ("s", Op::Contains, Some(json!(12)), true),
            ("s", Op::Contains, Some(json!("ab")), false),
            ("items", Op::Contains, Some(json!({"sku": "x"})), true),
            ("n", Op::Regex, Some(json!("^5$")), true),
            ("null", Op::Regex, Some(json!("^$")), true),
            ("emoji", Op::Regex, Some(json!("^..$")), true),
            ("emoji", Op::Regex, Some(json!("😀")), true),
            ("s", Op::Regex, Some(json!(r"^(?=.*\d)[a-z]")), false),
            ("n", Op::NumericRange, Some(json!({"min": 5, "max": 5})), true),
            ("s", Op::NumericRange, Some(json!({"min": 0})), false),
            ("big", Op::NumericRange, Some(json!({"max": 9_007_199_254_740_992_u64})), false),
            ("null", Op::Exists, None, false),
            ("items.1", Op::Exists, None, true),
            ("null", Op::Absent, None, true),
            ("n", Op::Absent, None, false),
        ];
        for (path, op, value, wanted) in rows {
            assert_eq!(holds(path, op, value.clone()), wanted, "{path} {op:?} {value:?}");
        }
    }

    #[test]
    fn an_operand_of_the_wrong_shape_is_refused() {
        let rows = [
            (Op::OneOf, json!("a")),
            (Op::OneOf, json!([])),
            (Op::Regex, json!("(a")),
            (Op::NumericRange, json!({})),
            (Op::NumericRange, json!({"minimum": 1})),
            (Op::NumericRange, json!({"min": 2, "max": 1})),
        ];
        for (op, value) in rows {
            assert!(Check::new("a", op, Some(value.clone()), None).is_err(), "{op:?} {value}");
        }
    }
}
