//! Splits a suite's cases into waves for `--fail-fast`, so that a regression is confirmed before the rest are paid for.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::SuiteGate;
use super::base_pass::BaselinePass;
use super::procedure::Edition;
use crate::config::Rule;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::report::{Brief, Content};

/// With fewer, a provider that turns every request down could pass for a regression.
const SMALLEST_WAVE: usize = 16;

pub(super) struct Wave {
    /// Missing where it has every case.
    keys: Option<HashSet<CaseKey>>,
    pub(super) is_last: bool,
}

impl Wave {
    pub(super) fn of_every_case() -> Self {
        Self { keys: None, is_last: true }
    }

    pub(super) fn has(&self, key: CaseKey) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.contains(&key))
    }

    pub(super) fn briefs_among<'a>(&self, briefs: Cow<'a, [Brief]>) -> Cow<'a, [Brief]> {
        if self.keys.is_none() {
            return briefs;
        }
        briefs.iter().filter(|brief| self.has(brief.key)).cloned().collect()
    }
}

/// The first wave has the `fragile` cases, and all that were added, edited or removed. Each later one is twice as large.
pub(super) fn split(
    gate: &SuiteGate,
    baseline: Option<&BaselinePass>,
    fragile: &HashSet<CaseKey>,
) -> Result<Vec<Wave>, Problem> {
    // The other rules and the tests of measures weigh all cases at once.
    let decides_case_by_case = gate.rule == Rule::Confirm && gate.measure_tests().is_empty();
    let can_be_split = decides_case_by_case && gate.candidate_report.is_none() && gate.edition() == Edition::Current;
    let Some(baseline) = baseline.filter(|_| can_be_split) else { return Ok(vec![Wave::of_every_case()]) };

    let mut only_on_the_baseline: HashMap<CaseKey, Option<Content>> =
        baseline.report.briefs.iter().map(|brief| (brief.key, brief.content)).collect();
    let (mut likeliest, mut others) = (Vec::new(), Vec::new());
    for case in gate.candidate.cases()? {
        let case = case?;
        let before = only_on_the_baseline.remove(&case.key());
        let is_unedited = before.is_some_and(|content| content.is_none_or(|content| content == Content::of(&case)));
        if is_unedited && !fragile.contains(&case.key()) {
            others.push(case.key());
        } else {
            likeliest.push(case.key());
        }
    }
    let mut size = likeliest.len().max(SMALLEST_WAVE);
    let mut waiting = likeliest.into_iter().chain(others).peekable();
    let mut waves = Vec::new();
    while waves.is_empty() || waiting.peek().is_some() {
        let mut keys: HashSet<CaseKey> = waiting.by_ref().take(size).collect();
        keys.extend(only_on_the_baseline.drain().map(|(key, _)| key));
        waves.push(Wave { keys: Some(keys), is_last: waiting.peek().is_none() });
        size *= 2;
    }
    Ok(waves)
}
