//! `promptmgr import`

use std::path::PathBuf;

use super::{Context, Exit};
use crate::error::Result;
use crate::import::import_promptfoo;
use crate::render;
use crate::scaffold::written::Written;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Write a config and cases from a promptfoo config; --config names the new one
    Promptfoo {
        /// The promptfoo config, in YAML or JSON
        #[arg(value_name = "CONFIG")]
        source: PathBuf,
        /// The folder for the cases and the generated code [default: evals/imported]
        #[arg(long, value_name = "FOLDER")]
        into: Option<PathBuf>,
    },
}

pub(super) fn run(Command::Promptfoo { source, into }: &Command, context: &mut Context) -> Result<Exit> {
    let imported = import_promptfoo(source, context.config.as_deref(), into.as_deref())?;
    let written: Vec<_> = imported.files.iter().map(|path| (Written::Created, path.clone())).collect();
    context.list_written(&written);
    render::import::print(&mut context.out, &imported, context.config.as_deref());
    Ok(Exit::Done)
}
