//! Asks the baseline about failing cases whose first sample on its side is missing, stale or an error.
//!
//! Such a case would otherwise count as new, or as failing on both sides, and hide a regression. These samples are
//! drawn only where the candidate fails, so they can make a suspect, but have no part in the test of the whole suite.

use super::source::draw_and_count;
use super::{SampleRequest, SampleSource};
use crate::error::Result;
use crate::report::{Outcome, PairedCase, Side};

/// A case whose baseline has ended in an error this often, and in nothing else, is taken to do so always.
const ERRORS_TO_BELIEVE: u32 = 3;

/// Whether the candidate fails the case, and the baseline's first sample leaves open whether it would pass.
pub(in crate::gate) fn needs_a_second_look(case: &PairedCase) -> bool {
    let is_unanswered = match &case.baseline {
        None => case.has_new_input(),
        Some(before) if before.first.outcome == Outcome::Fail => case.has_stale_baseline,
        Some(before) => {
            let always_ends_in_an_error = before.tally.error >= ERRORS_TO_BELIEVE && before.tally.pass == 0;
            before.first.outcome == Outcome::Error && !always_ends_in_an_error
        }
    };
    case.fails_now() && is_unanswered && !case.is_known_failure()
}

pub(super) async fn ask_baseline(cases: &mut [PairedCase], source: &mut impl SampleSource) -> Result<()> {
    let mut positions: Vec<usize> =
        (0..cases.len()).filter(|position| needs_a_second_look(&cases[*position])).collect();
    for _ in 1..ERRORS_TO_BELIEVE {
        if positions.is_empty() {
            break;
        }
        let request = |position: &usize| SampleRequest {
            is_second_look: true,
            ..SampleRequest::new(cases, *position, Side::Baseline)
        };
        let requests: Vec<_> = positions.iter().map(request).collect();
        draw_and_count(cases, &requests, "asking the baseline again", source).await?;
        positions.retain(|position| {
            let again = cases[*position].baseline_again;
            again.pass == 0 && again.fail == 0
        });
    }
    Ok(())
}
