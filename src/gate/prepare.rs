//! Finds out which suites have to run and against what, before the first paid call.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::affected::ChangedFiles;
use super::base_cache::BaseCache;
use super::base_side::BaseSides;
use super::procedure::Edition;
use super::stored::{open_baseline, open_candidate};
use super::suite_gate::{Baseline, StoredBaseline};
use super::{Against, BasePass, Gate, GateOptions, SuiteGate, edited_cases, lost_tags};
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, Problem};
use crate::git::{Base, Checkout, Counterpart};
use crate::project::Project;
use crate::report::{self, Report};
use crate::review::{FailOn, Review};
use crate::run::{self, Purpose, RunOptions, report_in};

/// Problems go to `found`, and the gate may run only if there are none.
pub(crate) async fn prepare(project: &Project, options: &GateOptions, found: &mut Diagnostics) -> Gate {
    let mut preparation = Preparation::new(project, options, found);
    let suites = match &options.against {
        Against::Baseline(path) => {
            preparation.found.take(project.check_change_is_checked_out());
            preparation.against_file(path).await
        }
        Against::Base(reference) => preparation.against_git(reference.as_deref()).await,
    };
    for suite in &suites {
        preparation.found.take(suite.check_prices(project));
    }
    Gate { suites, review: preparation.review }
}

/// As [`prepare`] for a stored baseline. It touches no git handle, so its future can move between threads.
pub(super) async fn against_file_alone(
    project: &Project,
    options: &GateOptions,
    path: &Path,
    found: &mut Diagnostics,
) -> Vec<SuiteGate> {
    Preparation::new(project, options, found).against_file(path).await
}

struct Preparation<'a> {
    project: &'a Project,
    options: &'a GateOptions,
    /// The suite that the command names, or else all.
    named: Vec<&'a SuiteConfig>,
    /// For each suite's id, the cases that have one of the selected tags on its baseline.
    formerly_tagged: HashMap<String, Arc<HashSet<CaseKey>>>,
    review: Review,
    found: &'a mut Diagnostics,
}

impl<'a> Preparation<'a> {
    fn new(project: &'a Project, options: &'a GateOptions, found: &'a mut Diagnostics) -> Self {
        let named = found.take(project.suites(options.suite.as_deref())).unwrap_or_default();
        let mut review = Review { spans_suites: named.len() > 1, is_gate: true, ..Review::default() };
        review.left_out.removal_blocks = options.policy.fails_on(FailOn::Removed);
        Self { project, options, named, formerly_tagged: HashMap::new(), review, found }
    }

    /// A gate for each of these suites, as yet with no baseline.
    async fn candidates(&mut self, wanted: &[&SuiteConfig]) -> Vec<SuiteGate> {
        let options = RunOptions { formerly_tagged: self.formerly_tagged.clone(), ..self.options.run.clone() };
        let plans = run::plan_some(self.project, &self.named, wanted, &options, self.found).await;
        let alpha = self.options.alpha / plans.len() as f64;
        let mut gates = Vec::new();
        for mut candidate in plans {
            let mut candidate_report = None;
            if let Some(path) = &self.options.candidate {
                candidate.out = report_in(path, candidate.suite_id(), self.review.spans_suites);
                candidate.purpose = Purpose::FollowUp;
                candidate_report = self.found.take(open_candidate(&candidate.out, &candidate, self.project));
            }
            let baseline_name = "baseline".to_owned();
            let rule = self.options.rule.or(candidate.suite.config.gate.rule).unwrap_or_default();
            gates.push(SuiteGate {
                candidate,
                candidate_report,
                baseline: Baseline::Missing,
                baseline_name,
                alpha,
                rule,
                base_pass: self.options.base_pass,
                differs_only_in_cases: false,
                unedited_cases: None,
            });
        }
        gates
    }

    // A baseline that cannot be read is passed over by these two, and reported when its suite's sides are prepared.

    fn find_tagged_in_reports(&mut self, path: &Path) {
        let selection = &self.options.run.selection;
        if selection.tags.is_empty() {
            return;
        }
        for suite in &self.named {
            if let Ok(report) = Report::open(report_in(path, &suite.id, self.review.spans_suites)) {
                self.formerly_tagged.insert(suite.id.clone(), lost_tags::tagged_in_report(&report, selection).into());
            }
        }
    }

    fn find_tagged_in_base(&mut self, suites: &[&SuiteConfig], base: &Base, checkout: &Checkout) {
        let selection = &self.options.run.selection;
        if selection.tags.is_empty() {
            return;
        }
        for suite in suites {
            if let Ok(Counterpart::Suite(base_project, former)) = checkout.counterpart(base, self.project, suite)
                && let Ok(tagged) = lost_tags::tagged_in_base(base_project, former, selection)
            {
                self.formerly_tagged.insert(suite.id.clone(), tagged.into());
            }
        }
    }

    async fn against_file(&mut self, path: &Path) -> Vec<SuiteGate> {
        if self.review.spans_suites && path.is_file() {
            let problem = Problem::new("one file cannot be the baseline of several suites").in_file(path);
            self.found.error(problem.hint("choose its suite with `--suite`, or name a folder with a file for each"));
            return Vec::new();
        }
        if self.options.suite.is_none() {
            self.review.left_out.removed = self.found.take(suites_only_in(path, self.project)).unwrap_or_default();
        }
        self.find_tagged_in_reports(path);
        let mut gates = self.candidates(&self.named.clone()).await;
        for SuiteGate { candidate, baseline, .. } in &mut gates {
            let path = report_in(path, candidate.suite_id(), self.review.spans_suites);
            let Some(report) = self.found.take(open_baseline(&path, candidate)) else { continue };
            if report.head.filtered && candidate.selection.is_everything() {
                let problem = Problem::new("this baseline has only some of the cases, and the rest count as added");
                self.found.warn(problem.in_file(&path).hint("save it without `--tag` and `--case`"));
            }
            let plan = candidate.as_stored(self.project, &report.head.setup(), &self.options.run);
            *baseline = Baseline::Stored(Box::new(StoredBaseline { report: report.into(), plan }));
        }
        gates
    }

    async fn against_git(&mut self, reference: Option<&str>) -> Vec<SuiteGate> {
        let Self { project, options, .. } = *self;
        let Some(base) = self.found.take(project.base(reference)) else {
            // Whatever else is wrong is listed along with it.
            return self.candidates(&self.named.clone()).await;
        };
        self.review.base = Some(base.name.clone());
        let outputs: Vec<PathBuf> =
            options.outputs.iter().chain(&options.run.out).chain(&options.candidate).cloned().collect();
        let Some(changed) = self.found.take(ChangedFiles::new(project, &base, &options.run, &outputs)) else {
            return Vec::new();
        };

        let runs_every_suite = options.all || options.run.prompt_version.is_some();
        let mut affected_by_files = Vec::new();
        for suite in &self.named {
            let is_reached = changed.can_affect(suite, self.found);
            affected_by_files.push(is_reached || runs_every_suite);
        }
        // Copying the base takes time, so it is left out where neither a file nor the config can affect any suite.
        let mut checkout = None;
        if affected_by_files.contains(&true) || changed.may_change_config() {
            let Some(copy) = self.found.take(base.check_out(project)) else { return Vec::new() };
            checkout = Some(Arc::new(copy));
        }
        let mut wanted = Vec::new();
        for (suite, is_affected_by_files) in self.named.iter().zip(affected_by_files) {
            changed.note_edited_versions(suite, self.found);
            if is_affected_by_files || checkout.as_ref().is_some_and(|copy| changed.has_new_setup(suite, copy)) {
                wanted.push(*suite);
            } else {
                self.review.left_out.unaffected.push(suite.id.clone());
            }
        }

        for suite in &wanted {
            self.found.take(check_each_side_has_its_own_app(project, suite));
            self.found.take(base.check_build_has_the_change(project, suite));
        }
        if let Some(checkout) = &checkout {
            self.find_tagged_in_base(&wanted, &base, checkout);
        }
        let mut gates = self.candidates(&wanted).await;
        let Some(checkout) = checkout.filter(|_| self.found.errors.is_empty()) else { return gates };
        let mut base_sides = BaseSides::new(project, &base, checkout, &options.run);
        for gate in &mut gates {
            gate.baseline_name.clone_from(&base.name);
            gate.baseline = base_sides.baseline_of(&gate.candidate, self.found).await;
            gate.differs_only_in_cases =
                edited_cases::has_same_setup(gate) && changed.affects_only_the_cases(&gate.candidate.suite.config);
        }
        if options.suite.is_none() {
            self.review.left_out.removed = base_sides.removed_suites().map(|suite| suite.id.clone()).collect();
        }
        if !options.run.is_dry {
            BaseCache::remove_expired(project);
        }
        let is_about_every_case = runs_every_suite
            || options.base_pass == Some(BasePass::Full)
            || options.policy.fail_under.is_some()
            || options.candidate.is_some()
            || !options.run.selection.ids.is_empty();
        if !is_about_every_case {
            gates.retain_mut(|gate| self.has_cases_to_run(gate));
        }
        gates
    }

    fn has_cases_to_run(&mut self, gate: &mut SuiteGate) -> bool {
        if gate.edition() == Edition::First || !gate.differs_only_in_cases {
            return true;
        }
        let has_cases = self.found.take(edited_cases::leave_the_others_out(gate)).unwrap_or(true);
        if !has_cases {
            self.review.left_out.unaffected.push(gate.candidate.suite_id().to_owned());
        }
        has_cases
    }
}

fn check_each_side_has_its_own_app(project: &Project, suite: &SuiteConfig) -> Result<(), Problem> {
    if suite.app.as_ref().is_some_and(|app| app.deployed) {
        let message = "both sides would call one deployed server, so no change to it could be seen".to_owned();
        let hint = "compare with a file through `--baseline`; or if all that you test is sent to that server, remove `deployed`";
        return Err(project.problem_in_app(suite, "deployed", message).hint(hint));
    }
    if !suite.app.as_ref().is_some_and(|app| app.is_deployment() && app.baseline_url.is_none()) {
        return Ok(());
    }
    let message = "both sides would ask this one `url`, so no change could be seen".to_owned();
    let hint = "add `start`, so that each side runs its own code; or name a deployment of the base in `baselineUrl`; or compare with a file through `--baseline`";
    Err(project.problem_in_app(suite, "url", message).hint(hint))
}

/// The ids of the suites that have a baseline in this folder, and that the project no longer has.
fn suites_only_in(folder: &Path, project: &Project) -> Result<Vec<String>, Problem> {
    let of_todays_suites: HashSet<PathBuf> =
        project.config.suites.iter().map(|suite| report_in(folder, &suite.id, true)).collect();
    let others = report::in_folder(folder)?.into_iter().filter(|file| !of_todays_suites.contains(file));
    // The folder may hold JSON that is no report at all.
    let ids = others.filter_map(|file| Report::open(file).ok()).map(|report| report.head.suite_id);
    Ok(ids.filter(|id| project.suite(id).is_err()).collect())
}
