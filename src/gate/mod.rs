//! Decides whether a change made a prompt worse. Never prints.
//!
//! [`prepare`] checks everything before the first paid call, and sets up a [`Contest`] for each suite that
//! has to run. Holding one draws its samples and gives a [`Verdict`], which is all that views need.

mod blamed;
mod contest;
mod detail;
mod draws;
mod first_pass;
mod kept;
mod last;
mod library;
mod options;
mod prepare;
mod procedure;
mod save;
mod shifts;
mod stored;
mod verdict;

pub(crate) use blamed::{Blamed, Cause, Hunk, SettingChange};
pub(crate) use contest::Contest;
pub(crate) use detail::{Depth, Listed, MAX_DRAWN, MAX_WITH_CONVERSATIONS};
pub(crate) use last::LastGate;
pub use library::{Judgement, gate_suite};
pub(crate) use options::{Against, FailOn, GateOptions, Rule};
pub(crate) use prepare::prepare;
pub(crate) use procedure::{Broad, Provenance, Shift};
pub(crate) use save::{SAVED_SAMPLES, Saved, check_replaceable, save};
pub(crate) use stored::open_candidate;
pub(crate) use verdict::{Decision, Origin, Review, Spent, Verdict};
