//! Groups a run's failures by cause, and has a piece of advice for each cause.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::Suggestion;
use crate::check::{Finding, FindingKind};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{CaseReport, Cases, Outcome, Report};
use crate::text::{clip, count};

/// Enough for a model to see a pattern, and few enough to be cheap.
const MAX_EXAMPLES: usize = 12;

pub(super) struct Failures {
    total: usize,
    /// For each kind of finding at each field: the number of cases, and the first such finding.
    causes: IndexMap<(FindingKind, String), (usize, Finding)>,
    /// Failing cases, each of which showed a cause that no earlier one had, or was among the first.
    pub(super) examples: Vec<CaseReport>,
}

/// The path with `*` for each index, so that the items of a list count together.
fn field_of(finding: &Finding) -> String {
    let steps = finding.path.split('.').map(|step| if step.parse::<usize>().is_ok() { "*" } else { step });
    steps.collect::<Vec<_>>().join(".")
}

impl Failures {
    pub(super) fn gather(report: &Report, wanted: &dyn Fn(CaseKey) -> bool) -> Result<Self, Problem> {
        let mut failures = Self { total: report.briefs.len(), causes: IndexMap::new(), examples: Vec::new() };
        report.visit(wanted, &mut |case| {
            let (mut seen, known) = (HashSet::new(), failures.causes.len());
            for finding in case.samples.iter().flat_map(|sample| &sample.findings) {
                let cause = (finding.kind, field_of(finding));
                if seen.insert(cause.clone()) {
                    failures.causes.entry(cause).or_insert_with(|| (0, finding.clone())).0 += 1;
                }
            }
            let room = if failures.causes.len() > known { MAX_EXAMPLES } else { MAX_EXAMPLES / 2 };
            let misbehaved = case.samples.iter().any(|sample| matches!(sample.outcome, Outcome::Fail | Outcome::Error));
            if misbehaved && failures.examples.len() < room {
                failures.examples.push(case);
            }
        })?;
        failures.causes.sort_by(|_, (a, _), _, (b, _)| b.cmp(a));
        Ok(failures)
    }

    /// The commonest cause first.
    pub(super) fn advice(&self) -> Vec<Suggestion> {
        let suggestion = |((kind, field), (cases, first)): (&(FindingKind, String), &(usize, Finding))| {
            let (title, suggested_patch) = remedy(field, first);
            let values = match (&first.expected, &first.actual) {
                (Some(expected), Some(actual)) => format!(": expected {}, got {}", brief(expected), brief(actual)),
                _ => String::new(),
            };
            let rationale = format!(
                "In {cases} of {}, as in: {}{values}.",
                count(self.total, "case"),
                clip(&first.sentence(), 300)
            );
            let is_field = !field.is_empty() && *kind != FindingKind::Tool;
            Suggestion {
                title,
                rationale,
                suggested_patch,
                impacted_fields: is_field.then(|| field.clone()).into_iter().collect(),
            }
        };
        self.causes.iter().map(suggestion).collect()
    }
}

fn brief(value: &Value) -> String {
    clip(&value.to_string(), 120).into()
}

/// A title, and what to add to the prompt or to do instead.
fn remedy(field: &str, example: &Finding) -> (String, String) {
    let subject = if field.is_empty() { "the output".to_owned() } else { format!("`{field}`") };
    let fixed = |title: &str, patch: &str| (title.to_owned(), patch.to_owned());
    match example.kind {
        FindingKind::Check => {
            let operand = example.expected.as_ref().map(brief).unwrap_or_default();
            let rule = match example.op.as_deref() {
                Some("oneOf") => format!("Set {subject} to exactly one of {operand}."),
                Some("regex") => format!("Write {subject} so that it matches the pattern {operand}."),
                Some("numericRange") => format!("Give {subject} as a number within {operand}."),
                Some("contains") => format!("Make sure that {subject} includes what it must, such as {operand}."),
                Some("judge") => format!("Ask for what the judge looks for: {operand}."),
                Some("calls") => format!("Say when each tool is to be called. Expected were {operand}."),
                Some("exists") => format!("Always give {subject} a value, never null."),
                _ if example.expected.is_none() => format!("Leave {subject} out unless the input calls for it."),
                _ => {
                    format!("Say where {subject} comes from and how it is written, with an example such as {operand}.")
                }
            };
            (format!("Spell out the rule for {subject}"), rule)
        }
        FindingKind::Schema => (
            format!("Describe the shape of {subject}"),
            format!("State the type and the allowed values of {subject}, or set `structuredOutput` on the suite."),
        ),
        FindingKind::MissingKey => {
            (format!("Require the key {subject}"), format!("Always include {subject}. Use null where it is unknown."))
        }
        FindingKind::UnexpectedKey => {
            (format!("Forbid the key {subject}"), format!("Use only the keys that are listed. Do not add {subject}."))
        }
        FindingKind::Prose | FindingKind::InvalidJson => {
            fixed("Ask for JSON only", "Reply with one JSON object, and nothing before or after it.")
        }
        FindingKind::Fence => fixed("Forbid Markdown fences", "Reply with bare JSON. Do not put it in a code fence."),
        FindingKind::Refusal => {
            fixed("Explain why the task is legitimate", "Say who asks, and what the answer is used for.")
        }
        FindingKind::CutOff => fixed(
            "Leave room for the answer",
            "Raise the limit on output tokens in `params`, or ask for a shorter reply.",
        ),
        FindingKind::TooManyCalls => {
            fixed("Limit the tool calls", "Call a tool only for what is still unknown, and then answer.")
        }
        FindingKind::Tool => (
            if field.is_empty() { "Mend the tool calls".to_owned() } else { format!("Mend the calls to {subject}") },
            "Name the tool and its arguments in the prompt. If the call was right, mend the handler.".to_owned(),
        ),
        FindingKind::Outage => fixed("Run again", "The provider was down for these cases. The prompt is not at fault."),
        FindingKind::Unreviewed => {
            fixed("Review the new cases", "Give them an `expected`, as `promptmgr accept` does.")
        }
        FindingKind::Validation => {
            fixed("State the validator's rule", "Put in the prompt what the flow's validator asks for.")
        }
        FindingKind::NoAnswer
        | FindingKind::NoVerdict
        | FindingKind::Rejected
        | FindingKind::Flow
        | FindingKind::App
        | FindingKind::Error => fixed("Look into the errors", "Read one of these cases with `promptmgr show`."),
    }
}
