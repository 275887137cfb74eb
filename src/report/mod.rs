//! The report format, and the diff of two reports.
//!
//! A report is one JSON object with PromptManager's keys, and ours beside them. It may be larger than
//! memory, so a [`Report`] holds its head and a [`Brief`] of each case, and reads the rest on demand.

mod brief;
mod case;
mod diff;
mod head;
mod mask;
mod merge;
mod read;
mod row;
mod sample;
mod side;
mod write;

pub(crate) use side::Side;

pub(crate) use brief::{Brief, Content, LabelPool, Labels, Seen};
pub use case::Status;
pub(crate) use case::{CaseReport, Graded};
pub use diff::{Change, Diff, diff_runs};
pub(crate) use diff::{DEFAULT_ALPHA, weigh};
pub use head::Summary;
pub(crate) use head::{FirstPass, Head, Paid, Producer, PromptRecord, Settings, ShardRecord};
pub(crate) use mask::Mask;
pub(crate) use merge::merge;
pub use read::Report;
pub(crate) use read::{Cases, in_folder};
pub(crate) use row::{EditedInput, Row, Standing, first_pairs, pair};
pub(crate) use sample::{Judged, Outcome, Sample, StoredMessage, Tally, ToolRecord};
pub(crate) use write::write;
