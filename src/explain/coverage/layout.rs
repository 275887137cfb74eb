//! Where a prompt's rules lie, both in the texts that are sent and in the file that people read.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::rules;
use crate::error::Problem;
use crate::files::TextFile;
use crate::project::Prompt;
use crate::text::clip;

/// What is sent for a message that has lost all its rules, since APIs refuse an empty one.
const EMPTY_MESSAGE: &str = "…";

pub(super) struct Layout {
    pub(super) file_text: String,
    pub(super) rules: Vec<PlacedRule>,
    passages: Vec<Passage>,
    /// Where the prompt is a list of messages.
    list: Option<Value>,
}

pub(super) struct PlacedRule {
    pub(super) text: String,
    pub(super) in_file: Range<usize>,
    passage: usize,
    in_passage: Range<usize>,
}

/// A text prompt, or the text of one of a list's messages.
struct Passage {
    text: String,
    /// The JSON pointer to it in the list.
    pointer: String,
    /// Where it starts in the prompt's text.
    offset: usize,
}

impl Layout {
    pub(super) fn of(prompt: &Prompt) -> Result<Self, Problem> {
        prompt.require_text("`coverage`")?;
        let (passages, list) = passages_of(prompt)?;
        let mut rules = Vec::new();
        for (position, Passage { text, .. }) in passages.iter().enumerate() {
            let spans = if prompt.form.template.is_some() { split_template(text) } else { rules::split(text) };
            rules.extend(spans.into_iter().map(|span| PlacedRule {
                text: text[span.clone()].to_owned(),
                in_file: span.clone(),
                passage: position,
                in_passage: span,
            }));
        }
        let mut layout = Self { file_text: prompt.text.clone(), rules, passages, list };
        if let Some(name) = &prompt.name_in_code {
            layout.file_text = TextFile::read(&prompt.path)?.text;
            layout.place_in_code(name).map_err(|problem| problem.in_file(&prompt.path))?;
        } else if layout.list.is_some() {
            layout.place_in_list();
        }
        Ok(layout)
    }

    /// The prompt's text without the rules at these positions, which are in order. A list is given as JSON.
    pub(super) fn without(&self, positions: &[usize]) -> String {
        let shortened = |(position, passage): (usize, &Passage)| {
            let taken_out = positions.iter().map(|at| &self.rules[*at]).filter(|rule| rule.passage == position);
            rules::without(&passage.text, taken_out.map(|rule| &rule.in_passage))
        };
        let texts = self.passages.iter().enumerate().map(shortened);
        let Some(mut list) = self.list.clone() else { return texts.collect() };
        for (passage, text) in self.passages.iter().zip(texts) {
            if let Some(value) = list.pointer_mut(&passage.pointer).filter(|_| text != passage.text) {
                *value = if text.trim().is_empty() { EMPTY_MESSAGE.into() } else { text.into() };
            }
        }
        list.to_string()
    }

    /// A rule that the file spells in escapes, or through an alias, is shown where its message starts.
    fn place_in_list(&mut self) {
        let mut cursor = 0;
        for rule in &mut self.rules {
            cursor = self.file_text.floor_char_boundary(cursor.max(self.passages[rule.passage].offset));
            let next_passage = self.passages.get(rule.passage + 1).map_or(usize::MAX, |next| next.offset);
            let found = find_spelling(&rule.text, &self.file_text, cursor).filter(|span| span.start < next_passage);
            rule.in_file = found.unwrap_or(cursor..cursor);
            cursor = rule.in_file.end;
        }
    }

    /// A constant's text mostly follows its name, but it may be made of parts that stand above that.
    fn place_in_code(&mut self, name: &str) -> Result<(), Problem> {
        let position_of_name = self.file_text.find(name).unwrap_or(0);
        let mut place_from = |mut cursor: usize| {
            for rule in &mut self.rules {
                rule.in_file = find_spelling(&rule.text, &self.file_text, cursor).ok_or_else(|| {
                    let rule = clip(&rule.text, 60);
                    Problem::new(format!("`{name}` is put together by code, so `{rule}` has no line in this file"))
                        .hint("name one of its parts in `promptPath`, or move the prompt to a template")
                })?;
                cursor = rule.in_file.end;
            }
            Ok(())
        };
        place_from(position_of_name).or_else(|_| place_from(0))
    }
}

/// Of a list, only what the system and the user say has rules. The rest is answers and results.
fn passages_of(prompt: &Prompt) -> Result<(Vec<Passage>, Option<Value>), Problem> {
    let Some(document) = prompt.list()? else {
        return Ok((vec![Passage { text: prompt.text.clone(), pointer: String::new(), offset: 0 }], None));
    };
    let list = document.root.value().unwrap_or_default();
    let mut passages = Vec::new();
    for (position, message) in list.as_array().into_iter().flatten().enumerate() {
        if message["role"] == "assistant" || message["role"] == "tool" {
            continue;
        }
        let content = format!("/{position}/content");
        let part_count = message["content"].as_array().map_or(0, Vec::len);
        let parts = (0..part_count).map(|part| format!("{content}/{part}/text"));
        for pointer in parts.chain([content.clone()]) {
            let node = pointer.split('/').skip(1).try_fold(&document.root, |node, step| node.child(step));
            if let (Some(text), Some(node)) = (list.pointer(&pointer).and_then(Value::as_str), node) {
                passages.push(Passage { text: text.to_owned(), pointer, offset: node.span.start });
            }
        }
    }
    Ok((passages, Some(list)))
}

/// The rules between a template's tags, so that it still renders without any of them.
fn split_template(text: &str) -> Vec<Range<usize>> {
    static TAG: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?s)\{%.*?%\}|\{#.*?#\}|\{\{.*?\}\}").ok());
    let mut disguised = text.to_owned();
    let mut stretches = Vec::new();
    let mut start = 0;
    for tag in TAG.iter().flat_map(|tag| tag.find_iter(text)) {
        if tag.as_str().starts_with("{{") {
            // An expression belongs to its sentence, and nothing in it may end that.
            disguised.replace_range(tag.range(), &"X".repeat(tag.len()));
        } else {
            stretches.push(start..tag.start());
            start = tag.end();
        }
    }
    stretches.push(start..text.len());
    let mut spans = Vec::new();
    for stretch in stretches {
        let within = rules::split(&disguised[stretch.clone()]).into_iter();
        spans.extend(within.map(|span| stretch.start + span.start..stretch.start + span.end));
    }
    spans.retain(|span| text[span.clone()].contains(char::is_alphanumeric));
    spans
}

/// Where a file has this rule's words in a row, whatever quotes, escapes and line breaks stand between them.
fn find_spelling(rule: &str, file_text: &str, from: usize) -> Option<Range<usize>> {
    let rest = file_text.get(from..)?;
    let words: Vec<&str> = rule.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let Some((first_word, later_words)) = words.split_first() else {
        return Some(rest.find(rule).map_or(from..from, |start| from + start..from + start + rule.len()));
    };
    let (start, end) = rest.match_indices(first_word).find_map(|(start, _)| {
        let end = later_words.iter().try_fold(start + first_word.len(), |end, word| word_after(rest, end, word))?;
        Some((start, end))
    })?;
    let opening = &rule[..rule.find(first_word).unwrap_or(0)];
    let closing = &rule[rule.trim_end_matches(|c: char| !c.is_alphanumeric()).len()..];
    let start = if rest[..start].ends_with(opening) { start - opening.len() } else { start };
    let end = if rest[end..].starts_with(closing) { end + closing.len() } else { end };
    Some(from + start..from + end)
}

/// The end of `word`, if it is the next one after `position`. An escape such as `\n` is no word.
fn word_after(text: &str, position: usize, word: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (distance, character) in text[position..].char_indices() {
        if text[position + distance..].starts_with(word) && !is_escaped {
            return Some(position + distance + word.len());
        }
        if character.is_alphanumeric() && !is_escaped {
            return None;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_tags_are_in_no_rule() {
        let text = "Be kind. {% if vip %}Greet {{ a.b | join('. X') }}.{% endif %}\n{# No. Rule. #}{% for a in b %}, {% endfor %}";
        let rules: Vec<_> = split_template(text).into_iter().map(|span| &text[span]).collect();
        assert_eq!(rules, ["Be kind.", "Greet {{ a.b | join('. X') }}."]);
    }

    #[test]
    fn a_rule_is_found_across_quotes_and_escapes() {
        let file = "A = 'Say no.'\nB = (\"- Say \\\"yes\\\"\\n\"\n  \"now.\")";
        let span = find_spelling("- Say \"yes\"\nnow.", file, 0).unwrap();
        assert_eq!(&file[span], "- Say \\\"yes\\\"\\n\"\n  \"now.");
        assert_eq!(find_spelling("Say maybe.", file, 0), None);
    }
}
