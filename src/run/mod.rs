//! Schedules samples, journals their results and emits [`RunEvent`]s. Never prints.
//!
//! [`plan`] checks everything before the first paid call. Each [`Plan`] then becomes a [`Run`], which
//! draws samples into a journal and writes its report from there.

pub(crate) mod accept;
mod chat;
mod connect;
mod event;
mod finished;
mod forecast;
mod grading;
pub(crate) mod history;
mod journal;
mod judge;
mod lab;
mod opening;
mod options;
mod plan;
mod rehearsal;
mod resume;
mod sampler;
mod schedule;
mod sides;
mod suite_run;
mod variant;

pub(crate) use chat::Chat;
pub(crate) use event::{Control, RunEvent};
pub(crate) use finished::Finished;
pub(crate) use forecast::Forecast;
pub(crate) use lab::{Lab, Leavings};
pub(crate) use options::ReplySource;
pub use options::RunOptions;
pub(crate) use plan::{Plan, Purpose, plan, plan_some, report_in};
pub(crate) use rehearsal::Rehearsal;
pub(crate) use sampler::Sampler;
pub(crate) use schedule::schedule;
pub(crate) use suite_run::{Job, Run};
pub(crate) use variant::Alteration;

use crate::error::{Diagnostics, Problem, Result};
use crate::project::Project;
use crate::report::Report;

/// Runs one suite of a project, and writes its report.
///
/// Failing cases are no error: the report has them. An error lists every problem in the project's
/// files, or says why the run stopped, in which case the finished cases are saved as a partial report.
///
/// ```no_run
/// use promptmgr::{RunOptions, run_suite};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let report = run_suite("customer-email-parser", RunOptions::new().replay().tag("smoke")).await?;
/// println!("{} of {} passed", report.summary().pass, report.summary().total);
/// # Ok(()) }
/// ```
pub async fn run_suite(suite_id: &str, options: RunOptions) -> Result<Report> {
    let mut found = Diagnostics::default();
    let project = Project::load(options.config.as_deref(), &mut found);
    let plans = match &project {
        Some(project) => plan(project, Some(suite_id), &options, &mut found).await,
        None => Vec::new(),
    };
    let project = found.finish(project)?;
    let plan = plans.into_iter().next().ok_or_else(|| Problem::new("there are no cases to run"))?;
    let finished = plan.run(&project, &Control::default()).await?;
    finished.stopped.map_or(Ok(finished.report), Err)
}
