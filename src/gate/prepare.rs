//! Finds out which suites have to run and against what, before the first paid call.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::contest::{BaseSide, Rival};
use super::kept::Kept;
use super::stored::{open_baseline, open_candidate};
use super::{Against, Contest, FailOn, GateOptions, Review};
use crate::config::SuiteConfig;
use crate::dataset::{CaseKey, Selection};
use crate::error::{Diagnostics, Problem, shown};
use crate::git::{Base, Checkout, Impact};
use crate::project::Project;
use crate::report::{self, Report};
use crate::run::{self, Plan, Purpose, ReplySource, report_in};

/// The contests to hold, and a review that so far says only what was left out. Problems go to `found`.
pub(crate) async fn prepare(
    project: &Project,
    options: &GateOptions,
    found: &mut Diagnostics,
) -> (Vec<Contest>, Review) {
    let named = found.take(project.suites(options.suite.as_deref())).unwrap_or_default();
    let mut review = Review::new(named.len() > 1);
    let mut preparation = Preparation { project, options, named, found };
    let contests = match &options.against {
        Against::Baseline(path) => preparation.against_file(path, &mut review).await,
        Against::Base(reference) => {
            preparation.against_git(reference.as_deref(), &mut review).await.unwrap_or_default()
        }
    };
    review.is_gate = true;
    review.blocks_on_removed = options.fail_on.contains(&FailOn::Removed);
    (contests, review)
}

/// As [`prepare`] for a stored baseline. It touches no git handle, so its future can move between threads.
pub(super) async fn against_file_alone(
    project: &Project,
    options: &GateOptions,
    found: &mut Diagnostics,
) -> Vec<Contest> {
    let Against::Baseline(path) = &options.against else { return Vec::new() };
    let named = found.take(project.suites(options.suite.as_deref())).unwrap_or_default();
    Preparation { project, options, named, found }.against_file(path, &mut Review::new(false)).await
}

struct Preparation<'a> {
    project: &'a Project,
    options: &'a GateOptions,
    named: Vec<&'a SuiteConfig>,
    found: &'a mut Diagnostics,
}

impl Preparation<'_> {
    /// A contest for each of these suites, as yet with no rival.
    async fn contests(&mut self, wanted: &[&SuiteConfig]) -> Vec<Contest> {
        let plans = run::plan_some(self.project, &self.named, wanted, &self.options.run, self.found).await;
        let alpha = self.options.alpha / plans.len() as f64;
        let mut contest = |mut plan: Plan| {
            let given = self.options.candidate.as_ref().and_then(|path| {
                plan.out = report_in(path, &plan.sampler.suite.config.id, self.named.len() > 1);
                plan.purpose = Purpose::FollowUp;
                self.found.take(open_candidate(&plan.out, &plan, self.project))
            });
            Contest { plan, given, rival: Rival::None, name: "baseline".to_owned(), alpha }
        };
        plans.into_iter().map(&mut contest).collect()
    }

    async fn against_file(&mut self, path: &Path, review: &mut Review) -> Vec<Contest> {
        if self.named.len() > 1 && path.is_file() {
            let problem = Problem::new("one file cannot be the baseline of several suites").in_file(path);
            self.found.error(problem.hint("choose its suite with `--suite`, or name a folder with a file for each"));
            return Vec::new();
        }
        if self.options.suite.is_none() {
            let own: Vec<_> = self.named.iter().map(|suite| report_in(path, &suite.id, true)).collect();
            let others = report::in_folder(path).into_iter().flatten().filter(|file| !own.contains(file));
            let ids = others.filter_map(|file| Some(Report::open(file).ok()?.head.suite_id));
            review.removed = ids.filter(|id| self.project.suite(id).is_err()).collect();
        }
        let mut contests = self.contests(&self.named.clone()).await;
        for Contest { plan, rival, .. } in &mut contests {
            let path = report_in(path, &plan.sampler.suite.config.id, self.named.len() > 1);
            let Some(report) = self.found.take(open_baseline(&path, plan)) else { continue };
            if report.head.filtered && plan.selection.is_everything() {
                let problem = Problem::new("this baseline has only some of the cases, and the rest count as added");
                self.found.warn(problem.in_file(&path).hint("save it without `--tag` and `--case`"));
            }
            let again = plan.as_stored(self.project, &report.head, &self.options.run);
            *rival = Rival::Stored { report: report.into(), again: again.map(Box::new) };
        }
        contests
    }

    async fn against_git(&mut self, reference: Option<&str>, review: &mut Review) -> Option<Vec<Contest>> {
        let (project, options) = (self.project, self.options);
        let Some(base) = self.found.take(project.base(reference)) else {
            // Whatever else is wrong is listed along with it.
            return Some(self.contests(&self.named.clone()).await);
        };
        review.base = Some(base.name.clone());
        let outputs = options.outputs.iter().chain(&options.run.out).chain(&options.candidate);
        let impact = Impact::new(project, &base, &outputs.cloned().collect::<Vec<_>>());
        let is_asked_for = options.all || options.run.prompt_version.is_some();
        let is_replayed = options.run.replies == ReplySource::Replay;
        let reached: Vec<bool> =
            self.named.iter().map(|suite| impact.reaches(suite, is_replayed, self.found)).collect();
        let needs_copy = is_asked_for || reached.contains(&true) || impact.may_change_config();
        let checkout = if needs_copy { Some(Arc::new(self.found.take(base.check_out(project))?)) } else { None };

        let mut wanted = Vec::new();
        for (suite, is_reached) in self.named.iter().zip(reached) {
            impact.edited_versions(suite).for_each(|warning| self.found.warn(warning));
            match is_asked_for || is_reached || checkout.as_ref().is_some_and(|then| !self.is_set_up_alike(suite, then))
            {
                true => wanted.push(*suite),
                false => review.unaffected.push(suite.id.clone()),
            }
        }
        let mut contests = self.contests(&wanted).await;
        let Some(checkout) = checkout.filter(|_| self.found.errors.is_empty()) else { return Some(contests) };
        if let (Some(Ok(then)), None) = (&checkout.project, &options.suite) {
            let gone = then.config.suites.iter().filter(|suite| project.suite(&suite.id).is_err());
            review.removed = gone.map(|suite| suite.id.clone()).collect();
        }
        for contest in &mut contests {
            contest.name.clone_from(&base.name);
            contest.rival = self.rival(&contest.plan, &base, &checkout).await;
        }
        Some(contests)
    }

    fn is_set_up_alike(&self, suite: &SuiteConfig, checkout: &Checkout) -> bool {
        let Some(Ok(then)) = &checkout.project else { return false };
        let run = &self.options.run;
        let setup = |project: &Project| {
            let suite = project.suite(&suite.id).ok()?;
            Some(project.setup_of(suite, &project.target(suite, run.provider.as_deref(), run.model.as_deref()).ok()?))
        };
        setup(then).is_some_and(|before| Some(before) == setup(self.project))
    }

    async fn rival(&self, plan: &Plan, base: &Base, checkout: &Arc<Checkout>) -> Rival {
        let suite = &plan.sampler.suite.config;
        let lockfile = base.changed_lockfile().filter(|_| suite.has_tools()).map(shown);
        let unusable = |problems: &[Problem]| Rival::Unusable {
            cause: problems.first().map(|problem| checkout.describe(problem)).unwrap_or_default(),
            lockfile: lockfile.clone(),
        };
        let then = match &checkout.project {
            None => return Rival::None,
            Some(Err(problems)) => return unusable(problems),
            Some(Ok(then)) => then,
        };
        // Renaming a suite must not hide a regression either.
        let gone = || then.config.suites.iter().filter(|old| self.project.suite(&old.id).is_err());
        let former = || {
            gone()
                .find(|old| old.dataset_path == suite.dataset_path)
                .or_else(|| gone().find(|old| old.prompt_id == suite.prompt_id))
        };
        let Some(config) = then.suite(&suite.id).ok().or_else(former) else { return Rival::None };
        let mut found = Diagnostics::default();
        let at_base = plan.at_base(then, config, &self.options.run, &mut found).await;
        let Some(mut at_base) = at_base.filter(|_| found.errors.is_empty()) else { return unusable(&found.errors) };
        let suite = &mut at_base.sampler.suite;
        if !plan.selection.is_everything() {
            let concerns = concerned(plan);
            let cases = suite.dataset.cases().into_iter().flatten().flatten();
            suite.selected = cases.filter(|case| concerns(case.key(), &case.tags)).map(|case| case.key()).collect();
        }
        if suite.selected.is_empty() {
            return Rival::None;
        }
        let kept = Kept::of(&at_base, self.project, then, base);
        let commit = base.commit.to_string();
        let (before, now) = (&at_base.sampler.target, &plan.sampler.target);
        let shares_model = (&before.provider, &before.identity) == (&now.provider, &now.identity);
        Rival::Base(Box::new(BaseSide {
            plan: at_base,
            kept,
            commit,
            shares_model,
            lockfile,
            _checkout: Arc::clone(checkout),
        }))
    }
}

/// Whether a baseline's case takes part: it is selected today, or is gone and would have been.
pub(super) fn concerned(plan: &Plan) -> impl Fn(CaseKey, &[String]) -> bool + use<> {
    let suite = &plan.sampler.suite;
    let selected: HashSet<CaseKey> = suite.selected.iter().copied().collect();
    let present: HashSet<CaseKey> =
        suite.dataset.cases().into_iter().flatten().flatten().map(|case| case.key()).collect();
    let Selection { ids, tags: wanted, .. } = plan.selection.clone();
    move |key, tags| {
        selected.contains(&key)
            || (!present.contains(&key) && ids.is_empty() && tags.iter().any(|tag| wanted.contains(tag)))
    }
}
