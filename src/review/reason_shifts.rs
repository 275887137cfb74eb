//! Finds the cases whose decision stayed while its reasons changed. They never block.

use std::collections::HashMap;

use super::SuiteResults;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{Cases, Head};
use crate::trace::{Reasons, Shift};

pub(crate) fn is_traced(head: &Head) -> bool {
    head.settings.as_ref().is_some_and(|settings| settings.trace.is_some())
}

/// The reasons that all of a case's samples agree on, in all of these stores together.
pub(crate) fn common_reasons(stores: &[&dyn Cases]) -> Result<HashMap<CaseKey, Reasons>, Problem> {
    let mut by_case = HashMap::new();
    for store in stores {
        store.visit(&|_| true, &mut |case| {
            let of_earlier_stores = by_case.remove(&case.hashed_case_id);
            let of_samples = case.samples.iter().filter_map(|sample| sample.trace.as_ref()).map(Reasons::of);
            let all = of_earlier_stores.into_iter().chain(case.reasons).chain(of_samples);
            if let Some(common) = all.reduce(Reasons::and) {
                by_case.insert(case.hashed_case_id, common);
            }
        })?;
    }
    Ok(by_case)
}

pub(super) fn find(
    results: &SuiteResults,
    baseline: &[&dyn Cases],
    candidate: &[&dyn Cases],
) -> Result<HashMap<CaseKey, Shift>, Problem> {
    let mut shifts = HashMap::new();
    let are_both_traced = is_traced(&results.candidate) && results.baseline().is_some_and(is_traced);
    if !are_both_traced || results.cases.is_empty() {
        return Ok(shifts);
    }
    let before = common_reasons(baseline)?;
    for (key, now) in common_reasons(candidate)? {
        if let Some(shift) = before.get(&key).and_then(|before| before.shift_to(&now)) {
            shifts.insert(key, shift);
        }
    }
    // Another input may well call for other reasons.
    for case in results.cases.iter().filter(|case| case.has_edited_input) {
        shifts.remove(&case.key);
    }
    Ok(shifts)
}
