//! All that one command found, over all of its suites.

use super::{Decision, Exit, SuiteReview};
use crate::error::Problem;
use crate::report::Spent;

#[derive(Default)]
pub(crate) struct Review {
    pub(crate) suites: Vec<SuiteReview>,
    pub(crate) left_out: LeftOutSuites,
    /// Whether output is laid out for several suites, however many of them turned out to run.
    pub(crate) spans_suites: bool,
    pub(crate) is_gate: bool,
    /// The name of the git base.
    pub(crate) base: Option<String>,
    /// What looked wrong before the first call.
    pub(crate) warnings: Vec<Problem>,
}

/// The ids of the suites that did not run.
#[derive(Default)]
pub(crate) struct LeftOutSuites {
    /// The change cannot affect them.
    pub(crate) unaffected: Vec<String>,
    /// Their turn never came, because an earlier one stopped the command.
    pub(crate) not_reached: Vec<String>,
    /// Only the baseline has them.
    pub(crate) removed: Vec<String>,
    /// Whether the policy forbids removing a suite.
    pub(crate) removal_blocks: bool,
}

impl Review {
    pub(crate) fn of_one(suite: SuiteReview) -> Self {
        Self { suites: vec![suite], ..Self::default() }
    }

    fn is_blocked_by_a_removal(&self) -> bool {
        self.left_out.removal_blocks && !self.left_out.removed.is_empty()
    }

    /// The worst of its suites' decisions. A gate that had nothing to run passes.
    pub(crate) fn decision(&self) -> Option<Decision> {
        if self.is_blocked_by_a_removal() {
            return Some(Decision::Fail);
        }
        let worst = self.suites.iter().filter_map(|suite| suite.verdict().decision()).max();
        worst.or(self.is_gate.then_some(Decision::Pass))
    }

    /// The gravest end of the suites so far.
    pub(crate) fn exit_of_suites(&self) -> Exit {
        self.suites.iter().map(SuiteReview::exit).max().unwrap_or(Exit::Done)
    }

    pub(crate) fn exit(&self) -> Exit {
        let of_removals = if self.is_blocked_by_a_removal() { Exit::Regression } else { Exit::Done };
        self.exit_of_suites().max(of_removals)
    }

    pub(crate) fn spent(&self) -> Spent {
        let mut spent = Spent::default();
        for suite in &self.suites {
            spent += suite.spent();
        }
        spent
    }
}
