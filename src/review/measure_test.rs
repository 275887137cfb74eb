//! The tests of what gets worse by degrees: a score, a preference, a label's precision or recall, or what a sample takes.

use serde::Serialize;

use crate::dataset::CaseKey;
use crate::project::Suite;
use crate::report::{HashedLabel, Observation, PairedCase, PreferenceCounts, Ruling};
use crate::setup::{MeasureSetup, ScoreRecord};
use crate::stats::{Bet, Harm, Moments, Rate};

/// Times are rounded to this many milliseconds, so a rise by as much is none.
const LATENCY_STEP: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) enum Measure {
    /// A preference too.
    Score(ScoreRecord),
    Precision(String),
    Recall(String),
    Cost,
    Tokens,
    Latency,
}

#[derive(Clone, Debug)]
pub(crate) struct MeasureTest {
    pub(crate) measure: Measure,
    /// How far a score may fall, or the share by which what a sample takes may rise.
    pub(crate) allowance: f64,
}

/// What one pair of samples says about a measure.
#[derive(Clone, Copy)]
pub(crate) enum PairReading {
    /// The measure is not about this case.
    Irrelevant,
    Seen {
        /// A side has no precision where it gave another label.
        before: Option<f64>,
        now: Option<f64>,
        harm: Harm,
    },
    /// A judge or a function failed, perhaps on a bad answer. This is the harm if such answers get the worst score.
    Unscored(Harm),
    /// The case's `expected` was edited. This is the harm with each side held against its own.
    OtherExpected(Harm),
    /// An outage took a sample, or what it took is not known.
    Lost,
}

/// Two samples of a case: the baseline's, and the candidate's.
pub(crate) type SamplePair<'a> = (&'a PairedCase, &'a Observation, &'a Observation);

/// What a test came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MeasureShift {
    /// Chance explains what was seen, or it is within the allowance.
    None,
    Worse,
    /// It looks worse, and as many samples as a gate draws could not show it.
    Unconfirmed,
    /// Only the baseline's old samples are better than the candidate's.
    Drift,
    /// The two sides have no case in common that it is about.
    NoPairs,
    /// Latency is not compared in a replay.
    Replayed,
    /// Too many pairs were lost to say. This and the rest leave the gate open.
    Lost,
    /// The baseline does not have it, and cannot be asked.
    NoBaseline,
    /// The judge contradicted itself on most pairs.
    BlindJudge,
    /// It is worse where both sides answered, and the baseline's errors make up for that.
    HiddenByErrors,
    /// It is worse only if the cases count whose `expected` was edited, and those are most.
    HiddenByEdits,
}

#[derive(Clone, Debug)]
pub(crate) struct MeasureResult {
    pub(crate) test: MeasureTest,
    pub(crate) shift: MeasureShift,
    /// Of the pairs that decided it.
    pub(crate) before: Moments,
    pub(crate) now: Moments,
    pub(crate) harm: Moments,
    /// The mean of the baseline's old samples, where it was drawn afresh.
    pub(crate) old_mean: Option<f64>,
    /// The cases that it has no pair of, or that lost one to a judge or a function.
    pub(crate) cases_lost: u32,
    /// The smallest fall of a score that would have been caught four times in five.
    pub(crate) visible_fall: Option<f64>,
    /// For a preference: the counts over all pairs, and each case's first ruling with the case's position.
    pub(crate) preferences: PreferenceCounts,
    pub(crate) first_rulings: Vec<(usize, Ruling)>,
}

impl MeasureTest {
    /// Those that a suite's scores and its `gate` call for.
    pub(crate) fn all_of(suite: &Suite, measures: &MeasureSetup) -> Vec<Self> {
        let gate = &suite.config.gate;
        let mut tests = Vec::new();
        for score in &measures.scores {
            let allowance = gate.tolerance.get(&score.name).copied().unwrap_or_default();
            tests.push(Self { measure: Measure::Score(score.clone()), allowance });
        }
        for label in gate.labels_among(&suite.needs.labels) {
            let measures = [Measure::Precision(label.clone()), Measure::Recall(label.clone())];
            tests.extend(measures.map(|measure| Self { measure, allowance: 0.0 }));
        }
        let limits = [
            (Measure::Cost, gate.max_cost_increase),
            (Measure::Tokens, gate.max_token_increase),
            (Measure::Latency, gate.max_latency_increase),
        ];
        tests.extend(limits.into_iter().filter_map(|(measure, limit)| Some(Self { measure, allowance: limit? })));
        tests
    }

    pub(crate) fn score(&self) -> Option<&ScoreRecord> {
        if let Measure::Score(score) = &self.measure { Some(score) } else { None }
    }

    pub(crate) fn preference(&self) -> Option<&ScoreRecord> {
        self.score().filter(|score| score.is_preference)
    }

    pub(crate) fn is_of_latency(&self) -> bool {
        matches!(self.measure, Measure::Latency)
    }

    pub(crate) fn is_a_limit(&self) -> bool {
        matches!(self.measure, Measure::Cost | Measure::Tokens | Measure::Latency)
    }

    pub(crate) fn new_bet(&self) -> Bet {
        match self.score() {
            Some(score) if self.allowance > 0.0 => Bet::on_a_mean_bounded_by(score.width()),
            _ => Bet::on_signs(),
        }
    }

    /// Whether a baseline's first samples say anything about it. `theirs` and `ours` are how each side is measured.
    pub(crate) fn is_known_to(&self, theirs: &MeasureSetup, ours: &MeasureSetup, cases: &[PairedCase]) -> bool {
        let mut first_samples = cases.iter().filter_map(|case| case.baseline.as_ref()).map(|before| &before.first);
        match &self.measure {
            Measure::Score(score) => theirs.score(&score.name) == Some(score) && !score.is_preference,
            Measure::Precision(_) | Measure::Recall(_) => theirs.classify == ours.classify,
            Measure::Cost => first_samples.any(|sample| sample.cost_usd().is_some_and(|cost| cost > 0.0)),
            Measure::Tokens => first_samples.any(|sample| sample.tokens > 0),
            // It needs no first samples.
            Measure::Latency => true,
        }
    }

    /// Reads one pair of each case, for any measure but a preference.
    pub(crate) fn read(&self, pairs: &[SamplePair]) -> Vec<PairReading> {
        let each = |read: &dyn Fn(&Observation, &Observation) -> PairReading, reads_expected: bool| {
            let reading = |(case, before, now): &SamplePair| {
                // Against another `expected`, the two halves may differ although the answers do not.
                let is_comparable = !reads_expected || !case.has_edited_expected || case.is_removed;
                match read(before, now) {
                    reading if is_comparable => reading,
                    PairReading::Seen { harm, .. } => PairReading::OtherExpected(harm),
                    _ => PairReading::Irrelevant,
                }
            };
            pairs.iter().map(reading).collect()
        };
        let taken = |amount: fn(&Observation) -> Option<f64>, step: f64| {
            each(&|before, now| self.read_what_is_taken(amount, step, before, now), false)
        };
        match &self.measure {
            Measure::Score(score) => {
                let name = CaseKey::of(&score.name);
                each(&|before, now| self.read_score(score, name, before, now), score.reads_expected)
            }
            Measure::Recall(label) => {
                let label = CaseKey::of(label);
                each(&|before, now| read_recall(label, before, now), true)
            }
            Measure::Precision(label) => {
                let label = CaseKey::of(label);
                let pooled = pooled_precision(label, pairs);
                each(&|before, now| read_precision(label, pooled, before, now), true)
            }
            Measure::Cost => taken(Observation::cost_usd, 0.0),
            Measure::Tokens => taken(counted_tokens, 0.0),
            Measure::Latency => taken(|sample| Some(sample.latency_ms.into()), LATENCY_STEP),
        }
    }

    pub(crate) fn read_ruling(&self, ruling: &Ruling) -> PairReading {
        let Some((before, now)) = ruling.preference.wins() else { return PairReading::Lost };
        PairReading::Seen {
            before: Some(before),
            now: Some(now),
            harm: Harm { amount: before - now, tolerated: self.allowance },
        }
    }

    fn read_score(&self, score: &ScoreRecord, name: CaseKey, before: &Observation, now: &Observation) -> PairReading {
        let harm = |before: f64, now: f64| Harm { amount: score.harm(before, now), tolerated: self.allowance };
        let at_worst = |sample: &Observation| sample.score(name).or(sample.is_unscored(name).then(|| score.worst()));
        match (before.score(name).zip(now.score(name)), at_worst(before).zip(at_worst(now))) {
            (Some((before, now)), _) => {
                PairReading::Seen { before: Some(before), now: Some(now), harm: harm(before, now) }
            }
            (None, Some((before, now))) => PairReading::Unscored(harm(before, now)),
            (None, None) => PairReading::Lost,
        }
    }

    fn read_what_is_taken(
        &self,
        amount: fn(&Observation) -> Option<f64>,
        step: f64,
        before: &Observation,
        now: &Observation,
    ) -> PairReading {
        let known = |sample: &Observation| amount(sample).filter(|_| sample.passed().is_some());
        let Some((before, now)) = known(before).zip(known(now)) else { return PairReading::Lost };
        let harm = Harm { amount: now - before, tolerated: self.allowance * before + step };
        PairReading::Seen { before: Some(before), now: Some(now), harm }
    }
}

/// An answer that took no tokens is from a provider that does not count them.
fn counted_tokens(sample: &Observation) -> Option<f64> {
    (sample.tokens > 0 || sample.outcome == crate::report::Outcome::Error).then_some(sample.tokens.into())
}

fn read_recall(label: CaseKey, before: &Observation, now: &Observation) -> PairReading {
    let Some((before, now)) = before.label().zip(now.label()) else { return PairReading::Lost };
    if now.expected != label {
        return PairReading::Irrelevant;
    }
    let [before, now] = [before, now].map(|sample| f64::from(sample.given == Some(label)));
    PairReading::Seen { before: Some(before), now: Some(now), harm: Harm { amount: before - now, tolerated: 0.0 } }
}

/// The label's precision over both sides together.
fn pooled_precision(label: CaseKey, pairs: &[SamplePair]) -> f64 {
    let mut precision = Rate::default();
    let labelled = pairs.iter().filter_map(|(_, before, now)| before.label().zip(now.label()));
    for sample in labelled.flat_map(<[HashedLabel; 2]>::from).filter(|sample| sample.given == Some(label)) {
        precision.count(sample.expected == label);
    }
    precision.share()
}

/// Each use of the label counts for how far it is above the pooled precision. The harms then add up to more than
/// zero just where the baseline's precision is the higher one.
fn read_precision(label: CaseKey, pooled: f64, before: &Observation, now: &Observation) -> PairReading {
    let Some((before, now)) = before.label().zip(now.label()) else { return PairReading::Lost };
    let [before, now] =
        [before, now].map(|sample| (sample.given == Some(label)).then_some(f64::from(sample.expected == label)));
    let merit = |is_right: Option<f64>| is_right.map_or(0.0, |is_right| is_right - pooled);
    PairReading::Seen { before, now, harm: Harm { amount: merit(before) - merit(now), tolerated: 0.0 } }
}
