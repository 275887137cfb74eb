//! The operators that need nothing but the value and an operand.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::{Number, Value};

use super::matching::{ValueSet, WantedCall, follows, has_all, is_subset};
use super::output::{PlainReply, without_escapes};
use super::{CheckSpec, Op, Order, Pattern, Schema, Truth, ValuePath, look_alike};
use crate::json;

/// An operator with its operand and its modifiers.
#[derive(Debug)]
pub(crate) struct Comparison {
    test: Test,
    /// Whether the operand is text, which a value could have in look-alike characters.
    compares_words: bool,
    /// The test with plain characters in its operand, where that has look-alikes.
    plain_test: Option<Test>,
    not: bool,
    lowers: bool,
}

/// How well a value meets a test, before any `not`. Of several readings of a value, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The value is missing, or of a kind that the operator says nothing about.
    Untestable,
    No,
    /// It would, but for characters that look like others.
    LookAlike,
    /// It would, but for the escapes of the JSON that the value is the text of.
    Escaped,
    Yes,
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
    OneOf(ValueSet),
    Contains(Value),
    Regex(Pattern),
    NumericRange(Range),
    Exists,
    Absent,
    Length(Range),
    Approx { target: f64, tolerance: f64 },
    SameSet(ValueSet),
    Subset(Value),
    Calls(Vec<WantedCall>, Order),
    IsJson(Option<Box<Schema>>),
}

impl Comparison {
    /// Takes the modifiers from `spec`. An error says why the operand does not suit the operator.
    pub(crate) fn new(op: Op, operand: Option<&Value>, spec: &CheckSpec) -> Result<Self, String> {
        let lowers = spec.ignore_case && op != Op::Regex;
        let lowered = operand.filter(|_| lowers).map(lowercase);
        let operand = lowered.as_ref().or(operand);
        let compares_words = matches!(op, Op::Equals | Op::OneOf | Op::Contains | Op::SameSet | Op::Subset | Op::Calls)
            && operand.is_some_and(|operand| json::strings_in(operand).into_iter().any(look_alike::has_words));
        let test = Test::new(op, operand, spec)?;
        let plain_operand = operand.filter(|_| compares_words).and_then(look_alike::plain_value);
        let plain_test = plain_operand.map(|operand| Test::new(op, Some(&operand), spec)).transpose()?;
        Ok(Self { test, compares_words, plain_test, not: spec.not, lowers })
    }

    /// Whether it holds of all that `path` finds in `root`, which has to be something.
    pub(crate) fn holds_at(&self, path: &ValuePath, root: Option<&Value>) -> Result<Truth, String> {
        let truths = path.find_all(root).into_iter().map(|(end, actual)| {
            if end.has_wildcard() && actual.is_none() { Ok(Truth::Void) } else { Ok(self.truth(self.fit(actual)?)) }
        });
        Ok(truths.collect::<Result<Vec<_>, String>>()?.into_iter().min().unwrap_or(Truth::Void))
    }

    pub(super) fn truth(&self, fit: Fit) -> Truth {
        match fit {
            Fit::Yes | Fit::No => Truth::from(fit == Fit::Yes).turned_if(self.not),
            // A look-alike is no proof of what is wanted, and no proof that what is forbidden is not there.
            Fit::LookAlike | Fit::Escaped | Fit::Untestable => Truth::Void,
        }
    }

    /// An error says why that could not be decided.
    pub(super) fn fit(&self, actual: Option<&Value>) -> Result<Fit, String> {
        let fit = self.fit_as_written(actual)?;
        let (Fit::No, Some(Value::String(text))) = (fit, actual) else { return Ok(fit) };
        let is_about_words = match &self.test {
            Test::Regex(pattern) => pattern.has_letters(),
            Test::Contains(_) => self.compares_words,
            _ => return Ok(fit),
        };
        let Some(decoded) = without_escapes(text, is_about_words) else { return Ok(fit) };
        let is_found = self.fit_as_written(Some(&decoded.into()))? > Fit::No;
        Ok(if is_found { Fit::Escaped } else { fit })
    }

    fn fit_as_written(&self, actual: Option<&Value>) -> Result<Fit, String> {
        let lowered = actual.filter(|_| self.lowers).map(lowercase);
        let actual = lowered.as_ref().or(actual);
        Ok(match (self.test.holds(actual)?, actual) {
            (None, _) => Fit::Untestable,
            (Some(true), _) => Fit::Yes,
            (Some(false), Some(actual)) if self.holds_of_look_alike(actual)? => Fit::LookAlike,
            (Some(false), _) => Fit::No,
        })
    }

    fn holds_of_look_alike(&self, actual: &Value) -> Result<bool, String> {
        if let Test::Regex(pattern) = &self.test {
            return pattern.matches_look_alike(&javascript_string(actual));
        }
        if !self.compares_words {
            return Ok(false);
        }
        let plain_actual = look_alike::plain_value(actual);
        if plain_actual.is_none() && self.plain_test.is_none() {
            return Ok(false);
        }
        let test = self.plain_test.as_ref().unwrap_or(&self.test);
        Ok(test.holds(plain_actual.as_ref().or(Some(actual)))? == Some(true))
    }

    /// The fit of a whole reply that is plain text. The reply `42` is a text as well as a number.
    pub(super) fn fit_of_reply(&self, reply: &PlainReply) -> Result<Fit, String> {
        let as_scalar = reply.scalar.as_ref().map(|scalar| self.fit(Some(scalar))).transpose()?;
        let wanted = match &self.test {
            Test::Equals(wanted) | Test::Contains(wanted) => std::slice::from_ref(wanted),
            Test::OneOf(allowed) => allowed.values(),
            _ => &[],
        };
        // An operand has white space around it where it is a YAML block, or an answer that was accepted as it came.
        let text = if self.lowers { &lowercase(&reply.text) } else { &reply.text };
        let is_the_reply = |wanted: &str| !wanted.trim().is_empty() && text == wanted.trim();
        if wanted.iter().filter_map(Value::as_str).any(is_the_reply) {
            return Ok(Fit::Yes);
        }
        match as_scalar {
            // The reply `null` must not pass for a text of four letters.
            Some(fit) if reply.scalar == Some(Value::Null) => Ok(fit),
            _ => Ok(self.fit(Some(&reply.text))?.max(as_scalar.unwrap_or(Fit::Untestable))),
        }
    }

    /// What to say of a value of which it does not hold.
    pub(super) fn failure(&self, actual: Option<&Value>, fit: Fit) -> String {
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
            Test::IsJson(None) => ("is not JSON", "is JSON, and must not be"),
            Test::IsJson(Some(_)) => ("is not JSON that fits the schema", "is JSON that fits a forbidden schema"),
        };
        let words = if self.not { turned } else { plain };
        match (&self.test, actual) {
            _ if fit == Fit::LookAlike && self.not => format!("{words}, in look-alike characters"),
            _ if fit == Fit::Escaped && self.not => format!("{words}, once its JSON escapes are read"),
            (_, None) if fit == Fit::Untestable => "is missing".to_owned(),
            (_, Some(value)) if fit == Fit::Untestable => {
                format!("is {}, which this check cannot test", json::kind(value))
            }
            (Test::Length(_), Some(value)) => format!("{words}: it is {}", length(value).unwrap_or_default()),
            (Test::IsJson(Some(schema)), Some(value))
                if let Some(complaint) = as_json(value).and_then(|value| schema.complaint(&value)) =>
            {
                format!("{words}: {complaint}")
            }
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
            (Op::OneOf, Some(Value::Array(items))) if !items.is_empty() => Ok(Self::OneOf(ValueSet::new(items))),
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
            (Op::SameSet, Some(Value::Array(items))) => Ok(Self::SameSet(ValueSet::new(items))),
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
            (Op::IsJson, None) => Ok(Self::IsJson(None)),
            (Op::IsJson, Some(written @ Value::Object(_))) => match Schema::new(written.clone()) {
                Ok(schema) => Ok(Self::IsJson(Some(schema.into()))),
                Err(invalid) => Err(format!("`isJson` has no usable JSON Schema: {}", invalid.message)),
            },
            (Op::IsJson, _) => Err(needs("a JSON Schema, or nothing,")),
            (Op::Custom | Op::Similar | Op::Judge, _) => {
                Err(format!("`{}` can be used only in a suite's checks", op.name()))
            }
        }
    }

    /// `None` where the value is missing, or of a kind that the operator says nothing about.
    fn holds(&self, actual: Option<&Value>) -> Result<Option<bool>, String> {
        let is_set = actual.is_some_and(|value| !value.is_null());
        Ok(Some(match (self, actual) {
            (Self::Exists, _) => is_set,
            (Self::Absent, _) => !is_set,
            (Self::Regex(pattern), Some(actual)) => pattern.is_match(&javascript_string(actual))?,
            (Self::Equals(wanted), Some(actual)) => json::equal(wanted, actual),
            (Self::OneOf(allowed), Some(actual)) => allowed.has(actual),
            (
                Self::Contains(part @ (Value::String(_) | Value::Number(_) | Value::Bool(_))),
                Some(Value::String(text)),
            ) => text.contains(&javascript_string(part)),
            (Self::Contains(Value::String(_)), Some(Value::Array(items)))
                if !items.is_empty() && items.iter().all(Value::is_object) =>
            {
                return Ok(None);
            }
            (Self::Contains(wanted), Some(Value::Array(items))) => items.iter().any(|item| json::equal(item, wanted)),
            (Self::NumericRange(range), Some(Value::Number(number))) => range.has(number),
            (Self::Length(range), Some(value)) => return Ok(length(value).map(|length| range.has(&length.into()))),
            (Self::Approx { target, tolerance }, Some(Value::Number(number))) => {
                let number = number.as_f64().unwrap_or(f64::NAN);
                // In binary, 1.1 is a little more than 0.1 away from 1.
                (number - target).abs() <= tolerance + 2.0 * f64::EPSILON * number.abs().max(target.abs())
            }
            (Self::SameSet(wanted), Some(Value::Array(items))) => wanted.is_same_as(items),
            (Self::Subset(Value::Array(wanted)), Some(Value::Array(items))) => has_all(items, wanted)?,
            (Self::Subset(part @ Value::Object(_)), Some(whole @ Value::Object(_))) => is_subset(part, whole),
            (Self::Calls(wanted, order), Some(Value::Array(made))) => follows(wanted, made, *order),
            (Self::IsJson(schema), Some(actual)) => {
                as_json(actual).is_some_and(|value| schema.as_ref().is_none_or(|schema| schema.fits(&value)))
            }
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

/// What a text is the JSON of. Any other value is JSON already.
fn as_json(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => json::parse(text).ok(),
        other => Some(other.clone()),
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
    // Only a sigma has two small forms, and which one is used depends on what follows it.
    // The capital of `ß` is `SS`.
    json::map_strings(value, &|text| text.to_lowercase().replace('ς', "σ").replace('ß', "ss"))
}
