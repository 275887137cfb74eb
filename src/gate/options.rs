//! What a caller may choose about a gate.

use std::path::PathBuf;

use super::Depth;
use crate::run::RunOptions;

pub(crate) struct GateOptions {
    pub(crate) suite: Option<String>,
    pub(crate) run: RunOptions,
    pub(crate) against: Against,
    /// A report, or a folder of them, that stands in for the candidate's first pass.
    pub(crate) candidate: Option<PathBuf>,
    pub(crate) rule: Rule,
    /// The budget for false alarms, of all suites together.
    pub(crate) alpha: f64,
    pub(crate) fail_on: Vec<FailOn>,
    /// Runs suites that the change cannot affect too.
    pub(crate) all: bool,
    /// The other files that the command writes, which are no change to the project.
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) depth: Depth,
}

pub(crate) enum Against {
    /// A git ref, or the branch that the change is meant for.
    Base(Option<String>),
    /// A report, or a folder of them.
    Baseline(PathBuf),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Rule {
    /// Block on a fall that more samples confirm
    #[default]
    Confirm,
    /// Block on any case whose status fell
    Strict,
}

/// What blocks besides a regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum FailOn {
    /// A new case that does not pass
    AddedFailure,
    /// A case or a suite that was removed
    Removed,
    /// An edit to the schema, the assertions or a case's `expected`
    EditedChecks,
    /// A fall that the old prompt shares
    Drift,
}
