//! The evidence that one measure got worse, as pairs of samples come in.

use crate::report::{Outcome, Preference, PreferenceCounts, Ruling};
use crate::review::{MeasureResult, MeasureShift, MeasureTest, PairReading, SamplePair};
use crate::stats::{Bet, Harm, Moments};

/// A test goes on while its evidence is at least this. Several tests each need more, or chance would keep one going.
const WORTH_ANOTHER_PASS: f64 = 0.8;
/// It ends after this many passes over the cases, or this many pairs if that is more.
const MAX_PASSES: u32 = 4;
const MAX_PAIRS_OF_A_SMALL_SUITE: u32 = 400;
/// A test is given up if it would miss its bar even by going this many times as well as it has so far.
const OPTIMISM: f64 = 2.0;
/// What ends below the bar, and at least at this, is worth telling.
const WORTH_TELLING: f64 = 20.0;
/// Where no more than this many cases are worse, and none is better, those alone are run again.
const FEW_CASES: usize = 5;
/// A judge is not called blind on fewer pairs than this, while more can be had.
const PAIRS_TO_KNOW_A_JUDGE: u32 = 12;

/// The e-values that each of a suite's tests is held to.
#[derive(Clone, Copy)]
pub(super) struct Bars {
    to_block: f64,
    to_go_on: f64,
    max_pairs: u32,
}

impl Bars {
    /// The tests share `alpha` evenly.
    pub(super) fn new(alpha: f64, tests: usize, cases: usize) -> Self {
        Self {
            to_block: tests as f64 / alpha,
            to_go_on: WORTH_ANOTHER_PASS * (tests as f64).sqrt(),
            max_pairs: MAX_PAIRS_OF_A_SMALL_SUITE.max(MAX_PASSES.saturating_mul(cases as u32)),
        }
    }
}

pub(super) struct RunningTest {
    pub(super) test: MeasureTest,
    bars: Bars,
    bet: Bet,
    /// The same bet, for what could hide a fall from the first. An answer that its judge or function failed on has the
    /// worst score, a pair with an error is left out, and edited cases count where they are most.
    wary_bet: Bet,
    before: Moments,
    now: Moments,
    harm: Moments,
    /// Of the harm beyond what is tolerated.
    excess: Moments,
    /// The pairs that were drawn for it, of any use or not.
    pairs: u32,
    first_pass_pairs: u32,
    /// The positions of the cases that its first pass has no pair of.
    pub(super) unseen: Vec<usize>,
    /// The positions of the first few pairs that were worse, and whether any was better.
    worse_cases: Vec<usize>,
    has_a_better_pair: bool,
    old_mean: Option<f64>,
    cases_unscored: u32,
    has_errors_of_the_baseline: bool,
    /// False where the subject is the same on both sides, and so cannot have got worse.
    may_edits_hide_a_fall: bool,
    is_mostly_edited: bool,
    preferences: PreferenceCounts,
    first_rulings: Vec<(usize, Ruling)>,
    has_given_up: bool,
    /// What it has come to whatever its bet says, unless that reaches the bar.
    pub(super) obstacle: Option<MeasureShift>,
    /// Whether the baseline's old samples, which it no longer counts, were better beyond chance.
    was_worse_than_old_samples: bool,
}

impl RunningTest {
    pub(super) fn new(test: MeasureTest, bars: Bars, may_edits_hide_a_fall: bool) -> Self {
        Self {
            bet: test.new_bet(),
            wary_bet: test.new_bet(),
            test,
            bars,
            before: Moments::default(),
            now: Moments::default(),
            harm: Moments::default(),
            excess: Moments::default(),
            pairs: 0,
            first_pass_pairs: 0,
            unseen: Vec::new(),
            worse_cases: Vec::new(),
            has_a_better_pair: false,
            old_mean: None,
            cases_unscored: 0,
            has_errors_of_the_baseline: false,
            may_edits_hide_a_fall,
            is_mostly_edited: false,
            preferences: PreferenceCounts::default(),
            first_rulings: Vec::new(),
            has_given_up: false,
            obstacle: None,
            was_worse_than_old_samples: false,
        }
    }

    /// Forgets all pairs, for a baseline that is drawn afresh.
    pub(super) fn start_over(&mut self) {
        *self = Self {
            was_worse_than_old_samples: self.is_worse(),
            old_mean: self.before.mean(),
            ..Self::new(self.test.clone(), self.bars, self.may_edits_hide_a_fall)
        };
    }

    /// Counts a pair for each of the cases at these positions.
    pub(super) fn add_pass(&mut self, positions: &[usize], pairs: &[SamplePair]) {
        self.add_readings(positions, pairs, &self.test.read(pairs));
    }

    fn add_readings(&mut self, positions: &[usize], pairs: &[SamplePair], readings: &[PairReading]) {
        let is_first = self.pairs == 0;
        if is_first {
            let edited = readings.iter().filter(|reading| matches!(reading, PairReading::OtherExpected(_))).count();
            let unedited = readings.iter().filter(|reading| matches!(reading, PairReading::Seen { .. })).count();
            self.is_mostly_edited = self.may_edits_hide_a_fall && edited > unedited;
        }
        let mut harms = Vec::new();
        let mut wary_harms = Vec::new();
        let mut seen = Vec::new();
        for ((position, (_, baseline, candidate)), reading) in positions.iter().zip(pairs).zip(readings) {
            let wary_harm = match *reading {
                PairReading::Seen { before, now, harm } => {
                    self.before.merge(before.into_iter().collect());
                    self.now.merge(now.into_iter().collect());
                    self.harm.add(harm.amount);
                    self.excess.add(harm.amount - harm.tolerated);
                    self.has_a_better_pair |= harm.amount < 0.0;
                    if is_first && harm.amount > 0.0 && self.worse_cases.len() <= FEW_CASES {
                        self.worse_cases.push(*position);
                    }
                    harms.push(harm);
                    Some(harm)
                }
                PairReading::Unscored(harm) => {
                    self.cases_unscored += u32::from(is_first);
                    Some(harm)
                }
                PairReading::OtherExpected(harm) => self.is_mostly_edited.then_some(harm),
                PairReading::Irrelevant | PairReading::Lost => None,
            };
            // A base may fail only because its copy lacks a file, and each such error would count as a gain. The
            // candidate's errors go too, since leaving out one side's alone would tilt a fair bet.
            self.has_errors_of_the_baseline |= baseline.outcome == Outcome::Error;
            if baseline.outcome != Outcome::Error && candidate.outcome != Outcome::Error {
                wary_harms.extend(wary_harm);
            }
            if !matches!(reading, PairReading::Unscored(_) | PairReading::Lost) {
                seen.push(*position);
            }
        }
        if is_first {
            self.unseen = positions.to_vec();
            self.first_pass_pairs = positions.len() as u32;
        }
        self.unseen.retain(|position| seen.binary_search(position).is_err());
        self.bet.add_pass(&harms);
        self.wary_bet.add_pass(&wary_harms);
        self.pairs = self.pairs.saturating_add(positions.len() as u32);
    }

    pub(super) fn add_rulings(&mut self, positions: &[usize], pairs: &[SamplePair], rulings: Vec<Ruling>) {
        let readings: Vec<PairReading> = rulings.iter().map(|ruling| self.test.read_ruling(ruling)).collect();
        for ruling in &rulings {
            self.preferences.add(ruling.preference);
        }
        if self.pairs == 0 {
            self.first_rulings = positions.iter().copied().zip(rulings).collect();
        }
        self.add_readings(positions, pairs, &readings);
    }

    pub(super) fn is_worse(&self) -> bool {
        self.bet.evidence() >= self.bars.to_block && (!self.test.is_a_limit() || self.is_beyond_the_allowance())
    }

    fn is_beyond_the_allowance(&self) -> bool {
        self.excess.interval().is_some_and(|excess| excess.low > 0.0)
    }

    /// The cases that alone have got worse, where those are too few to be worth another whole pass.
    pub(super) fn few_worse_cases(&self) -> Vec<usize> {
        let is_plain = self.test.allowance == 0.0 && !self.test.is_a_limit() && self.test.preference().is_none();
        let are_few = self.worse_cases.len() <= FEW_CASES && !self.has_a_better_pair;
        if is_plain && are_few && self.obstacle.is_none() { self.worse_cases.clone() } else { Vec::new() }
    }

    /// For a bet whose first pass had old samples of the baseline, which must not help it to its bar.
    pub(super) fn forget_the_evidence(&mut self) {
        self.bet = self.test.new_bet();
    }

    /// Bets on further pairs of those few cases, which leave the suite's means alone. Gives whether all were worse.
    pub(super) fn add_pairs_of_a_few(&mut self, readings: &[PairReading]) -> bool {
        let harm_of = |reading: &PairReading| match reading {
            PairReading::Seen { harm, .. } => Some(*harm),
            _ => None,
        };
        let harms: Vec<Harm> = readings.iter().filter_map(harm_of).collect();
        self.bet.add_pass(&harms);
        harms.len() == readings.len() && harms.iter().all(|harm| harm.amount > 0.0)
    }

    fn is_promising(&self, bet: &Bet) -> bool {
        let has_had_its_chance = self.pairs > self.first_pass_pairs.saturating_mul(2);
        let times = OPTIMISM * f64::from(self.bars.max_pairs) / f64::from(self.pairs.max(1));
        bet.leans_to_harm()
            && bet.evidence() >= self.bars.to_go_on
            && (!has_had_its_chance || bet.would_reach(self.bars.to_block, times))
    }

    /// Gives it up for good, unless its pairs so far leave a doubt.
    pub(super) fn take_stock(&mut self) {
        let is_unsure_of_the_judge = self.preferences.is_blind() && self.preferences.judged() < PAIRS_TO_KNOW_A_JUDGE;
        let is_wary = self.is_promising(&self.wary_bet) && self.wary_bet.evidence() < self.bars.to_block;
        self.has_given_up |= !(self.is_promising(&self.bet) || is_wary || is_unsure_of_the_judge);
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        !self.has_given_up && self.obstacle.is_none()
    }

    pub(super) fn wants_another_pass(&self) -> bool {
        self.is_in_doubt() && !self.is_worse() && self.pairs < self.bars.max_pairs
    }

    pub(super) fn has_lost_over_a_tenth(&self) -> bool {
        // Equal answers need no judge, and would make its failures look few.
        let equal = self.first_rulings.iter().filter(|(_, ruling)| ruling.preference == Preference::Equal).count();
        self.unseen.len() * 10 > (self.first_pass_pairs as usize).saturating_sub(equal)
    }

    /// Whether so much is lost that a second try would most likely meet the same outage.
    pub(super) fn has_lost_most(&self) -> bool {
        self.unseen.len() > 1 && self.unseen.len() * 2 > self.first_pass_pairs as usize
    }

    fn shift(&self) -> MeasureShift {
        let looks_worse = self.is_beyond_the_allowance();
        let may_hide_a_fall = !self.test.is_a_limit() && self.wary_bet.evidence() >= self.bars.to_block;
        match self.obstacle {
            _ if self.is_worse() => MeasureShift::Worse,
            Some(obstacle) => obstacle,
            None if self.has_lost_over_a_tenth() => MeasureShift::Lost,
            None if may_hide_a_fall && self.is_mostly_edited => MeasureShift::HiddenByEdits,
            None if may_hide_a_fall && self.has_errors_of_the_baseline && self.cases_unscored == 0 => {
                MeasureShift::HiddenByErrors
            }
            None if may_hide_a_fall => MeasureShift::Lost,
            None if self.preferences.is_blind() => MeasureShift::BlindJudge,
            None if self.was_worse_than_old_samples => MeasureShift::Drift,
            None if self.harm.count() == 0 => MeasureShift::NoPairs,
            None if looks_worse && (self.test.allowance > 0.0 || self.bet.evidence() >= WORTH_TELLING) => {
                MeasureShift::Unconfirmed
            }
            None => MeasureShift::None,
        }
    }

    /// `can_look_again` is whether a doubt would have led to more pairs.
    pub(super) fn into_result(self, can_look_again: bool) -> MeasureResult {
        let Bars { to_block, to_go_on, max_pairs } = self.bars;
        let most_pairs = if can_look_again { max_pairs } else { self.first_pass_pairs };
        let deviation = self.harm.deviation().filter(|_| self.test.score().is_some() && self.test.allowance == 0.0);
        MeasureResult {
            shift: self.shift(),
            before: self.before,
            now: self.now,
            harm: self.harm,
            old_mean: self.old_mean,
            cases_lost: self.cases_unscored.max(self.unseen.len() as u32),
            visible_fall: deviation
                .map(|deviation| Bet::visible_harm(deviation, self.first_pass_pairs, to_go_on, most_pairs, to_block)),
            preferences: self.preferences,
            first_rulings: self.first_rulings,
            test: self.test,
        }
    }
}
