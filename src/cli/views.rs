//! The flags that choose how a review is shown, which `run`, `diff` and `ci` share.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::Context;
use crate::error::Problem;
use crate::files;
use crate::git;
use crate::project::Project;
use crate::render::review::{github, html, json, junit, markdown};
use crate::review::{Depth, Review};
use crate::run;

/// GitHub drops a step's whole summary above this size.
const MAX_STEP_SUMMARY: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Views {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub(super) format: Layout,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write one self-contained page, with the conversations
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Layout {
    #[default]
    Text,
    Json,
    Markdown,
}

fn is_github() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

fn step_summary() -> Option<PathBuf> {
    std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| is_github() && !path.is_empty()).map(PathBuf::from)
}

impl Views {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.junit.iter().chain(&self.html)
    }

    pub(super) fn outputs(&self) -> Vec<PathBuf> {
        self.files().cloned().chain(step_summary()).collect()
    }

    pub(super) fn depth(&self) -> Depth {
        Depth { every_case: self.files().next().is_some(), conversations: self.html.is_some() }
    }

    /// Whether anything but the plain output of a command is asked for.
    pub(super) fn go_beyond_plain(&self) -> bool {
        self.format == Layout::Markdown || self.files().next().is_some() || is_github()
    }

    /// Finds out before any call whether the files can be written, without replacing one of `others`.
    pub(super) fn check(&self, project: Option<&Project>, others: &[PathBuf], context: &mut Context) {
        let is_same =
            |a: &Path, b: &Path| files::is_same(a, b) || std::path::absolute(a).ok() == std::path::absolute(b).ok();
        for (index, file) in self.files().enumerate() {
            if others.iter().chain(self.files().take(index)).any(|other| is_same(file, other)) {
                let problem = Problem::new("this file is needed for something else, and would be replaced");
                context.found.error(problem.in_file(file).hint("name another in `--junit` or `--html`"));
            } else if context.found.errors.is_empty() {
                context.found.take(run::check_output(project, file));
            }
        }
    }

    /// Prints a review in the layouts that show it all at once.
    pub(super) fn print(&self, review: &Review, context: &mut Context) {
        let shield = context.out.shield();
        match self.format {
            Layout::Text => {}
            Layout::Json => context.json(&json::of(review, shield)),
            Layout::Markdown => context.data(|out| out.write_all(markdown::render(review, shield).as_bytes())),
        }
    }

    /// Writes the files that were asked for, and tells GitHub Actions.
    pub(super) fn publish(&self, review: &Review, context: &mut Context) -> Result<(), Problem> {
        let shield = context.out.shield();
        if is_github() {
            // The runner reads both streams, and standard output may be meant for a program.
            let screen = if self.format == Layout::Text { &mut context.out } else { &mut context.err };
            for line in &github::annotations(review, git::work_tree().as_deref(), shield) {
                screen.line(line);
            }
        }
        if let Some(path) = step_summary() {
            context.found.warnings.extend(append_summary(&path, &markdown::render(review, shield)).err());
        }
        let junit = self.junit.as_ref().map(|path| files::write_with(path, |out| junit::write(out, review, shield)));
        let html = self.html.as_ref().map(|path| files::write_with(path, |out| html::write(out, review, shield)));
        junit.into_iter().chain(html).collect()
    }
}

fn append_summary(path: &Path, text: &str) -> Result<(), Problem> {
    let append = || {
        let mut file = File::options().create(true).append(true).open(path)?;
        if file.metadata()?.len() + text.len() as u64 >= MAX_STEP_SUMMARY {
            return Err(std::io::Error::other("the step's summary would pass GitHub's limit of 1 MiB"));
        }
        writeln!(file, "{text}")
    };
    append().map_err(|cause| Problem::io("write", path, &cause))
}
