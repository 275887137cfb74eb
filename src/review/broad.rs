//! The test of a suite as a whole, for a fall that is too slight in any one case to confirm.

use serde::Serialize;

use crate::report::{PairedCase, first_pairs, is_base_whole};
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
    /// At most how often chance alone would look this bad.
    pub(crate) p_value: f64,
    /// The smallest fall in pass rate that would have been caught four times in five.
    pub(crate) visible_drop: Option<f64>,
}

impl BroadTest {
    /// The p-value at which a sign test finds a fall, which is its share of the budget for false alarms.
    pub(crate) fn level(alpha: f64) -> f64 {
        alpha / 4.0
    }

    /// What the first samples say by themselves. A base that was asked only about failures can never look worse than
    /// the candidate, so unless it is whole they say nothing.
    pub(crate) fn of_first_pass(cases: &[PairedCase], alpha: f64) -> Self {
        let tested = if is_base_whole(cases) { first_pairs(cases) } else { Paired::default() };
        let is_a_fall = |pairs: Paired| pairs.p_value() <= Self::level(alpha);
        let shift = if is_a_fall(tested) { SuiteShift::Fell } else { SuiteShift::None };
        Self { shift, tested, p_value: tested.p_value(), visible_drop: tested.visible_drop(1, is_a_fall) }
    }
}
