//! The operators that need nothing but the value and an operand.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::{Number, Value};

use super::matching::{WantedCall, follows, is_subset};
use super::{CheckSpec, Op, Order, Pattern, Truth, ValuePath};
use crate::json;

/// An operator with its operand and its modifiers.
#[derive(Debug)]
pub(crate) struct Comparison {
    test: Test,
    not: bool,
    lowers: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    min: Option<Number>,
    max: Option<Number>,
}

#[derive(Debug)]
enum Test {
    Equals(Value),
    OneOf(Vec<Value>),
    Contains(Value),
    Regex(Pattern),
    NumericRange(Range),
    Exists,
    Absent,
    Length(Range),
    Approx { target: f64, tolerance: f64 },
    SameSet(Vec<Value>),
    Subset(Value),
    Calls(Vec<WantedCall>, Order),
}

impl Comparison {
    /// Takes the modifiers from `spec`. An error says why the operand does not suit the operator.
    pub(crate) fn new(op: Op, operand: Option<&Value>, spec: &CheckSpec) -> Result<Self, String> {
        let lowers = spec.ignore_case && op != Op::Regex;
        let lowered = operand.filter(|_| lowers).map(lowercase);
        Ok(Self { test: Test::new(op, lowered.as_ref().or(operand), spec)?, not: spec.not, lowers })
    }

    /// Whether it holds of all that `path` finds in `root`, which has to be something.
    pub(crate) fn holds_at(&self, path: &ValuePath, root: Option<&Value>) -> Result<Truth, String> {
        let truths = path.find_all(root).into_iter().map(|(end, actual)| {
            if end.has_wildcard() && actual.is_none() { Ok(Truth::Void) } else { self.holds(actual) }
        });
        Ok(truths.collect::<Result<Vec<_>, _>>()?.into_iter().min().unwrap_or(Truth::Void))
    }

    /// An error says why that could not be decided.
    pub(super) fn holds(&self, actual: Option<&Value>) -> Result<Truth, String> {
        let lowered = actual.filter(|_| self.lowers).map(lowercase);
        Ok(self.test.holds(lowered.as_ref().or(actual))?.map_or(Truth::Void, Truth::from).turned_if(self.not))
    }

    /// What to say of a value of which it does not hold.
    pub(super) fn failure(&self, actual: Option<&Value>, truth: Truth) -> String {
        let (plain, turned) = match &self.test {
            Test::Equals(_) => ("is not the expected value", "is the value that it must not be"),
            Test::OneOf(_) => ("is none of the allowed values", "is one of the forbidden values"),
            Test::Contains(_) => ("does not contain the expected value", "contains what it must not"),
            Test::Regex(_) => ("does not match the pattern", "matches a pattern that it must not"),
            Test::NumericRange(_) => ("is not a number in the range", "is in a range that it must not be in"),
            Test::Exists => ("is missing or null", "should be missing or null"),
            Test::Absent => ("should be missing or null", "is missing or null"),
            Test::Length(_) => ("does not have the expected length", "has a length that it must not have"),
            Test::Approx { .. } => ("is not close enough", "is too close"),
            Test::SameSet(_) => ("does not have the same items", "has the same items, and must not"),
            Test::Subset(_) => ("lacks some of what is expected", "has all of what it must not have"),
            Test::Calls(_, Order::Exact) => ("are not just these calls, in order", "are the forbidden calls"),
            Test::Calls(_, Order::Subsequence) => ("lack these calls, in order", "have the forbidden calls"),
            Test::Calls(_, Order::Any) => ("lack some of these calls", "have the forbidden calls"),
        };
        let words = if self.not { turned } else { plain };
        match (&self.test, actual) {
            (_, None) if truth == Truth::Void => "is missing".to_owned(),
            (_, Some(value)) if truth == Truth::Void => {
                format!("is {}, which this check cannot test", json::kind(value))
            }
            (Test::Length(_), Some(value)) => format!("{words}: it is {}", length(value).unwrap_or_default()),
            (Test::Approx { tolerance, .. }, _) => format!("{words}, with a tolerance of {tolerance}"),
            _ => words.to_owned(),
        }
    }
}

impl Test {
    fn new(op: Op, operand: Option<&Value>, spec: &CheckSpec) -> Result<Self, String> {
        let needs = |what: &str| {
            let found = operand.map_or("none", json::kind);
            format!("`{}` needs {what} to compare with, and has {found}", op.name())
        };
        let is_empty = |value: &Value| *value == serde_json::json!({}) || *value == serde_json::json!([]);
        match (op, operand) {
            // PromptManager's matchers, which have no `path`, allow it.
            (Op::Contains | Op::Regex, Some(Value::String(text))) if text.is_empty() && spec.path.is_some() => {
                Err(format!("`{}` with an empty text holds of any text", op.name()))
            }
            (Op::Exists, _) => Ok(Self::Exists),
            (Op::Absent, _) => Ok(Self::Absent),
            (Op::Equals, Some(wanted)) => Ok(Self::Equals(wanted.clone())),
            (Op::Contains, Some(item)) => Ok(Self::Contains(item.clone())),
            (Op::Equals | Op::Contains, None) => Err(needs("a value")),
            (Op::OneOf, Some(Value::Array(items))) if !items.is_empty() => Ok(Self::OneOf(items.clone())),
            (Op::OneOf, _) => Err(needs("a list of one or more values")),
            (Op::Regex, Some(Value::String(source)))
                if spec.path.is_some()
                    && let Some(slip) = Pattern::slip(source) =>
            {
                Err(slip.to_owned())
            }
            (Op::Regex, Some(Value::String(source))) => Pattern::new(source, spec.ignore_case).map(Self::Regex),
            (Op::Regex, _) => Err(needs("a pattern in a string")),
            (Op::NumericRange, Some(bounds @ Value::Object(_))) => Range::new(op, bounds).map(Self::NumericRange),
            (Op::NumericRange, _) => Err(needs("`{min, max}`")),
            (Op::Length, Some(bounds @ Value::Object(_))) => Range::new(op, bounds).map(Self::Length),
            (Op::Length, Some(Value::Number(exact))) if exact.is_u64() => {
                Ok(Self::Length(Range { min: Some(exact.clone()), max: Some(exact.clone()) }))
            }
            (Op::Length, _) => Err(needs("a whole number or `{min, max}`")),
            (Op::Approx, _) => {
                let target = operand.and_then(Value::as_f64).ok_or_else(|| needs("a number"))?;
                Ok(Self::Approx { target, tolerance: spec.tolerance.unwrap_or_default() })
            }
            (Op::SameSet, Some(Value::Array(items))) => Ok(Self::SameSet(items.clone())),
            (Op::SameSet, _) => Err(needs("a list")),
            (Op::Subset, Some(part @ (Value::Array(_) | Value::Object(_)))) if !is_empty(part) => {
                Ok(Self::Subset(part.clone()))
            }
            (Op::Subset, _) => Err(needs("an object or a list that is not empty")),
            (Op::Calls, Some(list @ Value::Array(_))) => {
                let calls = Vec::deserialize(list)
                    .map_err(|cause| format!("`calls` needs a list of `{{name, args}}`: {cause}"))?;
                match spec.order.unwrap_or_default() {
                    Order::Any | Order::Subsequence if is_empty(list) => {
                        Err("any calls have an empty list in them; `exact` says that there are none".to_owned())
                    }
                    order => Ok(Self::Calls(calls, order)),
                }
            }
            (Op::Calls, _) => Err(needs("a list of `{name, args}`")),
            (Op::Custom | Op::Similar | Op::Judge, _) => {
                Err(format!("`{}` can be used only in a suite's checks", op.name()))
            }
        }
    }

    /// `None` where the value is missing, or of a kind that the operator says nothing about.
    fn holds(&self, actual: Option<&Value>) -> Result<Option<bool>, String> {
        let is_set = actual.is_some_and(|value| !value.is_null());
        let has = |items: &[Value], wanted: &Value| items.iter().any(|item| json::equal(item, wanted));
        Ok(Some(match (self, actual) {
            (Self::Exists, _) => is_set,
            (Self::Absent, _) => !is_set,
            (Self::Regex(pattern), Some(actual)) => pattern.is_match(&javascript_string(actual))?,
            (Self::Equals(wanted), Some(actual)) => json::equal(wanted, actual),
            (Self::OneOf(allowed), Some(actual)) => has(allowed, actual),
            (
                Self::Contains(part @ (Value::String(_) | Value::Number(_) | Value::Bool(_))),
                Some(Value::String(text)),
            ) => text.contains(&javascript_string(part)),
            (Self::Contains(Value::String(_)), Some(Value::Array(items)))
                if !items.is_empty() && items.iter().all(Value::is_object) =>
            {
                return Ok(None);
            }
            (Self::Contains(wanted), Some(Value::Array(items))) => has(items, wanted),
            (Self::NumericRange(range), Some(Value::Number(number))) => range.has(number),
            (Self::Length(range), Some(value)) => return Ok(length(value).map(|length| range.has(&length.into()))),
            (Self::Approx { target, tolerance }, Some(Value::Number(number))) => {
                let number = number.as_f64().unwrap_or(f64::NAN);
                // In binary, 1.1 is a little more than 0.1 away from 1.
                (number - target).abs() <= tolerance + 2.0 * f64::EPSILON * number.abs().max(target.abs())
            }
            (Self::SameSet(wanted), Some(Value::Array(items))) => {
                items.iter().all(|item| has(wanted, item)) && wanted.iter().all(|item| has(items, item))
            }
            (Self::Subset(Value::Array(wanted)), Some(Value::Array(items))) => {
                wanted.iter().all(|part| items.iter().any(|item| is_subset(part, item)))
            }
            (Self::Subset(part @ Value::Object(_)), Some(whole @ Value::Object(_))) => is_subset(part, whole),
            (Self::Calls(wanted, order), Some(Value::Array(made))) => follows(wanted, made, *order),
            _ => return Ok(None),
        }))
    }
}

impl Range {
    fn new(op: Op, bounds: &Value) -> Result<Self, String> {
        let name = op.name();
        match Self::deserialize(bounds) {
            Ok(Self { min: None, max: None }) => Err(format!("`{name}` needs `min` or `max`")),
            Ok(Self { min: Some(min), max: Some(max) }) if order(&min, &max).is_gt() => {
                Err(format!("`{name}` has `min` {min} above `max` {max}"))
            }
            Ok(range) => Ok(range),
            Err(cause) => Err(format!("`{name}` needs numbers in `min` and `max`: {cause}")),
        }
    }

    fn has(&self, number: &Number) -> bool {
        self.min.iter().all(|min| order(number, min).is_ge()) && self.max.iter().all(|max| order(number, max).is_le())
    }
}

fn length(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Object(fields) => Some(fields.len()),
        _ => None,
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

fn lowercase(value: &Value) -> Value {
    match value {
        // Only a sigma has two small forms, and which one is used depends on what follows it.
        Value::String(text) => text.to_lowercase().replace('ς', "σ").into(),
        Value::Array(items) => items.iter().map(lowercase).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), lowercase(value))).collect(),
        other => other.clone(),
    }
}
