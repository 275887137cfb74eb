//! `promptmgr ci`

use std::path::PathBuf;

use super::run_flags::RunFlags;
use super::{Context, Exit, Format, context};
use crate::error::Result;
use crate::gate::{Comparison, Decision, open_baseline};
use crate::render;
use crate::run::report_in;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    flags: RunFlags,
    /// The report to compare with, or over several suites, their folder
    #[arg(long, value_name = "PATH")]
    baseline: PathBuf,
    /// How to decide; strict blocks on any case whose status fell
    #[arg(long, value_parser = ["strict"])]
    gate: Option<String>,
    /// Exit 1 on a regression (the default)
    #[arg(long, overrides_with = "no_fail_on_regression")]
    fail_on_regression: bool,
    /// Report a regression, but exit 0
    #[arg(long)]
    no_fail_on_regression: bool,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.unchecked_project()?;
    let mut pairs = Vec::new();
    for plan in args.flags.plan(&project, context).await {
        let path = report_in(&args.baseline, &plan.sampler.suite.config.id, args.flags.spans_suites(&project));
        pairs.extend(context.found.take(open_baseline(&path, &plan)).map(|baseline| (baseline, plan)));
    }
    let pairs = context.checked(pairs)?;
    let (control, mut exit) = (context::control(), Exit::Done);
    for (baseline, plan) in pairs {
        let dataset = plan.sampler.suite.dataset.clone();
        let finished = plan.run(&project, &control).await?;
        if let Some(error) = finished.stopped {
            return Err(error);
        }
        let mut comparison = Comparison::new(&baseline, &finished.report, Some(dataset));
        let wanted = comparison.wants_details();
        let cases = finished.cases(|key, _| wanted.contains(&key)).flatten();
        comparison.details = cases.map(|case| (case.report.hashed_case_id, case.report)).collect();
        match args.format {
            Format::Json => context.json(&comparison),
            Format::Text => {
                render::comparison::print(&mut context.out, &comparison, Some(comparison.decision()));
                render::run::footer(&mut context.out, &finished);
            }
        }
        exit = exit.max(args.flags.conclude(&finished, context)).max(match comparison.decision() {
            Decision::Fail if !args.no_fail_on_regression => Exit::Regression,
            Decision::Inconclusive => Exit::Inconclusive,
            _ => Exit::Done,
        });
    }
    Ok(exit)
}
