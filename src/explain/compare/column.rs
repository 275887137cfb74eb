//! One model and version of the prompt in a comparison.

use std::path::PathBuf;

use serde::Serialize;

use crate::dataset::CaseKey;
use crate::report::{MeasureSummary, Observation, PreferenceCounts};
use crate::run::{Finished, Plan};
use crate::stats::{Interval, Paired, Rate};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Column {
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) prompt_version: String,
    /// Whether every sample was drawn. One that is not has no part in the verdict.
    pub(crate) complete: bool,
    pub(crate) pass_rate: Rate,
    pub(crate) interval: Option<Interval>,
    /// Means over its samples.
    pub(crate) cost_per_sample_usd: Option<f64>,
    pub(crate) latency_ms: Option<f64>,
    #[serde(flatten)]
    pub(crate) measures: MeasureSummary,
    pub(crate) against_best: Option<Gap>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) scores_against_best: Vec<ScoreGap>,
    pub(crate) report: Option<PathBuf>,
    /// Each sample that is evidence, with its case and its number.
    #[serde(skip)]
    pub(super) samples: Vec<(CaseKey, u32, Observation)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Gap {
    #[serde(flatten)]
    pub(crate) paired: Paired,
    pub(crate) change: Interval,
    pub(crate) p_value: f64,
    pub(crate) measurably_worse: bool,
}

/// The same for one score or preference.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ScoreGap {
    pub(crate) name: String,
    /// The mean of its own score less the best's. For a preference, its wins less its losses, as a share.
    pub(crate) change: f64,
    pub(crate) interval: Option<Interval>,
    pub(crate) p_value: f64,
    pub(crate) measurably_worse: bool,
    /// The best is the old side in these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) preferences: Option<PreferenceCounts>,
    /// Whether so little of it was measured that it may well be worse unseen.
    pub(crate) is_undecided: bool,
    /// The cases where it falls furthest behind.
    pub(crate) fell_most: Vec<String>,
    #[serde(skip)]
    pub(super) fell_most_keys: Vec<CaseKey>,
}

impl Column {
    pub(super) fn of(plan: &Plan) -> Self {
        let target = plan.target();
        Self {
            provider: target.provider.clone(),
            model: target.identity.model.clone(),
            prompt_version: plan.suite.prompt_version().to_owned(),
            complete: false,
            pass_rate: Rate::default(),
            interval: None,
            cost_per_sample_usd: None,
            latency_ms: None,
            measures: MeasureSummary::default(),
            against_best: None,
            scores_against_best: Vec::new(),
            report: None,
            samples: Vec::new(),
        }
    }

    pub(super) fn fill(&mut self, finished: &Finished) {
        let pass = finished.report.head.summary.first_pass;
        self.samples = finished.observations().filter(|(_, _, observed)| observed.passed().is_some()).collect();
        self.measures = finished.report.head.summary.measures.clone();
        self.pass_rate = pass.samples.rate();
        self.interval = self.pass_rate.interval();
        // A model that turns every request down costs nothing, and is not the cheapest for that.
        self.cost_per_sample_usd =
            pass.cost_usd.filter(|_| finished.report.head.summary.calls > 0).and_then(|sum| pass.mean(sum));
        self.latency_ms = pass.mean_latency_ms();
        self.report = Some(crate::error::shown(&finished.report.path));
    }

    pub(crate) fn is_measurably_worse(&self) -> bool {
        self.against_best.as_ref().is_some_and(|gap| gap.measurably_worse)
            || self.scores_against_best.iter().any(|gap| gap.measurably_worse)
    }

    /// Whether it may well be worse in a score, of which too little was measured.
    pub(crate) fn is_undecided(&self) -> bool {
        !self.is_measurably_worse() && self.scores_against_best.iter().any(|gap| gap.is_undecided)
    }

    pub(crate) fn name(&self) -> String {
        match self.prompt_version.as_str() {
            "" => format!("{}:{}", self.provider, self.model),
            version => format!("{}:{} v{version}", self.provider, self.model),
        }
    }
}
