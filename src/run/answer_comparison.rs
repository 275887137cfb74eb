//! Has a judge compare two runs' answers, case by case.

use super::executor::Executor;
use super::journal::JournalledAnswers;
use super::preference::AnswerPair;
use super::{Control, Plan, RunEvent, Sampler, schedule};
use crate::dataset::{Case, CaseKey};
use crate::error::Result;
use crate::lock::lock;
use crate::report::{Preference, Ruling, Spent};

/// Two runs' answers, and the preference that they are to be compared by.
pub(crate) struct AnswerComparison<'a> {
    pub(crate) score: &'a str,
    pub(crate) old: &'a JournalledAnswers,
    pub(crate) new: &'a JournalledAnswers,
}

impl AnswerComparison<'_> {
    /// `sampler` is the new side's, whose judge is asked.
    pub(super) async fn on_case(&self, case: &Case, sampler: &Sampler, executor: &Executor) -> Result<Ruling> {
        let (Some(old), Some(new)) = (self.old.read(case.key())?, self.new.read(case.key())?) else {
            return Ok(Ruling {
                preference: Preference::Lost,
                reason: "one of the two sides was not asked".to_owned(),
            });
        };
        let pair = AnswerPair { score: self.score, case, old: &old, new: &new, old_lane: &self.old.lane };
        executor.compare(sampler, &pair).await
    }

    /// The preference on each of the plan's cases, for runs that have ended. What was spent counts either way.
    pub(crate) async fn on_cases_of(
        &self,
        plan: &Plan,
        control: &Control,
    ) -> (Result<Vec<(CaseKey, Preference)>>, Spent) {
        let executor = Executor::without_journal(control);
        let preferences = std::sync::Mutex::new(Vec::new());
        let compare_all = async {
            let (executor, preferences) = (&executor, &preferences);
            let jobs = plan.cases()?.map(|case| async move {
                let case = case?;
                if !plan.suite.grader.is_unreviewed(&case) {
                    let ruling = self.on_case(&case, &plan.sampler, executor).await?;
                    lock(preferences).push((case.key(), ruling.preference));
                }
                Ok(())
            });
            schedule(jobs, || plan.sampler.limits.comparisons_at_once(), control).await
        };
        (control.emit)(RunEvent::SearchStarted { name: &format!("{}, judging `{}`", plan.suite_id(), self.score) });
        let compared = compare_all.await;
        (control.emit)(RunEvent::StageEnded);
        let spent = Spent::of(&executor.totals_so_far().summary);
        (compared.map(|()| std::mem::take(&mut *lock(&preferences))), spent)
    }
}
