//! Decides whether a change made a suite worse. Never prints.
//!
//! The gate is a pipeline, and each stage hands a value to the next:
//!
//! 1. [`prepare`] selects the suites that the change can affect, checks everything before the first paid call, and
//!    gives a [`SuiteGate`] for each.
//! 2. `base_pass` and `first_pass` get each side's first samples, and pair them by case. Most gates leave the base's open.
//! 3. `procedure` asks the base about what fails, and draws more samples of what looks worse, until it is confirmed or cleared.
//! 4. `review` decides on the results. `pipeline` takes one suite through these stages, and [`Gate`] all of them.

mod affected;
mod all_suites;
mod base_cache;
mod base_pass;
mod base_side;
mod borrowed;
mod edited_cases;
mod first_pass;
mod incomplete_base;
mod last;
mod library;
mod lost_tags;
mod moved_cases;
mod notes;
mod options;
mod pipeline;
mod prepare;
mod procedure;
mod runs;
mod save;
mod silent_app;
mod stored;
mod suite_gate;
mod unread_scores;
mod waves;

pub(crate) use all_suites::Gate;
pub(crate) use last::LastGate;
pub use library::{Judgement, gate_suite};
pub(crate) use options::{Against, BasePass, GateOptions};
pub(crate) use prepare::prepare;
pub(crate) use save::{SAVED_SAMPLES, Saved, check_replaceable, save};
pub(crate) use stored::open_candidate;
pub(crate) use suite_gate::SuiteGate;
