//! One suite's two sides, checked and ready to be sampled.

use std::path::PathBuf;
use std::sync::Arc;

use super::BasePass;
use super::base_cache::BaseCache;
use super::procedure::Edition;
use crate::config::Rule;
use crate::error::Problem;
use crate::git::Checkout;
use crate::history::SetupKey;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{DEFAULT_ALPHA, Report};
use crate::review::MeasureTest;
use crate::run::{Forecast, Plan};

pub(crate) struct SuiteGate {
    pub(crate) candidate: Plan,
    /// A report that stands for the candidate's first pass.
    pub(super) candidate_report: Option<Report>,
    pub(super) baseline: Baseline,
    /// What views call the baseline, as in `main`.
    pub(crate) baseline_name: String,
    /// This suite's share of the budget for false alarms.
    pub(super) alpha: f64,
    pub(super) rule: Rule,
    pub(super) base_pass: Option<BasePass>,
    pub(super) differs_only_in_cases: bool,
    /// If so, how many unedited cases are left out on both sides, unless every case runs.
    pub(super) unedited_cases: Option<usize>,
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
    /// What its samples are remembered under. Missing where nothing tells when it has changed.
    pub(super) history_key: Option<SetupKey>,
    pub(super) commit: String,
    /// Whether it asks the same model as the candidate does.
    pub(super) shares_model: bool,
    pub(super) changed_lockfile: Option<PathBuf>,
    /// For an app without `baseSetup`, some files that git ignores, and that the copy therefore lacks.
    pub(super) ignored_files: Vec<PathBuf>,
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
            rule: Rule::Confirm,
            base_pass: Some(BasePass::Full),
            differs_only_in_cases: false,
            unedited_cases: None,
        }
    }

    pub(super) fn edition(&self) -> Edition {
        match &self.candidate.sampler.model().replies {
            Replies::Replay(recording) if recording.is_of_the_first_edition => Edition::First,
            _ => Edition::Current,
        }
    }

    /// Whether the base has to run every case before the candidate does.
    pub(super) fn needs_the_whole(&self, base: &GitBaseline) -> bool {
        let is_wanted = self.base_pass.map_or(!base.shares_model, |chosen| chosen == BasePass::Full);
        // A label's precision and a decision's reasons are compared in the cases that pass, too.
        let suite = &self.candidate.suite.config;
        let compares_answers = suite.classify.is_some() || suite.trace.is_some();
        let compares_every_case = self.rule != Rule::Confirm || !self.measure_tests().is_empty() || compares_answers;
        is_wanted || compares_every_case || self.edition() == Edition::First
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

    /// The tests of its scores, labels and limits. Where both sides have the same subject, none of them could fall.
    pub(super) fn measure_tests(&self) -> Vec<MeasureTest> {
        if self.unedited_cases.is_some() {
            return Vec::new();
        }
        MeasureTest::all_of(&self.candidate.suite, &self.candidate.setup.measures)
    }

    /// What the sides that still have to run every case would ask.
    pub(crate) fn forecasts(&self, project: &Project) -> Vec<Result<Forecast, Problem>> {
        let today = &self.candidate.setup.measures;
        let baseline = match &self.baseline {
            Baseline::Git(base) if !self.needs_the_whole(base) => None,
            Baseline::Git(base) if base.cache.as_ref().and_then(BaseCache::open).is_none() => Some(&base.plan),
            Baseline::Stored(stored) => {
                let before = &stored.report.head.measures;
                let lacks_a_score =
                    today.scores.iter().any(|it| it.is_preference || before.score(&it.name) != Some(it));
                stored.plan.as_ref().ok().filter(|_| lacks_a_score)
            }
            _ => None,
        };
        let mut forecasts = Vec::from_iter(baseline.map(|plan| plan.forecast(project)));
        if self.candidate_report.is_none() || today.preferences().next().is_some() {
            forecasts.push(self.candidate.forecast_with_comparisons(project, usize::from(baseline.is_some())));
        }
        forecasts
    }

    /// Refuses a limit on cost that could not be kept. An app's models are known only once it has run.
    pub(super) fn check_prices(&self, project: &Project) -> Result<(), Problem> {
        let suite = &self.candidate.suite.config;
        let plans = [Some(&self.candidate), self.baseline_plan().ok().filter(|_| !self.is_against_a_report())];
        let mut models = plans.into_iter().flatten().flat_map(|plan| plan.sampler.subject.harness.models());
        let unpriced = models.find(|model| !model.target.is_for_an_app && model.target.price().is_none());
        let Some(model) = unpriced.filter(|_| suite.gate.max_cost_increase.is_some()) else { return Ok(()) };
        let message = format!("`maxCostIncrease` needs the price of `{}`, which is not known", model.target.name());
        let problem = project.problem_below(suite, &["gate", "maxCostIncrease"], message);
        Err(problem.hint("add it to the provider's `prices`, or use `maxTokenIncrease`"))
    }
}
