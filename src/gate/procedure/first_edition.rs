//! The first release's test of a whole suite, which its recordings are replayed with: a sign test, in two looks.

use super::tested_pairs::{TestedPairs, paired_positions};
use super::{SampleSource, Terms};
use crate::error::Result;
use crate::report::PairedCase;
use crate::review::{BroadTest, SuiteShift};
use crate::stats::Paired;

/// A p-value up to this is worth more samples.
const WORTH_A_LOOK: f64 = 0.15;
/// The second look draws at least this many pairs.
const MORE_PAIRS: u32 = 100;

fn passes_of_the_second_look(first: Paired) -> u32 {
    MORE_PAIRS.div_ceil(first.pairs.max(1))
}

pub(super) fn visible_drop(first: Paired, alpha: f64) -> Option<f64> {
    let raises_a_doubt = first.visible_drop(1, |pairs| pairs.p_value() <= WORTH_A_LOOK)?;
    let passes = 1 + passes_of_the_second_look(first);
    let is_confirmed = first.visible_drop(passes, |pairs| pairs.p_value() <= BroadTest::level(alpha))?;
    Some(raises_a_doubt.max(is_confirmed))
}

pub(super) async fn test(
    cases: &mut [PairedCase],
    terms: &Terms,
    alpha: f64,
    source: &mut impl SampleSource,
) -> Result<BroadTest> {
    let first = BroadTest::of_first_pass(cases, alpha);
    if first.p_value > WORTH_A_LOOK {
        return Ok(first);
    }
    let level = BroadTest::level(alpha);
    let mut tested = TestedPairs::of_first_pass(cases, terms.provenance, source).await?;
    let p_value = tested.pairs.p_value();
    if p_value > level && p_value <= WORTH_A_LOOK {
        let positions = paired_positions(cases).repeat(passes_of_the_second_look(first.tested) as usize);
        tested.draw_more(cases, &positions, source).await?;
    }
    let p_value = tested.pairs.p_value();
    let shift = if p_value <= level {
        SuiteShift::Fell
    } else {
        tested.shift_without_a_fall(first, terms.provenance, source.can_ask_baseline())
    };
    Ok(BroadTest { shift, tested: tested.pairs, p_value, ..first })
}
