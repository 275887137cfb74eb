//! The flags that every command which runs suites has.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use super::Context;
use crate::error::{Problem, Result};
use crate::project::{Project, Selection};
use crate::run::{ReplySource, RunOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "What to run")]
pub(super) struct RunFlags {
    #[command(flatten)]
    pub(super) choice: Choice,
    /// Exit 1 if less than this percentage of the samples pass
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub(super) fail_under: Option<f64>,
    /// The report's file, or over several suites, their folder [default: in the config's outDir]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

/// Which cases go to which model.
#[derive(clap::Args)]
pub(super) struct Choice {
    /// The suite [default: every suite]
    #[arg(long, value_name = "ID")]
    pub(super) suite: Option<String>,
    /// The provider [default: the config's defaultProvider, else the suite's first]
    #[arg(long, value_name = "ID")]
    provider: Option<String>,
    /// The model [default: the suite's, for that provider]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The prompt's version [default: the one that meta.json pins, else the highest]
    #[arg(long, value_name = "VERSION")]
    prompt_version: Option<String>,
    /// Run only cases that have one of these tags
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Run only this case; may be repeated
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Run each case this many times
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    repeat: Option<u32>,
    /// Samples to run at once [default: from 4 up to 64, while the provider keeps up]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    concurrency: Option<u16>,
    /// Keep the model's replies beside the suite
    #[arg(long, conflicts_with = "replay")]
    record: bool,
    /// Take the model's replies from recordings, with no key and no network
    #[arg(long)]
    replay: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number| (0.0..=100.0).contains(number));
    number.ok_or("give a percentage from 0 to 100")
}

impl Choice {
    pub(super) fn options(&self) -> RunOptions {
        let replies = match (self.record, self.replay) {
            (true, _) => ReplySource::Record,
            (_, true) => ReplySource::Replay,
            _ => ReplySource::Live,
        };
        RunOptions {
            config: None,
            provider: self.provider.clone(),
            model: self.model.clone(),
            prompt_version: self.prompt_version.clone(),
            selection: Selection { tags: self.tags.clone(), ids: self.cases.clone(), shard: None },
            repeat: self.repeat.and_then(NonZeroU32::new),
            concurrency: self.concurrency.and_then(|samples| NonZeroUsize::new(samples.into())),
            replies,
            out: None,
            agent: None,
        }
    }

    /// Whether output is laid out for several suites, however many of them turn out to run.
    pub(super) fn spans_suites(&self, project: &Project) -> bool {
        self.suite.is_none() && project.config.suites.len() > 1
    }
}

impl RunFlags {
    /// What looks like a slip in them is left in the context.
    pub(super) fn options(&self, context: &mut Context) -> RunOptions {
        if let Some(share) = self.fail_under.filter(|threshold| *threshold > 0.0 && *threshold <= 1.0) {
            let problem = Problem::new(format!("`--fail-under {share}` means {share}%, which nearly any run meets"));
            context.found.warn(problem.hint(format!("for {0}%, write `--fail-under {0}`", (share * 100.0).round())));
        }
        RunOptions { out: self.out.clone(), ..self.choice.options() }
    }
}
