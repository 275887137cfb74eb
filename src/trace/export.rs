//! A trace for people and for other programs.

use std::io::Write;
use std::path::Path;

use serde_json::json;

use super::reasoning::verb;
use super::{Argument, Decision, Input, Policy, Reasoning, Trace, TraceError};
use crate::text::{markdown_text, one_line};
use crate::{files, json};

/// A deeper tree is drawn flat from here on.
const MAX_INDENT: usize = 12;

/// The forms of a trace.
///
/// ```
/// use promptmgr::trace::{Format, Trace};
///
/// assert_eq!(Trace::default().render(Format::Mermaid), "graph TD\n");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Indented JSON.
    Json,
    /// JSON on one line.
    Jsonl,
    /// Plain text.
    Text,
    /// Markdown.
    Markdown,
    /// A Mermaid graph.
    Mermaid,
}

/// A heading and its items, each with its depth.
type Section = (&'static str, Vec<(usize, String)>);

impl Trace {
    /// The trace in one of its forms, with a line break at the end.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Json => format!("{:#}\n", json!(self)),
            Format::Jsonl => format!("{}\n", json!(self)),
            Format::Mermaid => self.reasoning.to_mermaid(),
            Format::Text => self.outline("", ("", "  "), one_line),
            Format::Markdown => self.outline("# ", ("## ", "- "), |text| markdown_item(&one_line(text))),
        }
    }

    fn outline(&self, title: &str, (heading, bullet): (&str, &str), escape: impl Fn(&str) -> String) -> String {
        let subject = &self.subject;
        let verdict = self.validation_status.zip(self.quality_score);
        let verdict = verdict.map(|(status, score)| format!("{}, score {score}", status.name()));
        let facts = [
            ("Id", self.trace_id.clone()),
            ("Workflow", subject.workflow_id.clone()),
            ("Entity", format!("{} {}", subject.entity_type, subject.entity_id)),
            (
                "Status",
                [self.status.name().to_owned()]
                    .into_iter()
                    .chain(verdict)
                    .chain(self.abort_reason.clone())
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            (
                "Findings",
                self.validation_status
                    .map(|_| self.validate().findings.join("; ").replace('`', "\""))
                    .unwrap_or_default(),
            ),
        ];
        let mut lines = vec![format!("{title}{}", escape(subject.title.as_deref().unwrap_or("Decision trace")))];
        let known = facts.iter().filter(|(_, fact)| !fact.trim().is_empty());
        lines.extend(known.map(|(name, fact)| format!("{bullet}{name}: {}", escape(fact))));
        for (name, items) in self.reasoning.sections().into_iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("\n{heading}{name}"));
            let item = |(depth, text): &(usize, String)| format!("{}{bullet}{}", "  ".repeat(*depth), escape(text));
            lines.extend(items.iter().map(item));
        }
        lines.join("\n") + "\n"
    }

    /// Writes it as indented JSON, in place of the file.
    pub fn export_json(&self, path: impl AsRef<Path>) -> Result<(), TraceError> {
        self.export(Format::Json, path.as_ref())
    }

    /// Writes it as plain text, in place of the file.
    pub fn export_text(&self, path: impl AsRef<Path>) -> Result<(), TraceError> {
        self.export(Format::Text, path.as_ref())
    }

    /// Writes it as Markdown, in place of the file.
    pub fn export_markdown(&self, path: impl AsRef<Path>) -> Result<(), TraceError> {
        self.export(Format::Markdown, path.as_ref())
    }

    /// Writes it as a Mermaid graph, in place of the file.
    pub fn export_mermaid(&self, path: impl AsRef<Path>) -> Result<(), TraceError> {
        self.export(Format::Mermaid, path.as_ref())
    }

    /// Adds it to the file as one line of JSON.
    pub fn export_jsonl(&self, path: impl AsRef<Path>) -> Result<(), TraceError> {
        Ok(files::append_lines(path.as_ref(), &self.render(Format::Jsonl))?)
    }

    fn export(&self, format: Format, path: &Path) -> Result<(), TraceError> {
        Ok(files::write(path, self.render(format).as_bytes())?)
    }

    /// Prints the model's last reply, if there was one.
    pub fn print_raw(&self) {
        for line in self.reply.iter().flat_map(|reply| reply.lines()) {
            let _ = writeln!(std::io::stdout(), "{}", crate::text::printable(line));
        }
    }
}

/// Text that cannot open a list or a rule of its own either.
fn markdown_item(text: &str) -> String {
    let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    let is_marker = first.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(|c| ".)+-".contains(c));
    let escape = |c: char| if c.is_ascii_digit() { c.to_string() } else { format!("\\{c}") };
    if is_marker { first.chars().map(escape).collect::<String>() + &markdown_text(rest) } else { markdown_text(text) }
}

fn in_brackets(notes: impl IntoIterator<Item = Option<String>>) -> String {
    let notes: Vec<String> = notes.into_iter().flatten().collect();
    if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) }
}

fn sureness(confidence: Option<f64>) -> Option<String> {
    confidence.map(|share| format!("confidence {share}"))
}

impl Input {
    pub(crate) fn line(&self) -> String {
        format!("{}: {}{}", self.key, json::to_text(&self.value), in_brackets([self.source.clone()]))
    }
}

impl Policy {
    pub(crate) fn line(&self) -> String {
        let notes = in_brackets([self.version.clone(), self.details.as_ref().map(json::to_text)]);
        format!("{}: {}{notes}", self.policy_id, json::to_text(&json!(self.outcome)))
    }
}

impl Decision {
    pub(crate) fn line(&self) -> String {
        format!("{}{}", self.action, in_brackets([sureness(self.confidence)]))
    }
}

impl Argument {
    pub(crate) fn indent(&self) -> usize {
        self.level.min(MAX_INDENT)
    }

    /// Its title and its text, of which the title may be just the start.
    pub(crate) fn words(&self) -> (&str, Option<&str>) {
        let (title, text) = (&self.step.title, self.step.text.as_deref());
        let whole = text
            .filter(|text| text.starts_with(title.trim_end_matches("...")) && title.ends_with("...") || text == title);
        whole.map_or((title, text), |whole| (whole, None))
    }

    /// Its category, and how sure it is.
    pub(crate) fn notes(&self) -> String {
        [Some(self.step.category.clone()), sureness(self.step.confidence)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl Reasoning {
    fn sections(&self) -> [Section; 5] {
        let flat = |lines: Vec<String>| lines.into_iter().map(|line| (0, line)).collect();
        let step = |argument: &Argument| {
            let ((title, text), step) = (argument.words(), &argument.step);
            let evidence = step.evidence_refs.iter().map(|evidence| Some(format!("see {}", evidence.reference)));
            let stance = (!argument.supports_decision).then(|| "against".to_owned());
            let notes = in_brackets([Some(argument.notes()), stance].into_iter().chain(evidence));
            (
                argument.indent(),
                format!("{}: {title}{notes}{}", step.id, text.map(|text| format!(". {text}")).unwrap_or_default()),
            )
        };
        let relations = self.relations.iter().map(|link| {
            let other_word = Some(link.relation_type.clone()).filter(|word| word != verb(link.is_pro));
            format!("{} {} {}{}", link.child_id, verb(link.is_pro), link.parent_id, in_brackets([other_word]))
        });
        let decision = self.decision.iter().flat_map(|decision| {
            let others = decision.alternatives.iter().map(|other| format!("Also considered: {other}"));
            [decision.line()]
                .into_iter()
                .chain(decision.rationale.iter().map(|why| format!("Rationale: {why}")))
                .chain(others)
        });
        [
            ("Inputs", flat(self.inputs.iter().map(Input::line).collect())),
            ("Reasoning Steps", self.arguments().iter().map(step).collect()),
            ("Relations", flat(relations.collect())),
            ("Policies", flat(self.policies.iter().map(Policy::line).collect())),
            ("Decision", flat(decision.collect())),
        ]
    }
}
