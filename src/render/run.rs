//! A finished run: each failing case, then the totals.

use std::path::Path;

use super::style::{BAD, FAINT, GOOD, STRONG, UNSURE, paint};
use super::{Screen, findings, units};
use crate::report::{Outcome, Summary, Tally};
use crate::run::Finished;
use crate::text::count;

pub(super) fn outcome_label(outcome: Outcome) -> String {
    match outcome {
        Outcome::Pass => paint(GOOD.bold(), "pass"),
        Outcome::Fail => paint(BAD.bold(), "fail"),
        Outcome::Error => paint(BAD.bold(), "error"),
        Outcome::NoEvidence => paint(UNSURE.bold(), "no evidence"),
    }
}

pub(crate) fn print(screen: &mut Screen, finished: &Finished, dataset: &Path) {
    let (dataset, mut first_failure) = (screen.path(dataset), None);
    for case in finished.cases(|_, all_passed| !all_passed).flatten() {
        let Some(sample) = case.report.telling_sample() else { continue };
        let (id, tally) = (screen.short(&case.id), case.report.tally());
        let repeats =
            if tally.total() > 1 { format!("   passed {}/{}", tally.pass, tally.total()) } else { String::new() };
        let place = paint(FAINT, format!("{dataset}:{}", case.line));
        screen.line(format!("  {}  {}   {place}{repeats}", outcome_label(sample.outcome), paint(STRONG, &id)));
        findings::print(screen, &sample.findings);
        first_failure.get_or_insert(id);
    }
    if first_failure.is_some() {
        screen.line("");
    }
    let head = &finished.report.head;
    let partial = if head.partial { paint(UNSURE, "   partial") } else { String::new() };
    screen.line(format!("{}   {}{partial}", paint(STRONG, screen.text(&units::subject(head))), totals(&head.summary)));
    footer(screen, finished);
    if let Some(id) = first_failure {
        screen.hint(&format!("`promptmgr show {}` prints the conversation", units::shell_word(&id)));
    }
}

/// What the run took, and the files that it wrote.
pub(crate) fn footer(screen: &mut Screen, finished: &Finished) {
    screen.line(screen.text(&units::effort(&finished.report.head)));
    if let Some(recording) = &finished.recording {
        screen.line(format!("recording: {}", screen.path(recording)));
    }
    screen.line(format!("report: {}", screen.path(&finished.report.path)));
}

fn totals(summary: &Summary) -> String {
    let Tally { pass, fail, error, no_evidence } = summary.samples;
    let samples = summary.samples.total();
    let unit = if samples as usize > summary.total { " samples" } else { "" };
    let passed = format!("{pass} of {samples}{unit} passed ({})", units::percent(pass, samples));
    let parts = [
        (1, if pass == samples { paint(GOOD, passed) } else { passed }),
        (fail, paint(BAD, format!("{fail} failed"))),
        (error, paint(BAD, count(error as usize, "error"))),
        (no_evidence, paint(UNSURE, format!("{no_evidence} lost to an outage"))),
    ];
    parts.into_iter().filter(|(number, _)| *number > 0).map(|(_, text)| text).collect::<Vec<_>>().join(", ")
}

/// Why `--fail-under` is not met.
pub(crate) fn shortfall(samples: Tally, threshold: f64) -> String {
    format!(
        "the pass rate is {}, and `--fail-under` asks for {threshold}%",
        units::percent(samples.pass, samples.total())
    )
}
