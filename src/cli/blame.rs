//! `promptmgr blame`

use std::path::PathBuf;

use serde_json::json;

use super::run_flags::{Calls, Model};
use super::{Context, Exit, Format, context};
use crate::error::Result;
use crate::explain::blame::{self, BlameOptions, Since};
use crate::gate::Against;
use crate::render;
use crate::render::review::digest::LastVerdict;
use crate::report::Mask;
use crate::run::RunOptions;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The suite [default: each that has one of the cases]
    #[arg(long, value_name = "ID")]
    suite: Option<String>,
    /// A case that has regressed; may be repeated [default: the last gate's regressions]
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Explain the fall of this score [default: the one that the last gate found, if no case regressed]
    #[arg(long, value_name = "NAME")]
    score: Option<String>,
    /// The old version of the prompt [default: the last gate's old side, else the version before]
    #[arg(long, value_name = "VERSION", group = "old")]
    from: Option<String>,
    /// The new version of the prompt [default: the last gate's, else the current one]
    #[arg(long, value_name = "VERSION", alias = "prompt-version")]
    to: Option<String>,
    /// Take the old side from git, with its code, model, parameters and tools
    #[arg(long, value_name = "REF", group = "old", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// Take the old side from a stored report, or over several suites, from their folder
    #[arg(long, value_name = "PATH", group = "old")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    model: Model,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    calls: Calls,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let Args { suite, cases, score, from, to, base, baseline, model: Model { provider, model }, format, calls } = args;
    let project = context.unchecked_project()?;
    let against = base.map(|name| Against::Base(Some(name))).or(baseline.map(Against::Baseline));
    let since = from.map(Since::Version).or(against.map(Since::Gate));
    let options = BlameOptions {
        suite,
        cases,
        score,
        since,
        run: RunOptions { provider, model, prompt_version: to, ..calls.options() },
    };
    let suites = blame::prepare(&project, &options, &mut context.found).await;
    context.checked(())?;

    let control = context::control();
    let mut exit = Exit::Done;
    let mut all = Vec::new();
    for sides in &suites {
        let mut found = sides.blame(&project, &control).await;
        if format == Format::Text {
            if !all.is_empty() {
                context.out.line("");
            }
            render::blame::print(&mut context.out, &found);
        }
        context.found.warnings.append(&mut found.warnings);
        if let Some(error) = &found.stopped {
            exit = exit.max(context.fail(error));
        }
        // Lines that were found against some other old side would not explain the last verdict.
        if options.since.is_none() && options.run.prompt_version.is_none() {
            context.found.warnings.extend(LastVerdict::add_blame(&project, &found.suite_id, &found.cases).err());
        }
        if context.out.masks {
            found.cases.mask();
        }
        all.push(found);
        if exit.stops_later_suites(options.run.is_budget_spent()) {
            break;
        }
    }
    match (format, all.as_slice()) {
        (Format::Text, []) => {
            context.out.line("The last gate named no case as regressed, and no score that can be blamed.")
        }
        (Format::Text, _) => {}
        (Format::Json, _) if options.suite.is_none() && project.config.suites.len() > 1 => {
            context.json(&json!({ "suites": all }))
        }
        (Format::Json, []) => context.json(&json!({"cases": []})),
        (Format::Json, [one, ..]) => context.json(one),
    }
    Ok(exit)
}
