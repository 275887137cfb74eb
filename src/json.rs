//! Users' JSON values: reading them without rounding, comparing them and hashing them.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

/// Well below the parser's own limit of 128, so that a report that holds a value still opens.
pub(crate) const MAX_DEPTH: usize = 100;

/// Why a text could not be read as JSON.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("{}", without_position(.0))]
    Syntax(serde_json::Error),
    #[error("the integer {:.40}{} is too long to keep exactly", .0, if .0.len() > 40 { "…" } else { "" })]
    IntegerTooLong(String),
    #[error("it nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

/// Parses JSON, refusing an integer that would be rounded to a float.
pub(crate) fn parse(text: &str) -> Result<Value, ParseError> {
    let value = parse_rounding(text.as_bytes())?;
    match overlong_integer(text) {
        Some(digits) => Err(ParseError::IntegerTooLong(digits.to_owned())),
        None => Ok(value),
    }
}

/// Parses JSON in which no integer needs to be exact.
pub(crate) fn parse_rounding(bytes: &[u8]) -> Result<Value, ParseError> {
    match serde_json::from_slice(bytes) {
        Ok(value) if depth(&value) > MAX_DEPTH => Err(ParseError::TooDeep),
        Ok(value) => Ok(value),
        Err(cause) if nests_too_deep_before(&cause, bytes) => Err(ParseError::TooDeep),
        Err(cause) => Err(ParseError::Syntax(cause)),
    }
}

/// Whether the part of a text that the parser read before it gave up is deeper than the limit.
/// The parser's own limit on nesting is a syntax error like any other, so its error does not tell.
fn nests_too_deep_before(error: &serde_json::Error, bytes: &[u8]) -> bool {
    let earlier_lines = bytes.split_inclusive(|byte| *byte == b'\n').take(error.line().saturating_sub(1));
    let end = earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column();
    let mut depth = 0_usize;
    for at in outside_strings(bytes).take_while(|at| *at < end) {
        match bytes[at] {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_DEPTH
}

/// The offsets of the bytes of a JSON text that are no part of a string.
fn outside_strings(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let mut is_inside = false;
    let mut is_escaped = false;
    (0..bytes.len()).filter(move |at| {
        match bytes[*at] {
            _ if is_escaped => is_escaped = false,
            b'\\' if is_inside => is_escaped = true,
            b'"' => is_inside = !is_inside,
            _ => return !is_inside,
        }
        false
    })
}

/// The first Markdown fence in a model's reply, which is meant to hold JSON.
pub(crate) struct Fence<'a> {
    before: &'a str,
    /// Without the name of its language.
    pub(crate) inside: &'a str,
    /// Missing where the fence is never closed.
    pub(crate) after: Option<&'a str>,
}

impl<'a> Fence<'a> {
    const MARK: &'static str = "```";

    pub(crate) fn first_in(text: &'a str) -> Option<Self> {
        let (before, opened) = text.split_once(Self::MARK)?;
        let rest = opened.trim_start_matches('`').trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let bytes = rest.as_bytes();
        // A mark inside a JSON string closes nothing. In broken JSON, a string may seem to run on to the end.
        let closing = outside_strings(bytes).find(|at| bytes[*at..].starts_with(Self::MARK.as_bytes()));
        Some(match closing.or_else(|| rest.rfind(Self::MARK)) {
            Some(end) => Self { before, inside: &rest[..end], after: Some(rest[end..].trim_start_matches('`')) },
            None => Self { before, inside: rest, after: None },
        })
    }

    /// Whether nothing but white space stands around it.
    pub(crate) fn is_whole_text(&self) -> bool {
        self.before.trim().is_empty() && self.after.is_some_and(|after| after.trim().is_empty())
    }

    pub(crate) fn is_followed_by_another(&self) -> bool {
        self.after.is_some_and(|after| after.contains(Self::MARK))
    }
}

/// The JSON in a model's reply: all of it, its first code fence, and what lies between its outer braces.
pub(crate) fn embedded_in(text: &str) -> impl Iterator<Item = Value> {
    let fenced = Fence::first_in(text).map(|fence| fence.inside);
    let braced = text.find('{').zip(text.rfind('}')).and_then(|(first, last)| text.get(first..=last));
    [Some(text), fenced, braced].into_iter().flatten().filter_map(|candidate| parse_rounding(candidate.as_bytes()).ok())
}

/// A list's items, or any other value as the only item.
pub(crate) fn one_or_more(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Every string in a value, at any depth. Keys are not among them.
pub(crate) fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// A copy of a value in which each string is changed, and no key.
pub(crate) fn map_strings(value: &Value, change: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, change)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), map_strings(value, change))).collect(),
        other => other.clone(),
    }
}

/// Lays `changes` over `target`, object by object. A `null` is kept, to remove a key later on.
pub(crate) fn merge(target: &mut Map<String, Value>, changes: &Map<String, Value>) {
    for (key, change) in changes {
        match (target.get_mut(key), change) {
            (Some(Value::Object(inner)), Value::Object(changes)) => merge(inner, changes),
            _ => drop(target.insert(key.clone(), change.clone())),
        }
    }
}

/// The parser's message without its "at line L column C", which callers give in their own terms.
pub(crate) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

/// The word of another language that the parser stopped at in a text of one line, if that is what it stopped at.
pub(crate) fn foreign_word_at(line: &str, error: &serde_json::Error) -> Option<&'static str> {
    const WORDS: [&str; 8] = ["NaN", "nan", "Infinity", "-Infinity", "None", "True", "False", "undefined"];
    let bytes = line.as_bytes();
    // The parser reads on while the word could still be a number or `null`, which is for two characters at most.
    let mut starts = outside_strings(bytes).take_while(|at| *at < error.column()).filter(|at| at + 2 >= error.column());
    starts.find_map(|at| WORDS.into_iter().find(|word| bytes[at..].starts_with(word.as_bytes())))
}

/// Finds an integer beyond 64 bits in text that is known to be valid JSON.
fn overlong_integer(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let is_in_number = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
    let mut end = 0;
    for start in outside_strings(bytes) {
        if start < end || !(bytes[start] == b'-' || bytes[start].is_ascii_digit()) {
            continue;
        }
        end = start + bytes[start..].iter().take_while(is_in_number).count();
        let number = &text[start..end];
        let is_integer = !number.contains(['.', 'e', 'E']);
        if is_integer && number.parse::<i64>().is_err() && number.parse::<u64>().is_err() {
            return Some(number);
        }
    }
    None
}

/// Roughly the bytes that a value takes in memory.
pub(crate) fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + weight(value)).sum(),
            _ => 0,
        }
}

/// The JSON Schema of a type, in one piece and without the notes that providers do not want.
pub(crate) fn schema_of<T: schemars::JsonSchema>() -> Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}

/// Equality that ignores key order and takes 1 for 1.0.
pub(crate) fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(l, r)| equal(l, r))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len() && left.iter().all(|(key, l)| right.get(key).is_some_and(|r| equal(l, r)))
        }
        _ => jsonschema::json::cmp::equal(left, right),
    }
}

/// A string as it is, anything else as compact JSON.
pub(crate) fn to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The value's kind, as a sentence would name it.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// The first 64 bits of a text's SHA-256.
pub(crate) fn digest(text: &str) -> u64 {
    first_64_bits(&Sha256::digest(text.as_bytes()))
}

/// The digest of a value's JSON text, which is never held in memory.
pub(crate) fn digest_of_written(value: &impl serde::Serialize) -> serde_json::Result<u64> {
    struct Hashing(Sha256);

    impl std::io::Write for Hashing {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut hashing = Hashing(Sha256::new());
    serde_json::to_writer(&mut hashing, value)?;
    Ok(first_64_bits(&hashing.0.finalize()))
}

fn first_64_bits(hash: &[u8]) -> u64 {
    hash.iter().take(8).fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A value's text with its keys sorted, which is the same however a file lays it out.
pub(crate) fn canonical(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

/// Keeps a `null` apart from a missing key, for use with `#[serde(default, deserialize_with)]`.
pub(crate) fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    serde::Deserialize::deserialize(from).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn integers_are_kept_or_refused() {
        for kept in ["18446744073709551615", "-9223372036854775808", "1e30", "-0", r#""\"99999999999999999999999""#] {
            assert!(parse(kept).is_ok(), "{kept}");
        }
        for refused in ["18446744073709551616", r#"{"a\\":[-9223372036854775809]}"#] {
            assert!(matches!(parse(refused), Err(ParseError::IntegerTooLong(_))), "{refused}");
        }
    }

    #[test]
    fn deep_nesting_is_told_from_bad_syntax() {
        for deep in ["[".repeat(5000), "{\"a\":\n".repeat(200), "[".repeat(101) + &"]".repeat(101)] {
            assert!(matches!(parse(&deep), Err(ParseError::TooDeep)), "{deep}");
        }
        let brackets = "[".repeat(200);
        for broken in [format!("Sure! {brackets}"), format!("[\"\\\"{brackets}\" 1]"), "[[],".repeat(90)] {
            assert!(matches!(parse(&broken), Err(ParseError::Syntax(_))), "{broken}");
        }
    }

    #[test]
    fn a_fence_ends_at_the_first_mark_outside_a_string() {
        let rows = [
            ("```json\n[1]\n```\n", "\n[1]\n", true),
            ("````\n[\"```\"]````", "\n[\"```\"]", true),
            ("```[1]``` or ```[2]```", "[1]", false),
            ("Here: ```[1]```", "[1]", false),
            ("```[\"cut```", "[\"cut", true),
            ("```json [1]", " [1]", false),
        ];
        for (text, inside, is_whole_text) in rows {
            let fence = Fence::first_in(text).unwrap();
            assert_eq!((fence.inside, fence.is_whole_text()), (inside, is_whole_text), "{text}");
        }
    }

    #[test]
    fn equality_is_by_meaning() {
        assert!(equal(&json!({"a": 1, "b": [2]}), &json!({"b": [2.0], "a": 1})));
        assert!(!equal(&json!(9_007_199_254_740_993_u64), &json!(9_007_199_254_740_992_u64)));
        assert!(!equal(&json!({"a": null}), &json!({})));
        assert!(!equal(&json!([1, 2]), &json!([2, 1])));
    }

    #[test]
    fn digest_is_the_start_of_sha256() {
        assert_eq!(digest("abc"), 0xba78_16bf_8f01_cfea);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_was_written_parses_back(text in ".*", signed: i64, unsigned: u64) {
            let value = json!({ &text: [signed, text, unsigned] });
            prop_assert_eq!(parse(&value.to_string()).unwrap(), value);
        }
    }
}
