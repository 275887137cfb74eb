//! A finished run: each failing case, then the totals.

use std::collections::HashSet;
use std::path::Path;

use super::scores::{self, Figure, LabelsText, ScoreText};
use super::style::{BAD, FAINT, GOOD, STRONG, UNSURE, paint};
use super::{Screen, findings, units};
use crate::error::Problem;
use crate::report::{Cases, Outcome, Spent, Summary, Tally};
use crate::review::score_changes;
use crate::run::Finished;
use crate::text::count;

const MAX_TAGS: usize = 8;

pub(super) fn outcome_label(outcome: Outcome) -> String {
    match outcome {
        Outcome::Pass => paint(GOOD.bold(), "pass"),
        Outcome::Fail => paint(BAD.bold(), "fail"),
        Outcome::Error => paint(BAD.bold(), "error"),
        Outcome::NoEvidence => paint(UNSURE.bold(), "no evidence"),
        Outcome::Unreviewed => paint(UNSURE.bold(), "unreviewed"),
    }
}

pub(crate) fn print(screen: &mut Screen, finished: &Finished, dataset: &Path) -> Result<(), Problem> {
    let (dataset, mut first_failure) = (screen.path(dataset), None);
    let briefs = finished.report.briefs.iter().filter(|brief| brief.observed.tally.pass < brief.observed.tally.total());
    let failing: HashSet<_> = briefs.map(|brief| brief.key).collect();
    finished.visit(&|key| failing.contains(&key), &mut |case| {
        let Some(sample) = case.telling_sample() else { return };
        let (id, tally) = (screen.short(case.case_id.as_deref().unwrap_or_default()), case.tally());
        let repeats =
            if tally.total() > 1 { format!("   passed {}/{}", tally.pass, tally.total()) } else { String::new() };
        let known = case.known_failure.as_ref().map(|reason| format!("   known failure: {}", screen.short(reason)));
        let place = paint(FAINT, format!("{dataset}:{}", case.line.unwrap_or_default()));
        let label = outcome_label(sample.outcome);
        screen.line(format!("  {label}  {}   {place}{repeats}{}", paint(STRONG, &id), known.unwrap_or_default()));
        match sample.outcome {
            Outcome::Unreviewed => screen.line(format!("    got {}", screen.shield().value(Some(&case.output)))),
            _ => findings::print(screen, &findings::lines(screen.shield(), &sample.findings)),
        }
        first_failure.get_or_insert(units::case_word(&id, case.hashed_case_id));
    })?;
    if first_failure.is_some() {
        screen.line("");
    }
    let head = &finished.report.head;
    let partial = if head.partial { paint(UNSURE, "   partial") } else { String::new() };
    screen.line(format!("{}   {}{partial}", paint(STRONG, screen.text(&units::subject(head))), totals(&head.summary)));
    print_measures(screen, finished);
    footer(screen, finished);
    if let Some(id) = first_failure {
        screen.hint(&format!("`promptmgr show {id}` prints the conversation"));
    }
    if head.summary.samples.unreviewed > 0 {
        screen.hint("`promptmgr accept` goes through the cases that have no `expected`; where the checks need none, write `\"expected\": {}`");
    }
    Ok(())
}

fn print_measures(screen: &mut Screen, finished: &Finished) {
    let (head, shield) = (&finished.report.head, screen.shield());
    let mut lines = Vec::new();
    let cases = finished.report.briefs.iter().map(|brief| (&*brief.labels, &brief.observed));
    let (_, tags) = Figure::of_pass_rates(cases, shield);
    // Where all cases pass, the totals have said it.
    if tags.iter().any(|tag| tag.has_moved) {
        for Figure { tag, cases, rates, spread, .. } in tags.iter().take(MAX_TAGS) {
            let tag = tag.as_deref().unwrap_or_default();
            lines.push((format!("tag {tag}"), format!("{rates} of {cases}   {spread}")));
        }
        if tags.len() > MAX_TAGS {
            lines.push((String::new(), format!("and {} more; `--format markdown` lists them", tags.len() - MAX_TAGS)));
        }
    }
    for score in score_changes::of_run(&finished.report) {
        lines.extend(ScoreText::new(&score, head, None, shield).lines(MAX_TAGS));
    }
    lines.extend(LabelsText::new(None, head, shield).iter().flat_map(LabelsText::lines));
    scores::print_labelled(screen, &lines);
}

/// What the run took, and the files that it wrote.
fn footer(screen: &mut Screen, finished: &Finished) {
    let head = &finished.report.head;
    screen.line(screen.text(&format!("{}{}", units::effort(Spent::of(&head.summary)), units::replay_note(head))));
    if let Some(recording) = &finished.recording {
        screen.line(format!("recording: {}", screen.path(recording)));
    }
    screen.line(format!("report: {}", screen.path(&finished.report.path)));
}

fn totals(summary: &Summary) -> String {
    let Tally { pass, fail, error, no_evidence, unreviewed } = summary.samples;
    let samples = summary.samples.total();
    let unit = if samples as usize > summary.total { " samples" } else { "" };
    let passed = format!("{pass} of {samples}{unit} passed ({})", units::percent(pass, samples));
    let parts = [
        (1, if pass == samples { paint(GOOD, passed) } else { passed }),
        (fail, paint(BAD, format!("{fail} failed"))),
        (error, paint(BAD, count(error as usize, "error"))),
        (no_evidence, paint(UNSURE, format!("{no_evidence} lost to an outage"))),
        (unreviewed, paint(UNSURE, format!("{unreviewed} unreviewed"))),
        (summary.warned, paint(UNSURE, format!("{} with warnings that `show` prints", summary.warned))),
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
