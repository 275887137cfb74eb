//! Blames the regressions that a gate has found.

use super::Blame;
use super::code_trials::GitSide;
use super::investigation::{Accused, blame_code, blame_prompt, is_code};
use crate::dataset::CaseKey;
use crate::error::{ErrorKind, Problem};
use crate::gate::{GateOptions, SuiteGate};
use crate::project::Project;
use crate::review::{Explanation, SuiteReview};
use crate::run::{Control, Plan};
use crate::text::count;

/// The most regressions of a suite that are looked into unless they are named.
const MAX_UNNAMED: usize = 10;
const MAX_FALLS: usize = 3;

/// The first of a gate's regressions, and a note on those that are left out.
pub(super) fn first_regressions(keys: &[CaseKey]) -> (&[CaseKey], Option<Problem>) {
    let (first, rest) = keys.split_at(keys.len().min(MAX_UNNAMED));
    let note = Problem::new(format!("blame leaves out {}", count(rest.len(), "more regression")));
    (first, (!rest.is_empty()).then(|| note.hint("name one with `promptmgr blame --case`")))
}

/// The few cases that stand for a score's fall. They mostly have the same cause.
pub(super) fn first_falls(keys: &[CaseKey]) -> &[CaseKey] {
    &keys[..keys.len().min(MAX_FALLS)]
}

/// Why the lines of this suite cannot be tried one by one, if that is so. `has_git_base` is about its old side.
pub(super) fn obstacle(candidate: &Plan, has_git_base: bool) -> Option<Problem> {
    let suite = &candidate.suite.config;
    if suite.app.as_ref().is_some_and(|app| app.is_deployment()) {
        let problem = Problem::new(format!("the app of `{}` is only a `url`, so its code cannot be tried", suite.id));
        return Some(problem.hint("give it a `start` command"));
    }
    let message = format!("the suite `{}` tests code, and only git has the old side of that", suite.id);
    (is_code(candidate) && !has_git_base).then(|| Problem::new(message).hint("name a commit with `--base`"))
}

/// The plan of a gate's old side, if its change can be blamed.
pub(super) fn old_side_of(gate: &SuiteGate) -> Result<&Plan, Problem> {
    obstacle(&gate.candidate, !gate.is_against_a_report()).map_or_else(|| gate.baseline_plan(), Err)
}

/// `old` is what [`old_side_of`] gave, and what views call it.
pub(super) async fn blame_in(
    project: &Project,
    options: &GateOptions,
    gate: &SuiteGate,
    old: (&Plan, &str),
    accused: Accused<'_>,
    control: &Control,
) -> Blame {
    let Some(commit) = gate.base_commit().filter(|_| is_code(&gate.candidate) || is_code(old.0)) else {
        return blame_prompt(project, old, &gate.candidate, accused, control).await;
    };
    let outputs: Vec<_> = options.outputs.iter().chain(&options.run.out).chain(&options.candidate).cloned().collect();
    let side = GitSide { today: project, commit, name: old.1, options: &options.run, outputs: &outputs };
    blame_code(&side, old.0, &gate.candidate, accused, control).await
}

/// The causes of a suite's regressions, or where it has none, of a score's fall. Whatever keeps them from being found is only a note.
pub(crate) async fn explain_regressions(
    project: &Project,
    options: &GateOptions,
    gate: &SuiteGate,
    review: &SuiteReview,
    control: &Control,
) -> Explanation {
    let regressions: Vec<_> = review.regressions().collect();
    let (score, fallen) = review.fallen_score().filter(|_| regressions.is_empty()).unzip();
    let keys = fallen.as_deref().map_or(&*regressions, first_falls);
    let (keys, left_out) = first_regressions(keys);
    if keys.is_empty() || review.stopped().is_some() {
        return Explanation::default();
    }
    let (old, cases) = match (old_side_of(gate), gate.candidate.cases_with(keys)) {
        (Ok(old), Ok(cases)) => (old, cases),
        (Err(problem), _) | (_, Err(problem)) => {
            return Explanation { notes: vec![unfinished(&problem)], ..Explanation::default() };
        }
    };
    let found =
        blame_in(project, options, gate, (old, &gate.baseline_name), Accused { cases: &cases, score }, control).await;
    let mut notes = Vec::new();
    let mut was_interrupted = false;
    if let Some(error) = &found.stopped {
        notes.extend(error.problems().iter().map(unfinished));
        was_interrupted = error.kind() == ErrorKind::Interrupted;
    }
    notes.extend(left_out);
    Explanation { cases: found.cases, notes, warnings: found.warnings, spent: found.spent, was_interrupted }
}

fn unfinished(problem: &Problem) -> Problem {
    Problem { message: format!("blame did not finish: {}", problem.message), ..problem.clone() }
}
