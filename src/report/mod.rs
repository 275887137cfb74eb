//! The report format, and the diff of two reports.
//!
//! A report is one JSON object with PromptManager's keys, and ours beside them. It may be larger than
//! memory, so a [`Report`] holds its head and a [`Brief`] of each case, and reads the rest on demand.

mod case;
mod diff;
mod head;
mod mask;
mod read;
mod sample;
mod write;

pub use case::Status;
pub(crate) use case::{Brief, CaseReport, Graded};
pub use diff::{Change, Diff, diff_runs};
pub use head::Summary;
pub(crate) use head::{Head, Producer, PromptRecord, Settings, timestamp};
pub(crate) use mask::Mask;
pub use read::Report;
pub(crate) use sample::{Outcome, Said, Sample, Tally};
pub(crate) use write::write;
