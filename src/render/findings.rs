//! Why a sample did not pass, field by field.

use super::Screen;
use super::style::{BAD, GOOD, paint};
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
        FindingKind::Outage => "outage",
        FindingKind::Rejected => "rejected",
        FindingKind::Error => "error",
    }
}

pub(super) fn print(screen: &mut Screen, findings: &[Finding]) {
    let shown = &findings[..findings.len().min(MAX_SHOWN)];
    let labels: Vec<String> = shown.iter().map(|finding| clip(&screen.text(label(finding)), 60).into()).collect();
    let width = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    for (finding, label) in shown.iter().zip(&labels) {
        for (index, line) in lines(screen, finding).into_iter().enumerate() {
            screen.line(format!("    {:width$}   {line}", if index == 0 { label } else { "" }));
        }
    }
    if findings.len() > shown.len() {
        screen.line(format!("    and {} more", findings.len() - shown.len()));
    }
}

fn lines(screen: &Screen, finding: &Finding) -> Vec<String> {
    let (expected, actual) = (finding.expected.as_ref(), finding.actual.as_ref());
    let got = |actual: String| format!("got      {}", paint(BAD, actual));
    let wanted = match finding.op.as_deref() {
        Some("equals") => {
            let text = |value: Option<&serde_json::Value>| {
                value.map_or("(missing)".to_owned(), |value| screen.text(&value.to_string()))
            };
            let (expected, actual) = crate::text::where_they_part(&text(expected), &text(actual));
            return vec![format!("expected {}", paint(GOOD, expected)), got(actual)];
        }
        Some("oneOf") => "one of  ",
        Some("contains") => "to have ",
        Some("regex") => "to match",
        Some("numericRange") => "within  ",
        _ => {
            let message = match finding.kind {
                FindingKind::Schema => format!("does not fit the schema: {}", finding.message),
                _ => finding.message.clone(),
            };
            let message = clip(&screen.text(&message), 600).into();
            return [message].into_iter().chain(actual.map(|_| got(screen.value(actual)))).collect();
        }
    };
    vec![format!("{wanted} {}", paint(GOOD, screen.value(expected))), got(screen.value(actual))]
}
