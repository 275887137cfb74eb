//! `promptmgr run`

use super::run_flags::RunFlags;
use super::views::{Layout, Views};
use super::{Context, Exit, context};
use crate::error::{Problem, Result};
use crate::gate::{Decision, Review, Verdict};
use crate::project::Shard;
use crate::render;
use crate::run::{self, Finished};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    flags: RunFlags,
    /// Run only part I of N, for `merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    views: Views,
}

pub(super) async fn run(Args { flags, shard, views }: Args, context: &mut Context) -> Result<Exit> {
    let project = context.unchecked_project()?;
    let (suite, mut options) = (flags.choice.suite.as_deref(), flags.options(context));
    options.selection.shard = shard;
    let plans = run::plan(&project, suite, &options, &mut context.found).await;
    views.check(&plans.iter().map(|plan| plan.out.clone()).chain(project.sources()).collect::<Vec<_>>(), context);
    let mut review = Review::new(flags.choice.spans_suites(&project));
    review.warnings.clone_from(&context.found.warnings);
    context.checked(())?;

    let (control, mut exit, mut runs) = (context::control(), Exit::Done, Vec::new());
    for plan in plans {
        if exit >= Exit::CouldNotRun {
            review.not_reached.push(plan.sampler.suite.config.id);
            continue;
        }
        let (mut verdict, dataset) = (Verdict::of_plan(&plan, &project), plan.sampler.suite.dataset.path.clone());
        match plan.run(&project, &control).await {
            Ok(finished) => {
                if views.format == Layout::Text {
                    runs.last().into_iter().for_each(|_| context.out.line(""));
                    render::run::print(&mut context.out, &finished, &dataset)?;
                }
                verdict = Verdict::of_run(&finished, &project, views.go_beyond_plain().then(|| views.depth()))?;
                runs.push(finished);
            }
            Err(error) => verdict.stopped = Some(error),
        }
        flags.fail_under.into_iter().for_each(|percentage| verdict.require(percentage));
        exit = exit.max(context.conclude(&verdict)).max(report_shortfall(&verdict, context));
        review.verdicts.push(verdict);
    }
    match views.format {
        Layout::Json => print_reports(&runs, review.spans_suites, context),
        Layout::Text | Layout::Markdown => views.print(&review, context),
    }
    views.publish(&review, context)?;
    Ok(exit)
}

fn report_shortfall(verdict: &Verdict, context: &mut Context) -> Exit {
    let Some((threshold, decision)) = verdict.shortfall else { return Exit::Done };
    let head = &verdict.candidate;
    let problem =
        Problem::new(format!("{}: {}", head.suite_id, render::run::shortfall(head.summary.samples, threshold)));
    if decision == Decision::Inconclusive {
        context.err.error(&problem.hint("the samples that were lost to an outage could make it up; run again"));
        return Exit::Inconclusive;
    }
    context.err.error(&problem);
    Exit::Regression
}

fn print_reports(runs: &[Finished], spans_suites: bool, context: &mut Context) {
    context.json_with(|out| {
        if !spans_suites {
            return runs.iter().try_for_each(|finished| finished.write_report(out));
        }
        out.write_all(b"{\"suites\": [\n")?;
        for (index, finished) in runs.iter().enumerate() {
            out.write_all(if index == 0 { b"" } else { b"," })?;
            finished.write_report(out)?;
        }
        out.write_all(b"]}\n")
    });
}
