//! Decides which samples to draw after the first pass, and what they show. `docs/gate.md` has the method.
//!
//! Samples are asked for in rounds and read in the dataset's order, so the same replies always lead to
//! the same verdict, whatever order they arrive in.

mod broad;
#[cfg(test)]
mod simulation;
mod suspects;

pub(crate) use broad::{Broad, Shift};

use crate::error::Result;
use crate::report::Side;
use crate::report::{Outcome, Row, Standing};

/// Where fresh samples come from.
pub(super) trait Draws {
    /// This can turn false on the way, as when the baseline's model proves to be retired.
    fn can_ask_baseline(&self) -> bool;

    /// One new sample for each row and side, in the same order.
    async fn draw(&mut self, purpose: &str, asks: &[(usize, Side)]) -> Result<Vec<Outcome>>;
}

/// Where the baseline's first pass came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// It was drawn just now.
    Fresh,
    /// It was drawn for an earlier gate on the same base.
    Kept,
    /// It is in a file.
    Stored,
}

/// Settles every row's standing, and tests the suite as a whole.
pub(super) async fn decide(rows: &mut [Row], from: Provenance, alpha: f64, draws: &mut impl Draws) -> Result<Broad> {
    retry_lost(rows, draws).await?;
    let settled = suspects::examine(rows, from, alpha, draws).await?;
    let is_blocked = settled.iter().any(|(_, standing)| matches!(standing, Standing::Regressed | Standing::Broken));
    let broad = match is_blocked {
        true => Broad::of_first_pass(rows, alpha, draws.can_ask_baseline()),
        false => broad::test(rows, from, alpha, draws).await?,
    };
    for row in rows.iter_mut() {
        row.standing = row.plain_standing();
    }
    for (index, standing) in settled {
        rows[index].standing = standing;
    }
    Ok(broad)
}

/// Gives a second chance to first samples that an outage took. Doing so only where the other side
/// failed would be cheaper, but those pairs could then turn out worse and never better.
async fn retry_lost(rows: &mut [Row], draws: &mut impl Draws) -> Result<()> {
    let lost = |side: Side| {
        move |(index, row): (usize, &Row)| {
            let seen = if side == Side::Baseline { row.baseline } else { row.candidate };
            (seen?.first == Outcome::NoEvidence && row.candidate.is_some() && !row.is_known_failure())
                .then_some((index, side))
        }
    };
    for side in [Side::Candidate, Side::Baseline] {
        let asks: Vec<_> = rows.iter().enumerate().filter_map(lost(side)).collect();
        if asks.is_empty() || (side == Side::Baseline && !draws.can_ask_baseline()) {
            continue;
        }
        for ((index, _), outcome) in asks.iter().zip(draws.draw("retrying", &asks).await?) {
            let row = &mut rows[*index];
            let seen = if side == Side::Baseline { &mut row.baseline } else { &mut row.candidate };
            seen.iter_mut().for_each(|seen| seen.add(outcome));
        }
    }
    Ok(())
}

/// Draws samples, and counts each in its row.
async fn draw_into(
    rows: &mut [Row],
    purpose: &str,
    asks: &[(usize, Side)],
    draws: &mut impl Draws,
) -> Result<Vec<Option<bool>>> {
    let outcomes = draws.draw(purpose, asks).await?;
    for ((index, side), outcome) in asks.iter().zip(&outcomes) {
        match side {
            Side::Baseline => rows[*index].again.add(*outcome),
            Side::Candidate => rows[*index].candidate.iter_mut().for_each(|seen| seen.add(*outcome)),
        }
    }
    Ok(outcomes.into_iter().map(Outcome::passed).collect())
}

/// Draws a pair for each of these rows. One that lost a half to an outage is `None`.
async fn draw_pairs(
    rows: &mut [Row],
    purpose: &str,
    indices: &[usize],
    draws: &mut impl Draws,
) -> Result<Vec<Option<(bool, bool)>>> {
    let asks: Vec<_> = indices.iter().flat_map(|index| [(*index, Side::Baseline), (*index, Side::Candidate)]).collect();
    Ok(draw_into(rows, purpose, &asks, draws).await?.chunks(2).map(|pair| pair[0].zip(pair[1])).collect())
}
