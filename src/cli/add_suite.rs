//! `promptmgr add-suite`

use super::init::own_suite::{self, OwnSuiteFlags};
use super::{Context, Exit};
use crate::error::Result;
use crate::scaffold::add_suite::NewSuite;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The new suite's id: lowercase letters, digits, - and _
    id: String,
    #[command(flatten)]
    own: OwnSuiteFlags,
    /// The suite whose tools, models, schema and assertions it takes [default: the first]
    #[arg(long, value_name = "ID", conflicts_with_all = own_suite::FLAGS)]
    from_suite: Option<String>,
    /// Its prompt's folder under prompts/ [default: the suite's id]
    #[arg(long, value_name = "ID", conflicts_with_all = own_suite::FLAGS)]
    prompt_id: Option<String>,
    /// Replace a suite of this id, and files that exist
    #[arg(long)]
    force: bool,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let Args { id, from_suite, prompt_id, force, own } = args;
    if let Some(wanted) = own.wanted(Some(id), *force) {
        let added = context.project()?.add_own_suite(&wanted, &mut context.found)?;
        own_suite::print(&added, context);
        return Ok(Exit::Done);
    }
    let new = NewSuite { id, prompt_id: prompt_id.as_deref(), template: from_suite.as_deref(), force: *force };
    let written = context.project()?.add_suite(&new)?;
    context.list_written(&written);
    context.out.hint(&format!(
        "write the prompt, fit the copied checks and tools to it, then add cases with `promptmgr add-case {id}`"
    ));
    Ok(Exit::Done)
}
