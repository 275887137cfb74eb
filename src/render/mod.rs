//! Views of runs, comparisons and problems. Decides nothing.

pub(crate) mod comparison;
pub(crate) mod conversation;
mod findings;
pub(crate) mod progress;
pub(crate) mod prompt_diff;
pub(crate) mod run;
mod screen;
pub(crate) mod suggestions;
mod units;

pub(crate) use screen::{Screen, style};
