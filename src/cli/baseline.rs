//! `promptmgr baseline save`

use std::num::NonZeroU32;
use std::path::PathBuf;

use serde_json::json;

use super::run_flags::Choice;
use super::{Context, Exit, Format, context};
use crate::error::{Problem, Result, shown};
use crate::gate::{self, SAVED_SAMPLES, Saved};
use crate::render;
use crate::run::{self, report_in};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Run each case three times, and keep the outcomes in a file to commit
    Save {
        #[command(flatten)]
        choice: Choice,
        /// The baseline's file, or over several suites, their folder [default: baselines/, beside the config]
        #[arg(long, value_name = "PATH")]
        out: Option<PathBuf>,
        /// What to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

pub(super) async fn run(Command::Save { choice, out, format }: Command, context: &mut Context) -> Result<Exit> {
    let project = context.unchecked_project()?;
    let mut options = choice.options();
    options.repeat = options.repeat.or(NonZeroU32::new(SAVED_SAMPLES));
    let spans_suites = choice.cases.spans_suites(&project);
    let (place, is_folder) = out.map_or((project.resolve("baselines"), true), |out| (out, spans_suites));
    let plans = run::plan(&project, choice.cases.suite.as_deref(), &options, &mut context.found).await;
    let paths: Vec<_> = plans.iter().map(|plan| report_in(&place, plan.suite_id(), is_folder)).collect();
    if context.found.errors.is_empty() {
        let guard = project.output_guard()?;
        for (plan, path) in plans.iter().zip(&paths) {
            context.found.take(guard.check_place(path).and_then(|()| gate::check_replaceable(path, plan)));
        }
    }
    context.checked(())?;
    if options.is_dry {
        return context.forecast(plans.iter().map(|plan| plan.forecast(&project)), format == Format::Json);
    }

    let control = context::control();
    let mut saved = Vec::new();
    for (plan, path) in plans.into_iter().zip(paths) {
        let suite = plan.suite.clone();
        let finished = plan.run(&project, &control).await?;
        context.found.warnings.extend(finished.warnings.iter().cloned());
        if format == Format::Text {
            if !saved.is_empty() {
                context.out.line("");
            }
            render::run::print(&mut context.out, &finished, &suite.dataset.path)?;
        }
        if let Some(error) = finished.stopped {
            return Err(error);
        }
        let how = gate::save(&finished, &suite, project.config.privacy.redacts(), &path)?;
        if format == Format::Text {
            let same = if how == Saved::Kept { ", which already said the same" } else { "" };
            context.out.line(format!("baseline: {}{same}", context.out.path(&path)));
        }
        let head = finished.report.head;
        if head.summary.samples.pass == 0 && head.measures.scores.is_empty() {
            let problem = Problem::new("no case passes in this baseline, so a gate against it cannot fail");
            context.found.warn(problem.in_file(&path).hint("mend the suite, and save it again"));
        }
        saved.push(json!({"suiteId": head.suite_id, "baseline": shown(&path), "file": how, "summary": head.summary}));
    }
    match (format, saved.as_slice()) {
        (Format::Text, _) => {}
        (Format::Json, [one]) if !spans_suites => context.json(one),
        (Format::Json, _) => context.json(&json!({ "suites": saved })),
    }
    Ok(Exit::Done)
}
