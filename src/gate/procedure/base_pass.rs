//! Draws the base's first samples, as far as they are needed. A case that passes now has not regressed.

use super::source::draw_side;
use super::{SampleSource, Terms};
use crate::error::Result;
use crate::report::{PairedCase, Side};
use crate::review::PerSample;

/// How many cases the base is asked about where the first leaves a doubt about its cost or its calls.
const CASES_TO_SETTLE_A_DOUBT: usize = 8;
/// One of the failures that the history excuses is asked about all the same, and one more for each so many cases.
const CASES_FOR_A_FURTHER_CHECK: usize = 200;
const PURPOSE: &str = "baseline";

fn positions_where(cases: &[PairedCase], is_wanted: impl Fn(&PairedCase) -> bool) -> Vec<usize> {
    (0..cases.len()).filter(|position| cases[*position].lacks_only_the_base() && is_wanted(&cases[*position])).collect()
}

pub(super) async fn ask_about_failures(
    cases: &mut [PairedCase],
    terms: &Terms,
    source: &mut impl SampleSource,
) -> Result<()> {
    // Where every case fails, only those can show that the base passes any.
    let trusts_the_history = !terms.runs_code && cases.iter().any(|case| case.candidate_rate().passed > 0);
    let is_open = |case: &PairedCase| case.fails_now() && (!trusts_the_history || case.remembered.of == 0);
    let mut positions = positions_where(cases, |case| is_open(case) || terms.compares_scores);

    // The provider may have had a bad hour. Each answer is remembered, so the next gate picks other cases.
    let mut excused =
        positions_where(cases, |case| case.fails_now() && !case.is_suspect() && !case.has_failed_elsewhere);
    excused.retain(|position| positions.binary_search(position).is_err());
    excused.sort_by_key(|position| cases[*position].remembered.of);
    for position in excused.into_iter().take(1 + cases.len() / CASES_FOR_A_FURTHER_CHECK) {
        cases[position].had_its_excuse_checked = true;
        positions.push(position);
    }
    draw_side(cases, &positions, Side::Baseline, PURPOSE, source).await.map(drop)
}

/// Whether failures would be excused by a base that has not passed any case in this gate. One that cannot run
/// fails them all.
pub(in crate::gate) fn excuses_without_proof(cases: &[PairedCase]) -> bool {
    let is_excused =
        |case: &PairedCase| case.fails_now() && case.is_known_to_the_baseline() && !case.is_known_failure();
    let has_passed = |case: &PairedCase| case.baseline_rate().passed > 0;
    cases.iter().any(is_excused) && !cases.iter().any(has_passed)
}

/// Asks about cases that pass, until the base has shown that it can run, and roughly what a sample of it takes.
pub(super) async fn spot_check(cases: &mut [PairedCase], terms: &Terms, source: &mut impl SampleSource) -> Result<()> {
    let mut cases_in_a_round = 1;
    while source.can_ask_baseline() && wants_a_spot_check(cases, terms) {
        let mut positions = positions_where(cases, |case| !case.fails_now());
        positions.truncate(cases_in_a_round);
        let observations = draw_side(cases, &positions, Side::Baseline, PURPOSE, source).await?;
        // No case is left, or the provider is down.
        if observations.iter().all(|observation| observation.passed().is_none()) && cases_in_a_round > 1 {
            break;
        }
        cases_in_a_round *= 2;
    }
    Ok(())
}

fn wants_a_spot_check(cases: &[PairedCase], terms: &Terms) -> bool {
    let pairs = cases.iter().filter_map(PairedCase::first_pair).count();
    if pairs == 0 || excuses_without_proof(cases) {
        return true;
    }
    if pairs >= CASES_TO_SETTLE_A_DOUBT {
        return false;
    }
    let (before, now) = PerSample::of_pairs(cases, terms.measures.is_replayed);
    terms.may_have_gone_silent || before.may_have_risen_to(now)
}

/// Asks about every case that is left, and gives how many those were. One that an outage takes stays unasked.
pub(in crate::gate) async fn complete_the_base(
    cases: &mut [PairedCase],
    source: &mut impl SampleSource,
) -> Result<usize> {
    let positions = positions_where(cases, |_| true);
    draw_side(cases, &positions, Side::Baseline, PURPOSE, source).await?;
    let lost = positions_where(cases, |_| true);
    draw_side(cases, &lost, Side::Baseline, "retrying", source).await?;
    Ok(positions.len())
}
