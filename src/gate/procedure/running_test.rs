//! The evidence that one measure got worse, as pairs of samples come in.

use crate::report::{PreferenceCounts, Ruling};
use crate::review::{MeasureResult, MeasureShift, MeasureTest, PairReading};
use crate::stats::{Bet, Moments};

/// A test goes on while its evidence is at least this. Several tests each need more, or chance would keep one going.
const WORTH_ANOTHER_PASS: f64 = 0.8;
/// It ends after this many passes over the cases, or this many pairs if that is more.
const MAX_PASSES: u32 = 4;
const MAX_PAIRS_OF_A_SMALL_SUITE: u32 = 400;
/// A test is given up if it would miss its bar even by going this many times as well as it has so far.
const OPTIMISM: f64 = 2.0;
/// What ends below the bar, and at least at this, is worth telling.
const WORTH_TELLING: f64 = 20.0;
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
    /// The same bet, with the worst score for each answer that its judge or function failed on.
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
    cases_unscored: u32,
    preferences: PreferenceCounts,
    first_rulings: Vec<(usize, Ruling)>,
    has_given_up: bool,
    /// What it has come to whatever its bet says, unless that reaches the bar.
    pub(super) obstacle: Option<MeasureShift>,
    /// Whether the baseline's old samples, which it no longer counts, were better beyond chance.
    was_worse_than_old_samples: bool,
}

impl RunningTest {
    pub(super) fn new(test: MeasureTest, bars: Bars) -> Self {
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
            cases_unscored: 0,
            preferences: PreferenceCounts::default(),
            first_rulings: Vec::new(),
            has_given_up: false,
            obstacle: None,
            was_worse_than_old_samples: false,
        }
    }

    /// Forgets all pairs, for a baseline that is drawn afresh.
    pub(super) fn start_over(&mut self) {
        *self = Self { was_worse_than_old_samples: self.is_worse(), ..Self::new(self.test.clone(), self.bars) };
    }

    /// Counts a pair for each of the cases at these positions.
    pub(super) fn add_pass(&mut self, positions: &[usize], readings: &[PairReading]) {
        let is_first = self.pairs == 0;
        let mut harms = Vec::new();
        let mut wary_harms = Vec::new();
        let mut seen = Vec::new();
        for (position, reading) in positions.iter().zip(readings) {
            match *reading {
                PairReading::Seen { before, now, harm } => {
                    self.before.merge(before.into_iter().collect());
                    self.now.merge(now.into_iter().collect());
                    self.harm.add(harm.amount);
                    self.excess.add(harm.amount - harm.tolerated);
                    harms.push(harm);
                    wary_harms.push(harm);
                }
                PairReading::Unscored(harm) => {
                    self.cases_unscored += u32::from(is_first);
                    wary_harms.push(harm);
                }
                PairReading::Irrelevant | PairReading::Lost => {}
            }
            if matches!(reading, PairReading::Seen { .. } | PairReading::Irrelevant) {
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

    pub(super) fn add_rulings(&mut self, positions: &[usize], rulings: Vec<Ruling>) {
        let readings: Vec<PairReading> = rulings.iter().map(|ruling| self.test.read_ruling(ruling)).collect();
        for ruling in &rulings {
            self.preferences.add(ruling.preference);
        }
        if self.pairs == 0 {
            self.first_rulings = positions.iter().copied().zip(rulings).collect();
        }
        self.add_pass(positions, &readings);
    }

    pub(super) fn is_worse(&self) -> bool {
        self.bet.evidence() >= self.bars.to_block
    }

    fn is_promising(&self, bet: &Bet) -> bool {
        let has_had_its_chance = self.pairs > self.first_pass_pairs.saturating_mul(2);
        let times = OPTIMISM * f64::from(self.bars.max_pairs) / f64::from(self.pairs.max(1));
        bet.leans_to_harm()
            && bet.evidence() >= self.bars.to_go_on
            && (!has_had_its_chance || bet.would_reach(self.bars.to_block, times))
    }

    /// Whether its pairs so far leave a doubt. Once they have left none, it stays at that.
    pub(super) fn is_in_doubt(&mut self) -> bool {
        let is_unsure_of_the_judge = self.preferences.is_blind() && self.preferences.judged() < PAIRS_TO_KNOW_A_JUDGE;
        let is_wary = self.is_promising(&self.wary_bet) && self.wary_bet.evidence() < self.bars.to_block;
        self.has_given_up |= !(self.is_promising(&self.bet) || is_wary || is_unsure_of_the_judge);
        !self.has_given_up && self.obstacle.is_none()
    }

    pub(super) fn wants_another_pass(&mut self) -> bool {
        self.is_in_doubt() && !self.is_worse() && self.pairs < self.bars.max_pairs
    }

    pub(super) fn has_lost_over_a_tenth(&self) -> bool {
        self.unseen.len() * 10 > self.first_pass_pairs as usize
    }

    /// Whether so much is lost that a second try would most likely meet the same outage.
    pub(super) fn has_lost_most(&self) -> bool {
        self.unseen.len() > 1 && self.unseen.len() * 2 > self.first_pass_pairs as usize
    }

    fn shift(&self) -> MeasureShift {
        let looks_worse = self.excess.interval().is_some_and(|excess| excess.low > 0.0);
        match self.obstacle {
            _ if self.is_worse() => MeasureShift::Worse,
            Some(obstacle) => obstacle,
            None if self.has_lost_over_a_tenth() || self.wary_bet.evidence() >= self.bars.to_block => {
                MeasureShift::Lost
            }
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
        let last_pass = (if can_look_again { max_pairs } else { self.first_pass_pairs }, to_block);
        let deviation = self.harm.deviation().filter(|_| self.test.score().is_some() && self.test.allowance == 0.0);
        MeasureResult {
            shift: self.shift(),
            before: self.before,
            now: self.now,
            harm: self.harm,
            cases_lost: self.cases_unscored.max(self.unseen.len() as u32),
            visible_fall: deviation
                .map(|deviation| Bet::visible_harm(deviation, (self.first_pass_pairs, to_go_on), last_pass)),
            preferences: self.preferences,
            first_rulings: self.first_rulings,
            test: self.test,
        }
    }
}
