//! Gets the baseline's first samples, or its cases alone where it is asked only as needed, and tells whether it can serve.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::base_cache::BaseCache;
use super::runs::{GateRuns, Lane};
use super::suite_gate::{Baseline, GitBaseline};
use super::{SuiteGate, borrowed, incomplete_base, procedure};
use crate::dataset::CaseKey;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::project::Project;
use crate::report::{Brief, Content, LabelPool, Labels, Observed, Outcome, PairedCase, Report};
use crate::review::Provenance;
use crate::run::{Plan, SuiteRun};

const DEAD_TOOLS: &str = "every call of its tools fails";
const PASSES_NOTHING: &str = "no case passes on it, so none could get worse";

/// The baseline's first samples.
pub(super) struct BaselinePass {
    /// Where it was drawn just now, only its head and briefs can be read: the samples are in its run.
    pub(super) report: Arc<Report>,
    pub(super) provenance: Provenance,
    /// Whether its briefs have no samples, which the procedure draws as it needs them.
    pub(super) is_asked_as_needed: bool,
}

/// Draws or opens the baseline's first samples, and starts the run that can draw more. A new suite has none.
pub(super) async fn of_baseline(
    gate: &SuiteGate,
    project: &Project,
    runs: &mut GateRuns<'_>,
) -> Result<Option<BaselinePass>> {
    match &gate.baseline {
        Baseline::Missing => Ok(None),
        Baseline::Unusable { cause, changed_lockfile } => {
            Err(unusable_base(&gate.candidate, &gate.baseline_name, cause, changed_lockfile.as_deref()))
        }
        Baseline::Git(base) => of_git_base(gate, base, project, runs).await.map(Some),
        Baseline::Stored(stored) => {
            if let Ok(plan) = &stored.plan {
                runs.start(Lane::Baseline, plan.clone(), 1)?;
            }
            let report = Arc::clone(&stored.report);
            Ok(Some(BaselinePass { report, provenance: Provenance::Stored, is_asked_as_needed: false }))
        }
    }
}

async fn of_git_base(
    gate: &SuiteGate,
    base: &GitBaseline,
    project: &Project,
    runs: &mut GateRuns<'_>,
) -> Result<BaselinePass> {
    let name = &gate.baseline_name;
    // What a resumed gate has drawn itself is in its journal, and counts as fresh.
    let is_of_an_earlier_gate = |pass: &Report| pass.head.started_at.parse().ok() < base.plan.began_at();
    let cached = base.cache.as_ref().and_then(BaseCache::open).filter(is_of_an_earlier_gate);
    let is_asked_as_needed = cached.is_none() && !gate.needs_the_whole(base);
    let run = runs.start(Lane::Baseline, base.plan.clone(), u32::from(!is_asked_as_needed))?;
    if let (Some(remembering), Some(key)) = (&mut run.remembering, base.history_key) {
        remembering.setup = key;
    }
    let at_its_commit = |mut report: Report, provenance| {
        report.head.git_commit = Some(base.commit.clone());
        BaselinePass { report: report.into(), provenance, is_asked_as_needed }
    };
    if let Some(report) = cached {
        return Ok(at_its_commit(report, Provenance::Cached));
    }
    // It is asked only about a few cases, which may be just the ones that the provider turns down.
    if is_asked_as_needed || gate.unedited_cases.is_some() {
        run.trust_requests();
    }
    if is_asked_as_needed {
        let report = Report { briefs: unasked_briefs(&base.plan)?, ..run.so_far().report };
        return Ok(at_its_commit(report, Provenance::Fresh));
    }
    if let Err(error) = run.first_pass().await {
        // A refused key or a missing recording would stop the candidate too, and is no fault of the base.
        let would_stop_the_candidate = base.shares_model || base.plan.sampler.model().is_replayed();
        if error.kind() == ErrorKind::CouldNotRun && !would_stop_the_candidate {
            return Err(unusable_base(&base.plan, name, &error.first_problem().headline(), None));
        }
        return Err(error);
    }
    borrowed::check_ran_its_own_code(base, name)?;
    let pass = run.so_far();
    if gate.unedited_cases.is_some() {
        return Ok(at_its_commit(pass.report, Provenance::Fresh));
    }
    let lockfile = base.changed_lockfile.as_deref();
    if run.has_dead_tools() {
        return Err(unusable_base(&base.plan, name, DEAD_TOOLS, lockfile));
    }
    // An answer that fails a check still has scores that could fall.
    let summary = &pass.report.head.summary;
    if summary.pass == 0 && (summary.fail == 0 || gate.measure_tests().is_empty()) {
        return Err(unusable_base(&base.plan, name, PASSES_NOTHING, lockfile));
    }
    if let Some(cache) = &base.cache {
        cache.write(&pass, project)?;
    }
    Ok(at_its_commit(pass.report, Provenance::Fresh))
}

/// `plan` is of either side.
fn unusable_base(plan: &Plan, name: &str, cause: &str, changed_lockfile: Option<&Path>) -> Error {
    let hint = match changed_lockfile {
        Some(lockfile) => format!(
            "it borrows today's dependencies, and `{}` has changed; {}",
            lockfile.display(),
            borrowed::SET_THE_BASE_UP
        ),
        None if plan.suite.config.app.is_some() => {
            format!("{}; or compare with a file through `--baseline`", incomplete_base::MEND_THE_COPY)
        }
        None => "judge this change with `promptmgr run`, or compare with a file through `--baseline`".to_owned(),
    };
    Error::new(ErrorKind::Inconclusive, Problem::new(format!("`{name}` cannot serve as the base: {cause}")).hint(hint))
}

/// The selected cases, with no sample yet.
fn unasked_briefs(plan: &Plan) -> Result<Vec<Brief>, Problem> {
    let mut pool = LabelPool::default();
    let mut briefs = Vec::with_capacity(plan.suite.selected.len());
    for case in plan.cases()? {
        let case = case?;
        let observed = if plan.suite.grader.is_unreviewed(&case) {
            Observed::from_iter([Outcome::Unreviewed.into()])
        } else {
            Observed::unasked()
        };
        let (key, content) = (case.key(), Some(Content::of(&case)));
        let labels = pool.share(Labels { tags: case.tags, known_failure: case.known_failure });
        briefs.push(Brief { key, content, labels, status: observed.first.outcome.status(), observed });
    }
    Ok(briefs)
}

/// Gives the cases that do not pass what the history has of them on this very base.
pub(super) fn recall(cases: &mut [PairedCase], base: &GitBaseline, pass: &BaselinePass, runs: &GateRuns) {
    let remembering = runs.run_in(Lane::Baseline).and_then(|run| run.remembering.as_ref());
    // A pass that is reused is in the history too, and would count twice.
    let (Some(remembering), Some(key), Provenance::Fresh) = (remembering, base.history_key, pass.provenance) else {
        return;
    };
    let is_wanted = |case: &&mut PairedCase| case.baseline.is_some() && case.fails_now();
    let mut failing: HashMap<CaseKey, &mut PairedCase> =
        cases.iter_mut().filter(is_wanted).map(|case| (case.key, case)).collect();
    if failing.is_empty() {
        return;
    }
    let briefs = pass.report.briefs.iter().filter(|brief| failing.contains_key(&brief.key));
    let contents = briefs.filter_map(|brief| Some((brief.key, brief.content?))).collect();
    for (key, recollection) in remembering.history.recent_rates(key, &contents, remembering.began_at) {
        if let Some(case) = failing.get_mut(&key) {
            case.remembered = recollection.rate;
            case.has_failed_elsewhere = recollection.has_failed_elsewhere;
        }
    }
}

/// Once the cases are settled: refuses a base that was asked only as needed, and whose failures may be its own fault.
pub(super) async fn check_can_excuse(
    cases: &mut [PairedCase],
    base: &GitBaseline,
    name: &str,
    runs: &mut GateRuns<'_>,
) -> Result<()> {
    borrowed::check_ran_its_own_code(base, name)?;
    let lockfile = base.changed_lockfile.as_deref();
    let has_dead_tools = |runs: &GateRuns| runs.run_in(Lane::Baseline).is_some_and(|run| run.has_dead_tools());
    if has_dead_tools(runs) && cases.iter().any(|case| case.fails_now() && !case.is_known_failure()) {
        // So far it has been asked about few cases, whose tools may well fail for reasons of their own.
        procedure::complete_the_base(cases, runs).await?;
        if has_dead_tools(runs) {
            return Err(unusable_base(&base.plan, name, DEAD_TOOLS, lockfile));
        }
    }
    if !procedure::excuses_without_proof(cases) {
        return Ok(());
    }
    if let Some(gap) = runs.replay_gap() {
        return Err(gap.clone());
    }
    match runs.fault_of(Lane::Baseline) {
        Some(fault) if fault.kind() == ErrorKind::Inconclusive => Err(fault.clone()),
        Some(fault) => Err(unusable_base(&base.plan, name, &fault.first_problem().headline(), None)),
        None => {
            runs.run_in(Lane::Baseline).map_or(Ok(()), SuiteRun::check_answered)?;
            let answers_nothing = cases.iter().filter_map(|case| case.baseline.as_ref()).all(|it| it.tally.fail == 0);
            let cause = runs.first_error_of_the_baseline().filter(|_| answers_nothing);
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            Err(unusable_base(&base.plan, name, &format!("{PASSES_NOTHING}{cause}"), lockfile))
        }
    }
}
