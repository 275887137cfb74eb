//! A case on both sides of a comparison, and what became of it.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::{Brief, Labels, Outcome, Seen, Tally};
use crate::dataset::CaseKey;
use crate::stats::{Paired, Rate};

/// What became of a case, in the order in which views list them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Standing {
    /// It passes less often than it did, beyond doubt.
    Regressed,
    /// It passed every stored sample, and never passes now.
    Broken,
    /// It looks regressed, on too few samples to be sure.
    Likely,
    /// An outage left it without an answer.
    Undecided,
    KnownFailure,
    /// It has no `expected`, so nothing is known of it.
    Unreviewed,
    Removed,
    Added,
    Flaky,
    Improved,
    Failing,
    Unchanged,
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) key: CaseKey,
    pub(crate) labels: Arc<Labels>,
    /// The baseline's first pass, or its stored samples.
    pub(crate) baseline: Option<Seen>,
    /// What the baseline gave when it was asked again.
    pub(crate) again: Tally,
    pub(crate) candidate: Option<Seen>,
    pub(crate) standing: Standing,
    /// Today's dataset no longer has it, though it may still be run.
    pub(crate) is_removed: bool,
    pub(crate) has_edited_input: bool,
    pub(crate) has_edited_expected: bool,
}

/// What an edited input makes of a case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EditedInput {
    SameCase,
    RemovedAndAdded,
}

impl Row {
    pub(crate) fn new(brief: &Brief, baseline: Option<Seen>, candidate: Option<Seen>) -> Self {
        Self {
            key: brief.key,
            labels: Arc::clone(&brief.labels),
            baseline,
            again: Tally::default(),
            candidate,
            standing: Standing::Unchanged,
            is_removed: candidate.is_none(),
            has_edited_input: false,
            has_edited_expected: false,
        }
    }

    /// For a removed case whose id is still there, what it has that today's has not.
    pub(crate) fn old_part(&self) -> Option<&'static str> {
        let part = if self.has_edited_input { "input" } else { "expected" };
        (self.is_removed && (self.has_edited_input || self.has_edited_expected)).then_some(part)
    }

    pub(crate) fn is_known_failure(&self) -> bool {
        self.labels.known_failure.is_some()
    }

    fn is_unreviewed(&self) -> bool {
        self.candidate.is_some_and(|seen| seen.first == Outcome::Unreviewed)
    }

    /// Whether each side's first sample passed, for a case that counts and has both.
    pub(crate) fn first_pair(&self) -> Option<(bool, bool)> {
        self.baseline?.first.passed().zip(self.candidate?.first.passed()).filter(|_| !self.is_known_failure())
    }

    pub(crate) fn is_suspect(&self) -> bool {
        self.first_pair() == Some((true, false))
    }

    pub(crate) fn baseline_rate(&self) -> Rate {
        self.baseline.map(|seen| seen.tally.rate()).unwrap_or_default() + self.again.rate()
    }

    pub(crate) fn candidate_rate(&self) -> Rate {
        self.candidate.map(|seen| seen.tally.rate()).unwrap_or_default()
    }

    /// The standing of a case that no test has shown to have fallen.
    pub(crate) fn plain_standing(&self) -> Standing {
        let (before, now) = (self.baseline_rate(), self.candidate_rate());
        match (self.baseline, self.candidate) {
            (_, None) => Standing::Removed,
            _ if self.is_known_failure() => Standing::KnownFailure,
            _ if self.is_unreviewed() => Standing::Unreviewed,
            _ if now.of == 0 => Standing::Undecided,
            (None | Some(Seen { first: Outcome::Unreviewed, .. }), _) => Standing::Added,
            (_, Some(seen)) if before.of == 0 && seen.first != Outcome::Pass => Standing::Undecided,
            _ if self.is_removed => Standing::Removed,
            _ if now.is_all() && before.is_none() => Standing::Improved,
            _ if now.is_all() => Standing::Unchanged,
            _ if now.is_none() && before.is_none() => Standing::Failing,
            _ => Standing::Flaky,
        }
    }

    /// The standing of a case that was run once a side, where any fall in status is a regression.
    pub(crate) fn strict_standing(&self) -> Standing {
        let (Some(before), Some(now), false) = (self.baseline, self.candidate, self.is_known_failure()) else {
            return self.plain_standing();
        };
        match now.first.status().cmp(&before.first.status()) {
            _ if self.first_pair().is_none() => self.plain_standing(),
            std::cmp::Ordering::Less => Standing::Regressed,
            std::cmp::Ordering::Greater if !self.is_removed => Standing::Improved,
            _ => self.plain_standing(),
        }
    }

    /// The standing of a case in a run that is compared with nothing.
    pub(crate) fn lone_standing(&self) -> Standing {
        match self.candidate_rate() {
            _ if self.is_known_failure() => Standing::KnownFailure,
            _ if self.is_unreviewed() => Standing::Unreviewed,
            now if now.is_all() => Standing::Unchanged,
            now if now.is_mixed() => Standing::Flaky,
            now if now.is_none() => Standing::Failing,
            _ => Standing::Undecided,
        }
    }
}

/// Pairs cases by their ids: the candidate's in its order, then those that only the baseline has.
pub(crate) fn pair(baseline: &[Brief], candidate: &[Brief], edited_input: EditedInput) -> Vec<Row> {
    let mut unpaired: HashMap<CaseKey, &Brief> = baseline.iter().map(|brief| (brief.key, brief)).collect();
    let (mut rows, mut replaced) = (Vec::with_capacity(candidate.len()), HashMap::new());
    for now in candidate {
        let before = unpaired.remove(&now.key);
        let contents = before.and_then(|before| before.content.zip(now.content));
        let mut row = Row::new(now, before.map(|before| before.seen), Some(now.seen));
        row.has_edited_input = contents.is_some_and(|(before, now)| before.input != now.input);
        // Dropping its `expected` ends a case's testing just as deleting it does.
        let was_tested = before.is_some_and(|before| matches!(before.seen.first, Outcome::Pass | Outcome::Fail));
        if (row.has_edited_input && edited_input == EditedInput::RemovedAndAdded) || (was_tested && row.is_unreviewed())
        {
            row.baseline = None;
            replaced.insert(now.key, (now, row.has_edited_input));
        } else {
            row.has_edited_expected = contents.is_some_and(|(before, now)| before.expected != now.expected);
        }
        rows.push(row);
    }
    for before in baseline.iter().filter(|brief| unpaired.contains_key(&brief.key) || replaced.contains_key(&brief.key))
    {
        // Today's labels count, so that `knownFailure` on the edited case covers its old input too.
        let (successor, has_edited_input) = replaced.get(&before.key).copied().unzip();
        let row = Row::new(successor.unwrap_or(before), Some(before.seen), None);
        let has_edited_expected = has_edited_input == Some(false);
        rows.push(Row { has_edited_input: has_edited_input == Some(true), has_edited_expected, ..row });
    }
    rows
}

/// The first samples of these cases, without known failures.
pub(crate) fn first_pairs<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Paired {
    rows.into_iter().filter_map(Row::first_pair).collect()
}
