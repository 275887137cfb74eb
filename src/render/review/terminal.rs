//! A verdict in the terminal: a failure is read without opening a file.

use super::case::CaseText;
use super::measures::{self, FallText};
use super::suite::{self, Alert, SuiteText, decision_word};
use crate::render::scores::{self, LabelsText};
use crate::render::style::{BAD, FAINT, GOOD, NOTE, STRONG, UNSURE, paint};
use crate::render::{Screen, findings, prompt_diff, units};
use crate::report::Standing;
use crate::review::{Decision, ListedCase, MeasureResult, MeasureShift, Review, SuiteReview};

const MAX_OF_A_KIND: usize = 50;
const MAX_PROMPT_LINES: usize = 40;
const MAX_TAGS: usize = 8;
const MAX_FALLS: usize = 3;

fn banner(decision: Decision) -> String {
    let style = match decision {
        Decision::Pass => GOOD,
        Decision::Inconclusive => UNSURE,
        Decision::Fail => BAD,
    };
    format!("{}  ", paint(style.bold(), decision_word(decision)))
}

pub(crate) fn print_suite(screen: &mut Screen, suite: &SuiteReview) {
    let text = SuiteText::new(suite, screen.shield());
    let banner = suite.verdict().decision().map(banner).unwrap_or_default();
    screen.line(format!("{banner}{}   {}   {}", paint(STRONG, &text.id), text.versions, text.totals));
    let hunks = suite::prompt_change(suite, 0, screen.shield());
    if !hunks.is_empty() {
        screen.line(format!("\n  {}", paint(FAINT, text.prompt_path.as_deref().unwrap_or("the prompt"))));
        prompt_diff::print(screen, &hunks, MAX_PROMPT_LINES);
    }
    if !text.alerts.is_empty() || suite.news().next().is_some() {
        screen.line("");
    }
    for alert in &text.alerts {
        print_alert(screen, "  ", alert);
    }
    print_cases(screen, suite);
    print_falls(screen, suite);
    if !suite.results().cases.is_empty() || suite.results().candidate.replayed {
        print_summary(screen, &text);
    }
    // What stopped it goes to standard error.
    let stops = suite.stopped().map_or(0, |error| error.problems().len());
    for note in &text.notes[stops..] {
        screen.line(format!("  {} {}", paint(NOTE, "note:"), note.text));
        if let Some(hint) = &note.hint {
            screen.line(format!("    {} {hint}", paint(NOTE, "hint:")));
        }
    }
}

fn print_alert(screen: &mut Screen, margin: &str, Alert { blocks, text }: &Alert) {
    screen.line(format!("{margin}{}", if *blocks { paint(BAD, text) } else { text.clone() }));
}

fn print_cases(screen: &mut Screen, suite: &SuiteReview) {
    let standing = |listed: &ListedCase| suite.case(listed).standing;
    let listed: Vec<&ListedCase> = suite.news().collect();
    let width = listed.iter().map(|listed| super::case::word(standing(listed), suite).len()).max().unwrap_or(0);
    for group in listed.chunk_by(|a, b| standing(a) == standing(b)) {
        for listed in group.iter().take(MAX_OF_A_KIND) {
            let case = CaseText::new(suite, listed, screen.shield());
            let style = match standing(listed) {
                _ if case.blocks => BAD.bold(),
                Standing::Improved => GOOD,
                Standing::Undecided | Standing::Flaky | Standing::KnownFailure | Standing::Unreviewed => UNSURE,
                _ => NOTE,
            };
            let place = case.place.as_ref().map(|place| format!("{}   ", paint(FAINT, place))).unwrap_or_default();
            let word = paint(style, format!("{:width$}", case.standing));
            screen.line(format!("  {word}  {}   {place}{}", paint(STRONG, &case.name), case.account));
            if case.blocks
                || standing(listed).is_regression()
                || matches!(standing(listed), Standing::Undecided | Standing::Added)
            {
                findings::print(screen, &case.findings);
            }
        }
        if group.len() > MAX_OF_A_KIND {
            let word = super::case::word(standing(group[0]), suite);
            screen.line(format!("  and {} more {word}; `--format json` lists all", group.len() - MAX_OF_A_KIND));
        }
    }
}

fn print_falls(screen: &mut Screen, suite: &SuiteReview) {
    let falls = measures::falls(suite, MAX_FALLS, screen.shield());
    for of_score in falls.chunk_by(|(one, _), (other, _)| one.score == other.score) {
        let (FallText { score, verb, .. }, _) = &of_score[0];
        screen.line(format!("\n  {}", paint(FAINT, format!("where {score} {verb} most"))));
        for (FallText { case, change, .. }, listed) in of_score {
            let place = case.place.as_ref().map(|place| format!("{}   ", paint(FAINT, place))).unwrap_or_default();
            screen.line(format!("  {}   {place}{change}", paint(STRONG, &case.name)));
            // A regression has had its findings printed.
            if !suite.case(listed).standing.is_regression() {
                findings::print(screen, &case.findings);
            }
        }
    }
}

fn print_summary(screen: &mut Screen, text: &SuiteText) {
    let moved = text.pass_rates.iter().filter(|figure| figure.tag.is_none() || figure.has_moved).take(1 + MAX_TAGS);
    let rates = moved.map(|figure| {
        let label = figure.tag.as_ref().map_or("pass rate".to_owned(), |tag| format!("  tag {tag}"));
        (label, format!("{}   {}", figure.rates, figure.spread))
    });
    let mut lines: Vec<_> = rates.collect();
    lines.extend(text.scores.iter().flat_map(|score| score.lines(MAX_TAGS)));
    lines.extend(text.labels.iter().flat_map(LabelsText::lines));
    lines.extend(text.facts.iter().map(|(label, fact)| ((*label).to_owned(), fact.clone())));
    screen.line("");
    scores::print_labelled(screen, &lines);
}

/// What follows the last suite.
pub(crate) fn print_end(screen: &mut Screen, review: &Review) {
    if !review.suites.is_empty() {
        screen.line("");
    }
    for alert in &suite::left_out(review, screen.shield()) {
        print_alert(screen, "", alert);
    }
    if let Some(effort) = suite::effort(review) {
        let is_told = review.suites.len() == 1 && review.suites[0].verdict().decision() == review.decision();
        screen.line(format!("{}{effort}", review.decision().filter(|_| !is_told).map(banner).unwrap_or_default()));
    }
    for suite in review.suites.iter().filter(|suite| suite.verdict().decision().is_some()) {
        for (label, path) in [("recording", &suite.files().recording), ("report", &suite.files().report)] {
            if let Some(path) = path {
                screen.line(format!("{label}: {}", screen.path(path)));
            }
        }
    }
    if review.suites.is_empty() {
        screen.hint("`--all` runs every suite");
    }
    if let Some(command) = review.suites.iter().find_map(|suite| show_command(suite, review, screen)) {
        let accept =
            if review.decision().is_some() { "; `promptmgr accept --known-failure REASON` accepts it" } else { "" };
        screen.hint(&format!("`{command}` prints the conversation{accept}"));
    }
    let is_a_worse_score =
        |result: &MeasureResult| result.shift == MeasureShift::Worse && result.test.score().is_some();
    if review.suites.iter().any(|suite| suite.results().measures.iter().any(is_a_worse_score)) {
        screen.hint("`--html FILE` shows the answers side by side; a `tolerance` in the suite's `gate` accepts a fall");
    }
    let can_be_blamed = |suite: &SuiteReview| {
        suite.explanation().cases.is_empty() && (suite.regressions().next().is_some() || suite.fallen_score().is_some())
    };
    if review.is_gate && review.suites.iter().any(can_be_blamed) {
        let is_replayed = review.suites.iter().any(|suite| suite.results().candidate.replayed);
        screen.hint(&format!("`promptmgr blame{}` finds the lines", if is_replayed { " --replay" } else { "" }));
    }
}

fn show_command(suite: &SuiteReview, review: &Review, screen: &Screen) -> Option<String> {
    let can_be_shown = |listed: &&ListedCase| listed.blocks() && !suite.case(listed).is_removed;
    let listed = suite.listed().iter().find(can_be_shown)?;
    let name = CaseText::new(suite, listed, screen.shield()).name;
    let source = match (suite.verdict().decision(), &suite.files().report) {
        (None, Some(report)) => format!(" --run {}", units::shell_word(&screen.path(report))),
        _ if review.spans_suites => {
            format!(" --suite {}", units::shell_word(&screen.short(&suite.results().candidate.suite_id)))
        }
        _ => String::new(),
    };
    Some(format!("promptmgr show {}{source}", units::case_word(&name, suite.case(listed).key)))
}
