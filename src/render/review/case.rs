//! What every view says about one case.

use serde::Serialize;

use crate::gate::{Listed, Provenance, Verdict};
use crate::render::findings::{self, Line};
use crate::render::{Shield, blame};
use crate::report::{Outcome, Row, Standing};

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

pub(super) fn word(standing: Standing, verdict: &Verdict) -> &'static str {
    match standing {
        Standing::Regressed => "regressed",
        Standing::Broken => "broken",
        Standing::Likely => "likely",
        Standing::Undecided => "undecided",
        Standing::KnownFailure => "known failure",
        Standing::Unreviewed => "unreviewed",
        Standing::Removed => "removed",
        Standing::Added => "added",
        Standing::Flaky => "flaky",
        Standing::Improved => "improved",
        Standing::Failing => "failing",
        Standing::Unchanged if verdict.rival.is_none() => "passing",
        Standing::Unchanged => "unchanged",
    }
}

impl CaseText {
    pub(super) fn new(verdict: &Verdict, listed: &Listed, shield: Shield) -> Self {
        let row = &verdict.rows[listed.row];
        let sample = listed.detail.as_ref().and_then(|detail| detail.candidate.as_ref());
        let place = verdict.dataset.as_ref().zip(listed.line);
        let parts: Vec<String> = counts(verdict, row).into_iter().chain(remarks(verdict, row)).collect();
        let mut findings = sample.map(|sample| findings::lines(shield, &sample.findings)).unwrap_or_default();
        let blamed = verdict.blamed.iter().filter(|blamed| blamed.key == row.key && !row.is_removed);
        findings.extend(blamed.flat_map(|blamed| blame::lines(blamed, verdict.prompt.as_deref(), shield)));
        Self {
            standing: word(row.standing, verdict),
            blocks: verdict.blocks(row),
            name: listed.id.as_ref().map_or_else(|| row.key.into(), |id| shield.short(id)),
            place: place.map(|(dataset, line)| format!("{}:{line}", shield.path(&dataset.path))),
            account: crate::text::clip(&shield.text(&parts.join("; ")), 400).into(),
            findings,
        }
    }

    pub(super) fn plain_findings(&self) -> String {
        self.findings.iter().map(Line::plain).collect::<Vec<_>>().join("\n")
    }
}

/// As in `main 6/6, now 0/6`.
fn counts(verdict: &Verdict, row: &Row) -> Option<String> {
    let now = row
        .candidate
        .filter(|seen| seen.first != Outcome::Unreviewed)
        .map(|seen| if seen.tally.evidence() == 0 { "no answer".to_owned() } else { seen.tally.rate().to_string() });
    let Some(name) = &verdict.rival else { return now.map(|now| format!("passed {now}").replace("passed no", "no")) };
    let is_stored = verdict.baseline.as_ref().is_some_and(|origin| origin.from == Some(Provenance::Stored));
    let before = row.baseline.filter(|seen| seen.first != Outcome::Unreviewed).map(|seen| match row.baseline_rate() {
        all if all.of == 0 => format!("{name} no answer"),
        _ if is_stored && row.again.evidence() > 0 => {
            format!("{name} {} stored and {} today", seen.tally.rate(), row.again.rate())
        }
        all => format!("{name} {all}"),
    });
    let parts: Vec<String> = before.into_iter().chain(now.map(|now| format!("now {now}"))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn remarks(verdict: &Verdict, row: &Row) -> impl Iterator<Item = String> {
    let is_gate = verdict.decision.is_some() && verdict.rival.is_some();
    let is_shared = row.standing == Standing::Broken && row.again.rate().is_none();
    let has_other_checks = row.has_edited_expected || verdict.has_edited_checks();
    let fixed = [
        (row.is_removed && row.has_edited_input, "this is its old input"),
        (!row.is_removed && row.has_edited_input, "its input was edited"),
        (
            row.is_removed && row.old_part().is_none() && row.standing != Standing::Removed,
            "it was removed from the dataset",
        ),
        (
            row.standing == Standing::Regressed && row.baseline_rate().is_none(),
            "it failed a check, and now ends in an error",
        ),
        (
            row.standing == Standing::Improved && row.candidate_rate().is_none(),
            "it ended in an error, and now fails a check",
        ),
        (row.standing == Standing::Unreviewed, "it has no `expected`, and is not tested"),
        (row.is_removed && row.has_edited_expected, "this is with the `expected` that it has lost"),
        (!row.is_removed && row.has_edited_expected, "its `expected` or `checks` were edited"),
        (is_shared && has_other_checks, "the old prompt fails the edited checks too"),
        (
            is_shared && !has_other_checks,
            "the old prompt fails too, so the tools or the provider changed, not the prompt",
        ),
        (is_gate && row.standing == Standing::Flaky && !verdict.blocks(row), "not blocking"),
        (is_gate && row.standing > Standing::Likely && verdict.blocks(row), "blocks through `--fail-on`"),
    ];
    let fixed = fixed.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned());
    let shift = verdict.shifts.get(&row.key).map(crate::render::trace::shift);
    row.labels.known_failure.clone().into_iter().chain(fixed).chain(shift)
}
