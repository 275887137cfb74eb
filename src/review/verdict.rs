//! The one place that decides what blocks, and why.

use serde::Serialize;

use super::{BroadTest, Exit, FailOn, LeftOutCases, MeasureShift, NetRule, Policy, SuiteResults, SuiteShift};
use crate::report::{DEFAULT_ALPHA, Outcome, PairedCase, Standing, Tally};

/// A worse decision is a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Pass,
    Inconclusive,
    Fail,
}

/// A suite's decision with all of its reasons. The fields are private, so that nothing changes it once it is made.
pub(crate) struct Verdict {
    decision: Option<Decision>,
    exit: Exit,
    /// One for each case of the results, in their order.
    case_reasons: Vec<Option<CaseReason>>,
    events: Vec<(SuiteEvent, Effect)>,
}

/// Why a case blocks. In a diff or a plain run, which block nothing, why it is shown as a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CaseReason {
    Regression,
    /// It does not always pass, in a run that is compared with nothing.
    Failure,
    /// It breaks a rule of `--fail-on`.
    Rule,
}

/// Something that happened to the suite as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SuiteEvent {
    Fell(BroadTest),
    /// It looked worse, and the samples to settle that were lost.
    MayHaveFallen(BroadTest),
    Drifted,
    LeftOut(LeftOutCases),
    /// What a gate's test of a measure came to. This is its position among the results' measures.
    Tested(usize),
    /// A score that no gate has tested fell beyond chance. This is its position among the results' scores.
    ScoreFell(usize),
    ScoresRemoved,
    /// Under `--gate net`, how many cases are confirmed to have got worse and better.
    Weighed {
        regressions: usize,
        gains: usize,
    },
    /// This many known failures no longer fail.
    PassingAgain(usize),
    ChecksEdited,
    GateEdited,
    FlowEdited,
    /// The decision stayed but its reasons changed, in this many cases.
    ReasonsShifted(usize),
    BelowPassRate {
        samples: Tally,
        percentage: f64,
    },
    /// The baseline does not have the suite.
    New,
    /// Under `--tag` or `--case`, it has none of the selected cases.
    NewSelection,
}

/// What an event means for the decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Informs,
    LeavesOpen,
    /// It fails the suite as a regression.
    Regresses,
    /// It fails the suite through `--fail-on` or `--fail-under`.
    BreaksARule,
}

impl Effect {
    pub(crate) fn blocks(self) -> bool {
        matches!(self, Self::Regresses | Self::BreaksARule)
    }
}

impl Verdict {
    /// `was_stopped` says that the results are not all that was to be drawn.
    pub(super) fn decide(results: &SuiteResults, policy: &Policy, was_stopped: bool) -> Self {
        let events = events_of(results, policy, was_stopped);
        let is_outweighed =
            |(event, effect): &(SuiteEvent, Effect)| matches!(event, SuiteEvent::Weighed { .. }) && !effect.blocks();
        let net = results.net.as_ref().filter(|_| events.iter().any(is_outweighed));
        let case_reasons: Vec<_> = results.cases.iter().map(|case| reason_of(case, results, policy, net)).collect();
        let has_effect = |wanted: Effect| events.iter().any(|(_, effect)| *effect == wanted);

        let mut breaks_a_rule = has_effect(Effect::BreaksARule);
        let mut has_regressed = false;
        let mut is_open = has_effect(Effect::LeavesOpen);
        // Outside a gate, only `--fail-under` decides anything.
        if results.is_gate() {
            breaks_a_rule |= results.cases.iter().any(|case| breaks_a_fail_on_rule(case, policy));
            has_regressed = has_effect(Effect::Regresses) || case_reasons.contains(&Some(CaseReason::Regression));
            is_open |= was_stopped || results.cases.iter().any(|case| case.standing == Standing::Undecided);
        }
        let (decision, exit) = if breaks_a_rule || has_regressed {
            let is_tolerated = policy.tolerates_regressions && !breaks_a_rule;
            (Some(Decision::Fail), if is_tolerated { Exit::Done } else { Exit::Regression })
        } else if is_open {
            (Some(Decision::Inconclusive), Exit::Inconclusive)
        } else {
            (results.is_gate().then_some(Decision::Pass), Exit::Done)
        };
        Self { decision, exit, case_reasons, events }
    }

    /// A gate always has one. A plain run has one only where it misses `--fail-under`, and a diff never.
    pub(crate) fn decision(&self) -> Option<Decision> {
        self.decision
    }

    pub(super) fn exit(&self) -> Exit {
        self.exit
    }

    /// Why the case at this position among the results blocks, if it does.
    pub(super) fn reason_of_case(&self, position: usize) -> Option<CaseReason> {
        self.case_reasons.get(position).copied().flatten()
    }

    pub(crate) fn events(&self) -> &[(SuiteEvent, Effect)] {
        &self.events
    }
}

/// `net` is given where improvements make up for the regressions.
fn reason_of(case: &PairedCase, results: &SuiteResults, policy: &Policy, net: Option<&NetRule>) -> Option<CaseReason> {
    if case.standing.is_regression() && net.is_none_or(|net| case.has_any_of(&net.must_hold)) {
        Some(CaseReason::Regression)
    } else if results.is_plain_run() && matches!(case.standing, Standing::Failing | Standing::Flaky) {
        Some(CaseReason::Failure)
    } else {
        breaks_a_fail_on_rule(case, policy).then_some(CaseReason::Rule)
    }
}

fn breaks_a_fail_on_rule(case: &PairedCase, policy: &Policy) -> bool {
    let fails_at_first =
        case.candidate.as_ref().is_some_and(|now| matches!(now.first.outcome, Outcome::Fail | Outcome::Error));
    let breaks = |rule: &FailOn| match (rule, case.standing) {
        (FailOn::AddedFailure, Standing::Added) => fails_at_first,
        (FailOn::AddedFailure, Standing::Unreviewed) => case.baseline.is_none(),
        (FailOn::Removed, _) => case.is_removed,
        (FailOn::EditedChecks, _) => case.has_edited_expected,
        (FailOn::AddedFailure | FailOn::Drift, _) => false,
    };
    !case.is_known_failure() && policy.fail_on.iter().any(breaks)
}

fn events_of(results: &SuiteResults, policy: &Policy, was_stopped: bool) -> Vec<(SuiteEvent, Effect)> {
    let on_request = |rule: FailOn| if policy.fails_on(rule) { Effect::BreaksARule } else { Effect::Informs };
    let mut events = Vec::new();
    if let Some(broad) = results.broad {
        match broad.shift {
            SuiteShift::None => {}
            SuiteShift::Fell => events.push((SuiteEvent::Fell(broad), Effect::Regresses)),
            SuiteShift::Undecided => events.push((SuiteEvent::MayHaveFallen(broad), Effect::LeavesOpen)),
            SuiteShift::Drift => events.push((SuiteEvent::Drifted, on_request(FailOn::Drift))),
        }
    }
    events.extend(results.left_out.map(|cases| (SuiteEvent::LeftOut(cases), Effect::Informs)));
    events.extend(results.net.as_ref().and_then(|net| weigh(&results.cases, net)));
    events.extend(events_of_measures(results, policy));
    let passing_again = results.cases.iter().filter(|case| case.passes_again()).count();
    if passing_again > 0 && !results.is_plain_run() {
        events.push((SuiteEvent::PassingAgain(passing_again), Effect::Informs));
    }
    if results.has_edited_checks() {
        events.push((SuiteEvent::ChecksEdited, on_request(FailOn::EditedChecks)));
    }
    if results.has_edited_gate {
        events.push((SuiteEvent::GateEdited, on_request(FailOn::EditedChecks)));
    }
    if results.baseline().is_some_and(|baseline| baseline.flow != results.candidate.flow) {
        events.push((SuiteEvent::FlowEdited, Effect::Informs));
    }
    if !results.reason_shifts.is_empty() {
        events.push((SuiteEvent::ReasonsShifted(results.reason_shifts.len()), Effect::Informs));
    }
    if was_stopped {
        return events;
    }
    // The cases that `--fail-fast` ran are the likeliest to fail, and say nothing of the pass rate.
    if let Some(percentage) = policy.fail_under.filter(|_| results.left_out.is_none()) {
        events.extend(shortfall(results.candidate.summary.first_pass.samples, percentage));
    }
    if results.is_gate() && results.baseline().is_none() {
        let event = if results.candidate.filtered { SuiteEvent::NewSelection } else { SuiteEvent::New };
        events.push((event, Effect::Informs));
    }
    events
}

fn weigh(cases: &[PairedCase], net: &NetRule) -> Option<(SuiteEvent, Effect)> {
    let regressions = cases.iter().filter(|case| case.standing.is_confirmed_regression()).count();
    let effect = if regressions <= net.gains {
        Effect::Informs
    } else if regressions <= net.gains + net.undecided_gains {
        Effect::LeavesOpen
    } else {
        Effect::Regresses
    };
    (regressions > 0).then_some((SuiteEvent::Weighed { regressions, gains: net.gains }, effect))
}

fn events_of_measures(results: &SuiteResults, policy: &Policy) -> Vec<(SuiteEvent, Effect)> {
    let mut events = Vec::new();
    for (position, result) in results.measures.iter().enumerate() {
        let effect = match result.shift {
            MeasureShift::None => continue,
            MeasureShift::Worse => Effect::Regresses,
            MeasureShift::Drift if results.has_other_tools_than_stored() => Effect::Regresses,
            MeasureShift::Drift if policy.fails_on(FailOn::Drift) => Effect::BreaksARule,
            MeasureShift::Drift | MeasureShift::Unconfirmed | MeasureShift::NoPairs | MeasureShift::Replayed => {
                Effect::Informs
            }
            MeasureShift::Lost
            | MeasureShift::NoBaseline
            | MeasureShift::BlindJudge
            | MeasureShift::HiddenByErrors
            | MeasureShift::HiddenByEdits => Effect::LeavesOpen,
        };
        events.push((SuiteEvent::Tested(position), effect));
    }
    let level = DEFAULT_ALPHA / results.scores.len().max(1) as f64;
    for (position, score) in results.scores.iter().enumerate() {
        let is_tested = results.is_gate() && score.record.is_some();
        // A check that fails more often shows in its cases.
        if score.p_value <= level && !is_tested && !score.is_check {
            let effect = if results.is_gate() { Effect::Informs } else { Effect::Regresses };
            events.push((SuiteEvent::ScoreFell(position), effect));
        }
    }
    if !results.removed_scores.is_empty() {
        events.push((SuiteEvent::ScoresRemoved, Effect::Informs));
    }
    events
}

fn shortfall(samples: Tally, percentage: f64) -> Option<(SuiteEvent, Effect)> {
    if samples.reaches(percentage) {
        return None;
    }
    let without_the_outage = Tally { pass: samples.pass + samples.no_evidence, no_evidence: 0, ..samples };
    let effect = if without_the_outage.reaches(percentage) { Effect::LeavesOpen } else { Effect::BreaksARule };
    Some((SuiteEvent::BelowPassRate { samples, percentage }, effect))
}
