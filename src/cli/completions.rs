//! `promptmgr completions`

use super::{Context, Exit};
use crate::error::Result;

#[derive(clap::Args)]
pub(super) struct Args {
    shell: clap_complete::Shell,
}

pub(super) fn run(args: &Args, mut command: clap::Command, context: &mut Context) -> Result<Exit> {
    // The generator panics on a failed write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "promptmgr", &mut script);
    context.data(|out| out.write_all(&script));
    Ok(Exit::Done)
}
