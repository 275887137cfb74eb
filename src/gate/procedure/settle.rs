//! The steps of the procedure, in their order.

use super::measures::MeasureTests;
use super::suspects::Tolerance;
use super::{MeasureTerms, SampleRequest, SampleSource, broad, second_look, suspects};
use crate::config::Rule;
use crate::error::Result;
use crate::report::{Observed, Outcome, PairedCase, Side, Standing};
use crate::review::{BroadTest, MeasureResult, NetRule, Provenance, SuiteShift};

/// What the procedure goes by.
pub(in crate::gate) struct Terms {
    pub(in crate::gate) rule: Rule,
    pub(in crate::gate) must_hold: Vec<String>,
    pub(in crate::gate) provenance: Provenance,
    /// The suite's share of the budget for false alarms.
    pub(in crate::gate) alpha: f64,
    pub(in crate::gate) measures: MeasureTerms,
}

/// What the procedure found, besides each case's standing.
#[derive(Default)]
pub(in crate::gate) struct Settlement {
    pub(in crate::gate) broad: Option<BroadTest>,
    pub(in crate::gate) measures: Vec<MeasureResult>,
    pub(in crate::gate) is_baseline_remeasured: bool,
    pub(in crate::gate) net: Option<NetRule>,
}

/// Gives every case its standing, and tests the suite as a whole.
pub(in crate::gate) async fn settle(
    cases: &mut [PairedCase],
    terms: &Terms,
    source: &mut impl SampleSource,
) -> Result<Settlement> {
    // The tests of measures get half of the budget, if there are any, and those of pass and fail the other half.
    let alpha = if terms.measures.tests.is_empty() { terms.alpha } else { terms.alpha / 2.0 };
    let is_strict = terms.rule == Rule::Strict;
    if !is_strict {
        retry_lost_first_samples(cases, terms.provenance, source).await?;
    }
    let is_baseline_fresh = terms.provenance == Provenance::Fresh;
    let mut tests = MeasureTests::on_first_pass(cases, &terms.measures, (alpha, is_baseline_fresh), source).await?;

    let mut settlement = Settlement::default();
    let (settled, is_blocked) = if is_strict {
        let standings: Vec<_> = cases.iter().map(PairedCase::strict_standing).enumerate().collect();
        let is_blocked = standings.iter().any(|(_, standing)| standing.is_regression());
        (standings, is_blocked)
    } else {
        confirm_cases(cases, terms, alpha, &mut settlement, source).await?
    };
    // Once something blocks, more samples could not change the decision.
    if !is_blocked {
        tests.confirm(cases, source).await?;
    }
    for case in cases.iter_mut() {
        case.standing = case.plain_standing();
    }
    for (position, standing) in settled {
        cases[position].standing = standing;
    }
    let is_baseline_remeasured = tests.is_baseline_remeasured;
    Ok(Settlement { measures: tests.into_results(source.can_ask_baseline()), is_baseline_remeasured, ..settlement })
}

/// The tests of pass and fail. Gives the standings that they have settled, and whether they block.
async fn confirm_cases(
    cases: &mut [PairedCase],
    terms: &Terms,
    alpha: f64,
    settlement: &mut Settlement,
    source: &mut impl SampleSource,
) -> Result<(Vec<(usize, Standing)>, bool)> {
    if source.can_ask_baseline() {
        second_look::ask_baseline(cases, source).await?;
    }
    let examiner = suspects::Examiner::new(cases, terms.provenance, alpha);
    let mut tolerance = Tolerance { regressions: 0, must_hold: &terms.must_hold };
    let mut settled = Vec::new();
    if terms.rule == Rule::Net {
        settled = examiner.confirm_gains(cases, source).await?;
        let with = |wanted: Standing| settled.iter().filter(|(_, standing)| *standing == wanted).count();
        let (gains, undecided_gains) = (with(Standing::Improved), with(Standing::Undecided));
        tolerance.regressions = gains + undecided_gains;
        settlement.net = Some(NetRule { gains, undecided_gains, must_hold: terms.must_hold.clone() });
        // An improvement that stays open matters only to the count.
        settled.retain(|(_, standing)| *standing == Standing::Improved);
    }
    let (of_suspects, is_blocked) = examiner.confirm_regressions(cases, tolerance, source).await?;
    settled.extend(of_suspects);
    let broad = if is_blocked {
        BroadTest::of_first_pass(cases, alpha, source.can_ask_baseline())
    } else {
        broad::test(cases, terms.provenance, alpha, source).await?
    };
    settlement.broad = Some(broad);
    Ok((settled, is_blocked || broad.shift == SuiteShift::Fell))
}

async fn retry_lost_first_samples(
    cases: &mut [PairedCase],
    provenance: Provenance,
    source: &mut impl SampleSource,
) -> Result<()> {
    retry_lost_samples(cases, Side::Candidate, source).await?;
    if !source.can_ask_baseline() {
        return Ok(());
    }
    if provenance == Provenance::Cached {
        forget_errors_of_the_baseline(cases);
    }
    retry_lost_samples(cases, Side::Baseline, source).await
}

/// An error in a cached pass may be of a fault that has long passed, so that sample is drawn again like a lost one.
fn forget_errors_of_the_baseline(cases: &mut [PairedCase]) {
    for case in cases.iter_mut().filter(|case| case.candidate.is_some() && !case.is_known_failure()) {
        if case.baseline.as_ref().is_some_and(|before| before.first.outcome == Outcome::Error) {
            case.baseline = Some(Observed::nothing());
        }
    }
}

/// Gives a second chance to first samples that an outage took. Doing so only where the other side
/// failed would be cheaper, but those pairs could then turn out worse and never better.
async fn retry_lost_samples(cases: &mut [PairedCase], side: Side, source: &mut impl SampleSource) -> Result<()> {
    let mut requests = Vec::new();
    for position in 0..cases.len() {
        let case = &mut cases[position];
        let counts = case.candidate.is_some() && !case.is_known_failure();
        let is_lost = first_pass_of(case, side).is_some_and(|observed| observed.first.outcome == Outcome::NoEvidence);
        if counts && is_lost {
            requests.push(SampleRequest::new(cases, position, side));
        }
    }
    if requests.is_empty() {
        return Ok(());
    }
    let observations = source.draw("retrying", &requests).await?;
    for (request, observation) in requests.iter().zip(observations) {
        if let Some(observed) = first_pass_of(&mut cases[request.position], side) {
            observed.add(observation);
        }
    }
    Ok(())
}

fn first_pass_of(case: &mut PairedCase, side: Side) -> Option<&mut Observed> {
    match side {
        Side::Baseline => case.baseline.as_mut(),
        Side::Candidate => case.candidate.as_mut(),
    }
}
