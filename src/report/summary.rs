//! The totals of a run.

use serde::{Deserialize, Serialize};

use super::{Brief, MeasureSummary, Outcome, Sample, Status, Tally};
use crate::model::{Bill, Savings, Usage, add_dollars};

/// The totals of a run. A case counts by its first sample.
///
/// [`Report`](super::Report) has an example.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// The cases in the report.
    pub total: usize,
    /// Those that passed.
    pub pass: usize,
    /// Those whose answer failed a check.
    pub fail: usize,
    /// Those that got no answer to check.
    pub error: usize,
    /// How long the run took.
    pub duration_ms: u64,
    /// The replies that the model gave.
    pub calls: u64,
    /// The tokens of all samples.
    pub usage: Usage,
    /// What those tokens cost in dollars, if that is known.
    pub cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Savings::is_nothing")]
    saved: Savings,
    /// What the judge and the embedding model took besides.
    #[serde(skip_serializing_if = "Bill::is_empty")]
    pub(crate) grading: Bill,
    /// The part of all that which was asked for now, where the rest came from the cache or a resumed run.
    #[serde(skip_serializing_if = "Option::is_none")]
    paid: Option<Paid>,
    pub(crate) samples: Tally,
    pub(crate) first_pass: FirstPass,
    /// The samples whose flow warned of something.
    #[serde(skip_serializing_if = "super::outcome::is_zero")]
    pub(crate) warned: u32,
    #[serde(flatten)]
    pub(crate) measures: MeasureSummary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Paid {
    pub(crate) model: Bill,
    pub(crate) grading: Bill,
}

impl Paid {
    pub(crate) fn calls(self) -> u64 {
        self.model.calls.saturating_add(self.grading.calls)
    }
}

/// The samples that every case got, without those that a gate drew of its suspects.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FirstPass {
    pub(crate) samples: Tally,
    pub(crate) usage: Usage,
    /// At the full price, also for those that came in a batch.
    pub(crate) cost_usd: Option<f64>,
    /// Summed over the samples that are evidence.
    latency_ms: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    batched: bool,
}

impl FirstPass {
    pub(crate) fn add(&mut self, sample: &Sample) {
        *self += Self {
            samples: [sample.outcome].into_iter().collect(),
            usage: sample.usage,
            cost_usd: sample.saved.at_the_plain_price(sample.cost_usd),
            batched: sample.batched,
            latency_ms: if sample.outcome == Outcome::NoEvidence { 0 } else { sample.latency_ms },
        };
    }

    /// A batch does not tell how long the model took.
    pub(crate) fn mean_latency_ms(self) -> Option<f64> {
        self.mean(self.latency_ms as f64).filter(|_| !self.batched)
    }

    /// A sum's share for each sample that got a reply.
    pub(crate) fn mean(self, sum: f64) -> Option<f64> {
        let answered = self.samples.total() - self.samples.no_evidence;
        (answered > 0).then(|| sum / f64::from(answered))
    }
}

impl std::ops::AddAssign for FirstPass {
    fn add_assign(&mut self, more: Self) {
        self.samples += more.samples;
        self.usage += more.usage;
        self.batched |= more.batched;
        self.cost_usd = add_dollars(self.cost_usd, more.cost_usd);
        self.latency_ms = self.latency_ms.saturating_add(more.latency_ms);
    }
}

impl Summary {
    pub(crate) fn of_nothing() -> Self {
        Self {
            cost_usd: Some(0.0),
            first_pass: FirstPass { cost_usd: Some(0.0), ..FirstPass::default() },
            ..Self::default()
        }
    }

    /// Whether a model has replied, or an app whose calls are not seen has answered.
    pub(crate) fn has_an_answer(&self) -> bool {
        self.calls > 0 || self.samples.pass > 0 || self.samples.fail > 0 || self.samples.unreviewed > 0
    }

    /// What all of its samples took, whenever they were drawn.
    pub(crate) fn taken(&self) -> Paid {
        let cost_usd = if self.calls == 0 && self.usage.total_tokens == 0 { Some(0.0) } else { self.cost_usd };
        Paid {
            model: Bill { calls: self.calls, usage: self.usage, cost_usd, saved: self.saved },
            grading: self.grading,
        }
    }

    /// The part of that which this run asked for itself.
    pub(crate) fn paid(&self) -> Paid {
        self.paid.unwrap_or_else(|| self.taken())
    }

    /// Adds what some samples took, of which `more` was paid for now.
    pub(crate) fn charge(&mut self, model: Bill, grading: Bill, more: Paid) {
        let mut all = self.taken();
        let mut paid = self.paid();
        all.model += model;
        all.grading += grading;
        paid.model += more.model;
        paid.grading += more.grading;
        self.calls = all.model.calls;
        self.usage = all.model.usage;
        self.cost_usd = all.model.cost_usd;
        self.saved = all.model.saved;
        self.grading = all.grading;
        self.paid = (paid.calls() != all.calls()).then_some(paid);
    }

    /// Sets the counts of cases.
    pub(crate) fn count_cases(&mut self, briefs: &[Brief]) {
        let with = |status: Status| briefs.iter().filter(|brief| brief.status == status).count();
        self.total = briefs.len();
        self.pass = with(Status::Pass);
        self.fail = with(Status::Fail);
        self.error = with(Status::Error);
    }
}
