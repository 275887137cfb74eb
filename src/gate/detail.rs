//! Picks the cases that views show, and fetches their names and their telling samples.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Verdict;
use super::shifts;
use crate::dataset::{CaseKey, Dataset};
use crate::error::Problem;
use crate::report::{CaseReport, Cases, Outcome, Row, Sample, Standing};

/// The cases that come with their findings, and of those, with their conversations.
const MAX_WITH_FINDINGS: usize = 2000;
pub(crate) const MAX_WITH_CONVERSATIONS: usize = 300;

/// The traces that Markdown draws.
pub(crate) const MAX_DRAWN: usize = 10;

/// How much the chosen views need.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    /// Cases about which there is nothing to say, too.
    pub(crate) every_case: bool,
    pub(crate) conversations: bool,
}

pub(crate) struct Listed {
    /// Its position among the verdict's rows.
    pub(crate) row: usize,
    /// Its real id, where a dataset or a saved baseline has that.
    pub(crate) id: Option<String>,
    /// Its line in today's dataset.
    pub(crate) line: Option<usize>,
    pub(crate) detail: Option<Box<Detail>>,
}

#[derive(Default)]
pub(crate) struct Detail {
    pub(crate) baseline: Option<Sample>,
    pub(crate) candidate: Option<Sample>,
    pub(crate) expected: Option<Value>,
}

/// Where samples can be read.
#[derive(Default)]
pub(super) struct Evidence<'a> {
    pub(super) candidate: Vec<&'a dyn Cases>,
    pub(super) baseline: Vec<&'a dyn Cases>,
    pub(super) removed: Option<&'a dyn Cases>,
    pub(super) base_dataset: Option<&'a Dataset>,
}

impl Verdict {
    pub(super) fn list(&mut self, evidence: &Evidence, depth: Depth) -> Result<(), Problem> {
        let is_traced = shifts::is_traced(&self.candidate);
        if is_traced && self.baseline.as_ref().is_some_and(|origin| shifts::is_traced(&origin.head)) {
            self.shifts = shifts::between(&evidence.baseline, &evidence.candidate)?;
            // Another input may well call for other reasons.
            self.rows.iter().filter(|row| row.has_edited_input).for_each(|row| drop(self.shifts.remove(&row.key)));
        }
        let rows = &self.rows;
        let mut order: Vec<usize> = (0..rows.len())
            .filter(|at| depth.every_case || self.is_news(&rows[*at]) || (is_traced && *at < MAX_DRAWN))
            .collect();
        order.sort_by_key(|at| (!self.blocks(&rows[*at]), rows[*at].standing, !self.is_news(&rows[*at])));

        let keys = |is_removed: bool| -> HashSet<CaseKey> {
            order.iter().map(|at| &rows[*at]).filter(|row| row.is_removed == is_removed).map(|row| row.key).collect()
        };
        let mut present = self.dataset.as_ref().map(|dataset| dataset.names(&keys(false))).unwrap_or_default();
        // A case that only a diff's baseline has may well be in today's dataset.
        let old = evidence.base_dataset.or(self.dataset.as_ref());
        let mut gone = old.map(|dataset| dataset.names(&keys(true))).unwrap_or_default();
        let listed = |row: usize| {
            let Row { key, is_removed, .. } = rows[row];
            let (id, line) = if is_removed { gone.remove(&key) } else { present.remove(&key) }.unzip();
            Listed { row, id, line: line.filter(|_| !is_removed), detail: None }
        };
        let mut listed: Vec<Listed> = order.into_iter().map(listed).collect();

        let wants_candidate = |at: usize, row: &Row| {
            at < MAX_WITH_FINDINGS && (is_traced || !row.candidate_rate().is_all())
                || (depth.conversations && at < MAX_WITH_CONVERSATIONS)
        };
        for (cases, is_removed) in evidence
            .candidate
            .iter()
            .map(|cases| (cases, false))
            .chain(evidence.removed.iter().map(|cases| (cases, true)))
        {
            let wanted = |at, row: &Row, _: &Listed| row.is_removed == is_removed && wants_candidate(at, row);
            fetch(*cases, rows, &mut listed, wanted, |at, _, listed, case| {
                let detail = listed.detail.get_or_insert_default();
                keep_better(&mut detail.candidate, case.samples, |sample| match sample.outcome {
                    Outcome::Fail | Outcome::Error => 2,
                    Outcome::NoEvidence | Outcome::Unreviewed => 1,
                    Outcome::Pass => 0,
                });
                match depth.conversations && at < MAX_WITH_CONVERSATIONS {
                    true => detail.expected = Some(case.expected),
                    false => detail.candidate.iter_mut().for_each(|sample| sample.messages = Vec::new()),
                }
            })?;
        }
        for cases in &evidence.baseline {
            let shows = |at| depth.conversations && at < MAX_WITH_CONVERSATIONS;
            let wanted = |at, row: &Row, listed: &Listed| {
                row.baseline.is_some() && (shows(at) || (row.is_removed && listed.id.is_none()))
            };
            fetch(*cases, rows, &mut listed, wanted, |at, row, listed, case| {
                listed.id = listed.id.take().or(case.case_id);
                // The sample that contrasts with the candidate's shows what changed.
                let should_pass = row.standing != Standing::Improved;
                let samples = case.samples.into_iter().filter(|sample| shows(at) && !sample.messages.is_empty());
                keep_better(&mut listed.detail.get_or_insert_default().baseline, samples, |sample| {
                    u8::from(sample.outcome.passed() == Some(should_pass))
                });
            })?;
        }
        self.listed = listed;
        Ok(())
    }
}

/// Reads the wanted cases, and gives each to `take` with its position, its row and its listing.
fn fetch(
    cases: &dyn Cases,
    rows: &[Row],
    listed: &mut [Listed],
    wanted: impl Fn(usize, &Row, &Listed) -> bool,
    mut take: impl FnMut(usize, &Row, &mut Listed, CaseReport),
) -> Result<(), Problem> {
    let chosen = listed.iter().enumerate().filter(|(at, listed)| wanted(*at, &rows[listed.row], listed));
    let positions: HashMap<CaseKey, usize> = chosen.map(|(at, listed)| (rows[listed.row].key, at)).collect();
    cases.visit(&|key| positions.contains_key(&key), &mut |case| {
        if let Some(&at) = positions.get(&case.hashed_case_id) {
            take(at, &rows[listed[at].row], &mut listed[at], case);
        }
    })
}

/// Keeps the first sample of the highest rank.
fn keep_better(kept: &mut Option<Sample>, samples: impl IntoIterator<Item = Sample>, rank: impl Fn(&Sample) -> u8) {
    for sample in samples {
        if kept.as_ref().is_none_or(|kept| rank(&sample) > rank(kept)) {
            *kept = Some(sample);
        }
    }
}
