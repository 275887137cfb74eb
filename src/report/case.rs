//! A case in a report: PromptManager's keys, filled from the first sample, and every sample.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sample::ToolRecord;
use super::{Head, Outcome, Sample, Status, StoredMessage, Tally};
use crate::check::{AssertionResult, Finding, FindingKind};
use crate::dataset::CaseKey;
use crate::json;
use crate::model::Role;

/// A sample, with what it takes to be the first of its case in a report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Graded {
    pub(crate) key: CaseKey,
    pub(crate) input_hash: CaseKey,
    pub(crate) expected_hash: CaseKey,
    pub(crate) id: String,
    pub(crate) line: usize,
    pub(crate) expected: Value,
    pub(crate) tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) known_failure: Option<String>,
    pub(crate) output: Value,
    /// Whether its conversation came to that output without a fault, so that it can be graded again.
    #[serde(default)]
    pub(crate) is_answered: bool,
    pub(crate) schema_valid: bool,
    pub(crate) assertions: AssertionResult,
    pub(crate) sample: Sample,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CaseReport {
    pub(crate) hashed_case_id: CaseKey,
    #[serde(default)]
    raw_case_id: String,
    /// The real id, which a journal and a saved baseline have. A report has it at most as `rawCaseId`.
    #[serde(skip_serializing)]
    pub(crate) case_id: Option<String>,
    pub(crate) status: Status,
    #[serde(default)]
    schema_valid: bool,
    #[serde(default)]
    assertions_passed: bool,
    #[serde(default)]
    assertion_result: AssertionResult,
    #[serde(default)]
    errors: Vec<String>,
    #[serde(default)]
    pub(crate) output: Value,
    #[serde(default)]
    redacted_output: Value,
    #[serde(default)]
    pub(crate) expected: Value,
    #[serde(default)]
    latency_ms: u64,
    #[serde(default)]
    provider: String,
    #[serde(default)]
    model: String,
    /// PromptManager stores each provider's own shape here.
    #[serde(default)]
    usage: Value,
    cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_trace: Option<Vec<ToolRecord>>,
    #[serde(default)]
    pub(crate) tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) known_failure: Option<String>,
    /// Its line in the dataset.
    pub(crate) line: Option<usize>,
    pub(crate) input_hash: Option<CaseKey>,
    expected_hash: Option<CaseKey>,
    /// What a saved baseline keeps of its samples' traces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reasons: Option<crate::trace::Reasons>,
    #[serde(default)]
    pub(crate) samples: Vec<Sample>,
}

impl CaseReport {
    pub(crate) fn new(head: &Head, first: Graded, later: Vec<Sample>, include_tool_trace: bool) -> Self {
        let Graded { key, id, expected, tags, output, schema_valid, assertions, sample, .. } = first;
        let trace = || sample.messages.iter().filter_map(|said| said.tool.clone()).collect();
        let mut case = Self {
            hashed_case_id: key,
            raw_case_id: "[HASHED]".to_owned(),
            case_id: Some(id),
            status: sample.outcome.status(),
            schema_valid,
            assertions_passed: assertions.passed,
            assertion_result: assertions,
            errors: errors(&sample),
            redacted_output: output.clone(),
            output,
            expected,
            latency_ms: sample.latency_ms,
            provider: head.provider.clone(),
            model: head.model.clone(),
            usage: serde_json::json!(sample.usage),
            cost_usd: sample.cost_usd,
            tool_trace: Some(if include_tool_trace { trace() } else { Vec::new() }),
            tags,
            known_failure: first.known_failure,
            line: Some(first.line),
            input_hash: Some(first.input_hash),
            expected_hash: Some(first.expected_hash),
            reasons: None,
            samples: [sample].into_iter().chain(later).collect(),
        };
        for sample in case.samples.iter_mut().filter(|_| !include_tool_trace) {
            sample.messages.retain(|said| said.role != Role::ToolResult && said.tool_calls.is_empty());
        }
        case
    }

    /// Writes the real id where a report otherwise says that there is only a hash.
    pub(crate) fn reveal_id(&mut self) {
        if let Some(id) = &self.case_id {
            self.raw_case_id.clone_from(id);
        }
    }

    /// Gives a case that PromptManager wrote the one sample that its keys describe.
    pub(super) fn with_samples(mut self) -> Self {
        if !self.samples.is_empty() {
            return self;
        }
        let finding = |error: &String| match (self.status, error.starts_with("TOOL_")) {
            (Status::Error, true) => Finding::new(FindingKind::Tool, error),
            (Status::Error, false) => Finding::new(FindingKind::Error, error),
            _ => Finding::new(FindingKind::Schema, error),
        };
        // A failed case's other errors repeat its assertions.
        let says_more = |error: &&String| self.status == Status::Error || error.starts_with(['/', '(']);
        let mut findings = if self.status == Status::Fail { self.assertion_result.findings() } else { Vec::new() };
        findings.extend(self.errors.iter().filter(says_more).map(finding));
        let result = |tool: &ToolRecord| StoredMessage {
            tool: Some(tool.clone()),
            ..StoredMessage::text(Role::ToolResult, None)
        };
        let mut messages: Vec<StoredMessage> = self.tool_trace.iter().flatten().map(result).collect();
        messages.extend(
            (!self.output.is_null()).then(|| StoredMessage::text(Role::Assistant, Some(json::to_text(&self.output)))),
        );
        self.samples.push(Sample {
            findings,
            latency_ms: self.latency_ms,
            usage: Deserialize::deserialize(&self.usage).unwrap_or_default(),
            messages,
            ..Sample::new(self.status.outcome())
        });
        self
    }

    pub(crate) fn tally(&self) -> Tally {
        self.samples.iter().map(|sample| sample.outcome).collect()
    }

    /// The sample that best shows what goes wrong, where anything does.
    pub(crate) fn telling_sample(&self) -> Option<&Sample> {
        let with = |outcomes: &[Outcome]| self.samples.iter().find(|sample| outcomes.contains(&sample.outcome));
        with(&[Outcome::Fail, Outcome::Error]).or_else(|| with(&[Outcome::NoEvidence])).or(self.samples.first())
    }
}

/// An error's first entry starts with its code, which scripts look for.
fn errors(sample: &Sample) -> Vec<String> {
    let entry = |finding: &Finding| match (sample.outcome.status(), finding.kind) {
        (Status::Error, FindingKind::Tool) => finding.message.clone(),
        (Status::Error, _) => format!("CASE_ERROR: {}", finding.message),
        _ => finding.sentence(),
    };
    sample.findings.iter().map(entry).collect()
}
