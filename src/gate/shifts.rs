//! Finds the cases whose decision stayed while its reasons changed. They never block.

use std::collections::HashMap;

use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{Cases, Head};
use crate::trace::{Reasons, Shift};

pub(super) fn is_traced(head: &Head) -> bool {
    head.settings.as_ref().is_some_and(|settings| settings.trace.is_some())
}

/// What each case's samples agree on, in all of these runs together.
pub(super) fn reasons(runs: &[&dyn Cases]) -> Result<HashMap<CaseKey, Reasons>, Problem> {
    let mut all = HashMap::new();
    for run in runs {
        run.visit(&|_| true, &mut |case| {
            let of_samples = case.samples.iter().filter_map(|sample| sample.trace.as_ref()).map(Reasons::of);
            let known = all.remove(&case.hashed_case_id).into_iter().chain(case.reasons);
            all.extend(known.chain(of_samples).reduce(Reasons::and).map(|reasons| (case.hashed_case_id, reasons)));
        })?;
    }
    Ok(all)
}

pub(super) fn between(baseline: &[&dyn Cases], candidate: &[&dyn Cases]) -> Result<HashMap<CaseKey, Shift>, Problem> {
    let before = reasons(baseline)?;
    Ok(reasons(candidate)?
        .into_iter()
        .filter_map(|(key, now)| Some((key, before.get(&key)?.shift_to(&now)?)))
        .collect())
}
