//! Which column is the best, and how far each of the others is behind it.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::column::{Column, Gap, ScoreGap};
use crate::dataset::CaseKey;
use crate::report::{Observation, Preference, PreferenceCounts};
use crate::setup::ScoreRecord;
use crate::stats::{Moments, Paired, sign_flip_test};

/// The share of comparisons that may call a column worse than another that is just as good.
const ALPHA: f64 = 0.05;
const MAX_FALLS: usize = 3;

pub(super) struct Ranking<'a> {
    scores: &'a [ScoreRecord],
    /// The p-value at which one test finds a column worse.
    level: f64,
}

/// The columns that take part in the ranking, with their positions.
pub(super) fn ranked(columns: &[Column]) -> impl Iterator<Item = (usize, &Column)> {
    columns.iter().enumerate().filter(|(_, column)| column.complete && column.pass_rate.of > 0)
}

fn cheaper_first(one: &Column, other: &Column) -> Ordering {
    let cost = |column: &Column| column.cost_per_sample_usd.unwrap_or(f64::INFINITY);
    cost(one).total_cmp(&cost(other))
}

/// The samples that both have, by case and number.
fn pairs<'a>(best: &'a Column, other: &'a Column) -> Vec<(CaseKey, &'a Observation, &'a Observation)> {
    let of_best: HashMap<_, _> = best.samples.iter().map(|(key, number, sample)| ((*key, *number), sample)).collect();
    other
        .samples
        .iter()
        .filter_map(|(key, number, sample)| Some((*key, *of_best.get(&(*key, *number))?, sample)))
        .collect()
}

impl<'a> Ranking<'a> {
    pub(super) fn new(columns: &[Column], scores: &'a [ScoreRecord]) -> Self {
        // The best is picked after the fact, so each column has in effect been held against all the others.
        let tests = ranked(columns).count().max(2) * (1 + scores.len());
        Self { scores, level: ALPHA / tests as f64 }
    }

    /// By the pass rate, and then by each score.
    fn better_first(&self, one: &Column, other: &Column) -> Ordering {
        let share = |column: &Column| column.pass_rate.share();
        let by_score = |score: &ScoreRecord| {
            let mean = |column: &Column| {
                column.measures.scores.get(&score.name).and_then(|it| it.mean).unwrap_or(score.worst())
            };
            score.harm(mean(other), mean(one)).total_cmp(&0.0)
        };
        self.scores.iter().map(by_score).fold(share(other).total_cmp(&share(one)), Ordering::then)
    }

    /// The one that the fewest others beat measurably, and of those, the one with the best figures.
    pub(super) fn best_of(&self, columns: &[Column]) -> Option<usize> {
        let defeats = |column: &Column| {
            let is_beaten_by = |other: &Column| {
                let (gap, score_gaps) = self.gaps(other, column);
                gap.is_some_and(|gap| gap.measurably_worse) || score_gaps.iter().any(|gap| gap.measurably_worse)
            };
            // Without scores, the highest pass rate says it all.
            if self.scores.is_empty() { 0 } else { ranked(columns).filter(|(_, other)| is_beaten_by(other)).count() }
        };
        let with_defeats = ranked(columns).map(|(position, column)| (position, column, defeats(column)));
        let best = with_defeats.min_by(|(_, a, of_a), (_, b, of_b)| {
            of_a.cmp(of_b).then(self.better_first(a, b)).then(cheaper_first(a, b))
        });
        best.map(|(position, ..)| position)
    }

    /// Of those whose price is known, and that `is_eligible` takes.
    pub(super) fn cheapest_of(&self, columns: &[Column], is_eligible: impl Fn(&Column) -> bool) -> Option<usize> {
        let priced = ranked(columns).filter(|(_, column)| column.cost_per_sample_usd.is_some() && is_eligible(column));
        let cheapest = priced.min_by(|(_, a), (_, b)| cheaper_first(a, b).then(self.better_first(a, b)));
        cheapest.map(|(position, _)| position)
    }

    /// How `other` stands against `best`, in its pass rate and in each score but the preferences.
    pub(super) fn gaps(&self, best: &Column, other: &Column) -> (Option<Gap>, Vec<ScoreGap>) {
        let pairs = pairs(best, other);
        let paired: Paired = pairs.iter().filter_map(|(_, best, other)| best.passed().zip(other.passed())).collect();
        let p_value = paired.p_value();
        let gap =
            paired.change().map(|change| Gap { paired, change, p_value, measurably_worse: p_value <= self.level });
        let score_gap = |score: &ScoreRecord| {
            let name = CaseKey::of(&score.name);
            let values =
                pairs.iter().filter_map(|(key, best, other)| Some((*key, best.score(name)?, other.score(name)?)));
            self.score_gap(score, values.collect(), pairs.len())
        };
        (gap, self.scores.iter().filter(|score| !score.is_preference).map(score_gap).collect())
    }

    /// The best is the old side of each preference.
    pub(super) fn preference_gap(&self, score: &ScoreRecord, preferences: &[(CaseKey, Preference)]) -> ScoreGap {
        let mut counts = PreferenceCounts::default();
        let mut values = Vec::new();
        for (key, preference) in preferences {
            counts.add(*preference);
            values.extend(preference.wins().map(|(best, other)| (*key, best, other)));
        }
        let gap = self.score_gap(score, values, preferences.len());
        ScoreGap { preferences: Some(counts), is_undecided: gap.is_undecided || counts.is_blind(), ..gap }
    }

    /// Whether the other side of this gap is measurably worse.
    pub(super) fn is_measurably_ahead(&self, gap: &ScoreGap) -> bool {
        let Some(counts) = gap.preferences else { return false };
        let paired = Paired { worse: counts.new_wins, better: counts.old_wins, ..Paired::default() };
        paired.p_value() <= self.level
    }

    /// `values` are the best's and the other's, of as many of the pairs as have them.
    fn score_gap(&self, score: &ScoreRecord, mut values: Vec<(CaseKey, f64, f64)>, pairs: usize) -> ScoreGap {
        let harm = |(_, best, other): &(CaseKey, f64, f64)| score.harm(*best, *other);
        // Answers come in any order, so ties go by the key.
        values.sort_by(|a, b| harm(b).total_cmp(&harm(a)).then(a.0.cmp(&b.0)));
        let change: Moments = values.iter().map(|(_, best, other)| other - best).collect();
        let p_value = sign_flip_test(values.iter().map(harm));
        let mut fell_most_keys = Vec::new();
        for (key, ..) in values.iter().take_while(|pair| harm(pair) > 0.0) {
            if fell_most_keys.len() < MAX_FALLS && !fell_most_keys.contains(key) {
                fell_most_keys.push(*key);
            }
        }
        ScoreGap {
            name: score.name.clone(),
            change: change.mean().unwrap_or_default(),
            interval: change.interval().map(|interval| interval.within([-score.width(), score.width()])),
            p_value,
            measurably_worse: p_value <= self.level,
            preferences: None,
            is_undecided: (pairs - values.len()) * 10 > pairs,
            fell_most: Vec::new(),
            fell_most_keys,
        }
    }
}
