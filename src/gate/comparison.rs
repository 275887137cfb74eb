//! A diff of two runs, with what it takes to show it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use crate::project::{CaseKey, Dataset};
use crate::report::{CaseReport, Diff, Head, Report, diff_runs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Pass,
    Inconclusive,
    Fail,
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    #[serde(flatten)]
    pub(crate) diff: Diff,
    #[serde(skip)]
    pub(crate) baseline: Head,
    #[serde(skip)]
    pub(crate) candidate: Head,
    #[serde(skip)]
    pub(crate) dataset: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) names: HashMap<CaseKey, (String, usize)>,
    #[serde(skip)]
    pub(crate) details: HashMap<CaseKey, CaseReport>,
}

impl Comparison {
    pub(crate) fn new(baseline: &Report, candidate: &Report, dataset: Option<Dataset>) -> Self {
        let diff = diff_runs(baseline, candidate);
        let changed = [&diff.regressions, &diff.improvements, &diff.undecided].into_iter().flatten();
        let listed = [&diff.added, &diff.removed, &diff.edited].into_iter().flatten();
        let keys = changed.map(|change| change.key).chain(listed.filter_map(|hash| hash.clone().try_into().ok()));
        let keys = keys.collect();
        Self {
            names: dataset.as_ref().map(|dataset| dataset.names(&keys)).unwrap_or_default(),
            dataset: dataset.map(|dataset| dataset.path),
            baseline: baseline.head.clone(),
            candidate: candidate.head.clone(),
            details: HashMap::new(),
            diff,
        }
    }

    /// The cases that are worth showing in full.
    pub(crate) fn wants_details(&self) -> HashSet<CaseKey> {
        self.diff.regressions.iter().chain(&self.diff.undecided).take(200).map(|change| change.key).collect()
    }

    pub(crate) fn decision(&self) -> Decision {
        match (self.diff.regressions.is_empty(), self.diff.undecided.is_empty()) {
            (false, _) => Decision::Fail,
            (true, false) => Decision::Inconclusive,
            (true, true) => Decision::Pass,
        }
    }
}
