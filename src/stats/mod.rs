//! Tests and intervals for pass rates, scores and labels. Pure.

mod agreement;
mod bet;
mod evidence;
mod mean;
mod paired;
mod rate;

pub(crate) use agreement::{kappa, rank_correlation};
pub(crate) use bet::{Bet, Harm};
pub(crate) use evidence::{BEST_PAIR, evidence_of_a_fall};
pub(crate) use mean::{Moments, PairedMeans, sign_flip_test};
pub(crate) use paired::Paired;
pub(crate) use rate::{Interval, Rate};

/// The normal quantile of a two-sided 95% interval.
const Z_95: f64 = 1.959_963_984_540_054;
/// The normal quantile of 90% power. A drop that has to pass two such tests passes four times in five.
pub(crate) const Z_POWER: f64 = 1.2816;
