//! Tests the suite as a whole, for a fall that is too slight in any one case to confirm.

use serde::Serialize;

use super::{Draws, Provenance, draw_into, draw_pairs};
use crate::error::Result;
use crate::report::Side;
use crate::report::{Row, first_pairs};
use crate::stats::Paired;

/// A p-value up to this is worth more samples.
const WORTH_A_LOOK: f64 = 0.15;
const MORE_PAIRS: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Shift {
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
pub(crate) struct Broad {
    pub(crate) shift: Shift,
    /// The pairs that decided it.
    pub(crate) tested: Paired,
    /// The smallest fall in pass rate that would have been caught four times in five.
    pub(crate) visible_drop: Option<f64>,
}

/// This test's share of the budget for false alarms.
fn level(alpha: f64) -> f64 {
    alpha / 4.0
}

fn more_passes(first: Paired) -> u32 {
    MORE_PAIRS.div_ceil(first.pairs.max(1))
}

impl Broad {
    /// What the first samples say. `can_look_again` is whether a doubt would have led to more.
    pub(crate) fn of_first_pass(rows: &[Row], alpha: f64, can_look_again: bool) -> Self {
        let tested = first_pairs(rows);
        let visible_drop = match can_look_again {
            true => {
                let pooled = tested.visible_drop(1 + more_passes(tested), level(alpha));
                tested.visible_drop(1, WORTH_A_LOOK).zip(pooled).map(|(first, pooled)| first.max(pooled))
            }
            false => tested.visible_drop(1, level(alpha)),
        };
        Self { shift: if tested.p_value() <= level(alpha) { Shift::Fell } else { Shift::None }, tested, visible_drop }
    }
}

pub(super) async fn test(rows: &mut [Row], from: Provenance, alpha: f64, draws: &mut impl Draws) -> Result<Broad> {
    let first = Broad::of_first_pass(rows, alpha, draws.can_ask_baseline());
    if first.tested.p_value() > WORTH_A_LOOK {
        return Ok(first);
    }
    let paired: Vec<usize> = (0..rows.len()).filter(|index| rows[*index].first_pair().is_some()).collect();
    let (mut tested, mut lost, mut wanted) = (first.tested, 0, 0);
    if from != Provenance::Fresh && draws.can_ask_baseline() {
        // One lucky pass of the baseline must not fail every run that reuses it.
        let asks: Vec<_> = paired.iter().map(|index| (*index, Side::Baseline)).collect();
        let redrawn = draw_into(rows, "asking the baseline again", &asks, draws).await?;
        let pairs =
            paired.iter().zip(redrawn).filter_map(|(index, before)| before.zip(Some(rows[*index].first_pair()?.1)));
        tested = pairs.collect();
        (lost, wanted) = (first.tested.pairs - tested.pairs, first.tested.pairs);
    }
    let is_in_doubt = |tested: Paired| tested.p_value() > level(alpha) && tested.p_value() <= WORTH_A_LOOK;
    if is_in_doubt(tested) && draws.can_ask_baseline() {
        let again = paired.repeat(more_passes(first.tested) as usize);
        for pair in draw_pairs(rows, "running both sides again", &again, draws).await? {
            wanted += 1;
            match pair {
                Some((before, now)) => tested.count(before, now),
                None => lost += 1,
            }
        }
    }
    if from == Provenance::Stored && !draws.can_ask_baseline() {
        return Ok(Broad::of_first_pass(rows, alpha, false));
    }
    let shift = match tested.p_value() {
        p if p <= level(alpha) => Shift::Fell,
        _ if lost * 10 > wanted || !draws.can_ask_baseline() => Shift::Undecided,
        _ if first.shift == Shift::Fell => Shift::Drift,
        _ => Shift::None,
    };
    Ok(Broad { shift, tested, ..first })
}
