//! Free text: list items are steps, and the decision is a verb near the end.

use crate::trace::constants::categorize;
use crate::trace::{Decision, Reasoning, Step};

const TITLE_LENGTH: usize = 50;

/// The stems of the verbs that decide. `review` counts only where no other does.
const VERBS: [(&str, &str); 9] = [
    ("approv", "approve"),
    ("accept", "approve"),
    ("grant", "approve"),
    ("reject", "reject"),
    ("deny", "reject"),
    ("deni", "reject"),
    ("declin", "reject"),
    ("escalat", "escalate"),
    ("review", "escalate"),
];

pub(super) fn read(text: &str) -> Reasoning {
    let step = |(number, item): (usize, &str)| {
        let cut = item.char_indices().nth(TITLE_LENGTH).map(|(end, _)| {
            let end = crate::redact::value_across(item, end).map_or(end, |value| value.start);
            format!("{}...", &item[..end])
        });
        Step::new(format!("s{number}"), cut.as_deref().unwrap_or(item), categorize(item)).text(item)
    };
    let closing = closing_words(&lines(&without_json(text)));
    Reasoning {
        steps: (1..).zip(lines(text).into_iter().filter_map(list_item)).map(step).collect(),
        decision: action(&closing).map(|action| Decision::new("", action).rationale(closing)),
        ..Reasoning::default()
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().flat_map(|line| line.split('\r')).map(str::trim).collect()
}

/// In JSON that is broken or of another shape, the first verb need not be the decision. So each stretch from a
/// bracket and a quote up to the matching bracket, or to the end, is left out.
fn without_json(text: &str) -> String {
    let (mut kept, mut depth, mut is_quoted, mut is_escaped) = (String::new(), 0_usize, false, false);
    for (at, c) in text.char_indices() {
        match c {
            '{' | '[' if depth == 0 && text[at + 1..].trim_start().starts_with(['"', '\'']) => {
                kept.push('…');
                depth = 1;
            }
            _ if depth == 0 => kept.push(c),
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '{' | '[' if !is_quoted => depth += 1,
            '}' | ']' if !is_quoted => depth -= 1,
            _ => {}
        }
    }
    kept
}

fn list_item(line: &str) -> Option<&str> {
    let (marker, rest) = line.split_once(char::is_whitespace)?;
    let is_counter = |counter: &str| match counter.as_bytes() {
        [] => false,
        [letter] if letter.is_ascii_alphabetic() => true,
        digits => digits.iter().all(u8::is_ascii_digit),
    };
    (matches!(marker, "-" | "*" | "•") || marker.strip_suffix(['.', ')']).is_some_and(is_counter)).then(|| rest.trim())
}

/// The last `Decision:` line, with the next where it is a heading. Without one, the last paragraph.
fn closing_words(lines: &[&str]) -> String {
    let is_plain = |c: char| c.is_alphabetic() || c == ':';
    let after_label = |line: &str| {
        let letters: String = list_item(line).unwrap_or(line).to_lowercase().chars().filter(|c| is_plain(*c)).collect();
        let label = ["my", "our", "final"].iter().fold(letters.as_str(), |rest, word| rest.trim_start_matches(word));
        let rest = label.strip_prefix("decision")?;
        rest.strip_prefix(':').or(rest.is_empty().then_some("")).map(str::len)
    };
    let labelled = lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, after_label(line)?)));
    match labelled {
        Some((at, 0)) => {
            lines[at..].iter().filter(|line| !line.is_empty()).take(2).copied().collect::<Vec<_>>().join(" ")
        }
        Some((at, _)) => lines[at].to_owned(),
        None => lines.rsplit(|line| line.is_empty()).find(|group| !group.is_empty()).unwrap_or_default().join("\n"),
    }
}

fn action(text: &str) -> Option<&'static str> {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'').map(|word| word.trim_matches('\''));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let negates = |word: &&str| matches!(*word, "not" | "cannot" | "never" | "unable") || word.ends_with("n't");
    let verb = |word: &str| {
        let is_form = |stem: &str| matches!(word.strip_prefix(stem), Some("" | "e" | "s" | "es" | "ed" | "ing"));
        VERBS.into_iter().find(|(stem, _)| is_form(stem))
    };
    let (mut verbs, mut negated_at) = (Vec::new(), None);
    for (at, found) in words.iter().enumerate().filter_map(|(at, word)| Some((at, verb(word)?))) {
        let before = &words[at.saturating_sub(2)..at];
        let shares_a_negation = negated_at == Some(at.saturating_sub(2)) && matches!(before, [_, "or" | "nor"]);
        if before.iter().any(negates) || shares_a_negation {
            negated_at = Some(at);
        } else {
            verbs.push(found);
        }
    }
    verbs.into_iter().min_by_key(|(stem, _)| *stem == "review").map(|(_, action)| action)
}
