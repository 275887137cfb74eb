//! Draws the samples that test a suite's scores, preferences, labels and limits. `docs/scores.md` has the method.

use super::running_test::{Bars, RunningTest};
use super::source::{FreshPair, draw_pairs, draw_side};
use super::{SampleRequest, SampleSource};
use crate::error::Result;
use crate::report::{Observation, PairedCase, Preference, Ruling, Side};
use crate::review::{MeasureResult, MeasureShift, MeasureTest, SamplePair};

/// The cases whose latency is compared at first. No sample of a first pass serves, since its sides ran in turn.
const CASES_TIMED_AT_FIRST: usize = 40;

/// What the tests have to know of the baseline and of the gate.
pub(in crate::gate) struct MeasureTerms {
    /// Each with whether the baseline's first samples say anything about it.
    pub(in crate::gate) tests: Vec<(MeasureTest, bool)>,
    pub(in crate::gate) is_replayed: bool,
    pub(in crate::gate) differs_only_in_cases: bool,
}

pub(super) struct MeasureTests {
    tests: Vec<RunningTest>,
    /// Of the cases that both sides have graded, in order.
    positions: Vec<usize>,
    /// Whether the baseline's first samples were drawn for this gate.
    is_baseline_fresh: bool,
    pub(super) is_baseline_remeasured: bool,
    is_replayed: bool,
}

impl MeasureTests {
    /// Tests the first samples. This comes before any other draw, while those are each side's latest answers.
    pub(super) async fn on_first_pass(
        cases: &mut [PairedCase],
        terms: &MeasureTerms,
        alpha: f64,
        is_baseline_fresh: bool,
        source: &mut impl SampleSource,
    ) -> Result<Self> {
        let is_tested = |position: &usize| !terms.tests.is_empty() && cases[*position].first_observations().is_some();
        let positions: Vec<usize> = (0..cases.len()).filter(is_tested).collect();
        let bars = Bars::new(alpha, terms.tests.len(), positions.len());
        let may_edits_hide_a_fall = !terms.differs_only_in_cases;
        let start = |(test, _): &(MeasureTest, bool)| RunningTest::new(test.clone(), bars, may_edits_hide_a_fall);
        let tests = terms.tests.iter().map(start).collect();
        let mut this =
            Self { tests, positions, is_baseline_fresh, is_baseline_remeasured: false, is_replayed: terms.is_replayed };

        let lacks_a_measure = !is_baseline_fresh && terms.tests.iter().any(|(_, is_known)| !is_known);
        if lacks_a_measure && source.can_ask_baseline() {
            let redrawn = source
                .draw("measuring the baseline", &SampleRequest::for_each(cases, &this.positions, Side::Baseline))
                .await?;
            this.remeasure_baseline(cases, redrawn, source);
        }
        let has_preferences = this.tests.iter().any(|running| running.test.preference().is_some());
        if has_preferences && this.is_baseline_fresh && !source.has_first_answers_of_the_candidate() {
            source
                .draw("getting answers to compare", &SampleRequest::for_each(cases, &this.positions, Side::Candidate))
                .await?;
        }
        for (running, (_, is_known)) in this.tests.iter_mut().zip(&terms.tests) {
            if !is_known && !this.is_baseline_fresh {
                running.obstacle = Some(MeasureShift::NoBaseline);
            } else if let Some(preference) = running.test.preference() {
                let requests = SampleRequest::for_each(cases, &this.positions, Side::Candidate);
                let rulings = source.compare(&preference.name, &requests).await?;
                running.add_rulings(&this.positions, &first_samples(cases, &this.positions), rulings);
            } else if !running.test.is_of_latency() {
                add_first_samples(running, cases, &this.positions);
            }
        }
        Ok(this)
    }

    /// Puts fresh samples' measures in the place of the old ones, unless the baseline has proved to be gone.
    fn remeasure_baseline(&mut self, cases: &mut [PairedCase], redrawn: Vec<Observation>, source: &impl SampleSource) {
        if !source.can_ask_baseline() {
            return;
        }
        for (position, newer) in self.positions.iter().zip(redrawn) {
            if let Some(before) = &mut cases[*position].baseline {
                before.first.remeasure_as(newer);
            }
        }
        self.is_baseline_fresh = true;
        self.is_baseline_remeasured = true;
    }

    /// Whether one of them blocks on samples that can be trusted to.
    fn is_blocked(&self) -> bool {
        self.is_baseline_fresh && self.tests.iter().any(RunningTest::is_worse)
    }

    /// Draws until each test has reached its bar or been given up. One that blocks is enough.
    pub(super) async fn confirm(&mut self, cases: &mut [PairedCase], source: &mut impl SampleSource) -> Result<()> {
        // One lucky pass of the baseline must not fail every gate that reuses it, so an old one is drawn afresh.
        if !self.is_baseline_fresh && source.can_ask_baseline() && self.is_any_in_doubt() {
            let redrawn =
                draw_side(cases, &self.positions, Side::Baseline, "asking the baseline again", source).await?;
            self.remeasure_baseline(cases, redrawn, source);
            let is_fresh = self.is_baseline_fresh;
            for running in self.tests.iter_mut().filter(|running| is_fresh && !running.test.is_of_latency()) {
                running.start_over();
                add_first_samples(running, cases, &self.positions);
            }
        }
        self.retry_unseen_cases(cases, source).await?;
        self.draw_passes(cases, |test| !test.is_of_latency(), source).await?;
        self.pursue_few_worse_cases(cases, source).await?;
        self.time_both_sides(cases, source).await
    }

    fn is_any_in_doubt(&mut self) -> bool {
        let mut is_any = false;
        for running in self.tests.iter_mut().filter(|running| !running.test.is_of_latency()) {
            running.take_stock();
            is_any |= running.is_in_doubt();
        }
        is_any
    }

    /// One pair can at most double a bet, however far it falls. So a few such cases are run for as long as they all
    /// stay worse.
    async fn pursue_few_worse_cases(&mut self, cases: &mut [PairedCase], source: &mut impl SampleSource) -> Result<()> {
        for index in 0..self.tests.len() {
            if self.tests.iter().any(RunningTest::is_worse) || !source.can_ask_baseline() {
                break;
            }
            let running = &mut self.tests[index];
            let positions = running.few_worse_cases();
            let mut are_all_worse = !positions.is_empty();
            if are_all_worse && !self.is_baseline_fresh {
                running.forget_the_evidence();
            }
            while are_all_worse && !running.is_worse() {
                let fresh = draw_pairs(cases, &positions, "confirming", source).await?;
                // A label's precision is read against that of the whole suite.
                let mut pairs = first_samples(cases, &self.positions);
                let first_fresh = pairs.len();
                pairs.extend(
                    positions.iter().zip(&fresh).map(|(at, pair)| (&cases[*at], &pair.baseline, &pair.candidate)),
                );
                let readings = running.test.read(&pairs);
                are_all_worse = running.add_pairs_of_a_few(&readings[first_fresh..]);
            }
        }
        Ok(())
    }

    /// Gives the cases that a test lost a second chance, where the loss would leave it open.
    async fn retry_unseen_cases(&mut self, cases: &mut [PairedCase], source: &mut impl SampleSource) -> Result<()> {
        let is_worth_a_try = |running: &RunningTest| running.has_lost_over_a_tenth() && !running.has_lost_most();
        let unseen = self.tests.iter().filter(|running| is_worth_a_try(running)).flat_map(|running| &running.unseen);
        let mut positions: Vec<usize> = unseen.copied().collect();
        positions.sort_unstable();
        positions.dedup();
        if positions.is_empty() || self.is_blocked() || !source.can_ask_baseline() {
            return Ok(());
        }
        let pairs = draw_pairs(cases, &positions, "retrying", source).await?;
        for running in self.tests.iter_mut().filter(|running| is_worth_a_try(running)) {
            let own =
                positions.iter().zip(&pairs).filter(|(position, _)| running.unseen.binary_search(position).is_ok());
            let (positions, pairs): (Vec<usize>, Vec<FreshPair>) =
                own.map(|(position, pair)| (*position, pair.clone())).unzip();
            add_fresh_pairs(running, cases, &positions, &pairs, source).await?;
        }
        Ok(())
    }

    async fn draw_passes(
        &mut self,
        cases: &mut [PairedCase],
        is_chosen: fn(&MeasureTest) -> bool,
        source: &mut impl SampleSource,
    ) -> Result<()> {
        while !self.is_blocked() && source.can_ask_baseline() {
            self.tests.iter_mut().filter(|running| is_chosen(&running.test)).for_each(RunningTest::take_stock);
            let wants_it = |running: &RunningTest| is_chosen(&running.test) && running.wants_another_pass();
            let is_wanted_by: Vec<bool> = self.tests.iter().map(wants_it).collect();
            if !is_wanted_by.contains(&true) {
                break;
            }
            let pairs = draw_pairs(cases, &self.positions, "running both sides again", source).await?;
            let is_mostly_lost = pairs.iter().filter(|pair| pair.passed().is_none()).count() * 2 > pairs.len();
            for (running, is_wanted) in self.tests.iter_mut().zip(is_wanted_by) {
                // The pairs are paid for, so each test may as well see them, unless that takes a judge.
                let is_free =
                    is_chosen(&running.test) && running.test.preference().is_none() && running.obstacle.is_none();
                if is_wanted || is_free {
                    add_fresh_pairs(running, cases, &self.positions, &pairs, source).await?;
                }
                if is_wanted && is_mostly_lost {
                    running.obstacle = Some(MeasureShift::Lost);
                }
            }
        }
        Ok(())
    }

    /// This comes last, since a replay leaves it out and has to number the other samples as its recording did.
    async fn time_both_sides(&mut self, cases: &mut [PairedCase], source: &mut impl SampleSource) -> Result<()> {
        let is_blocked = self.is_blocked();
        let Some(running) = self.tests.iter_mut().find(|running| running.test.is_of_latency()) else { return Ok(()) };
        if self.is_replayed || !source.can_ask_baseline() {
            running.obstacle = Some(if self.is_replayed { MeasureShift::Replayed } else { MeasureShift::NoBaseline });
            return Ok(());
        }
        if is_blocked || self.positions.is_empty() {
            return Ok(());
        }
        let step = self.positions.len().div_ceil(CASES_TIMED_AT_FIRST);
        let positions: Vec<usize> = self.positions.iter().copied().step_by(step).collect();
        let pairs = draw_pairs(cases, &positions, "timing both sides", source).await?;
        add_fresh_pairs(running, cases, &positions, &pairs, source).await?;
        // These pairs are all fresh, however old the baseline's first pass is.
        self.is_baseline_fresh = true;
        self.draw_passes(cases, MeasureTest::is_of_latency, source).await
    }

    /// A test of latency that had no turn is left out. `can_look_again` is whether a doubt would have led to more.
    pub(super) fn into_results(self, can_look_again: bool) -> Vec<MeasureResult> {
        let results = self.tests.into_iter().map(|running| running.into_result(can_look_again));
        results.filter(|result| !(result.test.is_of_latency() && result.shift == MeasureShift::NoPairs)).collect()
    }
}

fn first_samples<'a>(cases: &'a [PairedCase], positions: &[usize]) -> Vec<SamplePair<'a>> {
    let pair = |position: &usize| {
        let (before, now) = cases[*position].first_observations()?;
        Some((&cases[*position], before, now))
    };
    positions.iter().filter_map(pair).collect()
}

fn add_first_samples(running: &mut RunningTest, cases: &[PairedCase], positions: &[usize]) {
    running.add_pass(positions, &first_samples(cases, positions));
}

/// The pairs are the latest samples of the cases at these positions.
async fn add_fresh_pairs(
    running: &mut RunningTest,
    cases: &[PairedCase],
    positions: &[usize],
    pairs: &[FreshPair],
    source: &mut impl SampleSource,
) -> Result<()> {
    let with_positions = || positions.iter().copied().zip(pairs);
    let samples: Vec<SamplePair> =
        with_positions().map(|(at, pair)| (&cases[at], &pair.baseline, &pair.candidate)).collect();
    let Some(preference) = running.test.preference() else {
        running.add_pass(positions, &samples);
        return Ok(());
    };
    // Where a sample was lost, the latest answer is an older one, which has been judged before.
    let whole = with_positions().filter(|(_, pair)| pair.passed().is_some());
    let requests: Vec<_> = whole.map(|(position, _)| SampleRequest::new(cases, position, Side::Candidate)).collect();
    let mut judged = source.compare(&preference.name, &requests).await?.into_iter();
    let ruling = |pair: &FreshPair| pair.passed().and_then(|_| judged.next()).unwrap_or(Ruling::from(Preference::Lost));
    running.add_rulings(positions, &samples, pairs.iter().map(ruling).collect());
    Ok(())
}
