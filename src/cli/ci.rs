//! `promptmgr ci`

use std::path::PathBuf;

use super::run_flags::RunFlags;
use super::views::{Layout, Views};
use super::{Context, Exit, context};
use crate::config::Rule;
use crate::error::Result;
use crate::explain::blame;
use crate::gate::{self, Against, BasePass, GateOptions, LastGate, SuiteGate};
use crate::render::review::digest::LastVerdict;
use crate::render::review::terminal;
use crate::report::DEFAULT_ALPHA;
use crate::review::{Explanation, FailOn, Policy, SuiteReview};
use crate::run::ReplySource;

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
    /// Also run the suites and the cases that the change cannot affect
    #[arg(long)]
    all: bool,
    /// Also find the lines that made each case regress, with more calls
    #[arg(long)]
    blame: bool,
    /// How to decide [default: the suite's `gate.rule`, else confirm]
    #[arg(long, value_enum, value_name = "RULE")]
    gate: Option<Rule>,
    /// Which cases the base runs [default: needed, but full for --format json, --record, --replay and a change of
    /// model]
    #[arg(long, value_enum, value_name = "CASES", conflicts_with = "baseline")]
    base_pass: Option<BasePass>,
    /// Stop at the first confirmed regression
    #[arg(long)]
    fail_fast: bool,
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
    let run = flags.options(context);
    // JSON has always had the change in pass rate, and a recording has to serve every later replay.
    let needs_every_figure =
        views.format == Layout::Json || matches!(run.replies, ReplySource::Record | ReplySource::Replay);
    let options = GateOptions {
        suite: flags.choice.cases.suite.clone(),
        run,
        against: args.baseline.clone().map_or(Against::Base(args.base.clone()), Against::Baseline),
        candidate: args.candidate.clone(),
        rule: args.gate,
        base_pass: args.base_pass.or(needs_every_figure.then_some(BasePass::Full)),
        fail_fast: args.fail_fast,
        alpha: args.alpha,
        policy: Policy {
            fail_on: args.fail_on.clone(),
            fail_under: flags.fail_under,
            tolerates_regressions: args.no_fail_on_regression,
        },
        all: args.all,
        outputs: views.outputs(),
        depth: views.depth(),
    };
    let mut gate = gate::prepare(&project, &options, &mut context.found).await;
    let mut files_in_use = context.found.take(project.sources()).unwrap_or_default();
    files_in_use.extend(gate.suites.iter().map(|suite| suite.candidate.out.clone()));
    files_in_use.extend(args.baseline.clone());
    views.check(Some(&project), &files_in_use, context);
    gate.review.warnings.clone_from(&context.found.warnings);
    context.checked(())?;
    if options.run.is_dry {
        if views.format != Layout::Json {
            if gate.suites.iter().any(|suite| suite.candidate.suite.config.gate.max_latency_increase.is_some()) {
                context.out.line("For `maxLatencyIncrease`, both sides run up to 40 cases once more.");
            }
            context.out.line("The gate also asks the base about any case that fails, and both sides again about any that looks worse.\n");
        }
        let forecasts = gate.suites.iter().flat_map(|suite| suite.forecasts(&project));
        return context.forecast(forecasts, views.format == Layout::Json);
    }

    let control = context::control();
    let explain = async |suite_gate: &SuiteGate, suite: &SuiteReview| {
        if args.blame {
            blame::explain_regressions(&project, &options, suite_gate, suite, &control).await
        } else {
            Explanation::default()
        }
    };
    let mut is_first = true;
    let print_suite = |suite: &SuiteReview| {
        if views.format == Layout::Text {
            if !is_first {
                context.out.line("");
            }
            terminal::print_suite(&mut context.out, suite);
        }
        context.print_troubles_of(suite);
        is_first = false;
    };
    let review = gate.run(&project, &options, &control, explain, print_suite).await;
    if views.format == Layout::Text {
        terminal::print_end(&mut context.out, &review);
    }
    // Only `blame`, `accept` and the studio read these, so the verdict stands without them.
    let for_the_studio = || review.suites.iter().try_for_each(|suite| LastVerdict::write(&project, suite));
    if let Err(problem) = LastGate::write(&project, &options, &review).and_then(|()| for_the_studio()) {
        context.found.warn(problem);
    }
    views.print(&review, context);
    views.publish(&review, context)?;
    Ok(review.exit())
}
