//! How many samples may be under way, and when no more may start.

use std::sync::Arc;

use crate::error::{Error, Problem, Result};
use crate::model::{Budget, Exhaustion, Pace};
use crate::report::Paid;

#[derive(Clone)]
pub(crate) struct SamplingLimits {
    /// Shared by all that goes to the same provider.
    pub(super) pace: Arc<Pace>,
    /// Shared by the whole command.
    pub(super) budget: Arc<Budget>,
    /// How many samples the subject has processes for.
    pub(super) instances: usize,
}

impl SamplingLimits {
    /// How many samples may be under way at once, just now.
    pub(crate) fn samples_at_once(&self) -> usize {
        self.comparisons_at_once().min(self.instances)
    }

    /// The same for work that asks only a judge, and so needs none of the subject's processes.
    pub(crate) fn comparisons_at_once(&self) -> usize {
        self.pace.limit().min(self.budget.room())
    }

    /// An error once the budget allows no further sample.
    pub(crate) fn check_budget(&self) -> Result<()> {
        let message = match self.budget.exhaustion() {
            None => return Ok(()),
            Some(Exhaustion::Calls(limit)) => format!("the budget of `--max-calls {limit}` is spent"),
            Some(Exhaustion::Dollars(limit)) => format!("the budget of `--max-cost {limit}` is spent"),
            Some(Exhaustion::TokensUncounted) => {
                "the provider does not count tokens, so `--max-cost` cannot be kept".to_owned()
            }
        };
        Err(Error::spent_budget(Problem::new(message)))
    }

    /// Lets the budget learn what a sample takes. One that cost nothing would make the others look cheap.
    pub(super) fn count_sample(&self, paid: Paid) {
        if paid.calls() > 0 {
            self.budget.sample_paid();
        }
    }
}
