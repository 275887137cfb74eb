//! How well one judge agrees with the labels.

use serde::Serialize;

use crate::dataset::GivenLabel;
use crate::report::Tally;
use crate::stats::{Interval, Rate, kappa, rank_correlation};

/// How one judge fared.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JudgeAgreement {
    pub(crate) name: String,
    /// The labelled answers that it gave a verdict on. These three add up to that.
    pub(crate) of: u32,
    pub(crate) agree: u32,
    /// It passed what the label fails, or on a scale, gave more points.
    pub(crate) false_passes: u32,
    pub(crate) false_failures: u32,
    pub(crate) no_verdict: u32,
    pub(crate) agreement: Option<Interval>,
    pub(crate) kappa: Option<f64>,
    pub(crate) kappa_interval: Option<Interval>,
    /// These are only for labels on a scale.
    pub(crate) is_on_a_scale: bool,
    pub(crate) rank_correlation: Option<f64>,
    pub(crate) rank_correlation_interval: Option<Interval>,
    /// With the answers that it gave no verdict on, in the file's order.
    pub(crate) disagreements: Vec<Rating>,
}

/// What a judge and a person said of one answer.
#[derive(Clone, Serialize)]
pub(crate) struct Rating {
    pub(crate) line: usize,
    pub(crate) label: GivenLabel,
    pub(crate) judge: Option<GivenLabel>,
    /// The judge's, or why it has no verdict.
    pub(crate) reason: String,
    /// Their beginnings.
    pub(crate) input: String,
    pub(crate) output: String,
}

impl Rating {
    pub(super) fn without_texts(line: usize, label: GivenLabel, judge: Option<GivenLabel>) -> Self {
        Self { line, label, judge, reason: String::new(), input: String::new(), output: String::new() }
    }
}

impl JudgeAgreement {
    pub(super) fn of(name: &str, ratings: Vec<Rating>) -> Self {
        let as_number = |label: GivenLabel| match label {
            GivenLabel::Verdict(holds) => f64::from(holds),
            GivenLabel::Number(number) => number,
        };
        let pair = |rating: &Rating| Some((as_number(rating.label), as_number(rating.judge?)));
        let pairs: Vec<(f64, f64)> = ratings.iter().filter_map(pair).collect();
        let count = |is_one: fn(&&(f64, f64)) -> bool| pairs.iter().filter(is_one).count() as u32;
        let agreement = Rate { passed: count(|(label, judge)| label == judge), of: pairs.len() as u32 };
        let is_on_a_scale = ratings.iter().any(|rating| matches!(rating.label, GivenLabel::Number(_)));
        let kappa = kappa(&pairs);
        let correlation = rank_correlation(&pairs).filter(|_| is_on_a_scale);
        Self {
            name: name.to_owned(),
            of: agreement.of,
            agree: agreement.passed,
            false_passes: count(|(label, judge)| judge > label),
            false_failures: count(|(label, judge)| judge < label),
            no_verdict: (ratings.len() - pairs.len()) as u32,
            agreement: agreement.interval(),
            kappa: kappa.map(|kappa| kappa.estimate),
            kappa_interval: kappa,
            is_on_a_scale,
            rank_correlation: correlation.map(|correlation| correlation.estimate),
            rank_correlation_interval: correlation,
            disagreements: ratings.into_iter().filter(|rating| rating.judge != Some(rating.label)).collect(),
        }
    }

    /// An answer with no verdict counts against it, or a judge could shine by failing on the hard ones.
    pub(crate) fn as_tally(&self) -> Tally {
        Tally { pass: self.agree, fail: self.of - self.agree, no_evidence: self.no_verdict, ..Default::default() }
    }
}
