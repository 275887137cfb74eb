//! The real procedure, on cases that pass at known rates.
//!
//! `cargo test --lib procedure::simulation -- --nocapture` prints the tables in `docs/gate.md`. The variable
//! `SIMULATED_RUNS` sets how many runs stand behind each cell.

use std::sync::Arc;

use fastrand::Rng;
use futures_util::FutureExt;

use super::{Procedure, SampleRequest, SampleSource, Terms};
use crate::dataset::CaseKey;
use crate::error::Result;
use crate::report::{Brief, Observation, Observed, Outcome, PairedCase, Ruling, Side, Standing, Status};
use crate::review::{BroadTest, Provenance, SuiteShift};
use crate::stats::Rate;

/// From a case's position and its rate on the baseline, to its rate on the candidate.
type Edit = fn(usize, f64) -> f64;

const NO_CHANGE: Edit = |_, rate| rate;
const ONE_BREAKS: Edit = |index, rate| if index == 0 { 0.0 } else { rate };
const FIVE_WEAKEN: Edit = |index, rate| if index < 5 { 0.3 } else { rate };
const ALL_LOSE_A_TWENTIETH: Edit = |_, rate| rate * 0.95;

/// Steady cases, then a twentieth that always fail, then those that pass at 0.1 to 0.9.
fn suite(cases: usize, flaky_share: f64) -> Vec<f64> {
    let flaky = (cases as f64 * flaky_share) as usize;
    let mut rates = vec![1.0; cases - flaky - cases / 20];
    rates.resize(cases - flaky, 0.0);
    rates.extend((0..flaky).map(|index| 0.1 + 0.8 * (index as f64 + 0.5) / flaky as f64));
    rates
}

fn reference_suite() -> Vec<f64> {
    suite(200, 0.1)
}

fn small_suite() -> Vec<f64> {
    [vec![1.0; 13], vec![0.5, 0.8]].concat()
}

/// Shaped like GPT-4o on the 50 airline tasks of tau-bench (Yao et al. 2024), where most tasks pass only sometimes.
fn agent_suite() -> Vec<f64> {
    let groups = [(1.0, 3), (0.9, 4), (0.75, 5), (0.6, 6), (0.45, 6), (0.3, 8), (0.15, 8), (0.03, 10)];
    groups.into_iter().flat_map(|(rate, cases)| vec![rate; cases]).collect()
}

fn observation(passed: bool) -> Observation {
    if passed { Outcome::Pass.into() } else { Outcome::Fail.into() }
}

/// What is known of the baseline when the gate starts.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Nothing,
    /// The base was the candidate of the gate before, whose first pass is remembered.
    History,
    /// The history has six samples a case from when every flaky case always passed.
    StaleHistory,
    /// It has twenty samples a case, of which five are from an hour in which the provider failed them all.
    HistoryOfABadHour,
    WholePass,
    KeptPass,
    SavedBaseline,
    /// A report with one sample a case, which cannot be asked again.
    OneOldSample,
}

struct Dice<'a> {
    /// The rate at which each case passes, on the baseline and on the candidate.
    rates: Vec<(f64, f64)>,
    random: &'a mut Rng,
    start: Start,
    waves: usize,
    /// The samples of both sides that this gate pays for.
    calls: usize,
}

impl<'a> Dice<'a> {
    fn new(rates: &[f64], edit: Edit, start: Start, random: &'a mut Rng) -> Self {
        let rates = rates.iter().enumerate().map(|(index, rate)| (*rate, edit(index, *rate))).collect();
        Self { rates, random, start, waves: 1, calls: 0 }
    }

    fn passes(&mut self, index: usize, side: Side) -> bool {
        let (before, now) = self.rates[index];
        self.random.f64() < if side == Side::Baseline { before } else { now }
    }

    fn call(&mut self, index: usize, side: Side) -> bool {
        self.calls += 1;
        self.passes(index, side)
    }

    fn old_samples(&mut self, index: usize, samples: usize) -> Observed {
        (0..samples).map(|_| observation(self.passes(index, Side::Baseline))).collect()
    }

    fn case(&mut self, index: usize, brief: &Brief) -> PairedCase {
        let before = match self.start {
            Start::Nothing | Start::History | Start::StaleHistory | Start::HistoryOfABadHour => Observed::unasked(),
            Start::WholePass => Observed::from_iter([observation(self.call(index, Side::Baseline))]),
            Start::KeptPass | Start::OneOldSample => self.old_samples(index, 1),
            Start::SavedBaseline => self.old_samples(index, 3),
        };
        let now = Observed::from_iter([observation(self.call(index, Side::Candidate))]);
        let mut case = PairedCase::new(brief, Some(before), Some(now));
        case.key = CaseKey(index as u64);
        match self.start {
            _ if !case.fails_now() => {}
            Start::History => case.remembered.count(self.passes(index, Side::Baseline)),
            Start::StaleHistory => (0..6).for_each(|_| case.remembered.count(self.rates[index].0 > 0.0)),
            Start::HistoryOfABadHour => {
                case.remembered = self.old_samples(index, 15).tally.rate() + Rate { passed: 0, of: 5 };
            }
            _ => {}
        }
        case
    }

    fn cases(&mut self) -> Vec<PairedCase> {
        let observed = Observed::nothing();
        let brief = Brief { key: CaseKey(0), content: None, labels: Arc::default(), status: Status::Pass, observed };
        (0..self.rates.len()).map(|index| self.case(index, &brief)).collect()
    }

    /// Gives whether the gate blocks, and its test of the whole suite.
    fn settle(&mut self, mut cases: Vec<PairedCase>, alpha: f64) -> (bool, Option<BroadTest>) {
        let provenance = match self.start {
            Start::KeptPass => Provenance::Cached,
            Start::SavedBaseline | Start::OneOldSample => Provenance::Stored,
            _ => Provenance::Fresh,
        };
        let terms = Terms::plain(provenance, alpha);
        let mut procedure = Procedure::in_waves(self.waves);
        for wave in 1..self.waves {
            let end = cases.len() * wave / self.waves;
            if procedure.examine_wave(&mut cases[..end], &terms, self).now_or_never().unwrap().unwrap() {
                return (true, None);
            }
        }
        let broad = procedure.finish(&mut cases, &terms, self).now_or_never().unwrap().unwrap().broad;
        let has_regressed = cases.iter().any(|case| matches!(case.standing, Standing::Regressed | Standing::Broken));
        (has_regressed || broad.unwrap().shift == SuiteShift::Fell, broad)
    }

    fn gate(&mut self, alpha: f64) -> (bool, Option<BroadTest>) {
        let cases = self.cases();
        self.settle(cases, alpha)
    }
}

impl SampleSource for Dice<'_> {
    fn can_ask_baseline(&self) -> bool {
        self.start != Start::OneOldSample
    }

    async fn draw(&mut self, _: &str, requests: &[SampleRequest]) -> Result<Vec<Observation>> {
        Ok(requests.iter().map(|request| observation(self.call(request.key.0 as usize, request.side))).collect())
    }

    fn has_first_answers_of_the_candidate(&self) -> bool {
        true
    }

    async fn compare(&mut self, _: &str, _: &[SampleRequest]) -> Result<Vec<Ruling>> {
        unreachable!("these suites have no preference")
    }
}

type Rule = fn(&mut Dice) -> bool;

const MAX_CASES_IN_A_CELL: usize = 1_000_000;
const GATE: Rule = |dice| dice.gate(0.01).0;

/// The percentage of runs that block, and the calls a case.
fn measure(rates: &[f64], edit: Edit, (start, rule): (Start, Rule), runs: usize) -> (f64, f64) {
    let runs = std::env::var("SIMULATED_RUNS").map_or(runs, |runs| runs.parse().unwrap());
    let runs = runs.min(MAX_CASES_IN_A_CELL / rates.len());
    let mut random = Rng::with_seed(1);
    let (mut blocked, mut calls) = (0, 0);
    for _ in 0..runs {
        let mut dice = Dice::new(rates, edit, start, &mut random);
        blocked += usize::from(rule(&mut dice));
        calls += dice.calls;
    }
    (100.0 * blocked as f64 / runs as f64, calls as f64 / (runs * rates.len()) as f64)
}

/// Prints a line of a table. Gives the percentage of runs that block after each edit, and the calls a case where
/// nothing changed.
fn row(name: &str, rates: &[f64], way: (Start, Rule), runs: usize) -> ([f64; 4], f64) {
    let cells = [NO_CHANGE, ONE_BREAKS, FIVE_WEAKEN, ALL_LOSE_A_TWENTIETH].map(|edit| measure(rates, edit, way, runs));
    let (shares, calls) = (cells.map(|(share, _)| share), cells[0].1);
    println!("| {name} | {} | {calls:.2} |", shares.map(|share| format!("{share:.1}%")).join(" | "));
    (shares, calls)
}

/// The least share of runs, in percent, that has to block after each of the edits that do harm, and the most calls.
#[derive(Clone, Copy)]
struct Required([f64; 3], f64);

const OF_THE_REFERENCE: Required = Required([99.0, 95.0, 90.0], 1.3);

impl Required {
    fn is_met_by(self, ([no_change, harmed @ ..], calls): ([f64; 4], f64)) -> bool {
        no_change <= 1.0 && harmed.iter().zip(self.0).all(|(share, least)| *share >= least) && calls <= self.1
    }
}

#[test]
fn the_gate_reaches_the_required_rows_and_simpler_rules_do_not() {
    let simpler: [(&str, Rule); 4] = [
        ("Any flip blocks", |dice| dice.cases().iter().any(PairedCase::is_suspect)),
        ("Retry a flip twice", |dice| {
            let suspects = dice.cases().into_iter().enumerate().filter(|(_, case)| case.is_suspect());
            suspects.filter(|(index, _)| (0..2).all(|_| !dice.call(*index, Side::Candidate))).count() > 0
        }),
        ("Pass rate drops 3 points", |dice| {
            crate::report::first_pairs(&dice.cases()).change().is_some_and(|change| change.estimate < -0.03)
        }),
        ("Majority of five", |dice| {
            let cases = dice.rates.len();
            let mut passes = |index, side| (0..5).filter(|_| dice.call(index, side)).count() >= 3;
            let majorities = (0..cases).map(|index| (passes(index, Side::Baseline), passes(index, Side::Candidate)));
            majorities.filter(|(before, now)| *before && !now).count() > 0
        }),
    ];
    let rates = reference_suite();
    for (name, rule) in simpler {
        assert!(!OF_THE_REFERENCE.is_met_by(row(name, &rates, (Start::WholePass, rule), 100)), "{name}");
    }
    assert!(OF_THE_REFERENCE.is_met_by(row("The gate", &rates, (Start::Nothing, GATE), 1500)));
    let with_history = Required(OF_THE_REFERENCE.0, 1.15);
    assert!(with_history.is_met_by(row("The gate, with history", &rates, (Start::History, GATE), 1000)));
}

// Where no figure is required, each is the manual's, less about three standard errors of a test with fewer runs.

#[test]
fn every_kind_of_baseline_keeps_its_published_row() {
    let in_four_waves: Rule = |dice| {
        dice.waves = 4;
        GATE(dice)
    };
    let one_of_twelve: Rule = |dice| dice.gate(0.01 / 12.0).0;
    let as_the_reference = |calls| Required(OF_THE_REFERENCE.0, calls);
    for (name, way, required) in [
        ("History that has gone stale", (Start::StaleHistory, GATE), as_the_reference(1.55)),
        ("History with a bad hour in it", (Start::HistoryOfABadHour, GATE), as_the_reference(1.2)),
        ("`--fail-fast`", (Start::Nothing, in_four_waves), as_the_reference(1.3)),
        ("A twelfth of the budget", (Start::Nothing, one_of_twelve), as_the_reference(1.3)),
        ("`--base-pass full`", (Start::WholePass, GATE), as_the_reference(2.2)),
        ("A kept pass of the base", (Start::KeptPass, GATE), as_the_reference(1.2)),
        ("A saved baseline", (Start::SavedBaseline, GATE), as_the_reference(1.2)),
        ("One sample, which cannot be asked again", (Start::OneOldSample, GATE), Required([99.0, 0.1, 15.0], 1.08)),
    ] {
        assert!(required.is_met_by(row(name, &reference_suite(), way, 400)), "{name}");
    }
}

#[test]
fn other_shapes_keep_their_published_rows() {
    for (name, rates, runs, required) in [
        ("20 cases", suite(20, 0.1), 1000, Required([99.0, 98.0, 20.0], 1.6)),
        ("5,000 cases", suite(5000, 0.1), 15, Required([99.0, 90.0, 99.0], 1.3)),
        ("40% flaky", suite(200, 0.4), 300, Required([99.0, 95.0, 34.0], 1.95)),
        ("All pass at 0.93", vec![0.93; 200], 300, Required([87.0, 87.0, 36.0], 3.2)),
    ] {
        assert!(required.is_met_by(row(name, &rates, (Start::Nothing, GATE), runs)), "{name}");
    }
}

#[test]
fn small_and_noisy_suites_see_a_large_fall() {
    let suites: [(&str, Vec<f64>, Edit, f64); 4] = [
        ("13 steady cases and 2 flaky ones | 20%", small_suite(), |_, rate| rate * 0.8, 90.0),
        ("100 cases that pass at 0.5 | 50%", vec![0.5; 100], |_, rate| rate * 0.5, 93.0),
        ("100 cases that pass at 0.7 | 30%", vec![0.7; 100], |_, rate| rate * 0.7, 93.0),
        ("An agent's 50 tasks | 40%", agent_suite(), |_, rate| rate * 0.6, 75.0),
    ];
    for (name, rates, fall, least_caught) in suites {
        let (false_alarms, calls) = measure(&rates, NO_CHANGE, (Start::Nothing, GATE), 1000);
        let (false_alarms_with_history, calls_with_history) = measure(&rates, NO_CHANGE, (Start::History, GATE), 2000);
        let (caught, _) = measure(&rates, fall, (Start::Nothing, GATE), 1000);
        println!("| {name} | {caught:.1}% | {false_alarms:.1}% | {calls:.2} | {calls_with_history:.2} |");
        assert!(false_alarms.max(false_alarms_with_history) <= 1.0 && caught >= least_caught, "{name}");
        assert!(rates != agent_suite() || (calls <= 2.7 && calls_with_history <= 2.3));
    }
}

#[test]
fn the_drop_that_it_says_it_can_see_is_mostly_caught() {
    let mut random = Rng::with_seed(2);
    for rates in [suite(20, 0.1), reference_suite(), suite(200, 0.4), vec![0.93; 200], vec![1.0; 100]] {
        let mean = rates.iter().sum::<f64>() / rates.len() as f64;
        let mut sum_of_drops = 0.0;
        let is_caught = |_: &u32| {
            let mut dice = Dice::new(&rates, NO_CHANGE, Start::Nothing, &mut random);
            let drop = dice.gate(0.01).1.unwrap().visible_drop.unwrap();
            sum_of_drops += drop;
            dice.rates.iter_mut().for_each(|(_, now)| *now *= 1.0 - drop / mean);
            GATE(&mut dice)
        };
        let caught = (0..300).filter(is_caught).count();
        println!("{} cases at {mean:.2} could see {:.3}: caught {caught} of 300", rates.len(), sum_of_drops / 300.0);
        assert!(caught >= 240);
    }
}

#[test]
fn a_prompt_that_breaks_everything_is_cheap_to_block() {
    let mut random = Rng::with_seed(3);
    let mut dice = Dice::new(&[1.0; 1000], |_, _| 0.0, Start::Nothing, &mut random);
    assert!(GATE(&mut dice));
    // One sample of each case on each side, and few besides.
    assert!(dice.calls < 2800, "{}", dice.calls);
}

#[test]
fn a_fall_that_the_old_prompt_shares_is_drift() {
    let mut random = Rng::with_seed(4);
    let mut dice = Dice::new(&[1.0; 200], |_, _| 0.8, Start::SavedBaseline, &mut random);
    let cases = dice.cases();
    dice.rates.fill((0.8, 0.8));
    let (blocks, broad) = dice.settle(cases, 0.01);
    assert_eq!((blocks, broad.unwrap().shift), (false, SuiteShift::Drift));
}

#[test]
fn an_outage_on_one_side_raises_no_false_alarm() {
    let mut random = Rng::with_seed(5);
    let is_alarm = |_: &u32| {
        let mut dice = Dice::new(&[0.7; 200], NO_CHANGE, Start::WholePass, &mut random);
        let mut cases = dice.cases();
        cases[..100].iter_mut().for_each(|case| case.baseline = Some(Observed::nothing()));
        dice.settle(cases, 0.01).0
    };
    assert!((0..400).filter(is_alarm).count() <= 4);
}
