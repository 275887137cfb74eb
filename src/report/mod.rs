//! The report format, and the diff of two reports.
//!
//! A report is one JSON object with PromptManager's keys, and ours beside them. It may be larger than
//! memory, so a [`Report`] holds its head and a [`Brief`] of each case, and reads the rest on demand.

mod brief;
mod case;
mod diff;
mod head;
mod mask;
mod measure_summary;
mod merge;
mod observation;
mod outcome;
mod pairing;
mod preference;
mod read;
mod sample;
mod side;
mod spent;
mod summary;
mod write;

pub(crate) use side::Side;

pub(crate) use brief::{Brief, Content, LabelPool, Labels, Observed};
pub(crate) use case::{CaseReport, Graded};
pub use diff::{Change, Diff, diff_runs};
pub(crate) use diff::{DEFAULT_ALPHA, weigh};
pub(crate) use head::{Head, ShardRecord};
pub(crate) use mask::{Mask, take_secrets_out};
pub(crate) use measure_summary::{Confusion, LabelSummary, MeasureSummary, MeasureTotals, OTHER_LABELS};
pub(crate) use merge::merge;
pub(crate) use observation::{HashedLabel, Measures, Observation};
pub use outcome::Status;
pub(crate) use outcome::{Outcome, Tally};
pub(crate) use pairing::{EditedInput, PairedCase, Standing, first_pairs, is_base_whole, pair};
pub(crate) use preference::{Preference, PreferenceCounts, Ruling};
pub use read::Report;
pub(crate) use read::{Cases, in_folder};
pub(crate) use sample::{AppRecord, CallHeading, Judged, Points, Sample, StoredMessage, ToolRecord};
pub(crate) use spent::Spent;
pub(crate) use summary::Paid;
pub use summary::Summary;
pub(crate) use write::write;
