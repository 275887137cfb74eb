//! Suggestions, as a numbered list.

use super::Screen;
use super::style::{FAINT, GOOD, STRONG, paint};
use crate::explain::Suggestions;

pub(crate) fn print(screen: &mut Screen, advice: &Suggestions) {
    if advice.suggestions.is_empty() {
        return screen.line(format!("There is nothing to suggest for {}.", screen.text(&advice.suite_id)));
    }
    for (number, suggestion) in (1..).zip(&advice.suggestions) {
        screen.line(paint(STRONG, format!("{number}. {}", screen.text(&suggestion.title))));
        screen.block("   ", &suggestion.rationale);
        screen.block(&paint(GOOD, "   > "), &suggestion.suggested_patch);
        screen.line("");
    }
    let author =
        advice.written_by.as_ref().map_or(String::new(), |model| format!("Written by {}. ", screen.text(model)));
    screen.line(paint(
        FAINT,
        format!(
            "{author}These are for {}, and untested: try one with `promptmgr prompt bump` and `promptmgr ci`.",
            screen.text(&advice.suite_id)
        ),
    ));
}
