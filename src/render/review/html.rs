//! A review as one page.

use std::io::{self, Write};

use serde::Serialize;

use super::case::{CaseText, word};
use super::matrix::Matrix;
use super::measures::{self, FallText};
use super::plot::Plot;
use super::suite::{self, Alert, Note, SuiteText, decision_word};
use crate::json;
use crate::render::trace::Tree;
use crate::render::{Shield, page, units};
use crate::report::{AppRecord, Judged, Outcome, Sample, StoredMessage};
use crate::review::{ListedCase, MAX_WITH_CONVERSATIONS, Review, SuiteReview};

/// These keep the page quick to open.
const MAX_CASES: usize = 5000;
const MAX_TAGS: usize = 20;
const MAX_MESSAGE: usize = 20_000;

#[derive(Serialize)]
struct Page {
    decision: Option<&'static str>,
    suites: Vec<Suite>,
    left_out: Vec<Alert>,
    warnings: Vec<Note>,
    effort: Option<String>,
}

#[derive(Serialize)]
struct Suite {
    text: SuiteText,
    baseline_name: Option<String>,
    hunks: Vec<Vec<(char, usize, String)>>,
    plot: Plot,
    /// One for each of the text's scores.
    score_plots: Vec<Plot>,
    falls: Vec<FallenCase>,
    matrix: Option<Matrix>,
    /// Each standing that a case has, how many have it, and whether they are shown at first.
    filters: Vec<(&'static str, usize, bool)>,
    cases: Vec<Case>,
    cases_left_out: usize,
    has_cases_without_conversations: bool,
}

/// A case where a score fell most.
#[derive(Serialize)]
struct FallenCase {
    score: String,
    change: String,
    case: Case,
}

#[derive(Serialize)]
struct Case {
    text: CaseText,
    tags: Vec<String>,
    baseline: Option<Conversation>,
    candidate: Option<Conversation>,
    expected: Option<String>,
}

#[derive(Serialize)]
struct Conversation {
    outcome: Outcome,
    /// Who speaks, and what they say.
    turns: Vec<(String, String)>,
    trace: Option<Tree>,
}

pub(crate) fn write(out: &mut dyn Write, review: &Review, shield: Shield) -> io::Result<()> {
    let page = Page {
        decision: review.decision().map(decision_word),
        suites: review.suites.iter().map(|suite| suite_section(suite, shield)).collect(),
        left_out: suite::left_out(review, shield),
        warnings: review.warnings.iter().map(|warning| Note::new(warning, shield)).collect(),
        effort: suite::effort(review),
    };
    let title = page.decision.map_or("promptmgr".to_owned(), |decision| format!("{decision} · promptmgr"));
    page::write(out, &title, page::REVIEW, page)
}

fn suite_section(suite: &SuiteReview, shield: Shield) -> Suite {
    let mut text = SuiteText::new(suite, shield);
    text.pass_rates.truncate(1 + MAX_TAGS);
    for score in &mut text.scores {
        score.figures.truncate(1 + MAX_TAGS);
    }
    let fallen =
        |(FallText { score, change, .. }, listed)| FallenCase { score, change, case: case(suite, listed, shield) };
    let shown = &suite.listed()[..suite.listed().len().min(MAX_CASES)];
    let mut filters: Vec<(&str, usize, bool)> = Vec::new();
    for paired in shown.iter().map(|listed| suite.case(listed)) {
        let (name, is_on) =
            (word(paired.standing, suite), suite.results().is_news(paired) || suite.news().next().is_none());
        match filters.iter_mut().find(|(known, ..)| *known == name) {
            Some((_, number, was_on)) => (*number, *was_on) = (*number + 1, *was_on || is_on),
            None => filters.push((name, 1, is_on)),
        }
    }
    let hunks = suite::prompt_change(suite, 2, shield).into_iter();
    Suite {
        plot: Plot::of_pass_rates(&text.pass_rates, suite.results().whole_baseline().is_some()),
        score_plots: text.scores.iter().map(Plot::of_score).collect(),
        falls: measures::falls(suite, usize::MAX, shield).into_iter().map(fallen).collect(),
        matrix: Matrix::new(suite.results().whole_baseline(), &suite.results().candidate, shield),
        text,
        baseline_name: suite.results().baseline_name().map(|name| shield.short(name)),
        hunks: hunks.map(|hunk| hunk.into_iter().map(|line| (line.sign(), line.number, line.text)).collect()).collect(),
        filters,
        cases: shown.iter().map(|listed| case(suite, listed, shield)).collect(),
        cases_left_out: suite.listed().len() - shown.len(),
        has_cases_without_conversations: shown.len() > MAX_WITH_CONVERSATIONS,
    }
}

fn case(suite: &SuiteReview, listed: &ListedCase, shield: Shield) -> Case {
    let detail = listed.samples.as_deref();
    let conversation = |sample: Option<&Sample>| {
        let sample = sample.filter(|sample| !sample.messages.is_empty() || sample.app.is_some())?;
        let Sample { outcome, messages, verdicts, trace, app, .. } = sample;
        let told = match app {
            Some(app) => turns_of_app(app, messages, shield),
            None => messages.iter().flat_map(|said| turns(said, shield)).collect(),
        };
        let judged = verdicts.iter().map(|judged @ Judged { rubric, reason, .. }| {
            (format!("the judge says {}", judged.word()), shield.passage(&format!("{rubric}\n\n{reason}"), MAX_MESSAGE))
        });
        let measured = Some(units::measures(sample).join("\n")).filter(|lines| !lines.is_empty());
        let measured = measured.map(|lines| ("measured".to_owned(), shield.passage(&lines, MAX_MESSAGE)));
        Some(Conversation {
            outcome: *outcome,
            trace: trace.as_ref().map(|trace| Tree::new(trace, shield)),
            turns: told.into_iter().chain(judged).chain(measured).collect(),
        })
    };
    let expected = detail.and_then(|detail| detail.expected.as_ref()).filter(|expected| !expected.is_null());
    Case {
        text: CaseText::new(suite, listed, shield),
        tags: suite.case(listed).labels.distinct_tags().map(|tag| shield.short(tag)).collect(),
        baseline: conversation(detail.and_then(|detail| detail.baseline.as_ref())),
        candidate: conversation(detail.and_then(|detail| detail.candidate.as_ref())),
        expected: expected.map(|value| shield.passage(&json::to_text(value), MAX_MESSAGE)),
    }
}

fn turns_of_app(app: &AppRecord, messages: &[StoredMessage], shield: Shield) -> Vec<(String, String)> {
    let part = |name: &str, text: &str| (name.to_owned(), shield.passage(text, MAX_MESSAGE));
    let mut parts = vec![part("input", &app.input)];
    let mut calls = 0;
    for said in messages {
        if let Some(call) = &said.call {
            calls += 1;
            parts.push(part(&format!("call {calls}"), &units::call(call)));
        }
        parts.extend(turns(said, shield));
    }
    parts.extend((!app.logs.trim().is_empty()).then(|| part("the app printed", &app.logs)));
    parts.extend(app.response.iter().map(|response| part("response", &json::to_text(response))));
    parts.extend(app.text.iter().map(|text| part("output", text)));
    parts
}

/// The prompt, which the page shows once, is left out.
fn turns(said: &StoredMessage, shield: Shield) -> impl Iterator<Item = (String, String)> {
    let words =
        said.content.iter().filter(|text| !text.is_empty()).map(|text| (said.role.name().to_owned(), text.clone()));
    let note = said.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
    let calls = said.tool_calls.iter().map(|call| (format!("calls {}", call.name), call.arguments.to_string()));
    let results = said.tool.iter().map(|tool| match &tool.error_code {
        Some(code) => {
            (format!("{} failed", tool.name), format!("{code}: {}", tool.error_message.as_deref().unwrap_or_default()))
        }
        None => (format!("{} returns", tool.name), json::to_text(&tool.result)),
    });
    words
        .chain(said.attachments.iter().map(|name| ("attaches".to_owned(), name.clone())))
        .chain(calls)
        .chain(results)
        .map(move |(who, text)| (shield.short(&format!("{who}{note}")), shield.passage(&text, MAX_MESSAGE)))
}
