//! Gets the candidate's first samples, and pairs them with the baseline's by case.

use std::borrow::Cow;
use std::collections::HashSet;

use super::base_pass::{self, BaselinePass};
use super::procedure::needs_a_second_look;
use super::runs::{GateRuns, Lane};
use super::suite_gate::Baseline;
use super::waves::Wave;
use super::{SuiteGate, moved_cases};
use crate::config::Rule;
use crate::dataset::{CaseKey, Dataset, Selection};
use crate::error::{ErrorKind, Problem, Result};
use crate::report::{Brief, EditedInput, Observed, PairedCase, pair};
use crate::review::Provenance;
use crate::run::{Plan, SuiteRun};

pub(super) fn start_candidate<'a>(gate: &SuiteGate, runs: &'a mut GateRuns) -> Result<&'a mut SuiteRun> {
    let given = gate.candidate_report.as_ref();
    let first_pass_samples = given.and_then(|report| report.head.repeat).unwrap_or(gate.candidate.repeat);
    let run = runs.start(Lane::Candidate, gate.candidate.clone(), first_pass_samples)?;
    if let Some(remembering) = run.remembering.as_ref().filter(|_| given.is_none()) {
        run.first_in_line = remembering.history.fragile_cases();
    }
    if gate.unedited_cases.is_some() {
        run.mark_as_filtered();
    }
    Ok(run)
}

/// Draws or opens the candidate's first samples of a wave's cases, and pairs them with the baseline's.
pub(super) async fn of_wave(
    wave: &Wave,
    gate: &SuiteGate,
    baseline: Option<&BaselinePass>,
    runs: &mut GateRuns<'_>,
) -> Result<Vec<PairedCase>> {
    let mut candidate_briefs = Cow::default();
    if let Some(report) = &gate.candidate_report {
        candidate_briefs = Cow::Borrowed(report.briefs.as_slice());
    } else if let Some(run) = runs.run_in_mut(Lane::Candidate) {
        run.part_of_first_pass(&|key| wave.has(key)).await?;
        if wave.is_last {
            run.end_first_pass();
        }
        candidate_briefs = wave.briefs_among(run.briefs().into());
    }
    let baseline_briefs = wave.briefs_among(briefs_that_take_part(baseline, &gate.candidate)?);
    let edited_input = match gate.rule {
        Rule::Strict => EditedInput::SameCase,
        Rule::Confirm | Rule::Net => EditedInput::RemovedAndAdded,
    };
    let mut cases = pair(&baseline_briefs, &candidate_briefs, edited_input);
    if let (Baseline::Git(base), Some(pass)) = (&gate.baseline, baseline) {
        run_removed_cases(&mut cases, &gate.candidate, &base.plan, runs).await?;
        moved_cases::mark(&mut cases, &gate.candidate, base)?;
        base_pass::recall(&mut cases, base, pass, runs);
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
    // The base's first sample, which is still to come, may end in an error.
    let may_need_one = |case: &&PairedCase| needs_a_second_look(case) || (case.is_base_unasked() && case.fails_now());
    let (with_new_inputs, with_old_inputs): (Vec<&PairedCase>, Vec<&PairedCase>) =
        cases.iter().filter(may_need_one).partition(|case| case.has_new_input());
    if !with_new_inputs.is_empty() {
        let keys = with_new_inputs.iter().map(|case| case.key).collect();
        let plan = baseline.on_cases_of(candidate, keys, "new-input")?.in_own_lane("new-input");
        runs.start(Lane::BaselineOnNewInputs, plan, 0)?.trust_requests();
    }
    if !with_old_inputs.is_empty() && runs.run_in(Lane::BaselineAgain).is_none() {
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
