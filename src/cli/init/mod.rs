//! `promptmgr init`

use std::path::Path;

use super::{Context, Exit};
use crate::error::Result;
use crate::scaffold::init::{ConfigFormat, init};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    /// The config's language; json comes with a schema for editors
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "ts")]
    config_format: ConfigFormat,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    context.list_written(&init(Path::new(""), args.config_format, args.force)?);
    context.out.hint("`promptmgr run --replay` runs the example from its recordings, with no key");
    Ok(Exit::Done)
}
