//! A review as one page.

use std::io::{self, Write};

use serde::Serialize;

use super::case::{CaseText, word};
use super::figures::Measure;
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
    /// Each standing that a case has, how many have it, and whether they are shown at first.
    filters: Vec<(&'static str, usize, bool)>,
    cases: Vec<Case>,
    cases_left_out: usize,
    has_cases_without_conversations: bool,
}

/// Positions are percentages of the axis.
#[derive(Serialize)]
struct Plot {
    ticks: Vec<(f64, String)>,
    zero: Option<f64>,
    /// For each measure: its low end, estimate and high end, and whether that is clearly bad or good.
    bars: Vec<([f64; 3], &'static str)>,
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
    text.measures.truncate(1 + MAX_TAGS);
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
        plot: plot(&text.measures, suite.results().baseline().is_some()),
        text,
        baseline_name: suite.results().baseline_name().map(|name| shield.short(name)),
        hunks: hunks.map(|hunk| hunk.into_iter().map(|line| (line.sign(), line.number, line.text)).collect()).collect(),
        filters,
        cases: shown.iter().map(|listed| case(suite, listed, shield)).collect(),
        cases_left_out: suite.listed().len() - shown.len(),
        has_cases_without_conversations: shown.len() > MAX_WITH_CONVERSATIONS,
    }
}

fn plot(measures: &[Measure], is_change: bool) -> Plot {
    let widest =
        measures.iter().map(|measure| measure.interval.low.abs().max(measure.interval.high.abs())).fold(0.0, f64::max);
    let reach = [0.02, 0.04, 0.1, 0.2, 0.4, 0.6].into_iter().find(|reach| *reach >= widest).unwrap_or(1.0);
    let (from, to) = if is_change { (-reach, reach) } else { (0.0, 1.0) };
    let position = |share: f64| ((share - from) / (to - from) * 1000.0).round() / 10.0;
    let tick = |step: u8| {
        let points = ((from + (to - from) * f64::from(step) / 4.0) * 100.0).round() as i32;
        let label = if !is_change {
            format!("{points}%")
        } else if points == 0 {
            "0".to_owned()
        } else {
            format!("{points:+}")
        };
        (f64::from(step) * 25.0, label)
    };
    let bar = |Measure { interval, .. }: &Measure| {
        let tone = match is_change {
            true if interval.high < 0.0 => "bad",
            true if interval.low > 0.0 => "good",
            _ => "plain",
        };
        ([interval.low, interval.estimate, interval.high].map(position), tone)
    };
    Plot {
        ticks: (0..=4).map(tick).collect(),
        zero: is_change.then_some(50.0),
        bars: measures.iter().map(bar).collect(),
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
        let judged = verdicts.iter().map(|Judged { rubric, pass, reason }| {
            (
                format!("the judge says {}", if *pass { "yes" } else { "no" }),
                shield.passage(&format!("{rubric}\n\n{reason}"), MAX_MESSAGE),
            )
        });
        Some(Conversation {
            outcome: *outcome,
            trace: trace.as_ref().map(|trace| Tree::new(trace, shield)),
            turns: told.into_iter().chain(judged).collect(),
        })
    };
    let expected = detail.and_then(|detail| detail.expected.as_ref());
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
