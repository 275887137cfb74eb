//! What a caller may choose about a gate.

use std::path::PathBuf;

use crate::report::DEFAULT_ALPHA;
use crate::review::{Depth, Policy};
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
    pub(crate) policy: Policy,
    /// Runs suites that the change cannot affect too.
    pub(crate) all: bool,
    /// The other files that the command writes, which are no change to the project.
    pub(crate) outputs: Vec<PathBuf>,
    pub(crate) depth: Depth,
}

impl GateOptions {
    /// The usual gate of one suite, whether or not a change reaches it.
    pub(crate) fn of_suite(suite_id: &str, against: Against, run: RunOptions) -> Self {
        Self {
            suite: Some(suite_id.to_owned()),
            run,
            against,
            candidate: None,
            rule: Rule::Confirm,
            alpha: DEFAULT_ALPHA,
            policy: Policy::default(),
            all: true,
            outputs: Vec::new(),
            depth: Depth::default(),
        }
    }
}

#[derive(Clone)]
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
