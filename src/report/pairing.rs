//! A case on both sides of a comparison, and what became of it.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;

use super::{Brief, Labels, Observation, Observed, Outcome, Tally};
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
    /// The candidate's run left it out, or was stopped before it.
    NotRun,
    Added,
    Flaky,
    Improved,
    Failing,
    Unchanged,
}

impl Standing {
    /// Whether the case got worse, or likely did.
    pub(crate) fn is_regression(self) -> bool {
        self.is_confirmed_regression() || self == Self::Likely
    }

    pub(crate) fn is_confirmed_regression(self) -> bool {
        matches!(self, Self::Regressed | Self::Broken)
    }
}

/// What each side has observed of one case.
#[derive(Clone, Debug)]
pub(crate) struct PairedCase {
    pub(crate) key: CaseKey,
    pub(crate) labels: Arc<Labels>,
    /// What it had on the baseline, if it was there.
    former_labels: Option<Arc<Labels>>,
    /// The baseline's first pass, or its stored samples.
    pub(crate) baseline: Option<Observed>,
    /// What the baseline gave when the gate asked it again.
    pub(crate) baseline_again: Tally,
    /// What the history has of this very base. It may excuse or explain a failure, and is no evidence of one.
    pub(crate) remembered: Rate,
    /// Whether the history has several failures of it under other setups.
    pub(crate) has_failed_elsewhere: bool,
    /// Whether the history excused its failure, and the base was asked all the same.
    pub(crate) had_its_excuse_checked: bool,
    pub(crate) candidate: Option<Observed>,
    pub(crate) standing: Standing,
    /// Today's dataset no longer has it in this form. A gate may run it all the same.
    pub(crate) is_removed: bool,
    pub(crate) has_edited_input: bool,
    pub(crate) has_edited_expected: bool,
    /// Whether it is new to this suite, and another suite of the base has its input.
    pub(crate) is_from_another_suite: bool,
    /// Whether the baseline's first sample is from an earlier gate, and ran code whose surroundings may have changed.
    pub(crate) has_stale_baseline: bool,
}

/// What an edited input makes of a case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EditedInput {
    SameCase,
    RemovedAndAdded,
}

impl PairedCase {
    pub(crate) fn new(brief: &Brief, baseline: Option<Observed>, candidate: Option<Observed>) -> Self {
        Self {
            key: brief.key,
            labels: Arc::clone(&brief.labels),
            former_labels: None,
            baseline,
            baseline_again: Tally::default(),
            remembered: Rate::default(),
            has_failed_elsewhere: false,
            had_its_excuse_checked: false,
            candidate,
            standing: Standing::Unchanged,
            is_removed: false,
            has_edited_input: false,
            has_edited_expected: false,
            is_from_another_suite: false,
            has_stale_baseline: false,
        }
    }

    /// For the old form of an edited case, the name of the part that today's form no longer has.
    pub(crate) fn old_part(&self) -> Option<&'static str> {
        if !self.is_removed {
            None
        } else if self.has_edited_input {
            Some("input")
        } else {
            self.has_edited_expected.then_some("expected")
        }
    }

    /// Whether the baseline's first pass lacks it only because its input was edited, or was in another suite.
    pub(crate) fn has_new_input(&self) -> bool {
        (self.has_edited_input || self.is_from_another_suite) && !self.is_removed && self.baseline.is_none()
    }

    /// Whether the candidate's first sample did not pass.
    pub(crate) fn fails_now(&self) -> bool {
        self.candidate.as_ref().is_some_and(|now| now.first.passed() == Some(false))
    }

    pub(crate) fn began_with_an_error_on_the_baseline(&self) -> bool {
        self.baseline.as_ref().is_some_and(|before| before.first.outcome == Outcome::Error)
    }

    /// Whether the base has the case, and has not been asked about it in this gate.
    pub(crate) fn is_base_unasked(&self) -> bool {
        self.baseline.as_ref().is_some_and(|before| before.is_unasked)
    }

    /// Whether a sample of the base would make a first pair of it.
    pub(crate) fn lacks_only_the_base(&self) -> bool {
        let is_answered = self.candidate.as_ref().is_some_and(|now| now.first.passed().is_some());
        self.is_base_unasked() && is_answered && !self.is_known_failure()
    }

    /// Whether the baseline has any sample of it.
    pub(crate) fn is_known_to_the_baseline(&self) -> bool {
        let is_in_the_first_pass = self.baseline.is_some() && !self.is_base_unasked();
        is_in_the_first_pass || self.known_baseline_rate().of > 0
    }

    pub(crate) fn is_known_failure(&self) -> bool {
        self.labels.known_failure.is_some()
    }

    /// Whether it has one of these tags, or had it on the baseline. Dropping a tag must not lift what the tag asks.
    pub(crate) fn has_any_of(&self, tags: &[String]) -> bool {
        let all_labels = std::iter::once(&self.labels).chain(&self.former_labels);
        all_labels.flat_map(|labels| &labels.tags).any(|tag| tags.contains(tag))
    }

    /// Each side's first sample, for a case that both have graded and that counts.
    pub(crate) fn first_observations(&self) -> Option<(&Observation, &Observation)> {
        let (before, now) = (&self.baseline.as_ref()?.first, &self.candidate.as_ref()?.first);
        let is_graded = before.outcome != Outcome::Unreviewed && now.outcome != Outcome::Unreviewed;
        (is_graded && !self.is_known_failure()).then_some((before, now))
    }

    /// Whether it is a known failure that no longer fails.
    pub(crate) fn passes_again(&self) -> bool {
        self.is_known_failure() && !self.is_removed && self.candidate_rate().is_all()
    }

    fn is_unreviewed(&self) -> bool {
        self.candidate.as_ref().is_some_and(|observed| observed.first.outcome == Outcome::Unreviewed)
    }

    /// Whether each side's first sample passed, for a case that counts and has both.
    pub(crate) fn first_pair(&self) -> Option<(bool, bool)> {
        if self.is_known_failure() {
            return None;
        }
        Some((self.baseline.as_ref()?.first.passed()?, self.candidate.as_ref()?.first.passed()?))
    }

    /// Whether its first samples look like a regression.
    pub(crate) fn is_suspect(&self) -> bool {
        // At this point the baseline has later samples only where its first one is missing, stale or an error.
        let passed_before = self.baseline.as_ref().is_some_and(|before| before.first.passed() == Some(true))
            || self.baseline_again.pass > 0;
        let mostly_passed = self.remembered.share() >= 0.5;
        self.fails_now() && (passed_before || mostly_passed) && !self.is_known_failure()
    }

    pub(crate) fn baseline_rate(&self) -> Rate {
        let at_first = self.baseline.as_ref().map(|observed| observed.tally.rate()).unwrap_or_default();
        at_first + self.baseline_again.rate()
    }

    /// The same, with what is remembered of it.
    pub(crate) fn known_baseline_rate(&self) -> Rate {
        self.baseline_rate() + self.remembered
    }

    pub(crate) fn candidate_rate(&self) -> Rate {
        self.candidate.as_ref().map(|observed| observed.tally.rate()).unwrap_or_default()
    }

    /// The standing of a case that no test has shown to have fallen.
    pub(crate) fn plain_standing(&self) -> Standing {
        if self.candidate.is_none() {
            return if self.is_removed { Standing::Removed } else { Standing::NotRun };
        }
        let before = self.known_baseline_rate();
        let now = self.candidate_rate();
        let first_before = self.baseline.as_ref().map(|observed| observed.first.outcome);
        if self.is_known_failure() {
            Standing::KnownFailure
        } else if self.is_unreviewed() {
            Standing::Unreviewed
        } else if now.of == 0 {
            Standing::Undecided
        } else if matches!(first_before, None | Some(Outcome::Unreviewed)) {
            Standing::Added
        } else if before.of == 0 && (self.fails_now() || !self.is_base_unasked()) {
            Standing::Undecided
        } else if self.is_removed {
            Standing::Removed
        } else if now.is_all() {
            if before.is_none() { Standing::Improved } else { Standing::Unchanged }
        } else if now.is_none() && before.is_none() {
            Standing::Failing
        } else {
            Standing::Flaky
        }
    }

    /// The standing of a case that was run once a side, where any fall in status is a regression.
    pub(crate) fn strict_standing(&self) -> Standing {
        let (Some(before), Some(now), Some(_)) = (&self.baseline, &self.candidate, self.first_pair()) else {
            return self.plain_standing();
        };
        match now.first.outcome.status().cmp(&before.first.outcome.status()) {
            Ordering::Less => Standing::Regressed,
            Ordering::Greater if !self.is_removed => Standing::Improved,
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
pub(crate) fn pair(baseline: &[Brief], candidate: &[Brief], edited_input: EditedInput) -> Vec<PairedCase> {
    // Both sides mostly have their cases in the same order, and those need no index, which saves memory.
    let in_step = baseline.iter().zip(candidate).take_while(|(before, now)| before.key == now.key).count();
    let mut unpaired: HashMap<CaseKey, &Brief> = baseline[in_step..].iter().map(|brief| (brief.key, brief)).collect();
    let mut cases = Vec::with_capacity(candidate.len());
    // The old forms of cases that were edited too much to be compared with their new ones.
    let mut old_forms = HashMap::new();
    for (position, now) in candidate.iter().enumerate() {
        let mut case = PairedCase::new(now, None, Some(now.observed.clone()));
        let Some(before) = baseline[..in_step].get(position).or_else(|| unpaired.remove(&now.key)) else {
            cases.push(case);
            continue;
        };
        case.former_labels = Some(Arc::clone(&before.labels));
        let contents = before.content.zip(now.content);
        case.has_edited_input = contents.is_some_and(|(before, now)| before.input != now.input);
        // Dropping its `expected` ends a case's testing just as deleting it does.
        let was_tested =
            before.observed.is_unasked || matches!(before.observed.first.outcome, Outcome::Pass | Outcome::Fail);
        let is_no_longer_tested = was_tested && case.is_unreviewed();
        if is_no_longer_tested || (case.has_edited_input && edited_input == EditedInput::RemovedAndAdded) {
            // It gets today's labels, so that `knownFailure` on the edited case covers its old form too.
            let old_form = PairedCase {
                is_removed: true,
                has_edited_input: case.has_edited_input,
                has_edited_expected: !case.has_edited_input,
                former_labels: case.former_labels.clone(),
                ..PairedCase::new(now, Some(before.observed.clone()), None)
            };
            old_forms.insert(now.key, old_form);
        } else {
            case.baseline = Some(before.observed.clone());
            case.has_edited_expected = contents.is_some_and(|(before, now)| before.expected != now.expected);
        }
        cases.push(case);
    }
    for before in baseline {
        if let Some(old_form) = old_forms.remove(&before.key) {
            cases.push(old_form);
        } else if unpaired.contains_key(&before.key) {
            cases.push(PairedCase { is_removed: true, ..PairedCase::new(before, Some(before.observed.clone()), None) });
        }
    }
    cases
}

/// The first samples of these cases, without known failures.
pub(crate) fn first_pairs<'a>(cases: impl IntoIterator<Item = &'a PairedCase>) -> Paired {
    cases.into_iter().filter_map(PairedCase::first_pair).collect()
}

/// Whether the baseline has been asked about every case that can be compared.
pub(crate) fn is_base_whole(cases: &[PairedCase]) -> bool {
    !cases.iter().any(PairedCase::lacks_only_the_base)
}
