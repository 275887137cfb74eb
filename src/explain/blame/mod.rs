//! Finds by experiment which part of a change made a case fail.

mod hunks;
mod in_gate;
mod investigation;
mod search;
mod sides;
#[cfg(test)]
mod simulation;

pub(crate) use in_gate::explain_regressions;
pub(crate) use investigation::Blame;
pub(crate) use sides::{BlameOptions, Since, prepare};
