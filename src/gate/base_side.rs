//! Finds each suite in the base's copy, and plans it there.

use std::path::PathBuf;
use std::sync::Arc;

use super::base_cache::BaseCache;
use super::first_pass::BaselineSelection;
use super::suite_gate::{Baseline, GitBaseline};
use crate::config::SuiteConfig;
use crate::error::{Diagnostics, Problem, shown};
use crate::git::{Base, Checkout};
use crate::project::Project;
use crate::run::{BasePlanner, Plan, RunOptions};

pub(super) struct BaseSides<'a> {
    today: &'a Project,
    base: &'a Base,
    checkout: Arc<Checkout>,
    planner: BasePlanner<'a>,
}

impl<'a> BaseSides<'a> {
    pub(super) fn new(today: &'a Project, base: &'a Base, checkout: Arc<Checkout>, options: &'a RunOptions) -> Self {
        Self { today, base, checkout, planner: BasePlanner::new(options) }
    }

    /// The base's suites whose ids today's config lacks.
    pub(super) fn removed_suites(&self) -> impl Iterator<Item = &SuiteConfig> {
        let suites = match &self.checkout.project {
            Some(Ok(base_project)) => base_project.config.suites.as_slice(),
            _ => &[],
        };
        suites.iter().filter(|suite| self.today.config.suites.iter().all(|today| today.id != suite.id))
    }

    /// A fault of the base makes its suite's gate inconclusive. Only a fault in today's files goes to `found`.
    pub(super) async fn baseline_of(&mut self, candidate: &Plan, found: &mut Diagnostics) -> Baseline {
        let checkout = Arc::clone(&self.checkout);
        let base_project = match &checkout.project {
            None => return Baseline::Missing,
            Some(Err(problems)) => return self.unusable(candidate, problems),
            Some(Ok(project)) => project,
        };
        let Some(config) = self.id_in_base(&candidate.suite.config).and_then(|id| base_project.suite(&id).ok()) else {
            return Baseline::Missing;
        };
        let mut of_base = Diagnostics::default();
        let plan = self.planner.plan(candidate, base_project, config, &mut of_base).await;
        let Some(mut plan) = plan.filter(|_| of_base.errors.is_empty()) else {
            return self.unusable(candidate, &of_base.errors);
        };
        if !candidate.selection.is_everything() {
            let selected =
                BaselineSelection::of(candidate).and_then(|selection| selection.keys_in(&plan.suite.dataset));
            plan.suite.selected = found.take(selected).unwrap_or_default();
        }
        if plan.suite.selected.is_empty() {
            return Baseline::Missing;
        }
        let cache = match BaseCache::of(&plan, self.today, base_project, self.base) {
            Ok(cache) => cache,
            Err(problem) => return self.unusable(candidate, &[problem]),
        };
        let (before, now) = (plan.target(), candidate.target());
        let shares_model = before.provider == now.provider && before.identity == now.identity;
        Baseline::Git(Box::new(GitBaseline {
            plan,
            cache,
            commit: self.base.commit.to_string(),
            shares_model,
            changed_lockfile: self.changed_lockfile(candidate),
            _checkout: Arc::clone(&checkout),
        }))
    }

    /// Renaming a suite must not hide a regression, so it is also looked for by its dataset and by its prompt.
    fn id_in_base(&self, suite: &SuiteConfig) -> Option<String> {
        let Some(Ok(base_project)) = &self.checkout.project else { return None };
        let same_id = base_project.config.suites.iter().find(|old| old.id == suite.id);
        let same_dataset = || self.removed_suites().find(|old| old.dataset_path == suite.dataset_path);
        let same_prompt = || self.removed_suites().find(|old| old.prompt_id == suite.prompt_id);
        same_id.or_else(same_dataset).or_else(same_prompt).map(|old| old.id.clone())
    }

    fn changed_lockfile(&self, candidate: &Plan) -> Option<PathBuf> {
        self.base.changed_lockfile().filter(|_| candidate.setup.dependencies.runs_code).map(shown)
    }

    fn unusable(&self, candidate: &Plan, problems: &[Problem]) -> Baseline {
        Baseline::Unusable {
            cause: problems.first().map(|problem| self.checkout.describe(problem)).unwrap_or_default(),
            changed_lockfile: self.changed_lockfile(candidate),
        }
    }
}
