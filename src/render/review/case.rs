//! What every view says about one case.

use serde::Serialize;

use crate::render::findings::{self, Line};
use crate::render::{Shield, blame};
use crate::report::{Observed, Outcome, PairedCase, Standing};
use crate::review::{CaseReason, ListedCase, Provenance, SuiteReview};
use crate::stats::Rate;

/// All of its text has passed the shield.
#[derive(Serialize)]
pub(super) struct CaseText {
    pub(super) standing: &'static str,
    pub(super) blocks: bool,
    /// Its id, or failing that, its hash.
    pub(super) name: String,
    /// The dataset and the line.
    pub(super) place: Option<String>,
    /// Its counts, and whatever else sets it apart.
    pub(super) account: String,
    pub(super) findings: Vec<Line>,
}

pub(super) fn word(standing: Standing, suite: &SuiteReview) -> &'static str {
    match standing {
        Standing::Regressed => "regressed",
        Standing::Broken => "broken",
        Standing::Likely => "likely",
        Standing::Undecided => "undecided",
        Standing::KnownFailure => "known failure",
        Standing::Unreviewed => "unreviewed",
        Standing::Removed => "removed",
        Standing::NotRun => "not run",
        Standing::Added => "added",
        Standing::Flaky => "flaky",
        Standing::Improved => "improved",
        Standing::Failing => "failing",
        Standing::Unchanged if suite.results().is_plain_run() => "passing",
        Standing::Unchanged => "unchanged",
    }
}

impl CaseText {
    pub(super) fn new(suite: &SuiteReview, listed: &ListedCase, shield: Shield) -> Self {
        let paired = suite.case(listed);
        let sample = listed.candidate_sample();
        let place = suite.files().dataset.as_ref().zip(listed.line);
        let parts: Vec<String> = counts(suite, paired).into_iter().chain(remarks(suite, listed)).collect();
        let mut findings = sample.map(|sample| findings::lines(shield, &sample.findings)).unwrap_or_default();
        let blamed = suite.explanation().cases.iter().filter(|blamed| blamed.key == paired.key && !paired.is_removed);
        findings.extend(blamed.flat_map(|blamed| blame::lines(blamed, shield)));
        Self {
            standing: word(paired.standing, suite),
            blocks: listed.blocks(),
            name: listed.id.as_ref().map_or_else(|| paired.key.into(), |id| shield.short(id)),
            place: place.map(|(dataset, line)| format!("{}:{line}", shield.path(dataset))),
            account: crate::text::clip(&shield.text(&parts.join("; ")), 400).into(),
            findings,
        }
    }

    pub(super) fn plain_findings(&self) -> String {
        self.findings.iter().map(Line::plain).collect::<Vec<_>>().join("\n")
    }
}

/// As in `main 6/6, now 0/6`.
fn counts(suite: &SuiteReview, paired: &PairedCase) -> Option<String> {
    let if_graded =
        |side: &Option<Observed>| side.clone().filter(|observed| observed.first.outcome != Outcome::Unreviewed);
    let in_words = |rate: Rate| if rate.of == 0 { "no answer".to_owned() } else { rate.to_string() };
    let now = if_graded(&paired.candidate).map(|observed| observed.tally.rate());
    let Some(name) = suite.results().baseline_name() else {
        return now.map(|rate| if rate.of == 0 { in_words(rate) } else { format!("passed {rate}") });
    };
    let mut parts = Vec::new();
    if paired.is_base_unasked() {
        parts.extend((paired.remembered.of > 0).then(|| format!("{name} {} remembered", paired.remembered)));
    } else if let Some(before) = if_graded(&paired.baseline) {
        let today = paired.baseline_again.rate();
        if suite.results().provenance() == Some(Provenance::Stored) && today.of > 0 {
            parts.push(format!("{name} {} stored and {today} today", before.tally.rate()));
        } else if paired.remembered.of > 0 && paired.known_baseline_rate().is_mixed() {
            parts.push(format!("{name} {} remembered and {} today", paired.remembered, paired.baseline_rate()));
        } else {
            parts.push(format!("{name} {}", in_words(paired.baseline_rate())));
        }
    } else if paired.baseline_again.evidence() > 0 {
        parts.push(format!("{name} {}", paired.baseline_rate()));
    }
    parts.extend(now.map(|rate| format!("now {}", in_words(rate))));
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Whatever sets a case apart besides its counts.
fn remarks(suite: &SuiteReview, listed: &ListedCase) -> Vec<String> {
    let results = suite.results();
    let paired = suite.case(listed);
    let mut remarks: Vec<String> = paired.labels.known_failure.iter().cloned().collect();
    let mut remark = |holds: bool, words: &str| {
        if holds {
            remarks.push(words.to_owned());
        }
    };
    let PairedCase { standing, is_removed, has_edited_input, has_edited_expected, .. } = *paired;
    remark(is_removed && has_edited_input, "this is its old input");
    remark(!is_removed && has_edited_input, "its input was edited");
    remark(
        is_removed && paired.old_part().is_none() && standing != Standing::Removed,
        "it was removed from the dataset",
    );
    remark(
        standing == Standing::Regressed && paired.baseline_rate().is_none(),
        "it failed a check, and now ends in an error",
    );
    remark(
        standing == Standing::Improved && paired.candidate_rate().is_none(),
        "it ended in an error, and now fails a check",
    );
    remark(standing == Standing::Unreviewed, "it has no `expected`, and is not tested");
    remark(is_removed && has_edited_expected, "this is with the `expected` that it has lost");
    remark(!is_removed && has_edited_expected, "its `expected` or `checks` were edited");
    if standing == Standing::Broken && paired.baseline_again.rate().is_none() {
        let has_other_checks = has_edited_expected || results.has_edited_checks();
        remark(has_other_checks, "the old prompt fails the edited checks too");
        remark(!has_other_checks, "the old prompt fails too, so the tools or the provider changed, not the prompt");
    }
    remark(results.is_gate() && standing == Standing::Flaky && !listed.blocks(), "not blocking");
    remark(results.net.is_some() && standing.is_regression() && !listed.blocks(), "not blocking");
    let must_hold = results.net.as_ref().is_some_and(|net| paired.has_any_of(&net.must_hold));
    remark(must_hold && standing.is_regression(), "it has a tag in `mustHold`");
    remark(paired.passes_again() && !results.is_plain_run(), "it passes again");
    remark(listed.reason == Some(CaseReason::Rule), "blocks through `--fail-on`");
    let mut baseline_errors = paired.baseline_again.error;
    // A stored baseline's errors were seen when it was saved.
    if results.provenance() != Some(Provenance::Stored) {
        baseline_errors += paired.baseline.as_ref().map_or(0, |before| before.tally.error);
    }
    if let (Some(name), true) = (results.baseline_name(), results.is_gate() && baseline_errors > 0) {
        remarks.push(format!("{} on {name}", crate::text::count(baseline_errors as usize, "error")));
    }
    remarks.extend(results.reason_shifts.get(&paired.key).map(crate::render::trace::shift));
    remarks
}
