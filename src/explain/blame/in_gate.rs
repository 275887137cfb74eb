//! Blames the regressions that a gate has found.

use super::investigation::blame;
use crate::dataset::CaseKey;
use crate::error::{ErrorKind, Problem};
use crate::gate::SuiteGate;
use crate::review::{Explanation, SuiteReview};
use crate::run::Control;
use crate::text::count;

/// The most regressions of a suite that are looked into unless they are named.
const MAX_UNNAMED: usize = 10;

/// The first of a gate's regressions, and a note on those that are left out.
pub(super) fn first_regressions(keys: &[CaseKey]) -> (&[CaseKey], Option<Problem>) {
    let (first, rest) = keys.split_at(keys.len().min(MAX_UNNAMED));
    let note = Problem::new(format!("blame leaves out {}", count(rest.len(), "more regression")));
    (first, (!rest.is_empty()).then(|| note.hint("name one with `promptmgr blame --case`")))
}

/// The causes of a suite's regressions. Whatever keeps them from being found is only a note.
pub(crate) async fn explain_regressions(gate: &SuiteGate, review: &SuiteReview, control: &Control) -> Explanation {
    let regressions: Vec<_> = review.regressions().collect();
    let (keys, left_out) = first_regressions(&regressions);
    if keys.is_empty() || review.stopped().is_some() {
        return Explanation::default();
    }
    let (old, cases) = match (gate.baseline_plan(), gate.candidate.cases_with(keys)) {
        (Ok(old), Ok(cases)) => (old, cases),
        (Err(problem), _) | (_, Err(problem)) => {
            return Explanation { notes: vec![unfinished(&problem)], ..Explanation::default() };
        }
    };
    let found = blame(old, &gate.baseline_name, &gate.candidate, &cases, control).await;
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
