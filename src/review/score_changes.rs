//! What became of each score and named check between the two sides' first samples, for the views.

use std::collections::BTreeMap;

use super::MeasureResult;
use crate::dataset::CaseKey;
use crate::report::{Head, Labels, Observation, PairedCase, Report};
use crate::setup::ScoreRecord;
use crate::stats::{PairedMeans, sign_flip_test};

/// The cases that are named of each score as those that fell most.
const MAX_FALLS: usize = 5;

pub(crate) struct ScoreChange {
    pub(crate) name: String,
    /// Missing for a named check, and for the score that a custom check gave. Neither is gated.
    pub(crate) record: Option<ScoreRecord>,
    pub(crate) is_check: bool,
    /// With nothing to compare, only `now` has values.
    pub(crate) whole: PairedMeans,
    pub(crate) by_tag: BTreeMap<String, PairedMeans>,
    /// The greatest first.
    pub(crate) falls: Vec<Fall>,
    /// The chance of so much harm in these pairs, had nothing changed.
    pub(crate) p_value: f64,
}

pub(crate) struct Fall {
    /// The case's position among those of the results.
    pub(crate) position: usize,
    pub(crate) before: f64,
    pub(crate) now: f64,
    /// Why a judge preferred the old answer.
    pub(crate) reason: String,
}

impl ScoreChange {
    fn new(name: &str, head: &Head) -> Self {
        Self {
            name: name.to_owned(),
            record: head.measures.score(name).cloned(),
            is_check: head.summary.measures.named_checks.contains_key(name),
            whole: PairedMeans::default(),
            by_tag: BTreeMap::new(),
            falls: Vec::new(),
            p_value: 1.0,
        }
    }

    pub(crate) fn is_paired(&self) -> bool {
        self.whole.change.count() > 0
    }

    pub(crate) fn is_preference(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_preference)
    }

    pub(crate) fn harm(&self, before: f64, now: f64) -> f64 {
        self.record.as_ref().map_or(before - now, |record| record.harm(before, now))
    }

    fn add(&mut self, labels: &Labels, add_to: impl Fn(&mut PairedMeans)) {
        add_to(&mut self.whole);
        for tag in labels.distinct_tags() {
            add_to(self.by_tag.entry(tag.to_owned()).or_default());
        }
    }

    fn with_pairs(mut self, cases: &[PairedCase], pairs: impl Iterator<Item = Fall>) -> Self {
        let mut harms = Vec::new();
        for pair in pairs {
            self.add(&cases[pair.position].labels, |means| means.add(pair.before, pair.now));
            let harm = self.harm(pair.before, pair.now);
            harms.push(harm);
            let rank = self.falls.partition_point(|other| self.harm(other.before, other.now) >= harm);
            if harm > 0.0 && rank < MAX_FALLS {
                self.falls.insert(rank, pair);
                self.falls.truncate(MAX_FALLS);
            }
        }
        // Noise makes some cases fall in any comparison.
        if harms.iter().sum::<f64>() <= 0.0 {
            self.falls.clear();
        }
        Self { p_value: sign_flip_test(harms), ..self }
    }

    fn with_lone_samples<'a>(mut self, samples: impl Iterator<Item = (&'a Labels, &'a Observation)>) -> Self {
        let name = CaseKey::of(&self.name);
        for (labels, sample) in samples {
            if let Some(value) = sample.score(name) {
                self.add(labels, |means| means.now.add(value));
            }
        }
        self
    }
}

/// The suite's scores in their order, and then whatever else its samples have.
fn names_in(head: &Head) -> impl Iterator<Item = &String> {
    let summary = &head.summary.measures;
    let declared = head.measures.scores.iter().map(|score| &score.name);
    let others = summary.scores.keys().chain(summary.named_checks.keys());
    declared.chain(others.filter(|name| head.measures.score(name).is_none()))
}

/// The means of a run that is compared with nothing.
pub(crate) fn of_run(Report { head, briefs, .. }: &Report) -> Vec<ScoreChange> {
    let samples = || briefs.iter().map(|brief| (&*brief.labels, &brief.observed.first));
    names_in(head).map(|name| ScoreChange::new(name, head).with_lone_samples(samples())).collect()
}

/// `is_comparable` says whether the baseline's first samples can be held against today's in a score, which has
/// no record if it is a check's.
pub(super) fn of_comparison(
    head: &Head,
    cases: &[PairedCase],
    tests: &[MeasureResult],
    is_comparable: impl Fn(Option<&ScoreRecord>) -> bool,
) -> Vec<ScoreChange> {
    let of_name = |name: &String| {
        let change = ScoreChange::new(name, head);
        if let Some(judged) = tests.iter().find(|result| result.test.preference().is_some_and(|it| it.name == *name)) {
            let pairs = judged.first_rulings.iter().filter_map(|(position, ruling)| {
                let (before, now) = ruling.preference.wins()?;
                Some(Fall { position: *position, before, now, reason: ruling.reason.clone() })
            });
            return change.with_pairs(cases, pairs);
        }
        let key = CaseKey::of(name);
        let can_be_paired = is_comparable(change.record.as_ref());
        let reads_expected = change.record.as_ref().is_some_and(|record| record.reads_expected);
        let pair = |(position, case): (usize, &PairedCase)| {
            let is_alike = can_be_paired && !(reads_expected && case.has_edited_expected && !case.is_removed);
            let (before, now) = case.first_observations().filter(|_| is_alike)?;
            Some(Fall { position, before: before.score(key)?, now: now.score(key)?, reason: String::new() })
        };
        let change = change.with_pairs(cases, cases.iter().enumerate().filter_map(pair));
        if change.is_paired() {
            return change;
        }
        change.with_lone_samples(cases.iter().filter_map(|case| Some((&*case.labels, &case.candidate.as_ref()?.first))))
    };
    names_in(head).map(of_name).collect()
}
