//! Finds the cases that cost a gate the most samples, and tell it the least.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::record::hash_of;
use super::{History, SetupKey};
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::project::Project;
use crate::report::Content;
use crate::stats::Rate;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlakyCases {
    pub(crate) suite_id: String,
    /// How many commands are remembered.
    pub(crate) runs: usize,
    /// The dearest first.
    pub(crate) cases: Vec<FlakyCase>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlakyCase {
    pub(crate) case_id: String,
    pub(crate) line: usize,
    pub(crate) trouble: Trouble,
    #[serde(flatten)]
    pub(crate) rate: Rate,
    /// The samples that gates drew of it besides their first passes.
    pub(crate) extra_samples: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Trouble {
    /// It has both passed and failed under one and the same setup.
    Flaky,
    NeverPasses,
}

/// All that is remembered of one form of a case.
#[derive(Default)]
struct CaseHistory {
    by_setup: HashMap<SetupKey, Rate>,
    extra_samples: u32,
}

impl CaseHistory {
    fn rate(&self) -> Rate {
        self.by_setup.values().fold(Rate::default(), |sum, rate| sum + *rate)
    }

    /// A case that passes under some setups and fails under others has none: it tells them apart.
    fn trouble(&self) -> Option<Trouble> {
        if self.by_setup.values().any(|rate| rate.is_mixed()) {
            return Some(Trouble::Flaky);
        }
        let rate = self.rate();
        (rate.is_none() && rate.of > 1).then_some(Trouble::NeverPasses)
    }
}

impl FlakyCases {
    /// Of today's cases, in their present form. A known failure costs a gate nothing extra, and is left out.
    pub(crate) fn find(project: &Project, suite: &SuiteConfig) -> Result<Self, Problem> {
        let history = History::of(project, &suite.id);
        let mut commands = HashSet::new();
        let mut histories: HashMap<(CaseKey, CaseKey), CaseHistory> = HashMap::new();
        // Only a case that has failed is of interest, which spares the memory for all the others.
        for run in history.runs() {
            commands.insert(run.began_at);
            for case in run.cases.iter().filter(|case| case.failures > 0 || case.errors > 0) {
                histories.entry((case.key, case.content)).or_default();
            }
        }
        for run in history.runs() {
            for case in &run.cases {
                let Some(of_case) = histories.get_mut(&(case.key, case.content)) else { continue };
                let samples = case.passes.saturating_add(case.failures).saturating_add(case.errors);
                let rate = of_case.by_setup.entry(run.setup).or_default();
                *rate = *rate + Rate { passed: case.passes, of: samples };
                of_case.extra_samples = of_case.extra_samples.saturating_add(case.extra_samples);
            }
        }

        let mut cases = Vec::new();
        for case in project.dataset(suite).cases()? {
            let case = case?;
            let of_case = histories.get(&(case.key(), hash_of(Content::of(&case))));
            let Some(of_case) = of_case.filter(|_| case.known_failure.is_none()) else { continue };
            let Some(trouble) = of_case.trouble() else { continue };
            let (rate, extra_samples) = (of_case.rate(), of_case.extra_samples);
            cases.push(FlakyCase { case_id: case.id, line: case.line, trouble, rate, extra_samples });
        }
        cases.sort_by_key(|case| (std::cmp::Reverse(case.extra_samples), case.trouble));
        Ok(Self { suite_id: suite.id.clone(), runs: commands.len(), cases })
    }
}
