//! The test of a suite as a whole, for a fall that is too slight in any one case to confirm.

use serde::Serialize;

use crate::report::{PairedCase, first_pairs};
use crate::stats::Paired;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SuiteShift {
    /// Chance explains what was seen.
    None,
    Fell,
    /// Only the baseline's old samples are better than the candidate's.
    Drift,
    /// It looked worse, and an outage kept that from being settled.
    Undecided,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BroadTest {
    pub(crate) shift: SuiteShift,
    /// The pairs that decided it.
    pub(crate) tested: Paired,
    /// The smallest fall in pass rate that would have been caught four times in five.
    pub(crate) visible_drop: Option<f64>,
}

impl BroadTest {
    /// A p-value up to this is worth more samples.
    pub(crate) const WORTH_A_LOOK: f64 = 0.15;
    /// A second look draws at least this many pairs.
    const MORE_PAIRS: u32 = 100;

    /// The p-value at which the test blocks, which is its share of the budget for false alarms.
    pub(crate) fn level(alpha: f64) -> f64 {
        alpha / 4.0
    }

    /// How many more times each case runs in a second look.
    pub(crate) fn passes_of_a_second_round(first: Paired) -> u32 {
        Self::MORE_PAIRS.div_ceil(first.pairs.max(1))
    }

    /// What the first samples say. `can_look_again` is whether a doubt would have led to more.
    pub(crate) fn of_first_pass(cases: &[PairedCase], alpha: f64, can_look_again: bool) -> Self {
        let tested = first_pairs(cases);
        let level = Self::level(alpha);
        let visible_drop = if can_look_again {
            // A fall has to be large enough both to raise a doubt and to be confirmed.
            let raises_a_doubt = tested.visible_drop(1, Self::WORTH_A_LOOK);
            let is_confirmed = tested.visible_drop(1 + Self::passes_of_a_second_round(tested), level);
            raises_a_doubt.zip(is_confirmed).map(|(one, other)| one.max(other))
        } else {
            tested.visible_drop(1, level)
        };
        let shift = if tested.p_value() <= level { SuiteShift::Fell } else { SuiteShift::None };
        Self { shift, tested, visible_drop }
    }
}
