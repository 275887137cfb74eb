//! `promptmgr run`

use super::run_flags::RunFlags;
use super::views::{Layout, Views};
use super::{Context, Exit, context};
use crate::dataset::Shard;
use crate::error::{Problem, Result};
use crate::project::Project;
use crate::project::watch::Watch;
use crate::render;
use crate::review::{Effect, Policy, Review, SuiteEvent, SuiteReview};
use crate::run::{self, Control, Finished, ReplySource, RunOptions};
use crate::setup::watched_files;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Run again whenever one of the suite's files is saved; implies --cache
    #[arg(long, conflicts_with_all = ["record", "resume", "dry_run", "batch"])]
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
    let project = context.unchecked_project()?;
    let mut options = args.flags.options(context);
    options.selection.shard = args.shard;
    if args.watch {
        return watch(project, &args, options, context).await;
    }
    once(&project, &args, &options, None, context).await
}

/// Goes on, through any mistake in the files, until it is interrupted or its budget is spent.
async fn watch(first: Project, args: &Args, mut options: RunOptions, context: &mut Context) -> Result<Exit> {
    let suite_id = args.flags.choice.cases.suite.as_deref();
    if options.replies == ReplySource::Live {
        options.replies = ReplySource::Cache;
    }
    // A report for every save would flood the config's `outDir`.
    options.out = options.out.or(Some(first.create_state_folder("watch")?));
    let control = context::control();
    let mut watched = vec![first.config_path().to_owned()];
    let mut project = Ok(first);
    loop {
        // While the files cannot be listed, the run below says why, and the last list is watched for the remedy.
        if let Some(files) = project.as_ref().ok().and_then(|project| watched_files(project, suite_id).ok()) {
            watched = files;
        }
        let watch = Watch::new(watched.clone());
        let ran = match project {
            Ok(project) => {
                let options = RunOptions { attempt: Default::default(), ..options.clone() };
                once(&project, args, &options, Some(&control), context).await
            }
            Err(error) => Err(error),
        };
        let exit = ran.unwrap_or_else(|error| context.fail(&error));
        if exit == Exit::Interrupted || (exit == Exit::Inconclusive && options.is_budget_spent()) {
            return Ok(exit);
        }
        context.out.flush();
        context.err.line("watching for changes; Ctrl-C ends\n");
        if control.cancel.run_until_cancelled(watch.changed()).await.is_none() {
            return Ok(Exit::Interrupted);
        }
        project = context.unchecked_project();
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
    let mut files_in_use = context.found.take(project.sources()).unwrap_or_default();
    files_in_use.extend(plans.iter().map(|plan| plan.out.clone()));
    views.check(Some(project), &files_in_use, context);
    let mut review = Review {
        spans_suites: flags.choice.cases.spans_suites(project),
        warnings: context.found.warnings.clone(),
        ..Review::default()
    };
    context.checked(())?;
    if options.is_dry {
        return context.forecast(plans.iter().map(|plan| plan.forecast(project)), views.format == Layout::Json);
    }

    let control = control.cloned().unwrap_or_else(context::control);
    let policy = Policy { fail_under: flags.fail_under, ..Policy::default() };
    let depth = views.go_beyond_plain().then(|| views.depth());
    let mut to_print_as_json = Vec::new();
    let mut is_first = true;
    for plan in plans {
        if review.exit().stops_later_suites(options.is_budget_spent()) {
            review.left_out.not_reached.push(plan.suite_id().to_owned());
            continue;
        }
        let head = plan.head(project);
        let dataset = plan.suite.dataset.path.clone();
        let suite = match plan.run(project, &control).await {
            Ok(finished) => {
                if views.format == Layout::Text {
                    if !is_first {
                        context.out.line("");
                    }
                    render::run::print(&mut context.out, &finished, &dataset)?;
                    is_first = false;
                }
                let suite = SuiteReview::of_run(&finished, project, &policy, depth);
                if views.format == Layout::Json {
                    to_print_as_json.push(finished);
                }
                suite
            }
            Err(error) => SuiteReview::of_failed_run(head, project, error),
        };
        context.print_troubles_of(&suite);
        print_shortfall(&suite, context);
        review.suites.push(suite);
    }
    match views.format {
        Layout::Json => print_reports(&to_print_as_json, review.spans_suites, context),
        Layout::Text | Layout::Markdown => views.print(&review, context),
    }
    views.publish(&review, context)?;
    Ok(review.exit())
}

fn print_shortfall(suite: &SuiteReview, context: &mut Context) {
    for (event, effect) in suite.verdict().events() {
        let SuiteEvent::BelowPassRate { samples, percentage } = *event else { continue };
        let suite_id = &suite.results().candidate.suite_id;
        let mut problem = Problem::new(format!("{suite_id}: {}", render::run::shortfall(samples, percentage)));
        if *effect == Effect::LeavesOpen {
            problem = problem.hint("the samples that were lost to an outage could make it up; run again");
        }
        context.err.error(&problem);
    }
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
