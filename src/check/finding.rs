//! Why a sample did not pass, and the results of its checks as reports keep them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{differences, look_alike};

/// The most fields that one failed `equals` is broken down into.
const MAX_DIFFERENCES: usize = 50;
/// A check on every item of a long list could have as many.
pub(super) const MAX_FINDINGS: usize = 200;

/// What kind of thing went wrong with a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FindingKind {
    Check,
    Schema,
    MissingKey,
    UnexpectedKey,
    Prose,
    Fence,
    InvalidJson,
    Refusal,
    CutOff,
    NoAnswer,
    Tool,
    TooManyCalls,
    Validation,
    Flow,
    /// An app crashed, hung, or gave nothing that can be graded.
    App,
    /// The judge, the embedding model or a custom check gave no usable answer.
    NoVerdict,
    Unreviewed,
    Outage,
    Rejected,
    /// Any other error, and whatever a later version adds.
    #[serde(other)]
    Error,
}

/// One reason why a sample did not pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) kind: FindingKind,
    /// The field of the output, or the name of the tool; empty for the reply as a whole.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) op: Option<String>,
    pub(crate) message: String,
    #[serde(default, deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<Value>,
    #[serde(default, deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) actual: Option<Value>,
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, path: String::new(), op: None, message: message.into(), expected: None, actual: None }
    }

    pub(crate) fn at(self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self }
    }

    /// The code points of the look-alike characters that may be behind it, which no view could show otherwise.
    pub(crate) fn look_alikes(&self) -> Option<String> {
        let op = self.op.as_deref().unwrap_or_default().trim_start_matches("not ");
        let compares_text = matches!(op, "equals" | "oneOf" | "contains" | "regex" | "sameSet" | "subset" | "calls");
        match (self.kind, &self.expected, &self.actual) {
            (FindingKind::Check, Some(operand), Some(value)) if compares_text => look_alike::note(operand, value),
            (FindingKind::Check | FindingKind::MissingKey | FindingKind::UnexpectedKey, None, _)
            | (FindingKind::Check, _, None) => look_alike::in_key(&self.path),
            // The message of a breach quotes the values that the schema allows.
            (FindingKind::Schema, _, Some(value)) => look_alike::note(&self.message.as_str().into(), value),
            _ => None,
        }
    }

    /// Puts those code points into the message, for the views that show nothing else.
    pub(super) fn naming_look_alikes(mut self) -> Self {
        if let Some(note) = self.look_alikes() {
            self.message = format!("{} ({note})", self.message);
        }
        self
    }

    /// The finding as one sentence, without its values.
    pub(crate) fn sentence(&self) -> String {
        match (self.kind, self.path.as_str()) {
            (FindingKind::Check, "") => format!("the output {}", self.message),
            (_, "") => self.message.clone(),
            (FindingKind::Schema | FindingKind::Tool, path) => format!("`{path}`: {}", self.message),
            (_, path) => format!("`{path}` {}", self.message),
        }
    }
}

/// The result of one check, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckResult {
    pub(crate) field: String,
    pub(crate) op: String,
    pub(crate) passed: bool,
    #[serde(deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) actual: Option<Value>,
    #[serde(deserialize_with = "crate::json::present", skip_serializing_if = "Option::is_none")]
    pub(crate) expected: Option<Value>,
    pub(crate) message: String,
}

impl CheckResult {
    fn findings(&self) -> Vec<Finding> {
        let finding = |path: String, expected: Option<&Value>, actual: Option<&Value>| Finding {
            op: Some(self.op.clone()),
            expected: expected.cloned(),
            actual: actual.cloned(),
            ..Finding::new(FindingKind::Check, &self.message).at(path)
        };
        let (expected, actual) = (self.expected.as_ref(), self.actual.as_ref());
        if self.op != "equals" {
            return vec![finding(self.field.clone(), expected, actual)];
        }
        let fields = differences(&self.field, expected, actual).into_iter().take(MAX_DIFFERENCES);
        let findings: Vec<_> = fields.map(|field| finding(field.path, field.expected, field.actual)).collect();
        if findings.is_empty() { vec![finding(self.field.clone(), expected, actual)] } else { findings }
    }
}

/// The results of the assertions, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AssertionResult {
    pub(crate) passed: bool,
    pub(crate) checks: Vec<CheckResult>,
    pub(crate) missing_keys: Vec<String>,
    pub(crate) unexpected_keys: Vec<String>,
}

impl AssertionResult {
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let failed =
            self.checks.iter().filter(|check| !check.passed).flat_map(CheckResult::findings).take(MAX_FINDINGS);
        let missing = self
            .missing_keys
            .iter()
            .map(|key| Finding::new(FindingKind::MissingKey, "is a required key, and is missing").at(key));
        let extra = self
            .unexpected_keys
            .iter()
            .map(|key| Finding::new(FindingKind::UnexpectedKey, "is a key that the assertions do not allow").at(key));
        failed.chain(missing).chain(extra).collect()
    }
}
