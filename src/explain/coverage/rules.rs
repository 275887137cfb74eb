//! Splits a prompt into its rules: list items, sentences and whole examples. Headings and tags are no rules.

use std::ops::Range;
use std::sync::LazyLock;

use regex::RegexSet;

use crate::text::sentences;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Blank,
    Fence,
    ExampleTag,
    Frame,
    Item,
    /// As in `Input: …` or `Q: …`.
    Label,
    Prose,
}

const PATTERNS: [(Kind, &str); 6] = [
    (Kind::Blank, r"^\s*$"),
    (Kind::Fence, r"^\s*(```|~~~)"),
    (Kind::ExampleTag, r"(?i)^\s*<example(\s[^>]*|[ _-]?\d+)?>"),
    (Kind::Frame, r"^\s*(#{1,6}\s.*|</?[\w-]+(\s[^>]*)?>|[-=*_|: ]{3,})\s*$"),
    (Kind::Item, r"^\s*(([-*+•]|\d{1,3}[.)]|[a-z]\))\s|\|)"),
    (Kind::Label, r"^\W{0,4}\w+( \w+)?\W{0,2}:"),
];

fn kind_of(line: &str) -> Kind {
    static SET: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, pattern)| pattern)).unwrap_or_default());
    SET.matches(line.trim_end_matches(['\r', '\n'])).iter().next().map_or(Kind::Prose, |at| PATTERNS[at].0)
}

/// The first word of a line, in small letters.
fn first_word(line: &str) -> String {
    line.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default().to_lowercase()
}

/// Where each rule lies, without the space around it.
pub(super) fn split(text: &str) -> Vec<Range<usize>> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let kinds: Vec<Kind> = lines.iter().map(|line| kind_of(line)).collect();
    // The first line from `from` on of which this holds, or the end.
    let find =
        |from: usize, holds: &dyn Fn(usize) -> bool| (from..lines.len()).find(|at| holds(*at)).unwrap_or(lines.len());
    let after_fence = |at: usize| lines.len().min(find(at + 1, &|at| kinds[at] == Kind::Fence) + 1);
    let is_text = |at: usize| matches!(kinds[at], Kind::Prose | Kind::Label);
    let opens_example = |at: usize| {
        let word = first_word(lines[at]);
        let is_answer = |at: usize| {
            kinds[at] == Kind::Label
                && ["output", "answer", "a", "assistant", "response", "reply"].contains(&&*first_word(lines[at]))
        };
        let block = at + 1..find(at + 1, &|at| !is_text(at)).min(at + 50);
        // `Role: …` above `Output: JSON only` is no example, but any label that recurs may open one.
        let recurs = || {
            (0..lines.len()).any(|other| other != at && kinds[other] == Kind::Label && first_word(lines[other]) == word)
        };
        let asks = ["input", "q", "question", "user", "human", "query", "text", "message", "email"].contains(&&*word);
        kinds[at] == Kind::Label && (word == "example" || (block.into_iter().any(is_answer) && (asks || recurs())))
    };
    let (mut rules, mut at, mut offset) = (Vec::new(), 0, 0);
    while at < lines.len() {
        let (end, is_one) = match kinds[at] {
            Kind::Blank | Kind::Frame => {
                (at, offset) = (at + 1, offset + lines[at].len());
                continue;
            }
            Kind::Fence => (after_fence(at), true),
            Kind::ExampleTag => {
                let closing = find(at, &|at| lines[at].to_lowercase().contains("</example"));
                (if closing < lines.len() { closing + 1 } else { at + 1 }, true)
            }
            Kind::Item => (find(at + 1, &|at| !is_text(at) || !lines[at].starts_with([' ', '\t'])), true),
            _ if opens_example(at) => {
                let mut end = at + 1;
                // It ends with its paragraph, or where the next one starts.
                while end < lines.len()
                    && (kinds[end] != Kind::Label || first_word(lines[end]) != first_word(lines[at]))
                {
                    end = match kinds[end] {
                        Kind::Fence => after_fence(end),
                        Kind::Blank if lines[end - 1].trim_end().ends_with(':') => end + 1,
                        Kind::Blank | Kind::Frame => break,
                        _ => end + 1,
                    };
                }
                (end, true)
            }
            // A line that starts with a small letter, or follows a long one, goes on with a wrapped sentence.
            _ => {
                let is_wrapped = |at: usize| {
                    kinds[at] == Kind::Prose
                        && (lines[at].trim_start().starts_with(char::is_lowercase) || lines[at - 1].len() > 60)
                };
                (find(at + 1, &|at| !is_wrapped(at)), false)
            }
        };
        let block = &text[offset..offset + lines[at..end].iter().map(|line| line.len()).sum::<usize>()];
        for part in if is_one { vec![block] } else { sentences(block) } {
            rules.push(offset + part.len() - part.trim_start().len()..offset + part.trim_end().len());
            offset += part.len();
        }
        at = end;
    }
    rules.retain(|rule| !rule.is_empty());
    rules
}

/// The text without these rules, which are in order. A line that is left with nothing goes too.
pub(super) fn without<'a>(text: &str, rules: impl IntoIterator<Item = &'a Range<usize>>) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for rule in rules {
        kept.push_str(&text[from.min(rule.start)..rule.start]);
        let rest = text[rule.end..].trim_start_matches([' ', '\t']);
        let line_start = kept.rfind('\n').map_or(0, |at| at + 1);
        let next_line =
            rest.strip_prefix("\r\n").or(rest.strip_prefix('\n')).filter(|_| kept[line_start..].trim().is_empty());
        if next_line.is_some() {
            kept.truncate(line_start);
        }
        from = text.len() - next_line.unwrap_or(rest).len();
    }
    kept + &text[from..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PROMPT: &str = "# Task\nYou read mail, e.g. bookings. Be brief, and never guess at a value\nthat is missing!\nUse JSON\n\n\
        <rules>\n1. Dates are ISO. Always.\n   Times too.\n   - Use UTC.\n</rules>\nTone: kind\nLanguage: English\n\n\
        Q: One? Two?\nA: Three.\nQ: Four?\nA: Five.\n\nExample 2:\n\n```json\n{}\n\n- x\n```\n\n<example>\nA. B.\n\n</example>\n";

    #[test]
    fn items_sentences_and_whole_examples() {
        let expected = [
            "You read mail, e.g. bookings.",
            "Be brief, and never guess at a value\nthat is missing!",
            "Use JSON",
            "1. Dates are ISO. Always.\n   Times too.",
            "- Use UTC.",
            "Tone: kind",
            "Language: English",
            "Q: One? Two?\nA: Three.",
            "Q: Four?\nA: Five.",
            "Example 2:\n\n```json\n{}\n\n- x\n```",
            "<example>\nA. B.\n\n</example>",
        ];
        for newline in ["\n", "\r\n"] {
            let text = PROMPT.replace('\n', newline);
            let rules: Vec<_> = split(&text).into_iter().map(|rule| text[rule].replace(newline, "\n")).collect();
            assert_eq!(rules, expected);
        }
    }

    #[test]
    fn labels_and_an_open_tag_swallow_no_rules() {
        assert_eq!(
            split("Role: A parser.\nUse ISO dates.\nOutput: JSON only.\n<example> marks one.\nBe kind.\n").len(),
            5
        );
    }

    #[test]
    fn a_rule_leaves_no_trace() {
        let text = "One. Two. Three.\n- a\n  - b\n- c\n";
        let rules = split(text);
        assert_eq!(without(text, [&rules[1], &rules[4]]), "One. Three.\n- a\n- c\n");
        assert_eq!(without(text, &rules), "");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn rules_lie_apart_and_in_order(text in "(é|a|Q:|A:|Example:|<example>|```|- |1\\. |\\. |。|#| |\n|\r\n){0,40}") {
            let rules = split(&text);
            prop_assert!(rules.windows(2).all(|pair| pair[0].end <= pair[1].start));
            prop_assert_eq!(without(&text, []), text.clone());
            let letters = |text: &str| text.chars().filter(|c| !c.is_whitespace()).count();
            let taken: usize = rules.iter().map(|rule| letters(&text[rule.clone()])).sum();
            prop_assert_eq!(letters(&without(&text, &rules)), letters(&text) - taken);
        }
    }
}
