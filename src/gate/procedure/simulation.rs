//! The real procedure, on cases that pass at known rates.
//!
//! `cargo test --lib simulation -- --nocapture` prints the tables in `docs/gate.md`. The variable
//! `SIMULATED_RUNS` sets how many runs stand behind each cell.

use std::sync::Arc;

use futures_util::FutureExt;

use super::{MeasureTerms, SampleRequest, SampleSource, Terms};
use crate::dataset::CaseKey;
use crate::error::Result;
use crate::report::{Brief, Observation, Observed, Outcome, PairedCase, Ruling, Side, Standing, Status};
use crate::review::{BroadTest, Provenance, SuiteShift};

/// The rate at which each case passes, on the baseline and on the candidate.
type Rates = Vec<(f64, f64)>;
/// From a case's position and its rate on the baseline, to its rate on the candidate.
type Edit = fn(usize, f64) -> f64;

const EDITS: [Edit; 4] = [
    |_, rate| rate,
    |index, rate| if index == 0 { 0.0 } else { rate },
    |index, rate| if index < 5 { 0.3 } else { rate },
    |_, rate| rate * 0.9,
];

fn observation(passed: bool) -> Observation {
    if passed { Outcome::Pass.into() } else { Outcome::Fail.into() }
}

struct Dice<'a> {
    rates: Rates,
    random: &'a mut fastrand::Rng,
    can_ask_baseline: bool,
    /// The calls after the baseline's own first pass.
    calls: usize,
}

impl Dice<'_> {
    fn passes(&mut self, index: usize, side: Side) -> bool {
        let (before, now) = self.rates[index];
        self.random.f64() < if side == Side::Baseline { before } else { now }
    }

    fn call(&mut self, index: usize, side: Side) -> bool {
        self.calls += 1;
        self.passes(index, side)
    }

    fn cases(&mut self, stored_samples: usize) -> Vec<PairedCase> {
        let observed = Observed::nothing();
        let brief = Brief { key: CaseKey(0), content: None, labels: Arc::default(), status: Status::Pass, observed };
        let indices = 0..self.rates.len();
        let case = |index| {
            let before = (0..stored_samples).map(|_| observation(self.passes(index, Side::Baseline))).collect();
            PairedCase::new(
                &brief,
                Some(before),
                Some([observation(self.call(index, Side::Candidate))].into_iter().collect()),
            )
        };
        indices.map(case).collect()
    }
}

impl SampleSource for Dice<'_> {
    fn can_ask_baseline(&self) -> bool {
        self.can_ask_baseline
    }

    async fn draw(&mut self, _: &str, requests: &[SampleRequest]) -> Result<Vec<Observation>> {
        Ok(requests.iter().map(|request| observation(self.call(request.position, request.side))).collect())
    }

    fn has_first_answers_of_the_candidate(&self) -> bool {
        true
    }

    async fn compare(&mut self, _: &str, _: &[SampleRequest]) -> Result<Vec<Ruling>> {
        unreachable!("these suites have no preference")
    }
}

fn terms(provenance: Provenance, alpha: f64) -> Terms {
    let measures = MeasureTerms { tests: Vec::new(), is_replayed: false };
    Terms { rule: crate::config::Rule::Confirm, must_hold: Vec::new(), provenance, alpha, measures }
}

fn settle(cases: &mut [PairedCase], provenance: Provenance, alpha: f64, dice: &mut Dice) -> BroadTest {
    super::settle(cases, &terms(provenance, alpha), dice).now_or_never().unwrap().unwrap().broad.unwrap()
}

#[derive(Clone, Copy)]
struct Shape {
    cases: usize,
    flaky_share: f64,
    suites: usize,
}

const REFERENCE: Shape = Shape { cases: 200, flaky_share: 0.1, suites: 1 };

impl Shape {
    /// Steady cases, then a twentieth that always fail, then those that pass at 0.1 to 0.9.
    fn rates(self, edit: Edit, random: &mut fastrand::Rng) -> Rates {
        let flaky_from = self.cases - (self.cases as f64 * self.flaky_share) as usize;
        let rate = |index| match index {
            _ if index >= flaky_from => 0.1 + 0.8 * random.f64(),
            _ if index >= flaky_from - self.cases / 20 => 0.0,
            _ => 1.0,
        };
        (0..self.cases).map(rate).enumerate().map(|(index, rate)| (rate, edit(index, rate))).collect()
    }
}

type Rule = fn(&mut Dice, f64) -> bool;

fn run_gate(dice: &mut Dice, alpha: f64, from: Provenance, stored_samples: usize) -> (Vec<PairedCase>, BroadTest) {
    let mut cases = dice.cases(stored_samples);
    let broad = settle(&mut cases, from, alpha, dice);
    (cases, broad)
}

fn blocks((cases, broad): (Vec<PairedCase>, BroadTest)) -> bool {
    broad.shift == SuiteShift::Fell
        || cases.iter().any(|case| matches!(case.standing, Standing::Regressed | Standing::Broken))
}

const GATE: Rule = |dice, alpha| blocks(run_gate(dice, alpha, Provenance::Fresh, 1));

/// Prints a line of a table. Gives the percentage of runs that block after each edit, and the calls
/// a case where nothing changed. Only the first suite is edited.
fn measure(name: &str, shape: Shape, rule: Rule, runs: usize) -> ([f64; 4], f64) {
    let runs = std::env::var("SIMULATED_RUNS").map_or(runs, |runs| runs.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let cells = EDITS.map(|edit| {
        let (mut blocked, mut calls) = (0, 0);
        for _ in 0..runs {
            let suite = |number| {
                let rates = shape.rates(if number == 0 { edit } else { EDITS[0] }, &mut random);
                let mut dice = Dice { rates, random: &mut random, can_ask_baseline: true, calls: 0 };
                let blocks = rule(&mut dice, 0.01 / shape.suites as f64);
                calls += dice.calls;
                blocks
            };
            blocked += usize::from((0..shape.suites).map(suite).filter(|blocks| *blocks).count() > 0);
        }
        (100.0 * blocked as f64 / runs as f64, calls as f64 / (runs * shape.cases * shape.suites) as f64)
    });
    let (shares, calls) = (cells.map(|(share, _)| share), cells[0].1);
    println!("| {name} | {} | {calls:.2} |", shares.map(|share| format!("{share:.1}%")).join(" | "));
    (shares, calls)
}

#[test]
fn the_gate_reaches_the_required_row_and_simpler_rules_do_not() {
    let is_good_enough = |([no_change, one, five, all], calls): ([f64; 4], f64)| {
        no_change <= 1.0 && one >= 99.0 && five >= 95.0 && all >= 95.0 && calls <= 1.4
    };
    let simpler: [(&str, Rule); 4] = [
        ("Any flip blocks", |dice, _| dice.cases(1).iter().any(PairedCase::is_suspect)),
        ("Retry a flip twice", |dice, _| {
            let suspects = dice.cases(1).into_iter().enumerate().filter(|(_, case)| case.is_suspect());
            suspects.filter(|(index, _)| (0..2).all(|_| !dice.call(*index, Side::Candidate))).count() > 0
        }),
        ("Pass rate drops 3 points", |dice, _| {
            crate::report::first_pairs(&dice.cases(1)).change().is_some_and(|change| change.estimate < -0.03)
        }),
        ("Majority of five", |dice, _| {
            let falls = |index: &usize| {
                let before = (0..5).filter(|_| dice.passes(*index, Side::Baseline)).count();
                let now = (0..5).filter(|_| dice.call(*index, Side::Candidate)).count();
                before >= 3 && now < 3
            };
            (0..REFERENCE.cases).filter(falls).count() > 0
        }),
    ];
    for (name, rule) in simpler {
        assert!(!is_good_enough(measure(name, REFERENCE, rule, 100)), "{name}");
    }
    assert!(is_good_enough(measure("The gate", REFERENCE, GATE, 3000)));
}

/// The least share of runs, in percent, that has to block after each of the edits that do harm, and the most calls.
struct Required {
    five_cases_fall: f64,
    all_fall: f64,
    calls: f64,
}

impl Required {
    /// Each figure is the manual's, less about three standard errors of a test that has fewer runs behind it.
    fn check(&self, name: &str, ([no_change, one_breaks, five_fall, all_fall], calls): ([f64; 4], f64)) {
        assert!(no_change <= 1.0, "{name}: false alarms");
        assert!(one_breaks >= 99.0, "{name}: one case breaks");
        assert!(five_fall >= self.five_cases_fall, "{name}: five cases fall");
        assert!(all_fall >= self.all_fall, "{name}: all cases fall");
        assert!(calls <= self.calls, "{name}: calls");
    }
}

#[test]
fn every_kind_of_baseline_keeps_its_published_row() {
    let as_with_a_fresh_base = || Required { five_cases_fall: 98.0, all_fall: 97.5, calls: 1.33 };
    let kinds: [(&str, Rule, Required); 3] = [
        (
            "A kept pass of the base",
            |dice, alpha| blocks(run_gate(dice, alpha, Provenance::Cached, 1)),
            as_with_a_fresh_base(),
        ),
        (
            "A saved baseline",
            |dice, alpha| blocks(run_gate(dice, alpha, Provenance::Stored, 3)),
            as_with_a_fresh_base(),
        ),
        (
            "One sample, which cannot be asked again",
            |dice, alpha| {
                dice.can_ask_baseline = false;
                blocks(run_gate(dice, alpha, Provenance::Stored, 1))
            },
            // The manual says that such a baseline hardly ever shows a case that only weakens.
            Required { five_cases_fall: 0.1, all_fall: 75.0, calls: 1.08 },
        ),
    ];
    for (name, rule, required) in kinds {
        required.check(name, measure(name, REFERENCE, rule, 600));
    }
}

#[test]
fn other_shapes_keep_their_published_rows() {
    let required = |five_cases_fall, all_fall, calls| Required { five_cases_fall, all_fall, calls };
    for (name, shape, runs, required) in [
        ("20 cases", Shape { cases: 20, ..REFERENCE }, 1000, required(98.5, 14.0, 1.2)),
        ("5,000 cases", Shape { cases: 5000, ..REFERENCE }, 25, required(96.0, 99.0, 1.85)),
        ("40% flaky", Shape { flaky_share: 0.4, ..REFERENCE }, 500, required(98.0, 56.0, 1.85)),
        ("Twelve suites, one edited", Shape { suites: 12, ..REFERENCE }, 100, required(97.0, 90.0, 1.37)),
    ] {
        required.check(name, measure(name, shape, GATE, runs));
    }
}

#[test]
fn the_drop_that_it_says_it_can_see_is_mostly_caught() {
    let mut random = fastrand::Rng::with_seed(2);
    for shape in [Shape { cases: 20, ..REFERENCE }, REFERENCE, Shape { flaky_share: 0.4, ..REFERENCE }] {
        let caught = |_: &u32| {
            let rates = shape.rates(EDITS[0], &mut random);
            let mean = rates.iter().map(|(rate, _)| rate).sum::<f64>() / shape.cases as f64;
            let mut dice = Dice { rates, random: &mut random, can_ask_baseline: true, calls: 0 };
            let drop = run_gate(&mut dice, 0.01, Provenance::Fresh, 1).1.visible_drop.unwrap();
            dice.rates.iter_mut().for_each(|(_, now)| *now *= 1.0 - drop / mean);
            GATE(&mut dice, 0.01)
        };
        let caught = (0..300).filter(caught).count();
        println!("{} cases, {} flaky: caught {caught} of 300", shape.cases, shape.flaky_share);
        assert!(caught >= 240);
    }
}

#[test]
fn a_prompt_that_breaks_everything_is_cheap_to_block() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut dice = Dice { rates: vec![(1.0, 0.0); 1000], random: &mut random, can_ask_baseline: true, calls: 0 };
    assert!(GATE(&mut dice, 0.01));
    assert!(dice.calls < 1800, "{}", dice.calls);
}

#[test]
fn a_fall_that_the_old_prompt_shares_is_drift() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut dice = Dice { rates: vec![(1.0, 0.8); 200], random: &mut random, can_ask_baseline: true, calls: 0 };
    let mut cases = dice.cases(3);
    dice.rates.fill((0.8, 0.8));
    let broad = settle(&mut cases, Provenance::Stored, 0.01, &mut dice);
    assert_eq!(broad.shift, SuiteShift::Drift);
    assert!(!blocks((cases, broad)));
}

#[test]
fn an_outage_on_one_side_raises_no_false_alarm() {
    let mut random = fastrand::Rng::with_seed(5);
    let is_alarm = |_: &u32| {
        let mut dice = Dice { rates: vec![(0.7, 0.7); 200], random: &mut random, can_ask_baseline: true, calls: 0 };
        let mut cases = dice.cases(1);
        cases[..100].iter_mut().for_each(|case| case.baseline = Some(Observed::nothing()));
        let broad = settle(&mut cases, Provenance::Fresh, 0.01, &mut dice);
        blocks((cases, broad))
    };
    assert!((0..400).filter(is_alarm).count() <= 4);
}
