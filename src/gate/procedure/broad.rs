//! Tests the suite as a whole, where its suspects give cause for that. Skipping a test adds no false alarm.

use super::source::draw_side;
use super::tested_pairs::{TestedPairs, paired_positions};
use super::{SampleSource, Terms};
use crate::config::Rule;
use crate::error::Result;
use crate::report::{PairedCase, Side, first_pairs, is_base_whole};
use crate::review::{BroadTest, SuiteShift};
use crate::stats::{Paired, Z_POWER};

/// A suspect is unexplained if the baseline has this many samples of it, and has not been seen to fail it.
const SAMPLES_OF_A_STEADY_CASE: u32 = 6;
/// The bet is given up below this e-value.
const HOPELESS_EVIDENCE: f64 = 0.3;
/// And below this one, once it has had one pass over the cases and more than this many pairs.
const PROMISING_EVIDENCE: f64 = 2.0;
const PAIRS_TO_SHOW_PROMISE: u32 = 45;
/// It ends after this many passes, or in a small suite, this many pairs.
const MAX_PASSES: u32 = 6;
const MAX_PAIRS_OF_A_SMALL_SUITE: u32 = 300;
/// Later passes take the cases that the baseline passes this often. The others are mostly noise.
const TELLING_PASS_RATE: f64 = 0.6;
/// A tiny suite runs several passes at once, to spare the wait for many rounds.
const MIN_PAIRS_IN_A_ROUND: usize = 12;

/// The test has half of the budget for false alarms, and the suspects the other half.
fn bar(alpha: f64) -> f64 {
    2.0 / alpha
}

/// `suspects` are the positions of all cases that were one.
pub(super) async fn test(
    cases: &mut [PairedCase],
    suspects: &[usize],
    terms: &Terms,
    alpha: f64,
    source: &mut impl SampleSource,
) -> Result<BroadTest> {
    let first = BroadTest::of_first_pass(cases, alpha);
    if first.shift != SuiteShift::Fell && !do_suspects_give_cause(cases, suspects, source).await? {
        return Ok(first);
    }
    let mut tested = TestedPairs::of_first_pass(cases, terms.provenance, source).await?;
    let paired = paired_positions(cases);
    while source.can_ask_baseline() && !tested.lost_over_a_tenth() && is_open(tested.pairs, paired.len(), alpha) {
        // Where gains make up for losses, the cases that gained have to be in every pass.
        let is_telling = |position: &usize| {
            terms.rule == Rule::Net || cases[*position].known_baseline_rate().share() >= TELLING_PASS_RATE
        };
        let telling: Vec<usize> = paired.iter().copied().filter(is_telling).collect();
        if telling.is_empty() {
            break;
        }
        let positions = telling.repeat(MIN_PAIRS_IN_A_ROUND.div_ceil(telling.len()));
        tested.draw_more(cases, &positions, source).await?;
    }
    let evidence = tested.pairs.evidence();
    let shift = if evidence >= bar(alpha) {
        SuiteShift::Fell
    } else {
        tested.shift_without_a_fall(first, terms.provenance, source.can_ask_baseline())
    };
    Ok(BroadTest { shift, tested: tested.pairs, p_value: evidence.recip().min(1.0), ..first })
}

fn is_open(tested: Paired, cases: usize, alpha: f64) -> bool {
    let (evidence, cases) = (tested.evidence(), cases as u32);
    let shows_no_promise = tested.pairs > cases.max(PAIRS_TO_SHOW_PROMISE) && evidence < PROMISING_EVIDENCE;
    let has_pairs_left = tested.pairs < max_pairs(cases);
    (HOPELESS_EVIDENCE..bar(alpha)).contains(&evidence) && !shows_no_promise && has_pairs_left
}

fn max_pairs(cases: u32) -> u32 {
    cases.saturating_mul(MAX_PASSES).max(MAX_PAIRS_OF_A_SMALL_SUITE)
}

fn comparable_cases(cases: &[PairedCase]) -> usize {
    cases.iter().filter(|case| case.first_pair().is_some() || case.lacks_only_the_base()).count()
}

/// How many unexplained suspects give cause. About a tenth of flaky cases' suspects look steady by chance, so a suite
/// with very many needs more.
fn unexplained_to_give_cause(cases: usize, suspects: usize) -> usize {
    let by_size = match cases {
        ..40 => 1,
        40..100 => 2,
        _ => 3,
    };
    by_size.max(suspects / 5)
}

/// Whether the baseline fails it too. A remembered failure may be of a bad hour, which would explain every suspect,
/// and among very many stored samples nearly every case has one.
fn is_explained(case: &PairedCase) -> bool {
    let at_first = case.baseline.as_ref().map(|before| before.tally.rate()).unwrap_or_default();
    let fails_often = at_first.failed() > 0 && at_first.failed() >= at_first.of.div_ceil(SAMPLES_OF_A_STEADY_CASE);
    fails_often || case.baseline_again.rate().failed() > 0
}

/// Whether cases that were steady have begun to fail, or so many fail that noise would hide a fall.
async fn do_suspects_give_cause(
    cases: &mut [PairedCase],
    suspects: &[usize],
    source: &mut impl SampleSource,
) -> Result<bool> {
    let comparable = comparable_cases(cases);
    // Such a case has had two chances to become a suspect, and would make the suite look noisier than it is.
    let at_first_sight = suspects.iter().filter(|position| !cases[**position].had_its_excuse_checked).count();
    if at_first_sight >= 3 && at_first_sight * 5 >= comparable {
        return Ok(true);
    }
    let enough = unexplained_to_give_cause(comparable, suspects.len());
    let mut unexplained = suspects.to_vec();
    for _ in 0..SAMPLES_OF_A_STEADY_CASE {
        unexplained.retain(|position| !is_explained(&cases[*position]));
        let lacks_samples = |position: &usize| {
            let case = &cases[*position];
            let remembered_passes = if case.remembered.is_all() { case.remembered.of } else { 0 };
            remembered_passes + case.baseline_rate().of < SAMPLES_OF_A_STEADY_CASE
        };
        let unsure: Vec<usize> = unexplained.iter().copied().filter(lacks_samples).collect();
        if unexplained.len() < enough || unexplained.len() - unsure.len() >= enough {
            break;
        }
        draw_side(cases, &unsure, Side::Baseline, "asking the baseline again", source).await?;
    }
    Ok(unexplained.len() >= enough)
}

/// The smallest fall that would have given cause, and then won the bet, in a suite with this much noise.
pub(super) fn visible_drop(cases: &[PairedCase], cleared_suspects: usize, alpha: f64) -> Option<f64> {
    let comparable = comparable_cases(cases);
    let noise = if is_base_whole(cases) {
        first_pairs(cases)
    } else {
        // Noise makes as many cases look better as worse.
        let each_way = cleared_suspects as u32;
        Paired { pairs: comparable as u32, both_pass: 0, worse: each_way, better: each_way }
    };
    let needed = unexplained_to_give_cause(comparable, cleared_suspects) as f64;
    let gives_cause = (needed + Z_POWER * needed.sqrt() + 1.0) / comparable as f64;
    let after = |pairs: u32, evidence: f64| {
        noise.visible_drop(pairs.div_ceil(noise.pairs.max(1)), |tested| tested.evidence() >= evidence)
    };
    let has_passed = |case: &&PairedCase| case.candidate_rate().passed > 0 || case.known_baseline_rate().passed > 0;
    let passing_share = (cases.iter().filter(has_passed).count() as f64 / comparable as f64).min(1.0);
    let stages = [
        after(noise.pairs, HOPELESS_EVIDENCE)?,
        after(noise.pairs.max(PAIRS_TO_SHOW_PROMISE) + 1, PROMISING_EVIDENCE)?,
        after(max_pairs(noise.pairs), bar(alpha))?,
    ];
    Some(stages.into_iter().fold(gives_cause, f64::max)).filter(|drop| *drop <= passing_share)
}
