//! Gets each side's first samples, and pairs them by case.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::base_cache::BaseCache;
use super::procedure::needs_a_second_look;
use super::runs::{GateRuns, Lane};
use super::suite_gate::{Baseline, GitBaseline};
use super::{SuiteGate, borrowed, moved_cases};
use crate::config::Rule;
use crate::dataset::{CaseKey, Dataset, Selection};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::project::Project;
use crate::report::{Brief, EditedInput, Observed, PairedCase, Report, pair};
use crate::review::Provenance;
use crate::run::Plan;

/// The baseline's first samples.
pub(super) struct BaselinePass {
    /// Where it was drawn just now, only its head and briefs can be read: the samples are in its run.
    pub(super) report: Arc<Report>,
    pub(super) provenance: Provenance,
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
            Err(unusable_base(&gate.baseline_name, cause, changed_lockfile.as_deref()))
        }
        Baseline::Git(base) => of_git_base(gate, base, project, runs).await.map(Some),
        Baseline::Stored(stored) => {
            if let Ok(plan) = &stored.plan {
                runs.start(Lane::Baseline, plan.clone(), 1)?;
            }
            Ok(Some(BaselinePass { report: Arc::clone(&stored.report), provenance: Provenance::Stored }))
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
    let run = runs.start(Lane::Baseline, base.plan.clone(), 1)?;
    let at_its_commit = |mut report: Report, provenance| {
        report.head.git_commit = Some(base.commit.clone());
        BaselinePass { report: report.into(), provenance }
    };
    if let Some(report) = base.cache.as_ref().and_then(BaseCache::open) {
        return Ok(at_its_commit(report, Provenance::Cached));
    }
    if let Err(error) = run.first_pass().await {
        // A refused key or a missing recording would stop the candidate too, and is no fault of the base.
        let would_stop_the_candidate = base.shares_model || base.plan.sampler.model().is_replayed();
        if error.kind() == ErrorKind::CouldNotRun && !would_stop_the_candidate {
            return Err(unusable_base(name, &error.first_problem().headline(), None));
        }
        return Err(error);
    }
    borrowed::check_ran_its_own_code(base, name)?;
    let pass = run.so_far();
    let lockfile = base.changed_lockfile.as_deref();
    if run.has_dead_tools() {
        return Err(unusable_base(name, "every call of its tools fails", lockfile));
    }
    // An answer that fails a check still has scores that could fall.
    let summary = &pass.report.head.summary;
    if summary.pass == 0 && (summary.fail == 0 || gate.measure_tests().is_empty()) {
        return Err(unusable_base(name, "no case passes on it, so none could get worse", lockfile));
    }
    if let Some(cache) = &base.cache {
        cache.write(&pass, project)?;
    }
    Ok(at_its_commit(pass.report, Provenance::Fresh))
}

fn unusable_base(name: &str, cause: &str, changed_lockfile: Option<&Path>) -> Error {
    let hint = match changed_lockfile {
        Some(lockfile) => format!(
            "it borrows today's dependencies, and `{}` has changed; {}",
            lockfile.display(),
            borrowed::SET_THE_BASE_UP
        ),
        None => "judge this change with `promptmgr run`, or compare with a file through `--baseline`".to_owned(),
    };
    Error::new(ErrorKind::Inconclusive, Problem::new(format!("`{name}` cannot serve as the base: {cause}")).hint(hint))
}

/// Draws or opens the candidate's first samples, and pairs them with the baseline's.
pub(super) async fn of_candidate(
    gate: &SuiteGate,
    baseline: Option<&BaselinePass>,
    runs: &mut GateRuns<'_>,
) -> Result<Vec<PairedCase>> {
    let given = gate.candidate_report.as_ref();
    let first_pass_samples = given.and_then(|report| report.head.repeat).unwrap_or(gate.candidate.repeat);
    let run = runs.start(Lane::Candidate, gate.candidate.clone(), first_pass_samples)?;
    let candidate_briefs = match given {
        Some(report) => Cow::Borrowed(report.briefs.as_slice()),
        None => {
            run.first_pass().await?;
            Cow::Owned(run.briefs())
        }
    };
    let edited_input = match gate.rule {
        Rule::Strict => EditedInput::SameCase,
        Rule::Confirm | Rule::Net => EditedInput::RemovedAndAdded,
    };
    let mut cases = pair(&briefs_that_take_part(baseline, &gate.candidate)?, &candidate_briefs, edited_input);
    if let Baseline::Git(base) = &gate.baseline {
        run_removed_cases(&mut cases, &gate.candidate, &base.plan, runs).await?;
        moved_cases::mark(&mut cases, &gate.candidate, base)?;
    }
    if baseline.is_some_and(|pass| pass.provenance == Provenance::Cached) {
        runs.trust_requests_of(Lane::Baseline);
        // What is installed, or a service that the tools call, may have been mended since.
        for case in &mut cases {
            case.has_stale_baseline = gate.candidate.setup.dependencies.runs_code;
        }
    }
    if let (Rule::Confirm | Rule::Net, Ok(baseline_plan)) = (gate.rule, gate.baseline_plan()) {
        prepare_second_looks(&cases, &gate.candidate, baseline_plan, runs)?;
    }
    Ok(cases)
}

fn briefs_that_take_part<'a>(baseline: Option<&'a BaselinePass>, candidate: &Plan) -> Result<Cow<'a, [Brief]>> {
    let Some(baseline) = baseline else { return Ok(Cow::default()) };
    let briefs = baseline.report.briefs.as_slice();
    // A base has run only the cases that take part.
    if candidate.selection.is_everything() || baseline.provenance != Provenance::Stored {
        return Ok(briefs.into());
    }
    let selection = BaselineSelection::of(candidate)?;
    Ok(briefs.iter().filter(|brief| selection.takes(brief.key, &brief.labels.tags)).cloned().collect())
}

/// Runs the candidate on the cases that were deleted, so that deleting one hides nothing.
async fn run_removed_cases(
    cases: &mut [PairedCase],
    candidate: &Plan,
    base: &Plan,
    runs: &mut GateRuns<'_>,
) -> Result<()> {
    let removed: Vec<&mut PairedCase> =
        cases.iter_mut().filter(|case| case.is_removed && !case.is_known_failure()).collect();
    if removed.is_empty() {
        return Ok(());
    }
    let plan = candidate.on_cases_of(base, removed.iter().map(|case| case.key).collect(), "removed")?;
    let run = runs.start(Lane::CandidateOnRemoved, plan, 1)?;
    match run.first_pass().await {
        // An outage here leaves these cases undecided, and the others still count.
        Err(error) if error.kind() != ErrorKind::Inconclusive => return Err(error),
        _ => {}
    }
    // The briefs are in the same order as the cases, but lack those that the run did not get to.
    let mut briefs = run.briefs().into_iter().peekable();
    for case in removed {
        let brief = briefs.next_if(|brief| brief.key == case.key);
        case.candidate = Some(brief.map_or_else(Observed::nothing, |brief| brief.observed));
    }
    Ok(())
}

/// Starts the runs that ask the baseline again about the cases that `needs_a_second_look` picks.
fn prepare_second_looks(
    cases: &[PairedCase],
    candidate: &Plan,
    baseline: &Plan,
    runs: &mut GateRuns<'_>,
) -> Result<()> {
    let (with_new_inputs, with_old_inputs): (Vec<&PairedCase>, Vec<&PairedCase>) =
        cases.iter().filter(|case| needs_a_second_look(case)).partition(|case| case.has_new_input());
    if !with_new_inputs.is_empty() {
        let keys = with_new_inputs.iter().map(|case| case.key).collect();
        let plan = baseline.on_cases_of(candidate, keys, "new-input")?.in_own_lane("new-input");
        runs.start(Lane::BaselineOnNewInputs, plan, 0)?.trust_requests();
    }
    if !with_old_inputs.is_empty() {
        runs.start(Lane::BaselineAgain, baseline.in_own_lane("after-error"), 0)?.trust_requests();
    }
    Ok(())
}

/// Which of a baseline's cases take part in a gate under `--tag` or `--case`.
pub(super) struct BaselineSelection<'a> {
    selection: &'a Selection,
    selected_today: HashSet<CaseKey>,
    present_today: HashSet<CaseKey>,
}

impl<'a> BaselineSelection<'a> {
    pub(super) fn of(candidate: &'a Plan) -> Result<Self, Problem> {
        let present_today = candidate.suite.dataset.cases()?.map(|case| Ok(case?.key()));
        Ok(Self {
            selection: &candidate.selection,
            selected_today: candidate.suite.selected.iter().copied().collect(),
            present_today: present_today.collect::<Result<_, Problem>>()?,
        })
    }

    /// A case takes part if it is selected today, or is gone and would have been.
    fn takes(&self, key: CaseKey, tags: &[String]) -> bool {
        let would_be_selected = self.selection.ids.is_empty() && self.selection.has_any_of(tags);
        self.selected_today.contains(&key) || (would_be_selected && !self.present_today.contains(&key))
    }

    pub(super) fn keys_in(&self, dataset: &Dataset) -> Result<Vec<CaseKey>, Problem> {
        let taken = dataset.cases_where(|case| self.takes(case.key(), &case.tags))?;
        taken.map(|case| Ok(case?.key())).collect()
    }
}
