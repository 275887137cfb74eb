//! The flags that commands which run suites share.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use super::Context;
use crate::dataset::Selection;
use crate::error::{Problem, Result};
use crate::model::Budget;
use crate::project::Project;
use crate::run::{ReplySource, RunOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "What to run")]
pub(super) struct RunFlags {
    #[command(flatten)]
    pub(super) choice: Choice,
    /// Exit 1 if less than this percentage of the samples pass
    #[arg(long, value_name = "PERCENT", value_parser = percentage, help_heading = "Output")]
    pub(super) fail_under: Option<f64>,
    /// The report's file, or over several suites, their folder [default: in the config's outDir]
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    out: Option<PathBuf>,
}

/// Which cases go to which model.
#[derive(clap::Args)]
pub(super) struct Choice {
    #[command(flatten)]
    pub(super) cases: Cases,
    #[command(flatten)]
    model: Model,
    /// The prompt's version [default: the one that meta.json pins, else the highest]
    #[arg(long, value_name = "VERSION")]
    prompt_version: Option<String>,
    #[command(flatten)]
    passes: Passes,
    /// Ask through the provider's batch API, at half price; each turn may take up to a day
    #[arg(long, conflicts_with = "replay", help_heading = "Calls")]
    batch: bool,
}

#[derive(clap::Args)]
pub(super) struct Cases {
    /// The suite [default: every suite]
    #[arg(long, value_name = "ID")]
    pub(super) suite: Option<String>,
    /// Run only cases that have one of these tags
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Run only this case; may be repeated
    #[arg(long = "case", value_name = "ID")]
    ids: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Model {
    /// The provider [default: the config's defaultProvider, else the suite's first]
    #[arg(long, value_name = "ID")]
    pub(super) provider: Option<String>,
    /// The model [default: the suite's, for that provider]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) model: Option<String>,
}

/// For a command that runs every case a fixed number of times.
#[derive(clap::Args)]
pub(super) struct Passes {
    /// Run each case this many times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    #[command(flatten)]
    calls: Calls,
    /// Go on with the last run, and ask only for what it did not finish
    #[arg(long, help_heading = "Calls")]
    resume: bool,
    /// Say what would be asked, and ask nothing
    #[arg(long, help_heading = "Calls")]
    dry_run: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Calls")]
pub(super) struct Calls {
    /// Samples to run at once [default: from 4 up to 64, while the provider keeps up]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    concurrency: Option<u16>,
    /// Keep the model's replies beside the suite
    #[arg(long, conflicts_with_all = ["replay", "cache"])]
    record: bool,
    /// Take the model's replies from recordings, with no key and no network
    #[arg(long, conflicts_with = "cache")]
    replay: bool,
    /// Reuse the replies that earlier runs with this flag got
    #[arg(long)]
    cache: bool,
    /// Start no more samples once this much is spent
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Start no more samples after this many calls to models
    #[arg(long, value_name = "N")]
    max_calls: Option<u64>,
}

pub(super) fn warn_of_a_share(fail_under: Option<f64>, context: &mut Context) {
    if let Some(share) = fail_under.filter(|threshold| *threshold > 0.0 && *threshold <= 1.0) {
        let problem = Problem::new(format!("`--fail-under {share}` means {share}%, which nearly any run meets"));
        context.found.warn(problem.hint(format!("for {0}%, write `--fail-under {0}`", (share * 100.0).round())));
    }
}

pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("give a percentage from 0 to 100")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_start_matches('$').parse().ok().filter(|number| (0.0..1e9).contains(number));
    number.ok_or("give an amount, as in 0.50")
}

impl Calls {
    pub(super) fn options(&self) -> RunOptions {
        let sources =
            [(self.record, ReplySource::Record), (self.replay, ReplySource::Replay), (self.cache, ReplySource::Cache)];
        RunOptions {
            concurrency: self.concurrency.and_then(|samples| NonZeroUsize::new(samples.into())),
            replies: sources.into_iter().find(|(is_on, _)| *is_on).map(|(_, source)| source).unwrap_or_default(),
            budget: Budget::new(self.max_calls, self.max_cost).into(),
            ..RunOptions::new()
        }
    }
}

impl Passes {
    pub(super) fn options(&self) -> RunOptions {
        let repeat = self.repeat.and_then(NonZeroU32::new);
        RunOptions { repeat, resumes: self.resume, is_dry: self.dry_run, ..self.calls.options() }
    }
}

impl Cases {
    pub(super) fn selection(&self) -> Selection {
        Selection { tags: self.tags.clone(), ids: self.ids.clone(), ..Selection::default() }
    }

    /// Whether output is laid out for several suites, however many of them turn out to run.
    pub(super) fn spans_suites(&self, project: &Project) -> bool {
        self.suite.is_none() && project.config.suites.len() > 1
    }
}

impl Choice {
    pub(super) fn options(&self) -> RunOptions {
        RunOptions {
            provider: self.model.provider.clone(),
            model: self.model.model.clone(),
            prompt_version: self.prompt_version.clone(),
            selection: self.cases.selection(),
            batches: self.batch,
            ..self.passes.options()
        }
    }
}

impl RunFlags {
    /// What looks like a slip in them is left in the context.
    pub(super) fn options(&self, context: &mut Context) -> RunOptions {
        warn_of_a_share(self.fail_under, context);
        RunOptions { out: self.out.clone(), ..self.choice.options() }
    }
}
