//! Views of runs, verdicts and problems. Decides nothing.

pub(crate) mod blame;
pub(crate) mod calibration;
pub(crate) mod chat;
pub(crate) mod comparison;
pub(crate) mod conversation;
pub(crate) mod coverage;
pub(crate) mod findings;
pub(crate) mod flaky;
pub(crate) mod forecast;
pub(crate) mod import;
pub(crate) mod markup;
pub(crate) mod offer;
mod page;
pub(crate) mod progress;
pub(crate) mod prompt_diff;
pub(crate) mod review;
pub(crate) mod run;
mod scores;
mod screen;
mod shield;
pub(crate) mod suggestions;
pub(crate) mod trace;
pub(crate) mod units;

pub(crate) use screen::{Screen, style};
pub(crate) use shield::{JsonForLogs, Shield};
