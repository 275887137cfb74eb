//! `promptmgr doctor`

use super::{Context, Exit, Format};
use crate::error::Result;
use crate::project::doctor::Checkup;
use crate::render::Screen;
use crate::render::style::{BAD, GOOD, STRONG, UNSURE, paint};
use crate::text::count;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite [default: every suite]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(args: &Args, context: &mut Context) -> Result<Exit> {
    let checkup = match context.unchecked_project() {
        Ok(project) => project.check_up(args.suite.as_deref(), &mut context.found).await,
        Err(error) => {
            context.found.take::<()>(Err(error));
            Checkup::default()
        }
    };
    match args.format {
        Format::Text => print(&mut context.out, &checkup),
        Format::Json => {
            let mut json = serde_json::json!({"errors": context.found.errors, "warnings": context.found.warnings});
            crate::redact::value(&mut json);
            json["ok"] = context.found.errors.is_empty().into();
            json["suites"] = serde_json::json!(checkup.suites);
            json["providers"] = serde_json::json!(checkup.providers);
            json["sandbox"] = serde_json::json!(checkup.sandbox);
            context.json(&json);
        }
    }
    context.out.flush();
    context.checked(Exit::Done)
}

fn print(out: &mut Screen, checkup: &Checkup) {
    let ok = paint(GOOD, "ok     ");
    for suite in &checkup.suites {
        let name = paint(STRONG, out.text(&suite.id));
        match &suite.prompt_version {
            Some(version) => {
                let (cases, tools) = (count(suite.cases, "case"), count(suite.tools, "tool"));
                let parts = match version.as_str() {
                    _ if suite.is_app => format!("an app, which was not started, {cases}"),
                    "" => format!("a prompt, {cases}, {tools}"),
                    _ => format!("prompt v{version}, {cases}, {tools}"),
                };
                out.line(format!("{ok} suite {name}: {parts}"));
            }
            None => out.line(format!("{} suite {name}", paint(BAD, "broken "))),
        }
    }
    for provider in &checkup.providers {
        let name = paint(STRONG, out.text(&provider.id));
        match &provider.needs {
            None => out.line(format!("{ok} provider {name}: set up, and not contacted")),
            Some(remedy) => out.line(format!("{} provider {name}: {}", paint(UNSURE, "unready"), out.text(remedy))),
        }
    }
    if let Some(sandbox) = checkup.sandbox {
        out.line(format!("{ok} sandbox: {}", sandbox.describe()));
    }
}
