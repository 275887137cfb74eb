//! Compares two reports case by case, by their first samples.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde::Serialize;

use super::{Brief, Outcome, Report, Status, timestamp};
use crate::project::CaseKey;

/// What changed between two runs. It serializes to PromptManager's shape, with more keys.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diff {
    /// The baseline's suite.
    pub baseline_suite_id: String,
    /// The candidate's suite.
    pub candidate_suite_id: String,
    /// When they were compared, in UTC.
    pub compared_at: String,
    /// The number of cases that both have.
    pub total_compared: usize,
    /// Cases whose status fell.
    pub regressions: Vec<Change>,
    /// Cases whose status rose.
    pub improvements: Vec<Change>,
    /// The number of cases whose status stayed.
    pub unchanged: usize,
    /// Cases that an outage on one side leaves open.
    pub undecided: Vec<Change>,
    /// The hashed ids of cases that only the candidate has.
    pub added: Vec<String>,
    /// The hashed ids of cases that only the baseline has.
    pub removed: Vec<String>,
    /// The hashed ids of compared cases whose input is not the same on both sides.
    pub edited: Vec<String>,
}

/// One case, on both sides.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The first 16 hex digits of the SHA-256 of the case's id.
    pub hashed_case_id: String,
    /// Its status before.
    pub baseline_status: Status,
    /// Its status now.
    pub candidate_status: Status,
    #[serde(skip)]
    pub(crate) key: CaseKey,
}

/// Compares two runs. Cases are paired by their ids, and listed in the candidate's order.
pub fn diff_runs(baseline: &Report, candidate: &Report) -> Diff {
    let mut unpaired: HashMap<CaseKey, &Brief> = baseline.briefs.iter().map(|brief| (brief.key, brief)).collect();
    let mut diff = Diff {
        baseline_suite_id: baseline.head.suite_id.clone(),
        candidate_suite_id: candidate.head.suite_id.clone(),
        compared_at: timestamp(),
        total_compared: 0,
        regressions: Vec::new(),
        improvements: Vec::new(),
        unchanged: 0,
        undecided: Vec::new(),
        added: Vec::new(),
        removed: Vec::new(),
        edited: Vec::new(),
    };
    for now in &candidate.briefs {
        let Some(before) = unpaired.remove(&now.key) else {
            diff.added.push(now.key.into());
            continue;
        };
        diff.total_compared += 1;
        if before.input_hash.zip(now.input_hash).is_some_and(|(before, now)| before != now) {
            diff.edited.push(now.key.into());
        }
        let (baseline_status, candidate_status) = (before.first.status(), now.first.status());
        let change = || Change { hashed_case_id: now.key.into(), baseline_status, candidate_status, key: now.key };
        match (before.first, now.first, candidate_status.cmp(&baseline_status)) {
            (Outcome::NoEvidence, Outcome::Pass, _) => diff.unchanged += 1,
            (Outcome::NoEvidence, _, _) | (_, Outcome::NoEvidence, _) => diff.undecided.push(change()),
            (_, _, Ordering::Less) => diff.regressions.push(change()),
            (_, _, Ordering::Greater) => diff.improvements.push(change()),
            (_, _, Ordering::Equal) => diff.unchanged += 1,
        }
    }
    let left_over = baseline.briefs.iter().filter(|brief| unpaired.contains_key(&brief.key));
    diff.removed = left_over.map(|brief| brief.key.into()).collect();
    diff
}
