//! `promptmgr flaky`

use serde_json::json;

use super::{Context, Exit, Format};
use crate::error::Result;
use crate::history::FlakyCases;
use crate::render;
use crate::report::Mask;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite [default: all of them]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let project = context.project()?;
    let mut all = Vec::new();
    for suite in project.suites(args.suite.as_deref())? {
        let mut found = FlakyCases::find(&project, suite)?;
        if args.format == Format::Text {
            render::flaky::print(&mut context.out, &found, &project.resolve(&suite.dataset_path));
        } else if context.out.masks {
            found.cases.iter_mut().for_each(|case| case.case_id.mask());
        }
        all.push(found);
    }
    match (args.format, all.as_slice()) {
        (Format::Json, [one]) => context.json(one),
        (Format::Json, _) => context.json(&json!({ "suites": all })),
        (Format::Text, _) if all.iter().any(|found| !found.cases.is_empty()) => {
            context.out.hint("make such a case's input or checks clearer, or give it a `knownFailure`");
        }
        (Format::Text, _) if all.iter().all(|found| found.runs == 0) => {
            context.out.hint("`run` and `ci` are remembered, unless they have `--record`, `--replay` or `--cache`");
        }
        (Format::Text, _) => {}
    }
    Ok(Exit::Done)
}
