//! Decision traces: one as a tree, and stored ones as a list.

use serde::Serialize;

use super::screen::style::{BAD, FAINT, GOOD, NOTE, STRONG, paint};
use super::{Screen, Shield};
use crate::text::{clip, count, quoted_list};
use crate::trace::{Page, Reasoning, Shift, ValidationStats};

const MAX_STEPS: usize = 200;

/// What every view draws. All of its text has passed the shield.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(crate) struct Tree {
    decision: String,
    rationale: Option<String>,
    /// Its validation and its score.
    grade: String,
    branches: Vec<Branch>,
    /// Its inputs and policies, each with its label.
    facts: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Branch {
    /// For each level from the root's children down to its own, whether a later sibling follows there.
    rails: Vec<bool>,
    /// Towards its parent.
    is_pro: bool,
    supports_decision: bool,
    title: String,
    text: Option<String>,
    notes: String,
}

impl Tree {
    pub(crate) fn new(reasoning: &Reasoning, shield: Shield) -> Self {
        let (arguments, mut open) = (reasoning.arguments(), Vec::new());
        let long = |text: &str| clip(&shield.text(&text.replace('\n', " ")), 1000).into_owned();
        let branches = arguments.iter().take(MAX_STEPS).rev().map(|argument| {
            open.resize(argument.indent() + 1, false);
            let rails = open.clone();
            open[argument.indent()] = true;
            let links = argument.cross_links.iter().take(5).map(|link| {
                let parent = reasoning.steps.iter().find(|step| step.id == link.parent_id);
                format!("; also {} \"{}\"", link.relation_type, parent.map_or(&link.parent_id, |step| &step.title))
            });
            let (title, text) = argument.words();
            Branch {
                rails,
                is_pro: argument.step.is_pro,
                supports_decision: argument.supports_decision,
                title: long(title),
                text: text.map(long),
                notes: shield.short(&(argument.notes() + &links.collect::<String>())),
            }
        });
        let mut branches: Vec<_> = branches.collect();
        branches.reverse();
        let (decision, validation) = (reasoning.decision.as_ref(), reasoning.validate());
        let inputs = reasoning.inputs.iter().take(MAX_STEPS).map(|input| ("input", input.line()));
        let policies = reasoning.policies.iter().take(MAX_STEPS).map(|policy| ("policy", policy.line()));
        let more = (arguments.len() > MAX_STEPS).then(|| ("not drawn", count(arguments.len() - MAX_STEPS, "step")));
        let findings = (!validation.findings.is_empty()).then(|| ("findings", validation.findings.join("; ")));
        Self {
            decision: decision.map_or("no decision".to_owned(), |decision| shield.short(&decision.line())),
            rationale: decision.and_then(|decision| decision.rationale.as_deref()).map(long),
            grade: format!("{}, score {}", validation.validation_status.name(), validation.quality_score),
            branches,
            facts: more
                .into_iter()
                .chain(inputs)
                .chain(policies)
                .chain(findings)
                .map(|(label, fact)| (label, long(&fact)))
                .collect(),
        }
    }

    pub(super) fn print(&self, screen: &mut Screen) {
        screen.line(format!("\n{}   {}", paint(NOTE, "trace"), paint(FAINT, &self.grade)));
        let rationale = self.rationale.as_ref().map(|why| format!("   {why}")).unwrap_or_default();
        screen.line(format!("  {}{rationale}", paint(STRONG, &self.decision)));
        for branch in &self.branches {
            let rail = |goes_on: &bool| if *goes_on { "│  " } else { "   " };
            let Some((own, above)) = branch.rails.split_last() else { continue };
            let above: String = above.iter().map(rail).collect();
            let stance =
                paint(if branch.supports_decision { GOOD } else { BAD }, if branch.is_pro { "pro" } else { "con" });
            let joint = if *own { "├─" } else { "└─" };
            screen.line(format!("  {above}{joint} {stance} {}   {}", branch.title, paint(FAINT, &branch.notes)));
            branch
                .text
                .iter()
                .for_each(|text| screen.line(format!("  {above}{}    {}", rail(own), paint(FAINT, text))));
        }
        for (label, fact) in &self.facts {
            screen.line(format!("  {} {fact}", paint(FAINT, label)));
        }
    }
}

/// As in ``still `approve`, but `risk_assessment` is no longer a reason``.
pub(super) fn shift(Shift { action, left, turned_for, turned_against }: &Shift) -> String {
    let kinds = [(left, "no longer among the reasons"), (turned_against, "now against it"), (turned_for, "now for it")];
    let part = |(names, words): (&Vec<String>, &str)| {
        format!("{} {} {words}", quoted_list(names), if names.len() == 1 { "is" } else { "are" })
    };
    let parts: Vec<_> = kinds.into_iter().filter(|(names, _)| !names.is_empty()).map(part).collect();
    format!("still `{action}`, but {}", parts.join(", and "))
}

pub(crate) fn print_page(screen: &mut Screen, Page { traces, total, page, limit }: &Page) {
    if traces.is_empty() {
        screen.line(if *total == 0 {
            "no traces".to_owned()
        } else {
            format!("no page {page} of {}", count(*total, "trace"))
        });
        return screen
            .hint("`promptmgr trace serve` and `trace mcp` store them; `--file` and `--tenant` look elsewhere");
    }
    let cell = |text: &str| clip(&screen.text(text), 40).into_owned();
    let rows = traces.iter().map(|trace| {
        let is_generated = uuid::Uuid::try_parse(&trace.trace_id).is_ok();
        [
            screen.text(trace.trace_id.get(..8).filter(|_| is_generated).unwrap_or(&trace.trace_id)),
            cell(&trace.started_at.get(..19).unwrap_or_default().replace('T', " ")),
            cell(&trace.subject.workflow_id),
            cell(&trace.name()),
            cell(trace.reasoning.decision.as_ref().map_or("", |decision| &decision.action)),
            trace.validation_status.map_or(trace.status.name(), |status| status.name()).to_owned(),
            trace.quality_score.map(|score| format!("{score:.2}")).unwrap_or_default(),
        ]
    });
    let head = ["id", "started (UTC)", "workflow", "about", "decision", "status", "score"].map(str::to_owned);
    let rows: Vec<_> = [head].into_iter().chain(rows).collect();
    let widths: [usize; 7] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    for (at, row) in rows.iter().enumerate() {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        screen.line(if at == 0 { paint(FAINT, line.trim_end()) } else { line });
    }
    if page.saturating_mul(*limit) < *total {
        screen.hint(&format!("there are {total}; `--page {}` goes on", page + 1));
    }
}

pub(crate) fn print_stats(screen: &mut Screen, stats: &ValidationStats) {
    let ValidationStats { total, active, aborted, valid, warnings, invalid, mean_score } = stats;
    let counts = [
        ("traces", total),
        ("valid", valid),
        ("warnings", warnings),
        ("invalid", invalid),
        ("active", active),
        ("aborted", aborted),
    ];
    for (label, number) in counts.iter() {
        screen.line(format!("{label:12}{number}"));
    }
    if let Some(score) = &mean_score {
        screen.line(format!("{:12}{score:.2}", "mean score"));
    }
}
