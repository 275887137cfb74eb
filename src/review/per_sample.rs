//! What a sample takes on each side, and whether that has risen so far that nobody would want to miss it.

use serde::Serialize;

use crate::report::{Head, Observation, Outcome, PairedCase};

/// The two sides ran in turn, so a short delay or a few samples may well be the provider's bad minute.
const LEAST_DELAY_MS: f64 = 250.0;
const LEAST_TIMED_CASES: usize = 5;

/// Means over some first samples.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PerSample {
    pub(crate) tokens: Option<f64>,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) latency_ms: Option<f64>,
    #[serde(skip)]
    samples: usize,
}

impl PerSample {
    pub(crate) fn of(head: &Head) -> Self {
        let pass = head.summary.first_pass;
        let mean = |sum: f64| pass.mean(sum);
        let has_usage = pass.usage.total_tokens > 0;
        Self {
            tokens: mean(pass.usage.total_tokens as f64).filter(|_| has_usage),
            cost_usd: pass.cost_usd.and_then(mean).filter(|_| has_usage),
            latency_ms: pass.mean_latency_ms().filter(|_| !head.replayed),
            samples: pass.samples.evidence() as usize,
        }
    }

    /// The baseline's and the candidate's, over the cases that both have answered.
    pub(crate) fn of_pairs(cases: &[PairedCase], is_replayed: bool) -> (Self, Self) {
        let is_answered = |sample: &Observation| matches!(sample.outcome, Outcome::Pass | Outcome::Fail);
        let pairs = cases.iter().filter_map(PairedCase::first_observations);
        let (before, now): (Vec<_>, Vec<_>) =
            pairs.filter(|(before, now)| is_answered(before) && is_answered(now)).unzip();
        (Self::of_samples(&before, is_replayed), Self::of_samples(&now, is_replayed))
    }

    fn of_samples(samples: &[&Observation], is_replayed: bool) -> Self {
        let mean = |amount_of: fn(&Observation) -> Option<f64>| {
            let sum: f64 = samples.iter().map(|sample| amount_of(sample)).sum::<Option<f64>>()?;
            (sum > 0.0).then(|| sum / samples.len() as f64)
        };
        Self {
            tokens: mean(|sample| Some(sample.tokens.into())),
            cost_usd: mean(Observation::cost_usd),
            latency_ms: mean(|sample| (!sample.was_batched).then_some(sample.latency_ms.into()))
                .filter(|_| !is_replayed),
            samples: samples.len(),
        }
    }

    /// Whether more samples might show a large rise.
    pub(crate) fn may_have_risen_to(self, now: Self) -> bool {
        self.rise_in_cost_to(now).is_some() || self.rise_in_latency_to(now).is_some()
    }

    /// What has risen far, and by what factor.
    pub(crate) fn large_rises_to(self, now: Self) -> impl Iterator<Item = (&'static str, f64)> {
        let of_latency = self.rise_in_latency_to(now).filter(|_| self.samples.min(now.samples) >= LEAST_TIMED_CASES);
        self.rise_in_cost_to(now).into_iter().chain(of_latency)
    }

    fn rise_in_cost_to(self, now: Self) -> Option<(&'static str, f64)> {
        match self.cost_usd.zip(now.cost_usd) {
            None => rise("tokens", self.tokens.zip(now.tokens), 1.5),
            costs => rise("cost", costs, 1.5),
        }
    }

    fn rise_in_latency_to(self, now: Self) -> Option<(&'static str, f64)> {
        let latencies = self.latency_ms.zip(now.latency_ms);
        rise("latency", latencies.filter(|(before, now)| now - before >= LEAST_DELAY_MS), 2.0)
    }
}

fn rise(noun: &'static str, sides: Option<(f64, f64)>, least_factor: f64) -> Option<(&'static str, f64)> {
    let factor = sides.filter(|(before, _)| *before > 0.0).map(|(before, now)| now / before)?;
    (factor >= least_factor).then_some((noun, factor))
}
