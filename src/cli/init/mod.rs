//! `promptmgr init`

pub(super) mod own_suite;

use std::path::Path;

use self::own_suite::OwnSuiteFlags;
use super::{Context, Exit};
use crate::error::{Problem, Result};
use crate::scaffold::init::{ConfigFormat, init};
use crate::scaffold::own_suite::WantedSuite;
use crate::scaffold::workflow::{self, Replies};

const WORKFLOW_HINT: &str = "set `PROMPTMGR_SOURCE` in the workflow, and add your key as a secret of the repository";

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    own: OwnSuiteFlags,
    /// The id of that prompt's or app's suite [default: the file's name]
    #[arg(long, value_name = "ID", requires = "subject")]
    suite: Option<String>,
    /// Write the GitHub workflow for your own suites, and nothing of the example
    #[arg(long)]
    workflow: bool,
    /// Replace files that exist; with --prompt or --app, never the cases
    #[arg(long)]
    force: bool,
    /// The language of the example's config; json comes with a schema for editors [default: ts]
    #[arg(long, value_enum, value_name = "FORMAT")]
    config_format: Option<ConfigFormat>,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    if let Some(wanted) = args.own.wanted(args.suite.as_deref(), args.force) {
        init_own_suite(args, &wanted, context)?;
    } else if args.workflow {
        let project = context.project()?;
        context.list_written(&[workflow::write(&project.root, Replies::Live, args.force)?]);
        context.out.hint(WORKFLOW_HINT);
    } else {
        context.list_written(&init(Path::new(""), args.config_format.unwrap_or(ConfigFormat::Ts), args.force)?);
        context.out.hint("`promptmgr run --replay` runs the example from its recordings, with no key");
    }
    Ok(Exit::Done)
}

fn init_own_suite(args: &Args, wanted: &WantedSuite, context: &mut Context) -> Result<()> {
    if args.config_format == Some(ConfigFormat::Ts) {
        let problem = Problem::new("`--prompt` and `--app` write a config in JSON");
        return Err(problem.hint("leave out `--config-format`").into());
    }
    let folder = Path::new("");
    let mut suite = crate::scaffold::own_suite::init(folder, wanted, &mut context.found)?;
    if args.workflow {
        suite.written.push(workflow::write(folder, Replies::Live, args.force)?);
    }
    own_suite::print(&suite, context);
    let offer = "`promptmgr init --workflow` has GitHub run that gate on each pull request";
    context.out.hint(if args.workflow { WORKFLOW_HINT } else { offer });
    Ok(())
}
