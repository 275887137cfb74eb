//! The gate of a whole command: its suites, one after the other.

use super::{GateOptions, SuiteGate};
use crate::project::Project;
use crate::review::{Decision, Explanation, Review, SuiteReview};
use crate::run::Control;

/// A command's suites, checked and ready. Nothing has been paid for yet.
pub(crate) struct Gate {
    pub(crate) suites: Vec<SuiteGate>,
    /// So far it only says which suites are left out.
    pub(crate) review: Review,
}

impl Gate {
    /// `explain` may look into a suite's regressions while its base is still at hand. `suite_ended` then hears of it.
    pub(crate) async fn run(
        self,
        project: &Project,
        options: &GateOptions,
        control: &Control,
        mut explain: impl AsyncFnMut(&SuiteGate, &SuiteReview) -> Explanation,
        mut suite_ended: impl FnMut(&SuiteReview),
    ) -> Review {
        let mut review = self.review;
        for suite in self.suites {
            let has_failed_fast = options.fail_fast && review.suites.iter().any(has_failed);
            if has_failed_fast || review.exit_of_suites().stops_later_suites(options.run.is_budget_spent()) {
                review.left_out.not_reached.push(suite.candidate.suite_id().to_owned());
                continue;
            }
            let of_suite = suite.run(project, options, control).await;
            let explanation = explain(&suite, &of_suite).await;
            let of_suite = of_suite.explained_by(explanation);
            suite_ended(&of_suite);
            review.suites.push(of_suite);
        }
        review
    }
}

fn has_failed(suite: &SuiteReview) -> bool {
    suite.verdict().decision() == Some(Decision::Fail)
}
