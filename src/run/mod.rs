//! Draws samples, journals them and emits [`RunEvent`]s. Never prints.
//!
//! [`plan`] checks everything before the first paid call. A [`Plan`] holds a [`Sampler`], which has a subject answer
//! a case and grades the answer. Every sample is drawn through one executor: for a [`SuiteRun`] it keeps a journal,
//! from which the report is written, and for an [`Experiment`] or a [`Rehearsal`] it keeps none.

pub(crate) mod accept;
mod answer_comparison;
mod app_assembly;
mod assembly;
mod batches;
pub(crate) mod calibration;
mod chat;
mod connect;
mod consultation;
mod event;
mod executor;
mod experiment;
mod finished;
mod forecast;
mod grading;
mod journal;
mod journal_index;
mod judge;
mod library;
mod limits;
mod options;
mod outputs;
mod paced_model;
pub(crate) mod past_runs;
mod plan;
mod planner;
mod preference;
mod rehearsal;
mod remembering;
mod resume;
mod sampler;
mod schedule;
mod suite_run;
mod tool_loader;
mod totals;
mod variant;

pub(crate) use answer_comparison::AnswerComparison;
pub(crate) use chat::Chat;
pub(crate) use event::{Control, RunEvent};
pub(crate) use executor::{Job, release};
pub(crate) use experiment::Experiment;
pub(crate) use finished::Finished;
pub(crate) use forecast::Forecast;
pub(crate) use journal::JournalledAnswers;
pub use library::run_suite;
pub(crate) use options::ReplySource;
pub use options::RunOptions;
pub(crate) use outputs::{check_output, refuse_stored_results};
pub(crate) use plan::{Plan, Purpose};
pub(crate) use planner::{BasePlanner, plan, plan_some, report_in};
pub(crate) use rehearsal::Rehearsal;
pub(crate) use sampler::Sampler;
pub(crate) use schedule::schedule;
pub(crate) use suite_run::SuiteRun;
pub(crate) use variant::RevertibleChange;
