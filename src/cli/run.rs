//! `promptmgr run`

use super::run_flags::RunFlags;
use super::views::{Layout, Views};
use super::{Context, Exit, context};
use crate::dataset::Shard;
use crate::error::{Error, Problem, Result};
use crate::gate::{Decision, Review, Verdict};
use crate::project::Project;
use crate::project::watch::Watch;
use crate::render;
use crate::run::{self, Control, Finished, ReplySource, RunOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run again whenever one of the suite's files is saved; implies --cache
    #[arg(long, conflicts_with_all = ["record", "resume", "dry_run"])]
    watch: bool,
    /// Run only part I of N, for `merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    views: Views,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let (project, mut options) = (context.unchecked_project()?, args.flags.options(context));
    options.selection.shard = args.shard;
    match args.watch {
        true => watch(project, &args, options, context).await,
        false => once(&project, &args, &options, None, context).await,
    }
}

/// Goes on, through any mistake in the files, until it is interrupted or its budget is spent.
async fn watch(first: Project, args: &Args, mut options: RunOptions, context: &mut Context) -> Result<Exit> {
    let suite = args.flags.choice.cases.suite.as_deref();
    if options.replies == ReplySource::Live {
        options.replies = ReplySource::Cache;
    }
    // A report for every save would flood the config's `outDir`.
    options.out = options.out.or(Some(first.create_state_folder("watch")?));
    let (control, mut watch, mut project) = (context::control(), Watch::new(first.inputs(suite)), Ok(first));
    loop {
        let ran = match &project {
            Ok(project) => {
                once(
                    project,
                    args,
                    &RunOptions { attempt: Default::default(), ..options.clone() },
                    Some(&control),
                    context,
                )
                .await
            }
            Err(error) => Err(Error::clone(error)),
        };
        let exit = ran.unwrap_or_else(|error| context.fail(&error));
        if exit == Exit::Interrupted || exit.has_spent(&options) {
            return Ok(exit);
        }
        context.out.flush();
        context.err.line("watching for changes; Ctrl-C ends\n");
        if control.cancel.run_until_cancelled(watch.changed()).await.is_none() {
            return Ok(Exit::Interrupted);
        }
        project = context.unchecked_project();
        watch = Watch::new(project.as_ref().map_or_else(|_| watch.paths().to_vec(), |project| project.inputs(suite)));
    }
}

async fn once(
    project: &Project,
    args: &Args,
    options: &RunOptions,
    control: Option<&Control>,
    context: &mut Context,
) -> Result<Exit> {
    let Args { flags, views, .. } = args;
    let plans = run::plan(project, flags.choice.cases.suite.as_deref(), options, &mut context.found).await;
    views.check(&plans.iter().map(|plan| plan.out.clone()).chain(project.sources()).collect::<Vec<_>>(), context);
    let mut review = Review::new(flags.choice.cases.spans_suites(project));
    review.warnings.clone_from(&context.found.warnings);
    context.checked(())?;
    if options.is_dry {
        return context.forecast(plans.iter().map(|plan| plan.forecast(project)), views.format == Layout::Json);
    }

    let (control, mut exit, mut runs) = (control.cloned().unwrap_or_else(context::control), Exit::Done, Vec::new());
    for plan in plans {
        if exit >= Exit::CouldNotRun || exit.has_spent(options) {
            review.not_reached.push(plan.sampler.suite.config.id);
            continue;
        }
        let (mut verdict, dataset) = (Verdict::of_plan(&plan, project), plan.sampler.suite.dataset.path.clone());
        match plan.run(project, &control).await {
            Ok(finished) => {
                if views.format == Layout::Text {
                    runs.last().into_iter().for_each(|_| context.out.line(""));
                    render::run::print(&mut context.out, &finished, &dataset)?;
                }
                verdict = Verdict::of_run(&finished, project, views.go_beyond_plain().then(|| views.depth()))?;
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
