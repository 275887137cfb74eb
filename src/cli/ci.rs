//! `promptmgr ci`

use std::path::PathBuf;

use super::run_flags::RunFlags;
use super::views::{Layout, Views};
use super::{Context, Exit, context};
use crate::error::{ErrorKind, Result};
use crate::explain::blame;
use crate::gate::{self, Against, Decision, FailOn, GateOptions, LastGate, Rule};
use crate::render::review::terminal;
use crate::report::DEFAULT_ALPHA;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Compare with the commit that this git ref and HEAD share [default: the pull request's base, else
    /// the default branch]
    #[arg(long, value_name = "REF", conflicts_with = "baseline", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    base: Option<String>,
    /// Compare with a stored report, or over several suites, with their folder
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Take this report, or folder of reports, as the first pass, and only confirm its suspects
    #[arg(long, value_name = "PATH", conflicts_with_all = ["out", "repeat"])]
    candidate: Option<PathBuf>,
    /// Also run the suites that the change cannot affect
    #[arg(long)]
    all: bool,
    /// Also find the lines that made each case regress, with more calls
    #[arg(long)]
    blame: bool,
    /// How to decide
    #[arg(long, value_enum, value_name = "RULE", default_value_t)]
    gate: Rule,
    /// The share of calls that may block although nothing got worse
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT_ALPHA, value_parser = share)]
    alpha: f64,
    /// Block on these too
    #[arg(long, value_enum, value_name = "WHAT", value_delimiter = ',')]
    fail_on: Vec<FailOn>,
    /// Exit 1 on a regression (the default)
    #[arg(long, overrides_with = "no_fail_on_regression")]
    fail_on_regression: bool,
    /// Report a regression, but exit 0
    #[arg(long)]
    no_fail_on_regression: bool,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    views: Views,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (1e-6..=0.5).contains(share))
        .ok_or("give a number from 0.000001 to 0.5, as in 0.01")
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Exit> {
    let Args { flags, views, .. } = &args;
    let project = context.unchecked_project()?;
    let options = GateOptions {
        suite: flags.choice.cases.suite.clone(),
        run: flags.options(context),
        against: args.baseline.clone().map_or(Against::Base(args.base.clone()), Against::Baseline),
        candidate: args.candidate.clone(),
        rule: args.gate,
        alpha: args.alpha,
        fail_on: args.fail_on.clone(),
        all: args.all,
        outputs: views.outputs(),
        depth: views.depth(),
    };
    let (contests, mut review) = gate::prepare(&project, &options, &mut context.found).await;
    let in_use =
        contests.iter().map(|contest| contest.plan.out.clone()).chain(project.sources()).chain(args.baseline.clone());
    views.check(&in_use.collect::<Vec<_>>(), context);
    review.warnings.clone_from(&context.found.warnings);
    context.checked(())?;
    if options.run.is_dry {
        if views.format != Layout::Json {
            context.out.line("The gate draws more samples of any case that looks worse.\n");
        }
        let forecasts = contests.iter().flat_map(|contest| contest.first_passes()).map(|plan| plan.forecast(&project));
        return context.forecast(forecasts, views.format == Layout::Json);
    }

    let (control, mut exit) = (context::control(), Exit::Done);
    for contest in contests {
        if exit >= Exit::CouldNotRun || exit.has_spent(&options.run) {
            review.not_reached.push(contest.plan.sampler.suite.config.id);
            continue;
        }
        let mut verdict = contest.hold(&project, &options, &control).await;
        flags.fail_under.into_iter().for_each(|percentage| verdict.require(percentage));
        if args.blame
            && let Some(error) = blame::add_to(&mut verdict, &contest, &control).await
            && error.kind() == ErrorKind::Interrupted
        {
            exit = Exit::Interrupted;
        }
        if views.format == Layout::Text {
            review.verdicts.last().into_iter().for_each(|_| context.out.line(""));
            terminal::print_suite(&mut context.out, &verdict);
        }
        exit = exit.max(context.conclude(&verdict));
        exit = exit.max(match verdict.decision {
            Some(Decision::Fail) if !args.no_fail_on_regression || verdict.blocks_on_request() => Exit::Regression,
            Some(Decision::Inconclusive) => Exit::Inconclusive,
            _ => Exit::Done,
        });
        review.verdicts.push(verdict);
    }
    if review.blocks_on_removed && !review.removed.is_empty() {
        exit = exit.max(Exit::Regression);
    }
    if views.format == Layout::Text {
        terminal::print_end(&mut context.out, &review);
    }
    context.found.warnings.extend(LastGate::write(&project, &options, &review).err());
    views.print(&review, context);
    views.publish(&review, context)?;
    Ok(exit)
}
