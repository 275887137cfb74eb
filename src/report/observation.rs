//! What is measured of one sample, without its conversation.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Outcome, Sample};
use crate::check::{FindingKind, Label};
use crate::dataset::CaseKey;

/// All that the gate learns from one sample. It is small, since one is held for every case of each side.
#[derive(Clone, Debug)]
pub(crate) struct Observation {
    pub(crate) outcome: Outcome,
    /// Whether it is an error because the provider turned a request down.
    pub(crate) was_rejected: bool,
    /// If so, its latency lacks the model's time.
    pub(crate) was_batched: bool,
    pub(crate) latency_ms: u32,
    pub(crate) tokens: u32,
    /// NaN where the cost is not known, which takes half the memory of an `Option`.
    cost_usd: f64,
    pub(crate) measures: Option<Arc<Measures>>,
}

/// A sample's scores, named checks and label. Names and labels are hashed, to save memory.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Measures {
    /// A named check is 1 or 0, and a score that is lost has no value.
    values: Box<[(CaseKey, Option<f64>)]>,
    pub(crate) label: Option<HashedLabel>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HashedLabel {
    pub(crate) expected: CaseKey,
    pub(crate) given: Option<CaseKey>,
}

impl Measures {
    /// There are none where all of these are empty, as in most suites.
    pub(crate) fn of(
        scores: &BTreeMap<String, f64>,
        unscored: &BTreeMap<String, String>,
        named_checks: &BTreeMap<String, bool>,
        label: Option<&Label>,
    ) -> Option<Arc<Self>> {
        let scored = scores.iter().map(|(name, value)| (name, Some(*value)));
        let lost = unscored.keys().map(|name| (name, None));
        let checked = named_checks.iter().map(|(name, holds)| (name, Some(f64::from(*holds))));
        let values: Box<[_]> =
            scored.chain(lost).chain(checked).map(|(name, value)| (CaseKey::of(name), value)).collect();
        let label = label.map(|Label { expected, given }| HashedLabel {
            expected: CaseKey::of(expected),
            given: given.as_deref().map(CaseKey::of),
        });
        (!values.is_empty() || label.is_some()).then(|| Arc::new(Self { values, label }))
    }
}

impl Observation {
    pub(crate) fn new(outcome: Outcome, latency_ms: u64, tokens: u64, cost_usd: Option<f64>) -> Self {
        // The time that an outage wasted says nothing about the subject.
        let latency_ms = if outcome == Outcome::NoEvidence { 0 } else { latency_ms };
        Self {
            outcome,
            was_rejected: false,
            was_batched: false,
            latency_ms: latency_ms.try_into().unwrap_or(u32::MAX),
            tokens: tokens.try_into().unwrap_or(u32::MAX),
            cost_usd: cost_usd.unwrap_or(f64::NAN),
            measures: None,
        }
    }

    pub(crate) fn of(sample: &Sample) -> Self {
        Self {
            was_rejected: sample.findings.first().is_some_and(|finding| finding.kind == FindingKind::Rejected),
            was_batched: sample.batched,
            measures: Measures::of(&sample.scores, &sample.unscored, &sample.named_checks, sample.label.as_ref()),
            ..Self::new(
                sample.outcome,
                sample.latency_ms,
                sample.usage.total_tokens,
                sample.saved.at_the_plain_price(sample.cost_usd),
            )
        }
    }

    /// Whether it passed, where it is evidence at all.
    pub(crate) fn passed(&self) -> Option<bool> {
        self.outcome.passed()
    }

    pub(crate) fn cost_usd(&self) -> Option<f64> {
        (!self.cost_usd.is_nan()).then_some(self.cost_usd)
    }

    fn entry(&self, name: CaseKey) -> Option<Option<f64>> {
        self.measures.as_ref()?.values.iter().find(|(key, _)| *key == name).map(|(_, value)| *value)
    }

    /// The value of the score or the named check whose name has this hash.
    pub(crate) fn score(&self, name: CaseKey) -> Option<f64> {
        self.entry(name).flatten()
    }

    /// Whether there was an answer, and the score's judge or function failed on it.
    pub(crate) fn is_unscored(&self, name: CaseKey) -> bool {
        self.entry(name) == Some(None)
    }

    pub(crate) fn label(&self) -> Option<HashedLabel> {
        self.measures.as_ref()?.label
    }

    /// Keeps its outcome, and takes all else from a newer sample of the same case.
    pub(crate) fn remeasure_as(&mut self, newer: Self) {
        let newer = if newer.passed().is_some() { newer } else { Self::from(Outcome::NoEvidence) };
        *self = Self { outcome: self.outcome, was_rejected: self.was_rejected, ..newer };
    }
}

/// A sample of which nothing but the outcome is known.
impl From<Outcome> for Observation {
    fn from(outcome: Outcome) -> Self {
        Self::new(outcome, 0, 0, None)
    }
}
