//! The label that an output gives, beside the one that its case expects.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CaseValues, Check, CheckInput, CheckSpec, Op, Place};
use crate::json;
use crate::text::clip;

/// A reply that is no label at all may be of any length.
const MAX_LENGTH: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) expected: String,
    /// Missing where the output has none.
    pub(crate) given: Option<String>,
}

/// Where a suite's outputs have their label.
#[derive(Debug)]
pub(crate) struct Classifier {
    pub(super) place: Place,
    /// That the label equals `expected`, for a case whose `expected` is only a label.
    pub(super) check: Check,
    ignores_case: bool,
}

impl Classifier {
    pub(crate) fn new(path: &str) -> Result<Self, String> {
        let place = Place::parse(path)?;
        if place.path.has_wildcard() {
            return Err("an output has one label, so its path cannot have `[*]`".to_owned());
        }
        let spec = CheckSpec {
            path: Some(path.to_owned()),
            op: Some(Op::Equals),
            expected_path: Some("$expected".to_owned()),
            ..CheckSpec::default()
        };
        Ok(Self { place, check: Check::new(&spec)?, ignores_case: false })
    }

    /// Where a check on the label ignores letter case, all labels are taken in lower case.
    pub(crate) fn reading_like(self, checks: &[Check]) -> Self {
        let mut leaves = checks.iter().flat_map(Check::leaves);
        let ignores_case = leaves.any(|leaf| leaf.ignores_case() && leaf.place.to_string() == self.place.to_string());
        Self { ignores_case, ..self }
    }

    fn label_in(&self, value: &Value) -> Option<String> {
        as_label(value).map(|label| if self.ignores_case { label.to_lowercase() } else { label })
    }

    /// The label in `expected`: all of it, or else the value at the label's own place.
    pub(crate) fn expected_of(&self, case: &dyn CaseValues) -> Option<String> {
        let expected = case.expected()?;
        self.label_in(expected).or_else(|| self.label_in(self.place.path.find(expected)?))
    }

    pub(super) fn unfit_for(&self, case: &dyn CaseValues) -> Option<String> {
        let place = format!("expected{}", self.place.path.as_suffix());
        let complaint = format!("`classify` needs a text, a number or a boolean at `{place}`");
        self.expected_of(case).is_none().then_some(complaint)
    }

    pub(crate) fn label_of(&self, input: CheckInput) -> Option<Label> {
        let given = input.with_reading(|reading| self.place.find(reading.output, input.root));
        Some(Label { expected: self.expected_of(input.case)?, given: given.and_then(|given| self.label_in(&given)) })
    }
}

pub(super) fn as_label(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        // To a check, `1.0` equals `1`.
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Value::Number(_) | Value::Bool(_) => json::to_text(value),
        Value::Null | Value::Array(_) | Value::Object(_) => return None,
    };
    (!text.is_empty()).then(|| clip(&text, MAX_LENGTH).into_owned())
}
