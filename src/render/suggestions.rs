//! Suggestions, as a numbered list.

use super::style::{BAD, FAINT, GOOD, STRONG, paint};
use super::{Screen, units};
use crate::explain::Suggestions;
use crate::explain::verify::{Offer, Verification};
use crate::stats::Paired;
use crate::text::count;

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

pub(crate) fn print_verified(screen: &mut Screen, result: &Verification) {
    if result.suite_id.is_empty() {
        return screen.line("Nothing was tested.");
    }
    let subject = format!("{}   {}", screen.short(&result.label), count(result.failing_cases, "failing case"));
    screen.line(format!("{}   {subject}\n", paint(STRONG, screen.short(&result.suite_id))));
    for (number, Offer { proposal, seen, unseen, confirmed_cases, .. }) in (1..).zip(&result.suggestions) {
        screen.line(paint(STRONG, format!("{number}. {}", screen.short(&proposal.suggestion.title))));
        screen.block("   ", &proposal.suggestion.rationale);
        screen.block(&paint(BAD, "   - "), proposal.replaces.trim());
        screen.block(&paint(GOOD, "   + "), proposal.suggestion.suggested_patch.trim());
        for (label, Paired { pairs, both_pass, worse, better }) in [("seen cases  ", seen), ("unseen cases", unseen)] {
            let rates = format!("{}/{pairs} -> {}/{pairs}", both_pass + worse, both_pass + better);
            screen.line(format!("   {}   {}", paint(FAINT, label), if *pairs == 0 { "none" } else { &rates }));
        }
        screen.line(format!(
            "   It passes the gate, and fresh samples confirm the gain on {}.\n",
            screen.short(&confirmed_cases.join(", "))
        ));
    }
    for rejection in &result.rejected {
        let title = screen.short(&rejection.proposal.suggestion.title);
        screen.line(format!("{} {title}: {}", paint(FAINT, "turned down"), rejection.reason));
    }
    if result.suggestions.is_empty() {
        let has_nothing_to_mend = result.failing_cases == 0 && result.warnings.is_empty();
        screen.line(match (result.is_finished, has_nothing_to_mend) {
            (false, _) => "It did not finish, so whether an edit would help is not known.",
            (true, true) => "There is nothing to mend.",
            (true, false) => "No edit proved to help.",
        });
    }
    let author = result.written_by.as_ref().map(|model| format!("   edits by {}", screen.short(model)));
    let replay = if result.replayed { "   replayed from recordings" } else { "" };
    screen.line(paint(FAINT, format!("{}{}{replay}", units::effort(result.spent), author.unwrap_or_default())));
    match &result.applied {
        Some(path) => screen.line(format!("wrote the first edit to {}", screen.path(path))),
        None if result.suggestions.is_empty() => {}
        None if result.prompt_version.is_empty() => {
            screen.hint("`--apply` writes the first into the file; with `--cache` on both runs that costs nothing")
        }
        None => screen
            .hint("`--apply` writes the first as the next version; with `--cache` on both runs that costs nothing"),
    }
}
