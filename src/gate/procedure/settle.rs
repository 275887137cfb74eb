//! The steps of the procedure, in their order.

use super::{SampleRequest, SampleSource, broad, second_look, suspects};
use crate::error::Result;
use crate::report::{Observed, Outcome, PairedCase, Side, Standing};
use crate::review::{BroadTest, Provenance};

/// Gives every case its standing, and tests the suite as a whole.
pub(in crate::gate) async fn settle(
    cases: &mut [PairedCase],
    provenance: Provenance,
    alpha: f64,
    source: &mut impl SampleSource,
) -> Result<BroadTest> {
    retry_lost_samples(cases, Side::Candidate, source).await?;
    if source.can_ask_baseline() {
        if provenance == Provenance::Cached {
            forget_errors_of_the_baseline(cases);
        }
        retry_lost_samples(cases, Side::Baseline, source).await?;
        second_look::ask_baseline(cases, source).await?;
    }
    let settled = suspects::examine(cases, provenance, alpha, source).await?;
    let is_blocked = settled.iter().any(|(_, standing)| matches!(standing, Standing::Regressed | Standing::Broken));
    let broad = if is_blocked {
        // More samples could not change the decision.
        BroadTest::of_first_pass(cases, alpha, source.can_ask_baseline())
    } else {
        broad::test(cases, provenance, alpha, source).await?
    };
    for case in cases.iter_mut() {
        case.standing = case.plain_standing();
    }
    for (position, standing) in settled {
        cases[position].standing = standing;
    }
    Ok(broad)
}

/// An error in a cached pass may be of a fault that has long passed, so that sample is drawn again like a lost one.
fn forget_errors_of_the_baseline(cases: &mut [PairedCase]) {
    for case in cases.iter_mut().filter(|case| case.candidate.is_some() && !case.is_known_failure()) {
        if case.baseline.is_some_and(|before| before.first.outcome == Outcome::Error) {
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
