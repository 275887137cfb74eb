//! Characters that print like others: curly quotes, no-break spaces, what is invisible, and accents in two parts.
//!
//! Models write them freely. A look-alike never satisfies a check, and never escapes one that forbids a text.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::json;

/// The most code points that a note lists of one side.
const MAX_LISTED: usize = 4;

/// What a person would have typed for this character.
fn typed_for(c: char) -> Option<&'static str> {
    Some(match c {
        '\u{2018}'..='\u{201b}' | '\u{b4}' | '\u{2b9}' | '\u{2bb}' | '\u{2bc}' | '\u{2032}' | '\u{ff07}' => "'",
        '\u{201c}'..='\u{201f}' | '\u{2ba}' | '\u{2033}' | '\u{ff02}' => "\"",
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => " ",
        // The em dash is not among them, since nobody takes it for a hyphen.
        '\u{2010}'..='\u{2013}' | '\u{2212}' => "-",
        '\u{2026}' => "...",
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => "",
        '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => "",
        _ => return None,
    })
}

/// The text with each look-alike replaced by what it looks like.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    plain_except(text, |_, _| false)
}

/// The same, but for the look-alikes that `is_kept` chooses. It is given each with what it looks like.
pub(super) fn plain_except(text: &str, is_kept: impl Fn(char, &str) -> bool) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for c in text.nfc() {
        match typed_for(c).filter(|typed| !is_kept(c, typed)) {
            Some(typed) => plain.push_str(typed),
            None => plain.push(c),
        }
    }
    plain.into()
}

/// A pattern with plain apostrophes inside its words. Elsewhere in a pattern, a look-alike is there on purpose.
pub(super) fn with_plain_apostrophes(source: &str) -> String {
    let mut chars: Vec<char> = source.chars().collect();
    for at in 1..chars.len().saturating_sub(1) {
        if typed_for(chars[at]) == Some("'") && chars[at - 1].is_alphabetic() && chars[at + 1].is_alphabetic() {
            chars[at] = '\'';
        }
    }
    chars.into_iter().collect()
}

/// A check on nothing but punctuation is about those very characters, so their look-alikes do not count for it.
pub(super) fn has_words(text: &str) -> bool {
    text.contains(char::is_alphanumeric)
}

/// Whether a text has a forbidden part, with or without look-alikes.
pub(crate) fn contains_in_any_form(text: &str, part: &str) -> bool {
    text.contains(part) || (has_words(part) && plain(text).contains(&*plain(part)))
}

/// Names the code points that keep an operand and a value apart, where a reader could not see them.
pub(super) fn note(operand: &Value, value: &Value) -> Option<String> {
    /// Each text of one side is compared with each of the other's, up to this many.
    const MAX_PAIRED: usize = 50;
    let (wanted, got) = (json::strings_in(operand), json::strings_in(value));
    for one in wanted.iter().take(MAX_PAIRED).filter(|one| !got.contains(one)) {
        if let Some(note) = got.iter().take(MAX_PAIRED).find_map(|other| code_points_apart(one, other)) {
            return Some(note);
        }
    }
    let (wanted, got) = (wanted.concat(), got.concat());
    if wanted.is_empty() || got.is_empty() {
        return None;
    }
    match (list(unseen_in(&wanted, &got)), list(unseen_in(&got, &wanted))) {
        (Some(wanted), Some(got)) => Some(format!("the check has {wanted}, and the value has {got}")),
        (Some(wanted), None) => Some(format!("the check has {wanted}")),
        (None, got) => Some(format!("the value has {}", got?)),
    }
}

/// The first code points in which two texts differ, if the texts may well print alike.
pub(crate) fn code_points_apart(expected: &str, actual: &str) -> Option<String> {
    if expected == actual || !print_alike(expected, actual) {
        return None;
    }
    let shared = expected.chars().zip(actual.chars()).take_while(|(left, right)| left == right).count();
    let next = |text: &str| {
        let mut rest = text.chars().skip(shared);
        let first = rest.next();
        list(first.into_iter().chain(rest.take_while(|c| is_combining_mark(*c)))).unwrap_or("nothing".to_owned())
    };
    Some(format!("at character {}, expected {} and got {}", shared + 1, next(expected), next(actual)))
}

fn print_alike(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return false;
    }
    if plain(left).nfkc().eq(plain(right).nfkc()) {
        return true;
    }
    // Letters of different scripts can look the same, as the Latin and the Cyrillic `a` do.
    let is_swap = |(one, other): (char, char)| {
        let is_cased = |c: char| c.is_lowercase() || c.is_uppercase();
        is_cased(one) && is_cased(other) && u32::from(one) >> 8 != u32::from(other) >> 8
    };
    left.chars().count() == right.chars().count()
        && left.chars().zip(right.chars()).filter(|(one, other)| one != other).all(is_swap)
}

/// The look-alikes in `text` that could be taken for something in `other`.
fn unseen_in(text: &str, other: &str) -> BTreeSet<char> {
    let plain_other = plain(other);
    let could_pass = |c: &char| typed_for(*c).is_none_or(|typed| plain_other.contains(typed));
    look_alikes_in(text).difference(&look_alikes_in(other)).copied().filter(could_pass).collect()
}

fn look_alikes_in(text: &str) -> BTreeSet<char> {
    let is_loose_accent = |c: &char| ('\u{300}'..='\u{36f}').contains(c);
    text.chars().filter(|c| typed_for(*c).is_some() || is_loose_accent(c)).collect()
}

pub(super) fn in_key(key: &str) -> Option<String> {
    list(look_alikes_in(key)).map(|listed| format!("the key has {listed}"))
}

fn list(chars: impl IntoIterator<Item = char>) -> Option<String> {
    let codes: Vec<String> = chars.into_iter().take(MAX_LISTED).map(|c| format!("U+{:04X}", u32::from(c))).collect();
    (!codes.is_empty()).then(|| codes.join(" "))
}

/// The value with plain text in its strings, unless that changes nothing.
pub(super) fn plain_value(value: &Value) -> Option<Value> {
    let is_changed = json::strings_in(value).iter().any(|text| plain(text) != *text);
    is_changed.then(|| json::map_strings(value, &|text| plain(text).into_owned()))
}
