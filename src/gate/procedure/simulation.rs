//! The real procedure, on cases that pass at known rates.
//!
//! `cargo test --lib simulation -- --nocapture` prints the tables in `docs/gate.md`. The variable
//! `SIMULATED_RUNS` sets how many runs stand behind each cell.

use std::sync::Arc;

use futures_util::FutureExt;

use super::*;
use crate::dataset::CaseKey;
use crate::report::{Brief, Seen, Status};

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

    fn rows(&mut self, stored_samples: usize) -> Vec<Row> {
        let outcome = |passed| if passed { Outcome::Pass } else { Outcome::Fail };
        let seen: Seen = [].into_iter().collect();
        let brief = Brief { key: CaseKey(0), content: None, labels: Arc::default(), status: Status::Pass, seen };
        let indices = 0..self.rates.len();
        let row = |index| {
            let before = (0..stored_samples).map(|_| outcome(self.passes(index, Side::Baseline))).collect();
            Row::new(&brief, Some(before), Some([outcome(self.call(index, Side::Candidate))].into_iter().collect()))
        };
        indices.map(row).collect()
    }
}

impl Draws for Dice<'_> {
    fn can_ask_baseline(&self) -> bool {
        self.can_ask_baseline
    }

    async fn draw(&mut self, _: &str, asks: &[(usize, Side)]) -> Result<Vec<Outcome>> {
        Ok(asks
            .iter()
            .map(|(index, side)| if self.call(*index, *side) { Outcome::Pass } else { Outcome::Fail })
            .collect())
    }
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

fn settle(dice: &mut Dice, alpha: f64, from: Provenance, stored_samples: usize) -> (Vec<Row>, Broad) {
    let mut rows = dice.rows(stored_samples);
    let broad = decide(&mut rows, from, alpha, dice).now_or_never().unwrap().unwrap();
    (rows, broad)
}

fn blocks((rows, broad): (Vec<Row>, Broad)) -> bool {
    broad.shift == Shift::Fell || rows.iter().any(|row| matches!(row.standing, Standing::Regressed | Standing::Broken))
}

const GATE: Rule = |dice, alpha| blocks(settle(dice, alpha, Provenance::Fresh, 1));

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
        ("Any flip blocks", |dice, _| dice.rows(1).iter().any(Row::is_suspect)),
        ("Retry a flip twice", |dice, _| {
            let suspects = dice.rows(1).into_iter().enumerate().filter(|(_, row)| row.is_suspect());
            suspects.filter(|(index, _)| (0..2).all(|_| !dice.call(*index, Side::Candidate))).count() > 0
        }),
        ("Pass rate drops 3 points", |dice, _| {
            crate::report::first_pairs(&dice.rows(1)).change().is_some_and(|change| change.estimate < -0.03)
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

#[test]
fn every_kind_of_baseline_keeps_the_budget_and_catches_a_break() {
    let kinds: [(&str, Rule); 3] = [
        ("A kept pass of the base", |dice, alpha| blocks(settle(dice, alpha, Provenance::Kept, 1))),
        ("A saved baseline", |dice, alpha| blocks(settle(dice, alpha, Provenance::Stored, 3))),
        ("One sample, which cannot be asked again", |dice, alpha| {
            dice.can_ask_baseline = false;
            blocks(settle(dice, alpha, Provenance::Stored, 1))
        }),
    ];
    for (name, rule) in kinds {
        let ([no_change, one, ..], _) = measure(name, REFERENCE, rule, 600);
        assert!(no_change <= 1.0 && one >= 99.0, "{name}");
    }
}

#[test]
fn other_shapes_keep_the_budget_and_catch_a_break() {
    for (name, shape, runs) in [
        ("20 cases", Shape { cases: 20, ..REFERENCE }, 1000),
        ("5,000 cases", Shape { cases: 5000, ..REFERENCE }, 25),
        ("40% flaky", Shape { flaky_share: 0.4, ..REFERENCE }, 500),
        ("Twelve suites, one edited", Shape { suites: 12, ..REFERENCE }, 100),
    ] {
        let ([no_change, one, ..], _) = measure(name, shape, GATE, runs);
        assert!(no_change <= 1.0 && one >= 99.0, "{name}");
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
            let drop = settle(&mut dice, 0.01, Provenance::Fresh, 1).1.visible_drop.unwrap();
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
    let mut rows = dice.rows(3);
    dice.rates.fill((0.8, 0.8));
    let broad = decide(&mut rows, Provenance::Stored, 0.01, &mut dice).now_or_never().unwrap().unwrap();
    assert_eq!(broad.shift, Shift::Drift);
    assert!(!blocks((rows, broad)));
}

#[test]
fn an_outage_on_one_side_raises_no_false_alarm() {
    let mut random = fastrand::Rng::with_seed(5);
    let is_alarm = |_: &u32| {
        let mut dice = Dice { rates: vec![(0.7, 0.7); 200], random: &mut random, can_ask_baseline: true, calls: 0 };
        let mut rows = dice.rows(1);
        rows[..100].iter_mut().for_each(|row| row.baseline = Some([Outcome::NoEvidence].into_iter().collect()));
        let broad = decide(&mut rows, Provenance::Fresh, 0.01, &mut dice).now_or_never().unwrap().unwrap();
        blocks((rows, broad))
    };
    assert!((0..400).filter(is_alarm).count() <= 4);
}
