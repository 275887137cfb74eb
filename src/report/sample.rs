//! A sample: one case, run once.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Status;
use crate::check::Finding;
use crate::model::{Message, Role, ToolCall, Usage};
use crate::stats::Rate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Pass,
    /// The answer failed a check.
    Fail,
    /// The model or a tool misbehaved, and there is no answer to check.
    Error,
    /// The provider was down, which says nothing about the prompt.
    NoEvidence,
}

impl Outcome {
    /// Whether it passed, where it is evidence at all.
    pub(crate) fn passed(self) -> Option<bool> {
        (self != Self::NoEvidence).then_some(self == Self::Pass)
    }

    pub(crate) fn status(self) -> Status {
        match self {
            Self::Pass => Status::Pass,
            Self::Fail => Status::Fail,
            Self::Error | Self::NoEvidence => Status::Error,
        }
    }
}

/// Samples, counted by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tally {
    pub(crate) pass: u32,
    pub(crate) fail: u32,
    pub(crate) error: u32,
    pub(crate) no_evidence: u32,
}

impl Tally {
    pub(crate) fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Pass => &mut self.pass,
            Outcome::Fail => &mut self.fail,
            Outcome::Error => &mut self.error,
            Outcome::NoEvidence => &mut self.no_evidence,
        } += 1;
    }

    /// The samples that say something about the prompt.
    pub(crate) fn evidence(self) -> u32 {
        self.pass.saturating_add(self.fail).saturating_add(self.error)
    }

    pub(crate) fn rate(self) -> Rate {
        Rate { passed: self.pass, of: self.evidence() }
    }

    /// Whether at least this percentage of the samples passed.
    pub(crate) fn reaches(self, percentage: f64) -> bool {
        // The margin keeps a rate that is exactly the threshold from failing on a rounding error.
        f64::from(self.pass) * 100.0 + 1e-7 >= percentage * f64::from(self.total())
    }

    pub(crate) fn total(self) -> u32 {
        self.evidence().saturating_add(self.no_evidence)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.pass = self.pass.saturating_add(more.pass);
        self.fail = self.fail.saturating_add(more.fail);
        self.error = self.error.saturating_add(more.error);
        self.no_evidence = self.no_evidence.saturating_add(more.no_evidence);
    }
}

impl FromIterator<Outcome> for Tally {
    fn from_iter<I: IntoIterator<Item = Outcome>>(outcomes: I) -> Self {
        let mut tally = Self::default();
        outcomes.into_iter().for_each(|outcome| tally.add(outcome));
        tally
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sample {
    pub(crate) outcome: Outcome,
    /// Why it did not pass.
    #[serde(default)]
    pub(crate) findings: Vec<Finding>,
    /// What its flow warned of, such as a loop that reached its bound.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    #[serde(default)]
    pub(crate) latency_ms: u64,
    /// The replies that models gave.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) calls: u32,
    #[serde(default)]
    pub(crate) usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model_version: Option<String>,
    #[serde(default)]
    pub(crate) messages: Vec<Said>,
}

pub(super) fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// A message as reports keep it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Said {
    pub(crate) role: Role,
    /// Missing from a system message that is the report's `prompt.text`, and from a tool's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<ToolRecord>,
    /// Why the conversation went on without it, as in `rejected`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
}

/// A tool call and what came of it, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ToolRecord {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) args: Value,
    pub(crate) result: Value,
    pub(crate) latency_ms: u64,
    pub(crate) status: ToolStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error_message: Option<String>,
    /// What the handler printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) logs: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolStatus {
    #[default]
    Ok,
    Error,
}

impl Said {
    pub(super) fn text(role: Role, content: Option<String>) -> Self {
        Self { role, content, tool_calls: Vec::new(), tool: None, note: None }
    }

    pub(crate) fn new(message: &Message, prompt: &str) -> Self {
        let Some(result) = &message.tool_result else {
            let content = Some(message.text()).filter(|text| message.role != Role::System || text != prompt);
            return Self {
                tool_calls: message.tool_calls.clone(),
                ..Self::text(message.role, content.map(Into::into))
            };
        };
        let failed = result.error_code.is_some();
        let tool = ToolRecord {
            id: result.call.id.clone(),
            name: result.call.name.clone(),
            args: result.call.arguments.clone(),
            result: if failed { Value::Null } else { result.value.clone() },
            latency_ms: result.latency.as_millis() as u64,
            status: if failed { ToolStatus::Error } else { ToolStatus::Ok },
            error_code: result.error_code.clone(),
            error_message: result.value["error"].as_str().filter(|_| failed).map(str::to_owned),
            logs: result.logs.clone(),
        };
        Self { tool: Some(tool), ..Self::text(message.role, None) }
    }
}
