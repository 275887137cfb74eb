//! Says what limited a gate's procedure, so that a reader knows how far to trust its verdict.

use super::SuiteGate;
use super::base_pass::BaselinePass;
use super::incomplete_base::MEND_THE_COPY;
use super::procedure::MeasureTerms;
use super::runs::{GateRuns, Lane};
use super::suite_gate::Baseline;
use crate::error::Problem;
use crate::report::{Outcome, PairedCase, Standing};
use crate::review::{Measure, Provenance};
use crate::text::{count, quoted_list};

/// `provenance` is missing where the suite is new.
pub(super) fn on_limits(
    gate: &SuiteGate,
    provenance: Option<Provenance>,
    cases: &[PairedCase],
    runs: &GateRuns,
) -> Vec<Problem> {
    let mut notes = Vec::new();
    notes.extend(on_a_replay_gap(runs));
    notes.extend(on_a_stopped_candidate(runs));
    let Some(provenance) = provenance else { return notes };
    notes.extend(on_an_unaskable_baseline(gate, runs));
    notes.extend(on_unaskable_inputs(gate, runs));
    if provenance != Provenance::Stored {
        notes.extend(on_errors_of_the_base(gate, cases, runs));
    }
    let passes_nothing = cases.iter().all(|case| case.baseline_rate().passed == 0);
    if provenance == Provenance::Stored && passes_nothing && gate.measure_tests().is_empty() {
        notes.push(
            Problem::new("no case passes on the baseline, so none could get worse").hint("save it again once some do"),
        );
    }
    if provenance == Provenance::Stored {
        notes.extend(on_single_samples(gate, cases));
    }
    notes
}

/// Names the scores that a stored baseline does not have, or has as they were measured in another way.
pub(super) fn on_missing_measures(
    gate: &SuiteGate,
    baseline: Option<&BaselinePass>,
    terms: &MeasureTerms,
) -> Vec<Problem> {
    let Some(stored) = baseline.filter(|pass| pass.provenance == Provenance::Stored) else { return Vec::new() };
    let unknown = terms.tests.iter().filter(|(test, is_known)| !is_known && test.preference().is_none());
    let mut names: Vec<&str> = Vec::new();
    for (test, _) in unknown {
        names.push(match &test.measure {
            Measure::Score(score) => &score.name,
            Measure::Precision(_) | Measure::Recall(_) => "classify",
            Measure::Cost => "maxCostIncrease",
            Measure::Tokens | Measure::Latency => "maxTokenIncrease",
        });
    }
    names.dedup();
    if names.is_empty() {
        return Vec::new();
    }
    let lack = if stored.report.head.measures.scores.is_empty() {
        "has no scores"
    } else {
        "was not measured as today's suite is"
    };
    let remedy = if gate.baseline_plan().is_ok() { "it was asked again" } else { "nothing can be compared" };
    let message = format!("the baseline {lack}, so {remedy} for {}", quoted_list(names));
    vec![Problem::new(message).hint("save it again with `promptmgr baseline save`, on the code that it stands for")]
}

fn on_a_replay_gap(runs: &GateRuns) -> Option<Problem> {
    let cause = runs.replay_gap()?.first_problem().message;
    let problem = Problem::new(format!("the recordings lack samples that the gate needs: {cause}"));
    Some(problem.hint("run the same command with `--record` in place of `--replay`"))
}

fn on_a_stopped_candidate(runs: &GateRuns) -> Option<Problem> {
    match runs.faults().find(|fault| fault.is_spent_budget()) {
        Some(spent) => Some(spent.first_problem().hint("`--resume` goes on from here")),
        None => Some(runs.fault_of(Lane::Candidate)?.first_problem()),
    }
}

fn why_never_askable(gate: &SuiteGate) -> Option<&Problem> {
    match &gate.baseline {
        Baseline::Stored(stored) => stored.plan.as_ref().err(),
        _ => None,
    }
}

fn on_an_unaskable_baseline(gate: &SuiteGate, runs: &GateRuns) -> Option<Problem> {
    let cause = match runs.fault_of(Lane::Baseline) {
        Some(fault) if !fault.is_spent_budget() => fault.first_problem().message,
        _ => why_never_askable(gate)?.message.clone(),
    };
    let name = &gate.baseline_name;
    Some(Problem::new(format!("`{name}` cannot be asked again, so a case that only weakens may go unseen: {cause}")))
}

fn on_unaskable_inputs(gate: &SuiteGate, runs: &GateRuns) -> Option<Problem> {
    let fault = runs.fault_of(Lane::BaselineOnNewInputs).filter(|fault| !fault.is_spent_budget())?;
    let name = &gate.baseline_name;
    Some(Problem::new(format!("`{name}` cannot be asked about the edited inputs: {}", fault.first_problem().message)))
}

fn on_errors_of_the_base(gate: &SuiteGate, cases: &[PairedCase], runs: &GateRuns) -> Option<Problem> {
    let began_with_an_error =
        |case: &&PairedCase| case.began_with_an_error_on_the_baseline() && !case.is_known_failure();
    let with_errors: Vec<&PairedCase> = cases.iter().filter(began_with_an_error).collect();
    if with_errors.is_empty() {
        return None;
    }
    let hides_a_failure = |case: &&&PairedCase| {
        case.baseline_rate().is_none() && case.candidate.as_ref().is_some_and(|now| now.first.outcome == Outcome::Fail)
    };
    let hidden = with_errors.iter().filter(hides_a_failure).count();
    let name = &gate.baseline_name;
    let cause = runs.first_error_of_the_baseline().map(|cause| format!(": {cause}")).unwrap_or_default();
    let is_an_app = gate.candidate.suite.config.app.is_some();
    if is_an_app || hidden == 0 {
        let problem =
            Problem::new(format!("{} ended in an error on `{name}`{cause}", count(with_errors.len(), "case")));
        return Some(if is_an_app { problem.hint(MEND_THE_COPY) } else { problem });
    }
    let cases = count(hidden, "failing case");
    let problem = Problem::new(format!("{cases} ended in an error on `{name}`, and so could not get worse{cause}"));
    if !gate.candidate.setup.dependencies.runs_code {
        return Some(problem);
    }
    Some(problem.hint("if its tools need files that git ignores, compare with a file from `promptmgr baseline save`"))
}

fn on_single_samples(gate: &SuiteGate, cases: &[PairedCase]) -> Option<Problem> {
    let has_one_sample = cases.iter().filter_map(|case| case.baseline.as_ref()).all(|before| before.tally.total() <= 1);
    let verdict_rests_on_it =
        why_never_askable(gate).is_some() || cases.iter().any(|case| case.standing == Standing::Broken);
    if !(has_one_sample && verdict_rests_on_it) {
        return None;
    }
    let problem =
        Problem::new("the baseline has one sample a case, so a case that rarely passes can raise a false alarm");
    Some(problem.hint("`promptmgr baseline save` stores three, and the prompt"))
}
