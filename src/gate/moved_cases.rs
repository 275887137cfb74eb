//! Finds the cases that came over from another suite, so that merging suites does not make them count as new.

use std::collections::{HashMap, HashSet};

use super::suite_gate::GitBaseline;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::json;
use crate::report::PairedCase;
use crate::run::Plan;

/// Marks each failing case that is new to the suite, and whose input another suite of the base has.
pub(super) fn mark(cases: &mut [PairedCase], candidate: &Plan, base: &GitBaseline) -> Result<(), Problem> {
    let is_new_and_fails = |case: &PairedCase| case.baseline.is_none() && !case.has_edited_input && case.fails_now();
    let keys: HashSet<CaseKey> = cases.iter().filter(|case| is_new_and_fails(case)).map(|case| case.key).collect();
    let Some(Ok(base_project)) = &base.checkout.project else { return Ok(()) };
    if keys.is_empty() {
        return Ok(());
    }
    let mut keys_by_input: HashMap<u64, Vec<CaseKey>> = HashMap::new();
    for case in candidate.suite.dataset.cases_where(|case| keys.contains(&case.key()))? {
        let case = case?;
        keys_by_input.entry(json::digest(&case.input)).or_default().push(case.key());
    }
    let mut moved = HashSet::new();
    for other in base_project.config.suites.iter().filter(|other| other.id != base.plan.suite_id()) {
        let dataset = base_project.dataset(other);
        // A mistake in another suite of the base is no reason to stop this one.
        let Ok(others_cases) = dataset.cases() else { continue };
        for case in others_cases.filter_map(Result::ok) {
            moved.extend(keys_by_input.remove(&json::digest(&case.input)).unwrap_or_default());
        }
    }
    for case in cases.iter_mut().filter(|case| is_new_and_fails(case)) {
        case.is_from_another_suite = moved.contains(&case.key);
    }
    Ok(())
}
