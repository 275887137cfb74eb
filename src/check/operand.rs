//! What a check or a score holds a value against.

use serde_json::Value;

use super::{Comparison, Template, TemplateValues, ValuePath};
use crate::json;

#[derive(Debug)]
pub(super) enum Operand {
    Fixed(Comparison),
    /// A rubric or a text with the case's values in it, or a function's name.
    Text(Template),
    Expected(ValuePath),
}

impl Operand {
    /// A text that may use the case's values.
    pub(super) fn of_text(text: &str) -> Result<Self, String> {
        Template::of_case(text, &["input", "expected"]).map(Self::Text).map_err(|(_, mistake)| mistake)
    }

    /// The places in `expected` that it reads.
    pub(super) fn expected_paths(&self) -> Vec<ValuePath> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Expected(path) => vec![path.clone()],
            Self::Text(template) => {
                let split = template.paths().filter_map(ValuePath::split_first);
                split.filter(|(root, _)| *root == "expected").map(|(_, rest)| rest).collect()
            }
        }
    }

    /// Its text for this case. An error says what the case lacks.
    pub(super) fn text(&self, case: &(impl TemplateValues + ?Sized)) -> Result<String, String> {
        let lacks = |path: &dyn std::fmt::Display| format!("uses `{path}`, for which this case has no text");
        match self {
            Self::Text(template) => template.fill(case).map_err(|path| lacks(path)),
            Self::Expected(path) => {
                let path = path.below("expected");
                let found = case.value_for(&path).filter(|value| !is_empty_text(value));
                found.as_ref().map(json::to_text).ok_or_else(|| lacks(&path))
            }
            Self::Fixed(_) => Ok(String::new()),
        }
    }
}

pub(super) fn is_empty_text(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}
