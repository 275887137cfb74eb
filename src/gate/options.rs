//! What a caller may choose about a gate.

use std::path::PathBuf;

use crate::config::Rule;
use crate::report::DEFAULT_ALPHA;
use crate::review::{Depth, Policy};
use crate::run::RunOptions;

pub(crate) struct GateOptions {
    pub(crate) suite: Option<String>,
    pub(crate) run: RunOptions,
    pub(crate) against: Against,
    /// A report, or a folder of them, that stands in for the candidate's first pass.
    pub(crate) candidate: Option<PathBuf>,
    /// Without one, each suite has its own.
    pub(crate) rule: Option<Rule>,
    /// Without one, the base's pass is whole only where the model changed.
    pub(crate) base_pass: Option<BasePass>,
    pub(crate) fail_fast: bool,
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
            rule: None,
            base_pass: Some(BasePass::Full),
            fail_fast: false,
            alpha: DEFAULT_ALPHA,
            policy: Policy::default(),
            all: true,
            outputs: Vec::new(),
            depth: Depth::default(),
        }
    }
}

/// Which cases the base is asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum BasePass {
    /// Those that the verdict needs
    Needed,
    /// All, which also gives the change in pass rate and the improvements
    Full,
}

#[derive(Clone)]
pub(crate) enum Against {
    /// A git ref, or the branch that the change is meant for.
    Base(Option<String>),
    /// A report, or a folder of them.
    Baseline(PathBuf),
}
