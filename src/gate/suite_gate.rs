//! One suite's two sides, checked and ready to be sampled.

use std::path::PathBuf;
use std::sync::Arc;

use super::base_cache::BaseCache;
use crate::error::Problem;
use crate::git::Checkout;
use crate::report::{DEFAULT_ALPHA, Report};
use crate::run::Plan;

pub(crate) struct SuiteGate {
    pub(crate) candidate: Plan,
    /// A report that stands for the candidate's first pass.
    pub(super) candidate_report: Option<Report>,
    pub(super) baseline: Baseline,
    /// What views call the baseline, as in `main`.
    pub(crate) baseline_name: String,
    /// This suite's share of the budget for false alarms.
    pub(super) alpha: f64,
}

/// What the candidate is held against.
pub(super) enum Baseline {
    /// The suite is new.
    Missing,
    /// The base has the suite, but cannot run it.
    Unusable {
        cause: String,
        changed_lockfile: Option<PathBuf>,
    },
    Stored(Box<StoredBaseline>),
    Git(Box<GitBaseline>),
}

pub(super) struct StoredBaseline {
    pub(super) report: Arc<Report>,
    /// Asks the stored prompt and model again, unless the problem says why they cannot be.
    pub(super) plan: Result<Plan, Problem>,
}

pub(super) struct GitBaseline {
    pub(super) plan: Plan,
    pub(super) cache: Option<BaseCache>,
    pub(super) commit: String,
    /// Whether it asks the same model as the candidate does.
    pub(super) shares_model: bool,
    pub(super) changed_lockfile: Option<PathBuf>,
    /// Keeps the files that the plan reads on disk.
    pub(super) checkout: Arc<Checkout>,
}

impl SuiteGate {
    /// A gate between an edit of the prompt and the prompt as it is, of which `report` is a run.
    pub(crate) fn of_edit(edited: Plan, current: Plan, report: Report) -> Self {
        Self {
            candidate: edited,
            candidate_report: None,
            baseline: Baseline::Stored(Box::new(StoredBaseline { report: report.into(), plan: Ok(current) })),
            baseline_name: "current".to_owned(),
            alpha: DEFAULT_ALPHA,
        }
    }

    /// The plan that draws fresh samples of the baseline, or why there is none.
    pub(crate) fn baseline_plan(&self) -> Result<&Plan, Problem> {
        let cause = match &self.baseline {
            Baseline::Git(base) => return Ok(&base.plan),
            Baseline::Stored(stored) => match &stored.plan {
                Ok(plan) => return Ok(plan),
                Err(problem) => &problem.message,
            },
            Baseline::Unusable { cause, .. } => cause,
            Baseline::Missing => "it does not have this suite",
        };
        Err(Problem::new(format!("`{}` cannot be asked: {cause}", self.baseline_name)))
    }

    /// The commit that it is held against, unless that is a stored report.
    pub(crate) fn base_commit(&self) -> Option<&str> {
        if let Baseline::Git(base) = &self.baseline { Some(&base.commit) } else { None }
    }

    pub(crate) fn is_against_a_report(&self) -> bool {
        matches!(self.baseline, Baseline::Stored(_))
    }

    /// The sides that still have to run every case.
    pub(crate) fn first_passes(&self) -> Vec<&Plan> {
        let mut plans = Vec::new();
        if let Baseline::Git(base) = &self.baseline
            && base.cache.as_ref().and_then(BaseCache::open).is_none()
        {
            plans.push(&base.plan);
        }
        if self.candidate_report.is_none() {
            plans.push(&self.candidate);
        }
        plans
    }
}
