//! Small helpers for the wording of messages.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use regex::Regex;

/// The present, in UTC and to the millisecond.
pub(crate) fn timestamp() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// At most `limit` characters of `text`, with an ellipsis where it was cut. An address or a key is kept
/// whole or left out whole, since half of one would escape masking.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => {
            let end = crate::redact::value_across(text, end).map_or(end, |value| value.start);
            format!("{}…", &text[..end]).into()
        }
        None => text.into(),
    }
}

/// As [`clip`], without a word that the cut goes through.
pub(crate) fn clip_words(text: &str, limit: usize) -> Cow<'_, str> {
    match clip(text, limit) {
        Cow::Owned(cut) => {
            let Some(space) = cut.rfind(char::is_whitespace) else { return cut.into() };
            // The last space may lie within a phone number or a card number.
            let end = crate::redact::value_across(text, space).map_or(space, |value| value.start);
            format!("{} …", &text[..end]).into()
        }
        whole => whole,
    }
}

/// Text with no control character.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push_str("    "),
            // These turn text around or break its line, and XML has no place for the last two.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => {
                shown.extend(c.escape_default())
            }
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

/// Text with each run of white space as one space, and none at its ends.
pub(crate) fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Text that is both printable and single-spaced.
pub(crate) fn one_line(text: &str) -> String {
    printable(&single_spaced(text))
}

/// A line in which Markdown finds no markup.
pub(crate) fn markdown_text(text: &str) -> String {
    let escape = |c: char| match c {
        '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '|' | '$' | '!' => format!("\\{c}"),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        // GitHub finds mentions and references after it has read the escapes.
        '@' | '#' => format!("{c}&#8203;"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// A rough count, for when no provider has given one: a quarter of a token a character, and half for CJK.
pub(crate) fn estimated_tokens(text: &str) -> u64 {
    let quarters = |c: char| match u32::from(c) {
        0x2e80..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0xff00..=0xffef | 0x20000..=0x3ffff => 2,
        _ => 1,
    };
    text.chars().map(quarters).sum::<u64>().div_ceil(4)
}

/// "1 case", "2 cases".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names in backticks, separated by commas.
pub(crate) fn quoted_list(names: impl IntoIterator<Item = impl Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// The known name that `typed` is most likely a slip for.
pub(crate) fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = clip(typed, 100).to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(score, _)| *score > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// The remedy for a name that is not among the known ones.
pub(crate) fn choose_from<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there is none to choose from yet".to_owned(),
        None => format!("use one of {}", quoted_list(known.iter().take(20))),
    }
}

/// A line's worth of each text. Long ones start a little before the first character that differs.
pub(crate) fn where_they_part(left: &str, right: &str) -> (String, String) {
    const WIDTH: usize = 140;
    let shared = left.chars().zip(right.chars()).take_while(|(a, b)| a == b).count();
    let is_long = left.chars().count().max(right.chars().count()) > WIDTH;
    let skipped = if is_long { shared.saturating_sub(30) } else { 0 };
    let excerpt = |text: &str| {
        let rest: String = text.chars().skip(skipped).take(WIDTH + 1).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&rest, WIDTH))
    };
    (excerpt(left), excerpt(right))
}

/// A text's sentences, each with the space that follows it.
pub(crate) fn sentences(text: &str) -> Vec<&str> {
    static END: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"[.!?]["'”’)\]*_]*\s+|[。！？]\s*"#).ok());
    const ABBREVIATIONS: [&str; 9] = ["e.g", "i.e", "vs", "cf", "mr", "mrs", "ms", "dr", "st"];
    let (mut all, mut start, mut in_code, mut scanned) = (Vec::new(), 0, false, 0);
    for end in END.iter().flat_map(|end| end.find_iter(text)) {
        in_code ^= text[std::mem::replace(&mut scanned, end.end())..end.end()].matches('`').count() % 2 == 1;
        let before = text[start..end.start()].trim_start();
        let word = before.rsplit([' ', '(', '\n']).next().unwrap_or_default();
        let is_list_number = word == before && word.chars().all(|c| c.is_ascii_digit());
        let is_short_form = ABBREVIATIONS.iter().any(|short| word.eq_ignore_ascii_case(short));
        let next = text[end.end()..].chars().next();
        let goes_on = next.is_none_or(char::is_lowercase) && (word.ends_with('.') || word == "etc");
        if !(in_code || is_list_number || is_short_form || goes_on) {
            all.push(&text[start..end.end()]);
            start = end.end();
        }
    }
    all.extend((start < text.len()).then(|| &text[start..]));
    all
}

/// The end of what a program printed, where it usually says why it failed.
pub(crate) fn last_lines(printed: &str) -> String {
    const LINES: usize = 12;
    let lines: Vec<&str> = printed.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(LINES)..].iter().map(|line| clip_words(line, 300));
    last.collect::<Vec<_>>().join("\n")
}

/// A key such as `openLoops` as `open loops`.
#[cfg(feature = "cli")]
pub(crate) fn in_words(key: &str) -> String {
    key.chars().map(|c| if c.is_uppercase() { format!(" {}", c.to_lowercase()) } else { c.to_string() }).collect()
}
