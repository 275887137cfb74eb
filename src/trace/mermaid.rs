//! Reasoning as a Mermaid graph, in which no text can be anything but a label.

use super::Reasoning;
use super::reasoning::verb;
use crate::text::{clip, one_line};

impl Reasoning {
    pub(crate) fn to_mermaid(&self) -> String {
        let mut lines = vec!["graph TD".to_owned()];
        // Nodes are numbered, since an id may be a keyword.
        for (at, step) in self.steps.iter().enumerate() {
            lines.push(format!("    n{at}[\"{}\"]", label(&step.title)));
        }
        for (parent, child, relation) in self.links() {
            lines.push(format!("    n{child} -->|{}| n{parent}", verb(relation.is_pro)));
        }
        if let Some(decision) = &self.decision {
            lines.push(format!("    decision([\"{}\"])", label(&decision.action)));
            lines.extend(self.steps.len().checked_sub(1).map(|last| format!("    n{last} --> decision")));
        }
        lines.join("\n") + "\n"
    }
}

/// Mermaid reads Markdown, HTML and its own directives even inside quotes, so most signs go in as entity codes.
fn label(text: &str) -> String {
    let mut label = String::new();
    for c in clip(&one_line(text), 100).chars() {
        let is_plain = match c {
            // `direction TB` is a statement wherever it stands.
            ' ' => !label.ends_with("direction"),
            // In the first word, these could open a list.
            '.' | ')' | '-' | '+' => label.contains(' '),
            _ => c.is_alphanumeric() || ",'(/?…".contains(c),
        };
        if is_plain { label.push(c) } else { label.push_str(&format!("#{};", u32::from(c))) }
    }
    if label.is_empty() { "…".to_owned() } else { label }
}
