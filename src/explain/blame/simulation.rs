//! The real search, on cases that pass at known rates.
//!
//! `cargo test --lib blame::simulation -- --nocapture` prints the table in `docs/explain.md`.

use futures_util::FutureExt;

use super::search::{Conclusion, search};
use crate::explain::inquiry::Dice;

const RUNS: u64 = 2000;

struct Score {
    right: f64,
    wrong: f64,
    calls: f64,
}

/// `causes` gets distinct hunks in a random order. A case passes at `rates.1` under any whole cause.
fn score(hunks: usize, rates: (f64, f64), causes: fn(&[usize]) -> Vec<Vec<usize>>) -> Score {
    let (mut right, mut wrong, mut calls) = (0, 0, 0);
    for seed in 0..RUNS {
        let mut order: Vec<usize> = (0..hunks).collect();
        fastrand::Rng::with_seed(!seed).shuffle(&mut order);
        let causes = sorted(causes(&order));
        let is_hit = |variant: &[usize]| causes.iter().any(|cause| cause.iter().all(|hunk| variant.contains(hunk)));
        let dice = Dice::new(seed, |variant: &[usize]| if is_hit(variant) { rates.1 } else { rates.0 });
        match found(&dice, hunks) {
            Some(found) if found == causes => right += 1,
            Some(_) => wrong += 1,
            None => {}
        }
        calls += dice.calls.get();
    }
    let share = |count: usize| count as f64 / RUNS as f64;
    Score { right: share(right), wrong: share(wrong), calls: share(calls) }
}

fn sorted(mut causes: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    causes.iter_mut().for_each(|cause| cause.sort_unstable());
    causes.sort();
    causes
}

fn found(dice: &Dice<impl Fn(&[usize]) -> f64>, hunks: usize) -> Option<Vec<Vec<usize>>> {
    match search(dice, hunks, &[]).now_or_never().unwrap().unwrap() {
        Conclusion::Causes(causes) => Some(sorted(causes.into_iter().map(|(cause, _)| cause).collect())),
        _ => None,
    }
}

#[test]
fn accuracy_and_cost() {
    type Row = (&'static str, (f64, f64), fn(&[usize]) -> Vec<Vec<usize>>, f64, f64);
    let one = |order: &[usize]| vec![vec![order[0]]];
    // Each with the least share of right answers, and the most calls, at 16 hunks.
    let rows: [Row; 6] = [
        ("One hunk, 1 against 0", (1.0, 0.0), one, 1.0, 35.0),
        ("One hunk, 0.9 against 0.15", (0.9, 0.15), one, 0.95, 80.0),
        ("Two together, 0.9 against 0.15", (0.9, 0.15), |order| vec![order[..2].to_vec()], 0.95, 120.0),
        ("Either of two, 0.9 against 0.15", (0.9, 0.15), |order| vec![vec![order[0]], vec![order[1]]], 0.9, 130.0),
        ("One hunk, 0.9 against 0.5", (0.9, 0.5), one, 0.0, 250.0),
        ("No cause, 0.5 throughout", (0.5, 0.5), |_| Vec::new(), 0.0, 250.0),
    ];
    println!("| Cause and pass rates | 4 hunks | 16 hunks | 64 hunks |\n|-|-|-|-|");
    for (name, rates, causes, least_right, most_calls) in rows {
        let scores = [4, 16, 64].map(|hunks| score(hunks, rates, causes));
        let cell =
            |score: &Score| format!("{:.1}% / {:.1}% / {:.0}", score.right * 100.0, score.wrong * 100.0, score.calls);
        println!("| {name} | {} |", scores.iter().map(cell).collect::<Vec<_>>().join(" | "));
        assert!(scores[1].right >= least_right && scores[1].calls <= most_calls, "{name}");
        assert!(scores.iter().all(|score| score.wrong <= 0.02), "{name}");
    }
}

#[test]
fn a_change_that_another_makes_up_for_is_not_blamed() {
    let rate =
        |variant: &[usize]| f64::from(!(variant.contains(&5) || (variant.contains(&1) && !variant.contains(&3))));
    assert_eq!(found(&Dice::new(0, rate), 8), Some(vec![vec![5]]));
}

#[test]
fn a_case_that_got_better_has_nothing_to_blame() {
    assert_eq!(found(&Dice::new(0, |variant: &[usize]| f64::from(variant.contains(&2))), 4), None);
}

/// Any lines that need each other, among others that do too, and wherever they lie.
#[test]
fn lines_that_need_each_other_move_together() {
    let (mut exact, mut calls) = (0, 0);
    for seed in 0..200 {
        let mut order: Vec<usize> = (0..16).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        let (import, guilty_use, other_use, renamed) = (order[0], order[1], order[2], &order[3..5]);
        let rate = |variant: &[usize]| {
            let has = |line: usize| variant.contains(&line);
            let starts = (has(import) || !(has(guilty_use) || has(other_use))) && has(renamed[0]) == has(renamed[1]);
            if starts { f64::from(!has(guilty_use)) } else { f64::NAN }
        };
        let dice = Dice::new(seed, rate);
        let causes = found(&dice, 16).unwrap();
        assert!(causes.len() == 1 && causes[0].contains(&guilty_use) && causes[0].contains(&import), "{seed}");
        exact += usize::from(causes[0].len() == 2);
        calls += dice.calls.get();
    }
    println!("{exact} of 200 had no other line, with {} samples each", calls / 200);
    assert!(exact >= 190 && calls / 200 <= 60);
}

#[test]
fn a_change_that_runs_only_as_a_whole_is_blamed_as_a_whole_or_not_at_all() {
    let of_length = |length: usize| {
        let rate = |variant: &[usize]| match variant.len() {
            0 => 1.0,
            applied if applied == length => 0.0,
            _ => f64::NAN,
        };
        found(&Dice::new(0, rate), length)
    };
    assert_eq!(of_length(5), Some(vec![vec![0, 1, 2, 3, 4]]));
    assert_eq!(of_length(500), None);
}
