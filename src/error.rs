//! Why a command could not do its job.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// The result of anything that can end in an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error of your own. A closure that returns it can use `?`.
///
/// ```
/// fn parse(text: &str) -> Result<u8, promptmgr::BoxError> {
///     Ok(text.parse()?)
/// }
/// assert!(parse("many").is_err());
/// ```
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// One thing that is wrong: what, where, and what to do about it.
///
/// [`Error`] has an example.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// The file that it is in.
    pub file: Option<PathBuf>,
    /// The line of that file, from 1.
    pub line: Option<usize>,
    /// The remedy.
    pub hint: Option<String>,
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), file: None, line: None, hint: None }
    }

    /// A failure to `verb` the file at `path`.
    pub(crate) fn io(verb: &str, path: &Path, cause: &dyn Display) -> Self {
        let cause = cause.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default();
        Self::new(format!("cannot {verb} it: {cause}")).in_file(path)
    }

    /// Names the file, from the working directory where it lies below that.
    pub(crate) fn in_file(mut self, path: &Path) -> Self {
        self.file = Some(shown(path));
        self
    }

    pub(crate) fn at(mut self, path: &Path, line: usize) -> Self {
        self.line = Some(line);
        self.in_file(path)
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The place and the message, without the remedy.
    pub(crate) fn headline(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}: {}", file.display(), self.message),
            (Some(file), None) => format!("{}: {}", file.display(), self.message),
            (None, _) => self.message.clone(),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.headline())?;
        self.hint.iter().try_for_each(|hint| write!(out, "\nhint: {hint}"))
    }
}

/// A path as a user would type it from the working directory.
pub(crate) fn shown(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).components().collect()
}

/// The broad reason for an [`Error`].
///
/// [`Error`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The setup has to change: a file, an option, a key, a quota.
    CouldNotRun,
    /// Nothing was learnt, and a later try may do better: the provider is down.
    Inconclusive,
    /// The caller cancelled the work.
    Interrupted,
}

/// Everything that stood in the way, listed at once.
///
/// ```
/// use promptmgr::{ErrorKind, Report};
///
/// let opened: promptmgr::Result<Report> = Report::open("nowhere.json");
/// let error = opened.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::CouldNotRun);
/// assert_eq!(error.problems()[0].file.as_deref(), Some("nowhere.json".as_ref()));
/// ```
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    problems: Vec<Problem>,
    is_spent_budget: bool,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, problem: Problem) -> Self {
        Self { kind, problems: vec![problem], is_spent_budget: false }
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, Problem::new("interrupted"))
    }

    /// The budget allows no more samples.
    pub(crate) fn spent_budget(problem: Problem) -> Self {
        Self { is_spent_budget: true, ..Self::new(ErrorKind::Inconclusive, problem) }
    }

    pub(crate) fn is_spent_budget(&self) -> bool {
        self.is_spent_budget
    }

    /// The problem to name where there is room for only one.
    pub(crate) fn first_problem(&self) -> Problem {
        self.problems.first().cloned().unwrap_or_else(|| Problem::new("it cannot run"))
    }

    /// Adds a line to the last problem's remedy.
    pub(crate) fn with_hint(mut self, hint: &str) -> Self {
        if let Some(last) = self.problems.last_mut() {
            last.hint = Some(last.hint.take().map_or(hint.to_owned(), |first| format!("{first}; {hint}")));
        }
        self
    }

    /// Says what its problems are about, where there are several things that they could be about.
    pub(crate) fn about(mut self, subject: &str) -> Self {
        self.problems.iter_mut().for_each(|problem| problem.message.insert_str(0, &format!("{subject}: ")));
        self
    }

    /// The broad reason.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Each problem; there is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(ErrorKind::CouldNotRun, problem)
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.problems.iter().map(Problem::to_string).collect();
        out.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

/// Collects what a pass over the user's files finds, so that it is all reported together.
#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics {
    pub(crate) errors: Vec<Problem>,
    pub(crate) warnings: Vec<Problem>,
}

impl Diagnostics {
    /// Adds an error. Suites share files, so a repeat is dropped.
    pub(crate) fn error(&mut self, problem: Problem) {
        if !self.errors.contains(&problem) {
            self.errors.push(problem);
        }
    }

    pub(crate) fn warn(&mut self, problem: Problem) {
        if !self.warnings.contains(&problem) {
            self.warnings.push(problem);
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other.errors.into_iter().for_each(|problem| self.error(problem));
        other.warnings.into_iter().for_each(|problem| self.warn(problem));
    }

    /// The value, or nothing once its problems are noted.
    pub(crate) fn take<T>(&mut self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| error.into().problems.into_iter().for_each(|p| self.error(p))).ok()
    }

    /// The value, if no error was found on the way to it.
    pub(crate) fn finish<T>(&mut self, value: Option<T>) -> Result<T> {
        match value {
            Some(value) if self.errors.is_empty() => Ok(value),
            _ => Err(Error {
                kind: ErrorKind::CouldNotRun,
                problems: std::mem::take(&mut self.errors),
                is_spent_budget: false,
            }),
        }
    }
}
