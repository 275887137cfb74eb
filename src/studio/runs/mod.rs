//! The project's reports, the labels of their answers, and the run that the studio has started.

mod case;
mod comparison;
mod labelling;
pub(super) mod progress;
mod reports;
mod started;
mod suites;
mod summary;

pub(super) use case::{CaseDetail, CaseInRun, past_case, why_no_thread};
pub(super) use comparison::RunComparison;
pub(super) use labelling::{AnswerLabels, LabelEdit, LabellingSheet};
pub(super) use progress::Progress;
pub(super) use started::RunOrder;
pub(super) use suites::{GateVerdict, SuiteView};
pub(super) use summary::{RunCases, RunOutline};
