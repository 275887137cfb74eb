//! `promptmgr diff`

use std::path::PathBuf;

use super::{Context, Exit, Format};
use crate::error::Result;
use crate::gate::Comparison;
use crate::render;
use crate::report::Report;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The earlier report
    #[arg(long, value_name = "FILE")]
    baseline: PathBuf,
    /// The later report
    #[arg(long, value_name = "FILE")]
    candidate: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let project = context.project_if_any()?;
    let (baseline, candidate) = (Report::open(&args.baseline)?, Report::open(&args.candidate)?);
    let dataset = project.and_then(|project| Some(project.dataset(project.suite(candidate.suite_id()).ok()?)));
    let mut comparison = Comparison::new(&baseline, &candidate, dataset);
    comparison.details = candidate.cases(&comparison.wants_details())?;
    match args.format {
        Format::Json => context.json(&comparison),
        Format::Text => render::comparison::print(&mut context.out, &comparison, None),
    }
    Ok(Exit::Done)
}
