//! What is measured of one sample, without its conversation.

use super::{Outcome, Sample};
use crate::check::FindingKind;

/// All that the gate learns from one sample. It is small, since one is held for every case of each side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    pub(crate) outcome: Outcome,
    /// Whether it is an error because the provider turned a request down.
    pub(crate) was_rejected: bool,
    pub(crate) latency_ms: u32,
    /// NaN where the cost is not known, which takes half the memory of an `Option`.
    cost_usd: f64,
}

impl Observation {
    pub(crate) fn new(outcome: Outcome, latency_ms: u64, cost_usd: Option<f64>) -> Self {
        // The time that an outage wasted says nothing about the subject.
        let latency_ms = if outcome == Outcome::NoEvidence { 0 } else { latency_ms };
        Self {
            outcome,
            was_rejected: false,
            latency_ms: latency_ms.try_into().unwrap_or(u32::MAX),
            cost_usd: cost_usd.unwrap_or(f64::NAN),
        }
    }

    pub(crate) fn of(sample: &Sample) -> Self {
        let was_rejected = sample.findings.first().is_some_and(|finding| finding.kind == FindingKind::Rejected);
        Self { was_rejected, ..Self::new(sample.outcome, sample.latency_ms, sample.cost_usd) }
    }

    /// Whether it passed, where it is evidence at all.
    pub(crate) fn passed(self) -> Option<bool> {
        self.outcome.passed()
    }

    pub(crate) fn cost_usd(self) -> Option<f64> {
        (!self.cost_usd.is_nan()).then_some(self.cost_usd)
    }
}

/// A sample of which nothing but the outcome is known.
impl From<Outcome> for Observation {
    fn from(outcome: Outcome) -> Self {
        Self::new(outcome, 0, None)
    }
}
