//! What every command has: the two output streams, the problems found so far, and the way to the project.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use crate::error::{Diagnostics, Error, Problem, Result};
use crate::project::Project;
use crate::render::progress::Progress;
use crate::render::style::{FAINT, GOOD, paint};
use crate::render::{JsonForLogs, Screen};
use crate::review::{Exit, SuiteReview};
use crate::run::{Control, Forecast};
use crate::scaffold::init::Written;

/// What `--format` chooses, in a command that has no Markdown.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

pub(super) struct Context {
    pub(super) config: Option<PathBuf>,
    pub(super) out: Screen,
    pub(super) err: Screen,
    pub(super) found: Diagnostics,
}

impl Context {
    pub(super) fn new(config: Option<PathBuf>) -> Self {
        Self { config, out: Screen::stdout(), err: Screen::stderr(), found: Diagnostics::default() }
    }

    /// The project, though its config may have mistakes, which [`Self::checked`] then reports.
    pub(super) fn unchecked_project(&mut self) -> Result<Project> {
        let Some(project) = Project::load(self.config.as_deref(), &mut self.found) else {
            return self.found.finish(None);
        };
        self.out.masks = project.config.privacy.redacts();
        Ok(project)
    }

    pub(super) fn project(&mut self) -> Result<Project> {
        let project = self.unchecked_project()?;
        self.checked(project)
    }

    /// The project, for a command that can do without. A config that was asked for has to load.
    pub(super) fn project_if_any(&mut self) -> Result<Option<Project>> {
        match self.project() {
            Err(_) if self.config.is_none() => Ok(None),
            result => result.map(Some),
        }
    }

    /// Prints the warnings so far, and gives the value unless there were errors.
    pub(super) fn checked<T>(&mut self, value: T) -> Result<T> {
        self.print_warnings();
        self.found.finish(Some(value))
    }

    fn print_warnings(&mut self) {
        for warning in &std::mem::take(&mut self.found.warnings) {
            self.err.warning(warning);
        }
    }

    /// Prints an error, and gives the exit that it calls for.
    pub(super) fn fail(&mut self, error: &Error) -> Exit {
        self.out.flush();
        for problem in error.problems() {
            self.err.error(problem);
        }
        error.into()
    }

    /// Prints what went wrong on the way to a suite's review.
    pub(super) fn print_troubles_of(&mut self, suite: &SuiteReview) {
        self.out.flush();
        for warning in suite.warnings() {
            self.err.warning(warning);
        }
        if let Some(error) = suite.stopped() {
            self.fail(error);
        }
    }

    /// Writes data to standard output as it is: the screen would strip what looks like colour.
    pub(super) fn data(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.out.write(|_| {
            let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
            fill(&mut out)?;
            out.flush()
        });
    }

    pub(super) fn json_with(&mut self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        self.data(|out| fill(&mut JsonForLogs(out)));
    }

    pub(super) fn json(&mut self, value: &impl serde::Serialize) {
        self.json_with(|out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        });
    }

    /// Ends a dry run.
    pub(super) fn forecast(
        &mut self,
        forecasts: impl Iterator<Item = Result<Forecast, Problem>>,
        as_json: bool,
    ) -> Result<Exit> {
        let forecasts = forecasts.collect::<Result<Vec<_>, _>>()?;
        if as_json {
            self.json(&serde_json::json!({"dryRun": true, "runs": forecasts}));
        } else {
            crate::render::forecast::print(&mut self.out, &forecasts);
        }
        Ok(Exit::Done)
    }

    pub(super) fn list_written(&mut self, files: &[(Written, PathBuf)]) {
        for (how, path) in files {
            let verb = match how {
                Written::Created => paint(GOOD, "created "),
                Written::Replaced => paint(GOOD, "replaced"),
                Written::Updated => paint(GOOD, "updated "),
                Written::Kept => paint(FAINT, "kept    "),
            };
            self.out.line(format!("{verb} {}", self.out.path(path)));
        }
    }

    pub(super) fn close(mut self, result: Result<Exit>) -> Exit {
        self.out.flush();
        self.print_warnings();
        let exit = result.unwrap_or_else(|error| self.fail(&error));
        let Err(problem) = self.out.close() else { return exit };
        self.err.error(&problem);
        exit.max(Exit::CouldNotRun)
    }
}

/// Shows progress, and from now on turns Ctrl-C and a request to terminate into an orderly stop.
pub(super) fn control() -> Control {
    let (cancel, progress) = (CancellationToken::new(), Progress::default());
    let on_signal = cancel.clone();
    let signal = stop_signal();
    tokio::spawn(async move {
        signal.await;
        on_signal.cancel();
    });
    Control { cancel, emit: std::sync::Arc::new(move |event| progress.follow(event)) }
}

#[cfg(unix)]
fn stop_signal() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let handlers = signal(SignalKind::interrupt()).and_then(|first| Ok((first, signal(SignalKind::terminate())?)));
    async move {
        let Ok((mut interrupt, mut terminate)) = handlers else { return std::future::pending().await };
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

#[cfg(not(unix))]
async fn stop_signal() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
