//! Why a sample did not pass, field by field.

use super::style::{BAD, GOOD, paint};
use super::{Screen, Shield};
use crate::check::{Finding, FindingKind};
use crate::text::clip;

const MAX_SHOWN: usize = 12;

/// What a finding is about: a field, or the name of what happened to the reply.
pub(super) fn label(finding: &Finding) -> &str {
    match finding.kind {
        _ if !finding.path.is_empty() => &finding.path,
        FindingKind::Check | FindingKind::Schema | FindingKind::MissingKey | FindingKind::UnexpectedKey => "output",
        FindingKind::Prose => "prose",
        FindingKind::Fence => "fence",
        FindingKind::InvalidJson => "invalid JSON",
        FindingKind::Refusal => "refusal",
        FindingKind::CutOff => "cut off",
        FindingKind::NoAnswer => "no answer",
        FindingKind::Tool | FindingKind::TooManyCalls => "tools",
        FindingKind::Validation => "validation",
        FindingKind::Flow => "flow",
        FindingKind::App => "app",
        FindingKind::NoVerdict => "no verdict",
        FindingKind::Unreviewed => "unreviewed",
        FindingKind::Outage => "outage",
        FindingKind::Rejected => "rejected",
        FindingKind::Error => "error",
    }
}

/// A line of a finding, ready to be shown.
#[derive(serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "FindingLine"))]
pub(crate) struct Line {
    /// Padded, and blank after a finding's first line.
    pub(super) lead: String,
    pub(super) value: String,
    pub(super) tone: Tone,
}

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    Plain,
    Wanted,
    Got,
}

impl Line {
    pub(super) fn plain(&self) -> String {
        format!("{}{}", self.lead, self.value)
    }
}

pub(super) fn print(screen: &mut Screen, lines: &[Line]) {
    for Line { lead, value, tone } in lines {
        let value = match tone {
            Tone::Plain => value.clone(),
            Tone::Wanted => paint(GOOD, value),
            Tone::Got => paint(BAD, value),
        };
        screen.line(format!("    {lead}{value}"));
    }
}

pub(crate) fn lines(shield: Shield, findings: &[Finding]) -> Vec<Line> {
    let shown = &findings[..findings.len().min(MAX_SHOWN)];
    let labels: Vec<String> = shown.iter().map(|finding| clip(&shield.text(label(finding)), 60).into()).collect();
    let width = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for (finding, label) in shown.iter().zip(&labels) {
        for (index, (words, value, tone)) in parts(shield, finding).into_iter().enumerate() {
            lines.push(Line { lead: format!("{:width$}   {words}", if index == 0 { label } else { "" }), value, tone });
        }
    }
    if findings.len() > shown.len() {
        let value = format!("and {} more", findings.len() - shown.len());
        lines.push(Line { lead: String::new(), value, tone: Tone::Plain });
    }
    lines
}

fn parts(shield: Shield, finding: &Finding) -> Vec<(&'static str, String, Tone)> {
    let (expected, actual) = (finding.expected.as_ref(), finding.actual.as_ref());
    let got = |actual: String| ("got      ", actual, Tone::Got);
    // Where the message is shown, it names them itself.
    let look_alikes = || finding.look_alikes().map(|note| ("unseen   ", note, Tone::Plain));
    let wanted = match finding.op.as_deref() {
        Some("equals") => {
            let text = |value: Option<&serde_json::Value>| {
                value.map_or("(missing)".to_owned(), |value| shield.text(&value.to_string()))
            };
            let (expected, actual) = crate::text::where_they_part(&text(expected), &text(actual));
            return [("expected ", expected, Tone::Wanted), got(actual)].into_iter().chain(look_alikes()).collect();
        }
        Some("oneOf") => "one of   ",
        Some("contains") => "to have  ",
        Some("regex") => "to match ",
        Some("numericRange") => "within   ",
        _ => {
            let message = match finding.kind {
                FindingKind::Schema => format!("does not fit the schema: {}", finding.message),
                _ => finding.message.clone(),
            };
            let message = ("", clip(&shield.text(&message), 600).into(), Tone::Plain);
            let word = match finding.op.as_deref().unwrap_or_default() {
                "judge" | "not judge" => "rubric   ",
                "custom" | "not custom" => "",
                op if op.starts_with("not ") => "not      ",
                _ => "expected ",
            };
            let wanted = expected.filter(|_| !word.is_empty()).map(|_| (word, shield.value(expected), Tone::Wanted));
            return [message].into_iter().chain(wanted).chain(actual.map(|_| got(shield.value(actual)))).collect();
        }
    };
    [(wanted, shield.value(expected), Tone::Wanted), got(shield.value(actual))]
        .into_iter()
        .chain(look_alikes())
        .collect()
}
