//! Puts a run's samples in its suite's history.

use jiff::Timestamp;

use super::journal::JournalledSample;
use super::{Finished, Plan, Purpose};
use crate::error::Problem;
use crate::history::{CaseRecord, History, SetupKey, Surroundings};
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Tally;

/// Where a run's samples are remembered, and under what.
pub(crate) struct Remembering {
    pub(crate) history: History,
    pub(crate) began_at: Timestamp,
    pub(crate) setup: SetupKey,
}

impl Plan {
    /// When its command was first started, which is before any `--resume`. An attempt's id is that time.
    pub(crate) fn began_at(&self) -> Option<Timestamp> {
        self.attempt.parse().ok()
    }
}

impl Remembering {
    /// A recorded or replayed run neither reads nor writes history, since it has to ask the same on every machine.
    /// Cached replies are no new samples.
    pub(super) fn of(plan: &Plan, project: &Project) -> Option<Self> {
        if !matches!(plan.sampler.model().replies, Replies::Live(_)) {
            return None;
        }
        let setup = &plan.setup;
        // A gate's other runs mix the parts of two setups.
        let is_described_in_full = !setup.dependencies.runs_code && !setup.own_agent && plan.purpose != Purpose::Aside;
        let surroundings = if is_described_in_full {
            Surroundings::Nothing
        } else {
            Surroundings::Unknown { run: format!("{} {}", plan.attempt, plan.lane) }
        };
        Some(Self {
            // Where the folder cannot be made, writing to it says so at the end.
            history: History::create(project, plan.suite_id())
                .unwrap_or_else(|_| History::of(project, plan.suite_id())),
            began_at: plan.began_at()?,
            setup: SetupKey::new(setup, &surroundings),
        })
    }

    pub(super) fn write(&self, plan: &Plan, finished: &Finished) -> Result<(), Problem> {
        // A base that is asked only about some cases has no first pass.
        let has_first_pass = plan.purpose != Purpose::Aside || !finished.report.head.partial;
        let is_extra = |sample: &&JournalledSample| !has_first_pass || sample.number >= plan.repeat;
        let record = |samples: &[JournalledSample]| {
            let tally: Tally = samples.iter().map(|sample| sample.observation.outcome).collect();
            let extra_samples = samples.iter().filter(is_extra).count() as u32;
            (tally.evidence() > 0).then(|| CaseRecord::new(samples[0].key, samples[0].content, tally, extra_samples))
        };
        let cases = finished.journal.cases().filter_map(record);
        if cases.clone().next().is_none() {
            return Ok(());
        }
        self.history.remember(self.began_at, &plan.lane, self.setup, cases)
    }
}
