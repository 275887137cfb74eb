//! `promptmgr coverage`

use std::path::PathBuf;

use serde_json::json;

use super::run_flags::{Calls, Cases, Model};
use super::{Context, Exit, Format, context};
use crate::error::Result;
use crate::explain::coverage;
use crate::report::Mask;
use crate::run::{self, RunOptions};
use crate::{files, render};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    cases: Cases,
    #[command(flatten)]
    model: Model,
    /// The prompt's version [default: the one that meta.json pins, else the highest]
    #[arg(long, value_name = "VERSION")]
    prompt_version: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    calls: Calls,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let Args { cases, model: Model { provider, model }, prompt_version, format, html, calls } = args;
    let project = context.unchecked_project()?;
    let options = RunOptions {
        provider,
        model,
        prompt_version,
        selection: cases.selection(),
        is_experiment: true,
        ..calls.options()
    };
    let plans = run::plan(&project, cases.suite.as_deref(), &options, &mut context.found).await;
    context.found.errors.extend(plans.iter().filter_map(|plan| coverage::check(plan).err()));
    context.found.errors.extend(html.as_ref().and_then(|path| project.check_output(path).err()));
    context.checked(())?;

    let control = context::control();
    let mut exit = Exit::Done;
    let mut all = Vec::new();
    for plan in &plans {
        let mut found = coverage::measure(plan, &control).await?;
        if format == Format::Text && found.passing_cases > 0 {
            if !all.is_empty() {
                context.out.line("");
            }
            render::coverage::print(&mut context.out, &found);
        }
        context.found.warnings.append(&mut found.warnings);
        if let Some(error) = &found.stopped {
            exit = exit.max(context.fail(&error.clone().about(&found.suite_id)));
        }
        all.push(found);
        if exit == Exit::Interrupted || (exit == Exit::Inconclusive && options.is_budget_spent()) {
            break;
        }
    }
    if let Some(path) = &html {
        files::write_with(path, |out| render::coverage::html(out, &all, context.out.shield()))?;
    }
    if context.out.masks {
        all.mask();
    }
    match (format, all.as_slice()) {
        (Format::Text, _) => {}
        (Format::Json, [one]) if !cases.spans_suites(&project) => context.json(one),
        (Format::Json, _) => context.json(&json!({ "suites": all })),
    }
    Ok(exit)
}
