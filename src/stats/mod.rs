//! Tests and intervals for pass rates. Pure.

mod evidence;
mod paired;
mod rate;

pub(crate) use evidence::{BEST_PAIR, evidence_of_a_fall};
pub(crate) use paired::Paired;
pub(crate) use rate::{Interval, Rate};

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;
