//! Turns a proposal into a prompt, unless it is no edit that could honestly help.

use std::collections::HashMap;

use serde_json::Value;

use crate::check::CaseValues;
use crate::error::Problem;
use crate::explain::ask::Proposal;
use crate::project::Suite;
use crate::redact;

const MAX_CHARACTERS: usize = 1000;
/// A value that this many cases expect is a category, and no longer one case's answer.
const COMMON: usize = 3;
/// Shorter values turn up in any text.
const MIN_VALUE: usize = 3;
/// This many words of an input in a row are a quotation.
const QUOTATION: usize = 8;

/// An honest rule names these, however few cases expect them.
const FALLBACKS: [&str; 7] = ["unknown", "none", "null", "other", "n a", "not found", "yes"];

/// The prompt with the edit, or why it is turned down. The reason names no case, since the model is told it.
pub(super) fn apply(proposal: &Proposal, suite: &Suite) -> Result<Result<String, &'static str>, Problem> {
    let lines = |text: &str| text.replace("\r\n", "\n");
    let (prompt, old, new) =
        (lines(&suite.prompt()?.text), lines(&proposal.replaces), lines(&proposal.suggestion.suggested_patch));
    let edited = match (old.trim(), new.trim()) {
        (old, new) if old == new => return Ok(Err("it changes nothing")),
        (old, new) if old.chars().count().max(new.chars().count()) > MAX_CHARACTERS => {
            return Ok(Err("it is no small edit"));
        }
        (_, new) if redact::has_mask(new) => return Ok(Err("it has a redacted value")),
        ("", new) => format!("{}\n{new}\n", prompt.trim_end()),
        (old, _) if prompt.matches(old).count() != 1 => {
            return Ok(Err("the prompt does not have the passage just once"));
        }
        (old, new) => prompt.replace(old, new),
    };
    Ok(match pasted(&prompt, &edited, suite)? {
        Some(why) => Err(why),
        None if suite.prompt()?.text.contains("\r\n") => Ok(edited.replace('\n', "\r\n")),
        None => Ok(edited),
    })
}

/// A text's words between single spaces, so that neither case nor punctuation hides a match.
fn words(text: &str) -> String {
    let all = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    all.fold(" ".to_owned(), |so_far, word| so_far + &word.to_lowercase() + " ")
}

fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::String(text) => vec![words(text)],
        Value::Number(number) => vec![words(&number.to_string())],
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}

fn pasted(prompt: &str, edited: &str, suite: &Suite) -> Result<Option<&'static str>, Problem> {
    let (before, after) = (words(prompt), words(edited));
    let schema = suite.grader.schema.as_ref().map(|schema| words(&schema.source.to_string())).unwrap_or_default();
    let is_new =
        |passage: &str| passage.trim().len() >= MIN_VALUE && after.contains(passage) && !before.contains(passage);
    let bare = |text: &str| text.split_whitespace().collect::<String>();
    let (bare_before, bare_after) = (bare(prompt), bare(edited));
    // For each expected value that the edit brings in, how many cases expect it.
    let mut values = HashMap::<String, usize>::new();
    // For each value or code from an input that the edit brings in, how many cases have it.
    let mut named = HashMap::<String, usize>::new();
    for case in suite.dataset.cases()? {
        let case = case?;
        let mut given = leaves(&case.input());
        let codes = given.iter().flat_map(|value| value.split(' ')).filter(|word| is_code(word));
        given.extend(codes.map(|word| format!(" {word} ")).collect::<Vec<_>>());
        let given: std::collections::HashSet<_> = given.into_iter().filter(|value| is_new(value)).collect();
        for value in given {
            *named.entry(value).or_default() += 1;
        }
        let mut own = case.expected.as_ref().map(leaves).unwrap_or_default();
        let whole = case
            .expected
            .as_ref()
            .filter(|value| value.is_object() && !own.is_empty())
            .map(|value| bare(&value.to_string()));
        if whole.is_some_and(|whole| bare_after.contains(&whole) && !bare_before.contains(&whole)) {
            return Ok(Some("it pastes in an expected answer"));
        }
        own.sort();
        own.dedup();
        own.retain(|value| is_new(value) && !schema.contains(value) && !FALLBACKS.contains(&value.trim()));
        for value in own {
            *values.entry(value).or_default() += 1;
        }
        let is_quoted = |text: &String| {
            let all: Vec<&str> = text.split_whitespace().collect();
            all.windows(QUOTATION).any(|run| is_new(&format!(" {} ", run.join(" "))))
        };
        if leaves(&case.input()).iter().any(is_quoted) {
            return Ok(Some("it pastes in a case's input"));
        }
    }
    if values.values().any(|cases| *cases < COMMON) {
        return Ok(Some("it pastes in an expected answer"));
    }
    // One plain word may be chance. A code, or several such values, is a table of the cases.
    let own: Vec<_> = named.iter().filter(|(_, cases)| **cases == 1).map(|(value, _)| value.trim()).collect();
    Ok((own.len() > 1 || own.iter().any(|value| is_code(value))).then_some("it pastes in a case's input"))
}

/// As in `order17` or `40213`.
fn is_code(word: &str) -> bool {
    word.len() >= 5 && word.contains(|c: char| c.is_ascii_digit())
}
