//! Running a suite from a Rust program.

use super::{Control, RunOptions, plan};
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
    let mut finished = plan.run(&project, &Control::default()).await?;
    // A program has no terminal on which the run's own warnings would appear.
    finished.report.head.warnings.extend(finished.warnings.iter().map(Problem::headline));
    finished.into_report()
}
