//! `promptmgr suggest`

use std::path::PathBuf;

use serde::Serialize;

use super::run_flags::Calls;
use super::{Context, Exit, Format, context};
use crate::error::{Problem, Result};
use crate::explain::verify::{self, Verification, VerifyOptions};
use crate::explain::{SuggestOptions, generate_suggestions};
use crate::render::Screen;
use crate::report::{Mask, Report};
use crate::run::past_runs;
use crate::{files, render};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("of_verify")
    .args(["concurrency", "record", "replay", "cache", "max_cost", "max_calls"])
    .multiple(true)
    .requires("verify"))]
pub(super) struct Args {
    /// The report [default: the latest run's]
    #[arg(long, value_name = "FILE")]
    run: Option<PathBuf>,
    /// Take the latest run of this suite
    #[arg(long, value_name = "ID", conflicts_with = "run")]
    suite: Option<String>,
    /// Also write the suggestions to this file, as JSON
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Have a model write them; it is sent the prompt and some failing cases
    #[arg(long)]
    with_ai: bool,
    /// Test each of the model's edits, and offer only those that help and pass the gate
    #[arg(long, requires = "with_ai")]
    verify: bool,
    /// How often --verify may ask for edits, until one holds
    #[arg(long, value_name = "N", default_value_t = 3, requires = "verify", value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Write the best verified edit as the prompt's next version, or into the file in promptPath
    #[arg(long, requires = "verify")]
    apply: bool,
    /// The provider for --with-ai [default: the report's]
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// The model for --with-ai [default: the report's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The most suggestions to give
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    max: u16,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    calls: Calls,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let path = match &args.run {
        Some(path) => Ok(path.clone()),
        None => context.project().and_then(|project| Ok(past_runs::latest_report(&project, args.suite.as_deref())?)),
    };
    if let Some(out) = &args.out {
        if path.as_ref().is_ok_and(|path| files::is_same(out, path)) {
            let problem = Problem::new("the suggestions would replace the report");
            return Err(problem.in_file(out).hint("name another in `--out`").into());
        }
        crate::run::check_output(context.project_if_any()?.as_ref(), out)?;
    }
    let (provider, model) = (args.provider.clone(), args.model.clone());
    let options =
        SuggestOptions { max: args.max.into(), with_ai: args.with_ai, config: context.config.clone(), provider, model };
    if args.verify {
        let result =
            verified(&args, path.ok(), options, context).await.unwrap_or_else(|error| Verification::refused(&error));
        present(&args, &result, &result.warnings, render::suggestions::print_verified, context)?;
        return Ok(if result.is_interrupted { Exit::Interrupted } else { Exit::Done });
    }
    let advice = generate_suggestions(&Report::open(path?)?, options).await?;
    present(&args, &advice, &advice.warnings, render::suggestions::print, context).map(|()| Exit::Done)
}

async fn verified(
    args: &Args,
    path: Option<PathBuf>,
    suggest: SuggestOptions,
    context: &mut Context,
) -> Result<Verification> {
    let project = context.project()?;
    let options = VerifyOptions { suggest, run: args.calls.options(), rounds: args.rounds };
    let report = path.map(Report::open).transpose()?;
    let plan = verify::plan(
        &project,
        args.suite.as_deref(),
        (report.as_ref(), args.run.is_some()),
        &options.run,
        &mut context.found,
    )
    .await;
    let plan = context.found.finish(plan)?;
    context.checked(())?;
    let mut result =
        verify::verify(&project, &plan, report.as_ref().map(Report::path), &options, &context::control()).await;
    if args.apply && !result.is_interrupted {
        result.apply(&project, &plan);
    }
    Ok(result)
}

fn present<T: Serialize>(
    args: &Args,
    advice: &T,
    warnings: &[String],
    print: fn(&mut Screen, &T),
    context: &mut Context,
) -> Result<()> {
    for warning in warnings {
        context.err.warning(&Problem::new(warning));
    }
    let mut json = serde_json::json!(advice);
    if args.verify && context.out.masks {
        json.mask();
    }
    match args.format {
        Format::Json => context.json(&json),
        Format::Text => print(&mut context.out, advice),
    }
    Ok(args.out.iter().try_for_each(|out| files::write_with(out, |file| writeln!(file, "{json:#}")))?)
}
