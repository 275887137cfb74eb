//! `promptmgr compare`

use std::path::PathBuf;

use serde_json::json;

use super::run_flags::{Cases, Passes};
use super::views::Layout;
use super::{Context, Exit, context};
use crate::error::Result;
use crate::explain::compare::{self, TargetChoice};
use crate::report::Mask;
use crate::run::RunOptions;
use crate::{files, render};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    cases: Cases,
    /// A model to run; may be repeated [default: each of the suite's, unless versions are compared]
    #[arg(long = "target", value_name = "PROVIDER:MODEL", value_parser = target)]
    targets: Vec<TargetChoice>,
    /// A version of the prompt to run; may be repeated [default: the current one]
    #[arg(long = "prompt-version", value_name = "VERSION", value_delimiter = ',')]
    versions: Vec<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Layout,
    /// Also write one self-contained page, with a plot of cost against quality
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    passes: Passes,
}

/// A model's own name may have a colon, as Ollama's do.
fn target(text: &str) -> Result<TargetChoice, &'static str> {
    match text.split_once(':') {
        Some(("", _) | (_, "")) => Err("give a provider's id and a model, as in `openai:gpt-6-luna`"),
        Some((provider, model)) => Ok((provider.to_owned(), Some(model.to_owned()))),
        None => Ok((text.to_owned(), None)),
    }
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let project = context.unchecked_project()?;
    let options = RunOptions { selection: args.cases.selection(), ..args.passes.options() };
    let mut suites = Vec::new();
    let named = context.found.take(project.suites(args.cases.suite.as_deref())).unwrap_or_default();
    for suite in &named {
        let choices = (args.targets.as_slice(), args.versions.as_slice());
        suites.push(compare::plan(&project, &named, suite, choices, &options, &mut context.found).await);
    }
    context.found.errors.extend(args.html.as_ref().and_then(|path| project.check_output(path).err()));
    context.checked(())?;
    if options.is_dry {
        // The judge holds all but one of them against that one.
        let plans = suites.iter().flat_map(|plans| plans.iter().enumerate());
        // All are held against the best, and once more if the judge then prefers another.
        let forecasts = plans.map(|(position, plan)| plan.forecast_with_comparisons(&project, 2 * position.min(1)));
        return context.forecast(forecasts, args.format == Layout::Json);
    }

    let control = context::control();
    let shield = context.out.shield();
    let mut exit = Exit::Done;
    let mut all = Vec::new();
    for plans in suites {
        let Some(comparison) = compare::compare(&project, plans, &control).await else { continue };
        match args.format {
            Layout::Text => {
                if !all.is_empty() {
                    context.out.line("");
                }
                render::comparison::print(&mut context.out, &comparison);
            }
            Layout::Markdown => {
                context.data(|out| out.write_all(render::comparison::markdown(&comparison, shield).as_bytes()))
            }
            Layout::Json => {}
        }
        context.found.warnings.extend(comparison.warnings.iter().cloned());
        for error in &comparison.errors {
            exit = exit.max(context.fail(error));
        }
        all.push(comparison);
        if exit == Exit::Interrupted || (exit == Exit::Inconclusive && options.is_budget_spent()) {
            break;
        }
    }
    if let Some(path) = &args.html {
        files::write_with(path, |out| render::comparison::html(out, &all, shield))?;
    }
    if shield.masks {
        for case in all.iter_mut().flat_map(|comparison| &mut comparison.differences) {
            case.case_id.mask();
        }
        let columns = all.iter_mut().flat_map(|comparison| &mut comparison.columns);
        for gap in columns.flat_map(|column| &mut column.scores_against_best) {
            gap.fell_most.mask();
        }
    }
    match (args.format, all.as_slice()) {
        (Layout::Json, [one]) if !args.cases.spans_suites(&project) => context.json(one),
        (Layout::Json, _) => context.json(&json!({ "suites": all })),
        _ => {}
    }
    Ok(exit)
}
