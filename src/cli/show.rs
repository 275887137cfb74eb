//! `promptmgr show`

use std::path::PathBuf;

use super::{Context, Exit, Format};
use crate::error::Result;
use crate::render;
use crate::report::Report;
use crate::run::past_runs;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The case's id, or its hash from a report
    case: String,
    /// The suite, where several have a case of this id [default: the one run last]
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    suite: Option<String>,
    /// Read this report, masked as it is [default: the latest run that had the case, unmasked]
    #[arg(long, value_name = "FILE")]
    run: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let past = match &args.run {
        Some(path) => past_runs::case_in(Report::open(path)?, &args.case)?,
        None => past_runs::latest_case(&context.project()?, args.suite.as_deref(), &args.case)?,
    };
    context.out.masks = false;
    match args.format {
        Format::Json => context.json(&past),
        Format::Text => render::conversation::print(&mut context.out, &past),
    }
    Ok(Exit::Done)
}
