//! `promptmgr diff`

use std::path::PathBuf;

use super::views::{Layout, Views};
use super::{Context, Exit};
use crate::error::Result;
use crate::render::review::terminal;
use crate::report::Report;
use crate::review::{Review, SuiteReview};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier report
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// The later report
    #[arg(long, value_name = "FILE")]
    candidate: PathBuf,
    #[command(flatten)]
    views: Views,
}

pub(super) fn run(Args { baseline, candidate, views }: &Args, context: &mut Context) -> Result<Exit> {
    let project = context.project_if_any()?;
    let reports = context.found.take(Report::open(baseline)).zip(context.found.take(Report::open(candidate)));
    let mut files_in_use = vec![baseline.clone(), candidate.clone()];
    if let Some(project) = &project {
        files_in_use.extend(project.sources()?);
    }
    views.check(project.as_ref(), &files_in_use, context);
    let (baseline, candidate) = context.found.finish(reports)?;
    let review = Review::of_one(SuiteReview::of_diff(&baseline, &candidate, project.as_ref(), views.depth())?);
    if views.format == Layout::Text {
        terminal::print_suite(&mut context.out, &review.suites[0]);
        terminal::print_end(&mut context.out, &review);
    }
    views.print(&review, context);
    views.publish(&review, context)?;
    Ok(Exit::Done)
}
