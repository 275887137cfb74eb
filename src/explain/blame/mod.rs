//! Finds by experiment which part of a change made a case fail.

mod changed_files;
mod changed_settings;
mod code_trials;
mod hunks;
mod in_gate;
mod investigation;
mod narrowing;
mod score_bars;
mod search;
mod sides;
#[cfg(test)]
mod simulation;

pub(crate) use in_gate::explain_regressions;
pub(crate) use investigation::Blame;
pub(crate) use sides::{BlameOptions, Since, prepare};
