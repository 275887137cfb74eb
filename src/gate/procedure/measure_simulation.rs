//! The real procedure, on cases whose scores are drawn from known distributions.
//!
//! `cargo test --lib measure_simulation -- --nocapture` prints the tables in `docs/scores.md`. The variable
//! `SIMULATED_RUNS` sets how many runs stand behind each cell.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use futures_util::FutureExt;

use super::{MeasureTerms, Procedure, SampleRequest, SampleSource, Settlement, Terms};
use crate::check::Label;
use crate::dataset::CaseKey;
use crate::error::Result;
use crate::report::{Brief, Measures, Observation, Observed, Outcome, PairedCase, Preference, Ruling, Side, Status};
use crate::review::{Measure, MeasureShift, MeasureTest, Provenance};
use crate::setup::ScoreRecord;

/// Gives a sample of the case at a position, for the candidate where the flag is set.
type Subject<'a> = &'a dyn Fn(usize, bool, &mut Rng) -> Observation;
/// Gives a judge's preference, after it was asked in both orders.
type Judge<'a> = &'a dyn Fn(&mut Rng) -> Preference;

struct Dice<'a> {
    subject: Subject<'a>,
    judge: Judge<'a>,
    random: &'a mut Rng,
    calls: usize,
}

impl Dice<'_> {
    fn call(&mut self, position: usize, side: Side) -> Observation {
        self.calls += 1;
        (self.subject)(position, side == Side::Candidate, self.random)
    }
}

impl SampleSource for Dice<'_> {
    fn can_ask_baseline(&self) -> bool {
        true
    }

    async fn draw(&mut self, _: &str, requests: &[SampleRequest]) -> Result<Vec<Observation>> {
        Ok(requests.iter().map(|request| self.call(request.position, request.side)).collect())
    }

    fn has_first_answers_of_the_candidate(&self) -> bool {
        true
    }

    async fn compare(&mut self, _: &str, requests: &[SampleRequest]) -> Result<Vec<Ruling>> {
        Ok(requests.iter().map(|_| (self.judge)(self.random).into()).collect())
    }
}

fn score_test(number: usize, tolerance: f64, is_preference: bool) -> MeasureTest {
    let name = number.to_string();
    let score = ScoreRecord {
        name,
        range: [0.0, 1.0],
        lower_is_better: false,
        is_preference,
        reads_expected: false,
        hash: CaseKey(0),
    };
    MeasureTest { measure: Measure::Score(score), allowance: tolerance }
}

/// A sample that passes, with scores under their numbers. One that is NaN is lost to its judge.
fn scored(values: impl IntoIterator<Item = f64>) -> Observation {
    let named = values.into_iter().enumerate().map(|(number, value)| (number.to_string(), value));
    let (lost, scores): (BTreeMap<_, _>, BTreeMap<_, _>) = named.partition(|(_, value)| value.is_nan());
    let unscored = lost.into_keys().map(|name| (name, String::new())).collect();
    let mut sample = Observation::from(Outcome::Pass);
    sample.measures = Measures::of(&scores, &unscored, &BTreeMap::new(), None);
    sample
}

/// 0.9 or 0.5, with a mean of 0.74 less the fall, and so a spread of 0.2.
fn noisy(fall: f64, random: &mut Rng) -> f64 {
    if random.f64() < (0.24 - fall) / 0.4 { 0.9 } else { 0.5 }
}

/// Nearly always 1, and now and then near 0.
fn skewed(fall: f64, random: &mut Rng) -> f64 {
    if random.f64() < 0.05 + fall / 0.9 { 0.2 * random.f64() } else { 1.0 }
}

struct Suite<'a> {
    cases: usize,
    tests: Vec<MeasureTest>,
    provenance: Provenance,
    judge: Judge<'a>,
}

/// Over many gates: the percentages that block and that are left open, and the calls a case of both sides together.
struct Tally {
    blocked: f64,
    open: f64,
    calls: f64,
}

impl Suite<'_> {
    fn new(cases: usize, tests: impl IntoIterator<Item = MeasureTest>) -> Self {
        Self { cases, tests: tests.into_iter().collect(), provenance: Provenance::Fresh, judge: &|_| Preference::Tie }
    }

    fn gate(&self, subject: Subject, random: &mut Rng) -> (Settlement, usize) {
        let mut dice = Dice { subject, judge: self.judge, random, calls: 0 };
        let observed = Observed::nothing();
        let brief = Brief { key: CaseKey(0), content: None, labels: Arc::default(), status: Status::Pass, observed };
        let case = |position| {
            let [before, now] =
                [Side::Baseline, Side::Candidate].map(|side| Some([dice.call(position, side)].into_iter().collect()));
            PairedCase::new(&brief, before, now)
        };
        let mut cases: Vec<PairedCase> = (0..self.cases).map(case).collect();
        let measures = MeasureTerms {
            tests: self.tests.iter().map(|test| (test.clone(), true)).collect(),
            is_replayed: false,
            differs_only_in_cases: false,
        };
        let terms = Terms { measures, ..Terms::plain(self.provenance, 0.01) };
        let settlement = Procedure::in_waves(1).finish(&mut cases, &terms, &mut dice).now_or_never().unwrap().unwrap();
        (settlement, dice.calls)
    }

    fn tally(&self, subject: Subject, runs: usize) -> Tally {
        let runs = std::env::var("SIMULATED_RUNS").map_or(runs, |runs| runs.parse().unwrap());
        let mut random = Rng::with_seed(1);
        let mut tally = Tally { blocked: 0.0, open: 0.0, calls: 0.0 };
        for _ in 0..runs {
            let (settlement, calls) = self.gate(subject, &mut random);
            let has = |shift: MeasureShift| settlement.measures.iter().any(|result| result.shift == shift);
            let is_open = has(MeasureShift::Lost) || has(MeasureShift::BlindJudge);
            tally.blocked += f64::from(has(MeasureShift::Worse)) * 100.0 / runs as f64;
            tally.open += f64::from(is_open && !has(MeasureShift::Worse)) * 100.0 / runs as f64;
            tally.calls += calls as f64 / (runs * self.cases) as f64;
        }
        tally
    }

    /// Prints a line of the table, and holds it to the promise and to the least share that has to be caught.
    fn row(
        &self,
        name: &str,
        (fall, least_caught): (f64, f64),
        subject: impl Fn(usize, f64, &mut Rng) -> Observation,
    ) -> f64 {
        let unchanged = self.tally(&|position, _, random| subject(position, 0.0, random), 300);
        let fallen =
            self.tally(&|position, is_new, random| subject(position, if is_new { fall } else { 0.0 }, random), 100);
        println!("| {name} | {:.1}% | {:.1} | {fall} | {:.1}% |", unchanged.blocked, unchanged.calls, fallen.blocked);
        assert!(unchanged.blocked <= 1.001 && unchanged.open == 0.0, "{name}: false alarms");
        assert!(fallen.blocked >= least_caught, "{name}: caught");
        unchanged.calls
    }
}

#[test]
fn one_score_reaches_the_required_rows() {
    let one = |cases| Suite::new(cases, [score_test(0, 0.0, false)]);
    let of_noise = |_, fall, random: &mut Rng| scored([noisy(fall, random)]);
    assert!(one(100).row("100 cases", (0.08, 90.0), of_noise) <= 3.0);
    assert!(one(30).row("30 cases", (0.16, 95.0), of_noise) <= 4.0);
    one(10).row("10 cases", (0.2, 85.0), of_noise);
    one(100).row("100 cases, skewed", (0.1, 75.0), |_, fall, random| scored([skewed(fall, random)]));
    one(30)
        .row("30 cases that vary by 0.01", (0.01, 95.0), |_, fall, random| scored([0.8 + 0.035 * random.f64() - fall]));
    one(100).row("100 steady cases, of which 3 fall", (0.5, 99.0), |at, fall, _| {
        scored([if at < 3 { 0.9 - fall } else { 0.9 }])
    });
    Suite { provenance: Provenance::Stored, ..one(100) }.row("100 cases, a saved baseline", (0.08, 82.0), of_noise);
}

#[test]
fn eight_scores_at_once_keep_the_promise() {
    let suite = Suite::new(100, (0..8).map(|number| score_test(number, 0.0, false)));
    suite.row("100 cases, eight scores, half of them skewed; one falls", (0.1, 85.0), |_, fall, random| {
        let value = |number| match number {
            0 => noisy(fall, random),
            1..4 => noisy(0.0, random),
            _ => skewed(0.0, random),
        };
        scored((0..8).map(value))
    });
}

#[test]
fn a_tolerance_holds_at_its_very_edge_however_skewed_the_fall() {
    let suite = Suite::new(100, [score_test(0, 0.1, false)]);
    suite.row("100 cases, with a tolerance of 0.1", (0.2, 90.0), |_, fall, random| scored([noisy(fall, random)]));
    // Most samples fall by more than the tolerance, and a few large gains bring the mean back to it.
    let at_the_edge = |_, is_new: bool, random: &mut Rng| match is_new {
        true => scored([if random.f64() < 0.95 { 0.2 - 0.14 / 0.95 } else { 1.0 }]),
        false => scored([0.2]),
    };
    assert!(Suite::new(30, [score_test(0, 0.1, false)]).tally(&at_the_edge, 300).blocked <= 1.001);
}

#[test]
fn labels_and_cost_keep_the_promise() {
    let tests =
        ["a", "b"].into_iter().flat_map(|label| [Measure::Precision(label.into()), Measure::Recall(label.into())]);
    let suite = Suite::new(100, tests.map(|measure| MeasureTest { measure, allowance: 0.0 }));
    suite.row("100 cases, two labels; one is given wrongly more often", (0.15, 85.0), |position, rise, random| {
        let (expected, other, error_rate) = if position < 30 { ("a", "b", 0.05) } else { ("b", "a", 0.05 + rise) };
        let given = if random.f64() < error_rate { other } else { expected };
        let label = Label { expected: expected.to_owned(), given: Some(given.to_owned()) };
        let mut sample = Observation::from(Outcome::Pass);
        sample.measures = Measures::of(&BTreeMap::new(), &BTreeMap::new(), &BTreeMap::new(), Some(&label));
        sample
    });
    let suite = Suite::new(30, [MeasureTest { measure: Measure::Cost, allowance: 0.2 }]);
    suite.row("30 cases, whose cost may rise by 0.2", (0.5, 90.0), |position, rise, random| {
        let cost = (1 + position % 5) as f64 * (0.5 + random.f64()) * (1.0 + rise);
        Observation::new(Outcome::Pass, 0, 0, Some(cost))
    });
}

#[test]
fn a_few_cases_that_collapse_or_run_away_are_seen() {
    let among_eight_scores = Suite::new(20, (0..8).map(|number| score_test(number, 0.0, false)));
    let collapses = |position, is_new: bool, _: &mut Rng| {
        scored((0..8).map(|number| f64::from(!(is_new && position == 0 && number == 0))))
    };
    assert!(among_eight_scores.tally(&collapses, 1).blocked > 99.9);

    let limited = Suite::new(100, [MeasureTest { measure: Measure::Cost, allowance: 0.2 }]);
    let costing =
        |cost: f64, random: &mut Rng| Observation::new(Outcome::Pass, 0, 0, Some(cost * (0.8 + 0.4 * random.f64())));
    let runs_away =
        |position, is_new: bool, random: &mut Rng| costing(if is_new && position < 3 { 50.0 } else { 1.0 }, random);
    assert!(limited.tally(&runs_away, 50).blocked >= 95.0);
    let stays_within = |_, is_new: bool, random: &mut Rng| costing(if is_new { 1.15 } else { 1.0 }, random);
    assert!(limited.tally(&stays_within, 200).blocked <= 1.001);
}

#[test]
fn a_judge_that_likes_the_first_place_raises_no_false_alarm() {
    // Where it does not see that the old answer is better, it goes by place, or else by the same whim in both orders.
    let judge = |sees: f64, goes_by_place: f64| {
        move |random: &mut Rng| {
            if random.f64() < sees {
                return Preference::Old;
            }
            let likes_the_old_one = random.bool();
            let picks_first = |is_old_first: bool| random.f64() < goes_by_place || is_old_first == likes_the_old_one;
            match [true, false].map(picks_first) {
                [true, false] => Preference::Old,
                [false, true] => Preference::New,
                _ => Preference::Contradiction,
            }
        }
    };
    let tally = |cases, judge: Judge| {
        Suite { judge, ..Suite::new(cases, [score_test(0, 0.0, true)]) }.tally(&|_, _, _| Outcome::Pass.into(), 300)
    };
    for (cases, first_place, least_caught) in [(30, 0.5, 85.0), (30, 0.7, 90.0), (100, 0.7, 99.0), (100, 1.0, 99.0)] {
        let goes_by_place = 2.0 * first_place - 1.0;
        let (unchanged, worse) = (tally(cases, &judge(0.0, goes_by_place)), tally(cases, &judge(0.4, goes_by_place)));
        let first_place = first_place * 100.0;
        println!(
            "| {cases} | {first_place}% | {:.1}% | {:.1}% | {:.1}% |",
            unchanged.blocked, unchanged.open, worse.blocked
        );
        assert!(unchanged.blocked <= 1.001 && worse.blocked >= least_caught, "{cases} cases, {first_place}");
        assert!(goes_by_place < 1.0 || unchanged.open > 99.9);
    }
}

#[test]
fn losing_the_worst_answers_never_passes() {
    let suite = Suite::new(100, [score_test(0, 0.0, false)]);
    let loses_bad_answers =
        |position, is_new: bool, _: &mut Rng| scored([if is_new && position < 5 { f64::NAN } else { 0.9 }]);
    assert!(suite.tally(&loses_bad_answers, 1).open > 99.9);
    let loses_any = |_, _, random: &mut Rng| scored([if random.f64() < 0.02 { f64::NAN } else { noisy(0.0, random) }]);
    let tally = suite.tally(&loses_any, 200);
    assert!(tally.open + tally.blocked <= 1.001);
}

#[test]
fn the_fall_that_it_says_it_can_see_is_mostly_caught() {
    for cases in [30, 100] {
        let suite = Suite::new(cases, [score_test(0, 0.0, false)]);
        let unchanged = suite.gate(&|_, _, random| scored([noisy(0.0, random)]), &mut Rng::with_seed(2)).0;
        let fall = unchanged.measures[0].visible_fall.unwrap();
        let fallen = |_, is_new: bool, random: &mut Rng| scored([noisy(if is_new { fall } else { 0.0 }, random)]);
        let caught = suite.tally(&fallen, 200).blocked;
        println!("{cases} cases could see {fall:.3}: caught {caught:.1}%");
        assert!(caught >= 78.0);
    }
}
