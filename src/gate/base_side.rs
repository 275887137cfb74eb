//! Finds each suite in the base's copy, and plans it there.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::base_cache::{self, BaseCache};
use super::first_pass::BaselineSelection;
use super::suite_gate::{Baseline, GitBaseline};
use crate::config::SuiteConfig;
use crate::error::{Diagnostics, Problem, shown};
use crate::git::{Base, Checkout, Counterpart};
use crate::project::Project;
use crate::run::{BasePlanner, Plan, RunOptions};
use crate::setup::is_report;

pub(super) struct BaseSides<'a> {
    today: &'a Project,
    base: &'a Base,
    checkout: Arc<Checkout>,
    options: &'a RunOptions,
    /// One for each of the base's configs that a suite was followed to.
    planners: HashMap<PathBuf, BasePlanner<'a>>,
    /// The ids that today's suites had on the base, as far as `baseline_of` has followed them.
    followed: HashSet<String>,
    /// What the copy lacks. It takes a walk through the work tree, and is the same for every suite.
    ignored_files: OnceLock<Vec<PathBuf>>,
}

impl<'a> BaseSides<'a> {
    pub(super) fn new(today: &'a Project, base: &'a Base, checkout: Arc<Checkout>, options: &'a RunOptions) -> Self {
        Self {
            today,
            base,
            checkout,
            options,
            planners: HashMap::new(),
            followed: HashSet::new(),
            ignored_files: OnceLock::new(),
        }
    }

    /// The base's suites that today's config has neither under the same id nor under another.
    pub(super) fn removed_suites(&self) -> impl Iterator<Item = &SuiteConfig> {
        let suites = match &self.checkout.project {
            Some(Ok(base_project)) => base_project.config.suites.as_slice(),
            _ => &[],
        };
        suites.iter().filter(|suite| !self.is_still_there(suite) && !self.followed.contains(&suite.id))
    }

    fn is_still_there(&self, suite: &SuiteConfig) -> bool {
        self.today.config.suites.iter().any(|today| today.id == suite.id)
    }

    /// A fault of the base makes its suite's gate inconclusive. A fault in today's files goes to `found`, as does a
    /// suite that cannot be followed.
    pub(super) async fn baseline_of(&mut self, candidate: &Plan, found: &mut Diagnostics) -> Baseline {
        let checkout = Arc::clone(&self.checkout);
        let (base_project, config) =
            match found.take(checkout.counterpart(self.base, self.today, &candidate.suite.config)) {
                Some(Counterpart::Suite(project, config)) => (project, config),
                Some(Counterpart::Unusable(problems)) => return self.unusable(candidate, problems),
                Some(Counterpart::None) | None => return Baseline::Missing,
            };
        self.followed.insert(config.id.clone());
        let planner = self.planners.entry(base_project.config_path().to_owned());
        let planner = planner.or_insert_with(|| BasePlanner::new(self.options));
        let mut of_base = Diagnostics::default();
        let plan = planner.plan(candidate, base_project, config, &mut of_base).await;
        let Some(mut plan) = plan.filter(|_| of_base.errors.is_empty()) else {
            return self.unusable(candidate, &of_base.errors);
        };
        if !candidate.selection.is_everything() {
            let selected =
                BaselineSelection::of(candidate).and_then(|selection| selection.keys_in(&plan.suite.dataset));
            plan.suite.selected = found.take(selected).unwrap_or_default();
        }
        let is_own_project = matches!(&checkout.project, Some(Ok(own)) if std::ptr::eq(own, base_project));
        if is_own_project && config.id != candidate.suite_id() && self.is_still_there(config) {
            // The suite was split off from this one, which still answers for the rest of its cases.
            let taken_along: HashSet<_> = candidate.suite.selected.iter().collect();
            plan.suite.selected.retain(|key| taken_along.contains(key));
        }
        if plan.suite.selected.is_empty() {
            return Baseline::Missing;
        }
        let history_key = base_cache::key_of(&plan, self.today, self.base);
        let cache = match BaseCache::of(&plan, history_key, self.today, base_project) {
            Ok(cache) => cache,
            Err(problem) => return self.unusable(candidate, &[problem]),
        };
        let (before, now) = (plan.target(), candidate.target());
        let shares_model = before.provider == now.provider && before.identity == now.identity;
        let may_lack_files = config.app.is_some() && self.today.config.base_setup.is_none();
        let ignored_files = if may_lack_files { self.ignored_files().to_vec() } else { Vec::new() };
        Baseline::Git(Box::new(GitBaseline {
            plan,
            cache,
            history_key,
            commit: self.base.commit.to_string(),
            shares_model,
            changed_lockfile: self.changed_lockfile(candidate),
            ignored_files,
            checkout: Arc::clone(&checkout),
        }))
    }

    fn ignored_files(&self) -> &[PathBuf] {
        self.ignored_files.get_or_init(|| {
            let mut files = self.checkout.ignored_files_it_lacks(self.base, self.today);
            files.retain(|path| !is_report(path));
            files
        })
    }

    fn changed_lockfile(&self, candidate: &Plan) -> Option<PathBuf> {
        self.base.changed_lockfiles(self.today, &candidate.suite.config).first().map(|path| shown(path))
    }

    fn unusable(&self, candidate: &Plan, problems: &[Problem]) -> Baseline {
        Baseline::Unusable {
            cause: problems.first().map(|problem| self.checkout.describe(problem)).unwrap_or_default(),
            changed_lockfile: self.changed_lockfile(candidate),
        }
    }
}
