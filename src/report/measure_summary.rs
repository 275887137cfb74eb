//! The scores, named checks and labels of a run's first pass, summed up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Sample;
use super::outcome::is_zero;
use crate::check::Label;
use crate::setup::MeasureSetup;
use crate::stats::{Interval, Moments, Rate};

/// A model may answer anything in place of a label. Only the commonest such answers keep their own name.
const MAX_UNEXPECTED_LABELS: usize = 50;
const MAX_CONFUSIONS: usize = 50_000;
pub(crate) const OTHER_LABELS: &str = "(others)";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MeasureSummary {
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) scores: IndexMap<String, ScoreSummary>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) named_checks: BTreeMap<String, Rate>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) labels: BTreeMap<String, LabelSummary>,
    /// The mean F1 of the labels that some case expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) macro_f1: Option<f64>,
    /// The cells of the confusion matrix that are not empty, with the right answers among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) confusions: Vec<Confusion>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ScoreSummary {
    pub(crate) mean: Option<f64>,
    pub(crate) interval: Option<Interval>,
    deviation: Option<f64>,
    pub(crate) samples: u32,
    /// The samples that its judge or function failed on, and the cause for one of them.
    pub(crate) unscored: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unscored_because: Option<String>,
    /// The same for the samples that have the worst score because their answer has nothing to measure.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) unreadable: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unreadable_because: Option<String>,
}

/// A share with nothing to divide by is 0, as in scikit-learn.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LabelSummary {
    pub(crate) precision: f64,
    pub(crate) recall: f64,
    pub(crate) f1: f64,
    /// The samples that expect it.
    pub(crate) support: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Confusion {
    #[serde(flatten)]
    pub(crate) label: Label,
    pub(crate) count: u32,
}

/// What a summary is made from, as samples or shards come in.
#[derive(Clone, Default)]
pub(crate) struct MeasureTotals {
    scores: BTreeMap<String, ScoreTotals>,
    named_checks: BTreeMap<String, Rate>,
    confusions: BTreeMap<Label, u32>,
}

#[derive(Clone, Default)]
struct ScoreTotals {
    values: Moments,
    unscored: Mishaps,
    unreadable: Mishaps,
}

/// How many samples something went wrong with, and the cause for one of them.
#[derive(Clone, Default)]
struct Mishaps {
    samples: u32,
    cause: Option<String>,
}

impl Mishaps {
    fn add(&mut self, samples: u32, cause: Option<&String>) {
        self.samples = self.samples.saturating_add(samples);
        // Taking the least keeps the order of the samples out of the report.
        self.cause = self.cause.iter().chain(cause).min().cloned();
    }
}

impl MeasureTotals {
    pub(crate) fn add(&mut self, sample: &Sample) {
        for (name, value) in &sample.scores {
            self.scores.entry(name.clone()).or_default().values.add(*value);
        }
        for (name, cause) in &sample.unscored {
            self.scores.entry(name.clone()).or_default().unscored.add(1, Some(cause));
        }
        for (name, cause) in &sample.unreadable {
            self.scores.entry(name.clone()).or_default().unreadable.add(1, Some(cause));
        }
        for (name, holds) in &sample.named_checks {
            self.named_checks.entry(name.clone()).or_default().count(*holds);
        }
        if let Some(label) = &sample.label {
            self.add_confusion(label.clone(), 1);
        }
    }

    pub(super) fn add_shard(&mut self, shard: &MeasureSummary) {
        for (name, score) in &shard.scores {
            let totals = self.scores.entry(name.clone()).or_default();
            let (mean, deviation) = (score.mean.unwrap_or_default(), score.deviation.unwrap_or_default());
            totals.values.merge(Moments::new(score.samples, mean, deviation));
            totals.unscored.add(score.unscored, score.unscored_because.as_ref());
            totals.unreadable.add(score.unreadable, score.unreadable_because.as_ref());
        }
        for (name, rate) in &shard.named_checks {
            let whole = self.named_checks.entry(name.clone()).or_default();
            *whole = Rate { passed: whole.passed.saturating_add(rate.passed), of: whole.of.saturating_add(rate.of) };
        }
        for Confusion { label, count } in &shard.confusions {
            self.add_confusion(label.clone(), *count);
        }
    }

    fn add_confusion(&mut self, mut label: Label, count: u32) {
        let is_right = label.given.as_ref() == Some(&label.expected);
        if self.confusions.len() >= MAX_CONFUSIONS && !is_right && !self.confusions.contains_key(&label) {
            label.given = Some(OTHER_LABELS.to_owned());
        }
        let cell = self.confusions.entry(label).or_default();
        *cell = cell.saturating_add(count);
    }

    /// `repeat` is the number of samples of each case.
    pub(crate) fn summary(&self, setup: &MeasureSetup, repeat: u32) -> MeasureSummary {
        let declared = setup.scores.iter().map(|score| &score.name);
        let mut scores = IndexMap::new();
        for (name, totals) in declared.chain(self.scores.keys()).filter_map(|name| self.scores.get_key_value(name)) {
            let range = setup.score(name).map_or([f64::MIN, f64::MAX], |score| score.range);
            let cases = totals.values.count().div_ceil(repeat.max(1));
            let interval = totals.values.interval_as_of(cases).map(|interval| interval.within(range));
            let summary = ScoreSummary {
                mean: totals.values.mean().map(rounded),
                interval: interval.map(|Interval { estimate, low, high }| Interval {
                    estimate: rounded(estimate),
                    low: rounded(low),
                    high: rounded(high),
                }),
                deviation: totals.values.deviation().map(rounded),
                samples: totals.values.count(),
                unscored: totals.unscored.samples,
                unscored_because: totals.unscored.cause.clone(),
                unreadable: totals.unreadable.samples,
                unreadable_because: totals.unreadable.cause.clone(),
            };
            scores.insert(name.clone(), summary);
        }
        let confusions = self.common_confusions();
        let labels = label_summaries(&confusions);
        let f1_of_expected: Moments = labels.values().filter(|label| label.support > 0).map(|label| label.f1).collect();
        MeasureSummary {
            scores,
            named_checks: self.named_checks.clone(),
            labels,
            macro_f1: f1_of_expected.mean(),
            confusions,
        }
    }

    fn common_confusions(&self) -> Vec<Confusion> {
        let expected: BTreeSet<&String> = self.confusions.keys().map(|label| &label.expected).collect();
        let mut unexpected: BTreeMap<&String, u64> = BTreeMap::new();
        for (label, count) in &self.confusions {
            if let Some(given) = label.given.as_ref().filter(|given| !expected.contains(given)) {
                *unexpected.entry(given).or_default() += u64::from(*count);
            }
        }
        let mut commonest_first = Vec::from_iter(unexpected);
        commonest_first.sort_by_key(|(_, count)| Reverse(*count));
        let rare: BTreeSet<_> =
            commonest_first.into_iter().skip(MAX_UNEXPECTED_LABELS).map(|(given, _)| given).collect();
        let mut common = Self::default();
        for (label, count) in &self.confusions {
            let is_rare = label.given.as_ref().is_some_and(|given| rare.contains(given));
            let given = if is_rare { Some(OTHER_LABELS.to_owned()) } else { label.given.clone() };
            common.add_confusion(Label { expected: label.expected.clone(), given }, *count);
        }
        common.confusions.into_iter().map(|(label, count)| Confusion { label, count }).collect()
    }
}

/// Samples end in any order, which shows in the last digits of a sum.
fn rounded(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

fn label_summaries(confusions: &[Confusion]) -> BTreeMap<String, LabelSummary> {
    #[derive(Default)]
    struct Counts {
        right: f64,
        expected: f64,
        given: f64,
    }
    let mut counts: BTreeMap<&String, Counts> = BTreeMap::new();
    for Confusion { label, count } in confusions {
        counts.entry(&label.expected).or_default().expected += f64::from(*count);
        let Some(given) = &label.given else { continue };
        let of_given = counts.entry(given).or_default();
        of_given.given += f64::from(*count);
        if *given == label.expected {
            of_given.right += f64::from(*count);
        }
    }
    let summary = |Counts { right, expected, given }| LabelSummary {
        precision: right / f64::max(given, 1.0),
        recall: right / f64::max(expected, 1.0),
        f1: 2.0 * right / f64::max(expected + given, 1.0),
        support: expected as u32,
    };
    counts.into_iter().map(|(label, counts)| (label.clone(), summary(counts))).collect()
}

impl MeasureTotals {
    pub(crate) fn has_scores(&self) -> bool {
        !self.scores.is_empty()
    }

    /// Lets `edit` change each text that it holds. Labels that become the same are counted together.
    pub(super) fn edit_texts(&mut self, edit: fn(&mut String)) {
        let Self { scores, confusions, named_checks: _ } = self;
        for score in scores.values_mut() {
            score.unscored.cause.iter_mut().chain(&mut score.unreadable.cause).for_each(edit);
        }
        for (mut label, count) in std::mem::take(confusions) {
            edit(&mut label.expected);
            label.given.iter_mut().for_each(edit);
            self.add_confusion(label, count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Outcome;

    #[test]
    fn the_label_metrics_match_scikit_learn() {
        for row in crate::reference_values("labels") {
            let mut totals = MeasureTotals::default();
            for (expected, given) in serde_json::from_value::<Vec<(String, String)>>(row["pairs"].clone()).unwrap() {
                totals
                    .add(&Sample { label: Some(Label { expected, given: Some(given) }), ..Sample::new(Outcome::Pass) });
            }
            let summary = totals.summary(&MeasureSetup::default(), 1);
            assert!((summary.macro_f1.unwrap() - row["macroF1"].as_f64().unwrap()).abs() < 1e-9, "{row}");
            assert_eq!(summary.labels.len(), row["labels"].as_object().unwrap().len());
            for (label, ours) in summary.labels {
                let ours = [ours.precision, ours.recall, ours.f1, ours.support.into()];
                let theirs: [f64; 4] = serde_json::from_value(row["labels"][&label].clone()).unwrap();
                assert!(ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-9), "{label} of {row}");
            }
        }
    }
}
