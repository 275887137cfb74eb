//! Redaction of all that a case brings into a report.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sample::ToolRecord;
use super::{AppRecord, Graded, Judged, MeasureTotals, Sample, StoredMessage};
use crate::check::{AssertionResult, CheckResult, Finding, Label};
use crate::model::ToolCall;
use crate::redact;
use crate::trace::{Decision, Evidence, Input, Policy, Reasoning, Relation, Step};

/// Data that can hide its emails, phone numbers, card numbers and keys.
///
/// Each implementation names every field, so that a new one does not compile until it is thought of.
pub(crate) trait Mask {
    fn mask(&mut self);
}

fn all<const N: usize>(parts: [&mut dyn Mask; N]) {
    parts.into_iter().for_each(Mask::mask);
}

/// Takes the secrets that tools were given out of a sample or a part of one, and says whether there were any.
/// Personal data stays, for `show`.
pub(crate) fn take_secrets_out<T: Mask + Serialize + DeserializeOwned>(item: &mut T) -> bool {
    if !redact::knows_secrets() {
        return false;
    }
    let mut stored = serde_json::json!(item);
    if !redact::secrets_in_value(&mut stored) {
        return false;
    }
    match serde_json::from_value(stored) {
        Ok(clean) => *item = clean,
        // The secret is also a word of the stored format, such as `assistant`, so only the fields of text can be masked.
        Err(_) => item.mask(),
    }
    true
}

impl Mask for String {
    fn mask(&mut self) {
        redact::string(self);
    }
}

impl Mask for serde_json::Value {
    fn mask(&mut self) {
        redact::value(self);
    }
}

impl<T: Mask> Mask for Option<T> {
    fn mask(&mut self) {
        self.iter_mut().for_each(T::mask);
    }
}

impl<T: Mask> Mask for Vec<T> {
    fn mask(&mut self) {
        self.iter_mut().for_each(T::mask);
    }
}

impl Mask for Graded {
    fn mask(&mut self) {
        let Self {
            id,
            expected,
            tags,
            known_failure,
            output,
            assertions,
            sample,
            key: _,
            input_hash: _,
            expected_hash: _,
            line: _,
            schema_valid: _,
            is_answered,
        } = self;
        *is_answered = false;
        all([id, expected, tags, known_failure, output, assertions, sample]);
    }
}

impl Mask for Sample {
    fn mask(&mut self) {
        let Self {
            findings,
            warnings,
            messages,
            verdicts,
            trace,
            app,
            unscored,
            unreadable,
            label,
            scores: _,
            named_checks: _,
            cost_usd: _,
            saved: _,
            batched: _,
            grading: _,
            calls: _,
            outcome: _,
            latency_ms: _,
            usage: _,
            model_version: _,
        } = self;
        all([findings, warnings, messages, verdicts, trace, app, label]);
        unscored.values_mut().chain(unreadable.values_mut()).for_each(Mask::mask);
    }
}

impl Mask for MeasureTotals {
    fn mask(&mut self) {
        self.edit_texts(String::mask);
    }
}

impl Mask for Label {
    fn mask(&mut self) {
        let Self { expected, given } = self;
        all([expected, given]);
    }
}

impl Mask for Box<AppRecord> {
    fn mask(&mut self) {
        let AppRecord { input, text, response, logs } = &mut **self;
        all([input, text, response, logs]);
    }
}

impl Mask for Reasoning {
    fn mask(&mut self) {
        let Self { inputs, steps, relations, policies, decision } = self;
        for Input { key, value, source } in inputs {
            all([key, value, source]);
        }
        for Step { id, title, category, text, evidence_refs, confidence: _, hierarchy_level: _, is_pro: _ } in steps {
            // A title that was cut from its text may end in half an address, which would not be noticed.
            let cut =
                title.strip_suffix("...").filter(|start| text.as_ref().is_some_and(|text| text.starts_with(start)));
            let length = cut.map(|start| start.chars().count());
            all([id, title, category, text]);
            if let Some((length, text)) = length.zip(text.as_ref()) {
                *title = text.chars().take(length).chain("...".chars()).collect();
            }
            evidence_refs.iter_mut().for_each(|Evidence { reference, kind: _ }| reference.mask());
        }
        for Relation { parent_id, child_id, relation_type, is_pro: _, strength: _ } in relations {
            all([parent_id, child_id, relation_type]);
        }
        for Policy { policy_id, version, details, outcome: _ } in policies {
            all([policy_id, version, details]);
        }
        if let Some(Decision { decision_id, action, rationale, alternatives, confidence: _ }) = decision {
            all([decision_id, action, rationale, alternatives]);
        }
    }
}

impl Mask for Judged {
    fn mask(&mut self) {
        let Self { rubric, reason, pass: _, points: _ } = self;
        all([rubric, reason]);
    }
}

impl Mask for StoredMessage {
    fn mask(&mut self) {
        let Self { content, attachments, tool_calls, tool, role: _, note: _, call: _, scripted: _ } = self;
        all([content, attachments, tool_calls, tool]);
    }
}

impl Mask for ToolCall {
    fn mask(&mut self) {
        let Self { id, name, arguments } = self;
        all([id, name, arguments]);
    }
}

impl Mask for ToolRecord {
    fn mask(&mut self) {
        let Self { id, name, args, result, error_message, logs, latency_ms: _, status: _, error_code: _ } = self;
        all([id, name, args, result, error_message, logs]);
    }
}

impl Mask for Finding {
    fn mask(&mut self) {
        let Self { path, message, expected, actual, kind: _, op: _ } = self;
        all([path, message, expected, actual]);
    }
}

impl Mask for AssertionResult {
    fn mask(&mut self) {
        let Self { checks, missing_keys, unexpected_keys, passed: _ } = self;
        all([checks, missing_keys, unexpected_keys]);
    }
}

impl Mask for CheckResult {
    fn mask(&mut self) {
        let Self { field, actual, expected, message, op: _, passed: _ } = self;
        all([field, actual, expected, message]);
    }
}
