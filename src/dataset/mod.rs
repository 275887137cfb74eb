//! A suite's cases, in any of the formats that people keep them in.
//!
//! Every format gives [`Row`]s, and a [`Case`] is made from a row in one way. JSON Lines are read as a
//! stream, so that their size does not matter. The other formats are read once, and kept.

mod attachment;
mod case;
mod columns;
mod delimited;
mod edit;
mod export_names;
mod file;
mod format;
mod habits;
mod input_files;
mod labelled;
mod lines;
mod list;
mod number;
mod own_names;
mod row;
mod row_reader;
mod selection;
mod sheet;
mod source;
mod survey;
mod table;
mod tally;
mod turns;

pub(crate) use case::{Case, CaseKey};
pub(crate) use columns::Fields;
pub(crate) use edit::{Edit, EditedPart, NewRow};
pub(crate) use file::Dataset;
pub(crate) use habits::habit_in_rubric;
pub(crate) use input_files::IgnoredAmong;
pub(crate) use labelled::{GivenLabel, LabelledAnswer};
pub(crate) use own_names::OwnNames;
pub(crate) use row::Row;
pub(crate) use selection::{Selection, Shard};
pub(crate) use source::{Destination, OfferedRow, Origin};
pub(crate) use survey::{MAX_DISTINCT_NAMES, Needs, Rules, personal_data_warning};
pub(crate) use tally::Tally;
pub(crate) use turns::{TurnMistake, read_turns, unsent_key};
