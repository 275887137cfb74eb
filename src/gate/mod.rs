//! Decides whether a change made a prompt worse. Never prints.

mod baseline;
mod comparison;

pub(crate) use baseline::open_baseline;
pub(crate) use comparison::{Comparison, Decision};
