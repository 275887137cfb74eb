//! A prompt with a gutter that says which cases notice each rule.

use std::io::{self, Write};

use serde::Serialize;

use super::style::{FAINT, GOOD, STRONG, UNSURE, paint};
use super::{Screen, Shield, page, units};
use crate::explain::coverage::{Coverage, ENOUGH, Rule, Status};
use crate::text::{count, quoted_list};

/// A line of the prompt, or where that has several rules, one of them. Its text has passed the shield.
#[derive(Serialize)]
struct Row {
    /// Missing where a line goes on.
    number: Option<usize>,
    status: Option<Status>,
    /// Only on a rule's first row.
    mark: String,
    text: String,
    cases: Vec<String>,
}

fn rows(Coverage { text, rules, .. }: &Coverage, shield: Shield) -> Vec<Row> {
    let (mut rows, mut offset) = (Vec::new(), 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        let (start, end) = (offset, offset + line.trim_end().len());
        offset += line.len();
        let on_it = rules.iter().skip(rules.partition_point(|rule| rule.span.end <= start));
        let on_it: Vec<&Rule> = on_it.take_while(|rule| rule.span.start <= end).collect();
        let row = |index: usize, rule: Option<&Rule>| {
            let from = rule.filter(|_| index > 0).map_or(start, |rule| rule.span.start);
            let opening = rule.filter(|rule| rule.span.start >= start);
            Row {
                number: (index == 0).then_some(number),
                status: rule.map(|rule| rule.status),
                mark: opening.map(mark).unwrap_or_default(),
                text: shield.text(text[from..on_it.get(index + 1).map_or(end, |next| next.span.start)].trim_end()),
                cases: opening.iter().flat_map(|rule| &rule.cases).map(|id| shield.short(id)).collect(),
            }
        };
        rows.extend((0..on_it.len().max(1)).map(|index| row(index, on_it.get(index).copied())));
    }
    rows
}

fn mark(rule: &Rule) -> String {
    match (rule.status, rule.cases.len()) {
        (Status::Unnoticed, _) => "-".to_owned(),
        (Status::NotSure, _) => "?".to_owned(),
        (Status::Noticed, ENOUGH..) => format!("{ENOUGH}+"),
        (Status::Noticed, cases) => cases.to_string(),
    }
}

fn subject(Coverage { label, provider, model, .. }: &Coverage, shield: Shield) -> String {
    shield.short(&format!("{label}   {provider}/{model}"))
}

fn summary(coverage: &Coverage, shield: Shield) -> Vec<String> {
    let Coverage { rules, unnoticed_tokens, prompt_tokens, noticed_together, other_cases, .. } = coverage;
    let [noticed, unnoticed, unsure] =
        [Status::Noticed, Status::Unnoticed, Status::NotSure].map(|status| coverage.with_status(status).count());
    let cost =
        coverage.unnoticed_cost_usd.map(|cost| format!(", or {} for 1,000 calls", units::dollars(cost * 1000.0)));
    let lines = [
        (
            true,
            format!(
                "Noticed: {noticed} of {}, tried on {}.",
                count(rules.len(), "rule"),
                count(coverage.passing_cases, "passing case")
            ),
        ),
        (
            unnoticed > 0,
            format!(
                "Unnoticed (-): {}, with about {} of the prompt's {} tokens on every call{}. Each is either untested or idle: add a case that needs it, or try the prompt without it.",
                count(unnoticed, "rule"),
                units::thousands(*unnoticed_tokens),
                units::thousands(*prompt_tokens),
                cost.unwrap_or_default()
            ),
        ),
        (
            !noticed_together.is_empty(),
            format!(
                "They cannot all go: some stand in for each other, and without all of them these fail: {}.",
                quoted_list(noticed_together.iter().map(|id| shield.short(id)))
            ),
        ),
        (
            unsure > 0 && coverage.complete,
            format!("Not sure (?): {}, where the samples did not settle it.", count(unsure, "rule")),
        ),
        (
            unsure > 0 && !coverage.complete,
            format!("Not sure (?): {}, because the work was stopped.", count(unsure, "rule")),
        ),
        (
            *other_cases > 0,
            format!("Left out: {} that did not pass with the whole prompt.", count(*other_cases, "case")),
        ),
    ];
    lines.into_iter().filter(|(is_told, _)| *is_told).map(|(_, line)| line).collect()
}

fn effort(coverage: &Coverage) -> String {
    units::effort(coverage.spent) + if coverage.replayed { "   replayed from recordings" } else { "" }
}

pub(crate) fn print(screen: &mut Screen, coverage: &Coverage) {
    let shield = screen.shield();
    screen.line(format!("{}   {}\n", paint(STRONG, shield.short(&coverage.suite_id)), subject(coverage, shield)));
    screen.line(paint(FAINT, format!("  line cases   {}", shield.path(&coverage.path))));
    for Row { number, status, mark, text, cases } in rows(coverage, shield) {
        let style = match status {
            Some(Status::Noticed) => GOOD,
            Some(_) => UNSURE,
            None => FAINT,
        };
        let number = paint(FAINT, format!("{:>4}", number.map(|number| number.to_string()).unwrap_or_default()));
        let more = if cases.len() > 3 { ", …" } else { "" };
        let names = (!cases.is_empty())
            .then(|| paint(FAINT, format!("   <- {}{more}", cases[..cases.len().min(3)].join(", "))));
        screen.line(format!("  {number} {} {text}{}", paint(style, format!("{mark:>5} |")), names.unwrap_or_default()));
    }
    screen.line("");
    for line in &summary(coverage, shield) {
        screen.line(line);
    }
    screen.line(paint(FAINT, effort(coverage)));
    if let Some(path) = &coverage.recording {
        screen.line(format!("recording: {}", screen.path(path)));
    }
}

pub(crate) fn html(out: &mut dyn Write, all: &[Coverage], shield: Shield) -> io::Result<()> {
    let suite = |coverage: &Coverage| {
        serde_json::json!({
            "id": shield.short(&coverage.suite_id),
            "subject": subject(coverage, shield),
            "path": shield.path(&coverage.path),
            "summary": summary(coverage, shield),
            "rows": rows(coverage, shield),
            "effort": effort(coverage),
        })
    };
    let suites: Vec<_> = all.iter().map(suite).collect();
    page::write(out, "coverage · promptmgr", page::COVERAGE, serde_json::json!({ "suites": suites }))
}
