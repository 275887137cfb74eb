//! Where nothing but the dataset has changed, leaves out the cases that have not. Both sides would do the same with them.

use std::collections::{HashMap, HashSet};

use super::SuiteGate;
use super::suite_gate::Baseline;
use crate::dataset::{Case, CaseKey};
use crate::error::Problem;
use crate::report::Content;
use crate::setup::Aspect;

/// Whether the two sides are the same but for their files, of which git has to tell.
pub(super) fn has_same_setup(gate: &SuiteGate) -> bool {
    let (candidate, Baseline::Git(base)) = (&gate.candidate, &gate.baseline) else { return false };
    let has_same_setup = candidate.setup.differences(&base.plan.setup).iter().all(|aspect| *aspect == Aspect::Commit);
    // Two deployments may differ in ways that git does not see.
    let is_deployed = candidate.suite.config.app.as_ref().is_some_and(|app| app.is_deployment());
    has_same_setup && !is_deployed
}

/// For a gate whose sides differ only in their cases. Gives whether any case is left to run.
pub(super) fn leave_the_others_out(gate: &mut SuiteGate) -> Result<bool, Problem> {
    let (candidate, Baseline::Git(base)) = (&mut gate.candidate, &mut gate.baseline) else { return Ok(true) };
    let what_is_tested = |case: &Case| (Content::of(case), case.known_failure.is_some());
    let mut before = HashMap::new();
    for case in base.plan.cases()? {
        let case = case?;
        before.insert(case.key(), what_is_tested(&case));
    }
    let mut unedited: HashSet<CaseKey> = HashSet::new();
    let mut has_a_reviewed_one = false;
    for case in candidate.cases()? {
        let case = case?;
        if before.get(&case.key()) == Some(&what_is_tested(&case)) {
            unedited.insert(case.key());
            has_a_reviewed_one |= !candidate.suite.grader.is_unreviewed(&case);
        }
    }
    // A suite that tests nothing has to run, and to say so.
    if !has_a_reviewed_one {
        return Ok(true);
    }
    candidate.suite.selected.retain(|key| !unedited.contains(key));
    base.plan.suite.selected.retain(|key| !unedited.contains(key));
    base.cache = None;
    gate.unedited_cases = Some(unedited.len());
    Ok(!candidate.suite.selected.is_empty() || !base.plan.suite.selected.is_empty())
}
