//! Masks emails, phone numbers, card numbers and keys.
//!
//! A mask ends in a short hash of what it hides, so that two values that differ still differ in a
//! report, and one value looks the same in every report. Dates and plain numbers are left alone.

mod arguments;
mod secrets;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

pub(crate) use arguments::secrets_in_arguments;
use regex::{Captures, Regex};
pub(crate) use secrets::{
    MIN_SECRET_LENGTH, holds_a_secret, is_secret_name, knows_secrets, likely_secrets_in_log, looks_like_a_token,
    remember_secrets_in, secrets_in_value, without_secrets,
};
use serde_json::Value;

use crate::json;

/// A kind of data that is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Key,
    Email,
    Card,
    Phone,
}

impl Kind {
    /// The kind as a sentence would name it.
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Key => "a key",
            Self::Email => "an email address",
            Self::Card => "a card number",
            Self::Phone => "a phone number",
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Key => "KEY",
            Self::Email => "EMAIL",
            Self::Card => "CARD",
            Self::Phone => "PHONE",
        }
    }

    /// What a pattern cannot tell: a checksum, a count of digits, the text around the match.
    fn confirms(self, before: &str, found: &str, after: &str) -> bool {
        let digits = || found.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0');
        match self {
            Self::Email => true,
            Self::Key => digits().next().is_some() || found.bytes().any(|b| b.is_ascii_uppercase()),
            Self::Card => !is_fraction(before) && passes_luhn(digits()),
            Self::Phone => {
                (8..=15).contains(&digits().count())
                    && !is_part_of_a_code(before, after)
                    && !DATE_OR_DECIMAL.is_match(found)
            }
        }
    }
}

/// Whether a text has been through here, and lost something.
pub(crate) fn has_mask(text: &str) -> bool {
    static MASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(KEY|(KEY|EMAIL|CARD|PHONE):[0-9a-f]{8})\]"));
    MASK.is_match(text)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the built-in patterns are valid")
}

static PATTERNS: LazyLock<[(Kind, Regex); 4]> = LazyLock::new(|| {
    let key = r"(?x-u) \b(?: (?:sk|xai)-[\w-]{16,} | [sr]k_(?:live|test)_\w{16,} | AIza[\w-]{30,}
        | (?:gh[pousr]|github_pat|hf|gsk)_\w{20,} | A[KS]IA[A-Z0-9]{16} | xox[a-z]-[\w-]{10,}
        | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,} | Bearer\x20[\w.~+/=-]{19,}[\w=] )";
    let email = r"[\p{L}\p{N}_][\p{L}\p{M}\p{N}._%+'-]*(?:@|%40)[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)*\.\p{L}{2,}";
    let card = r"(?x-u) \b[2-6]\d{3} (?: \d{9,15} | (?:[\x20-]\d{4}){3} | [\x20-]\d{6}[\x20-]\d{4,5} )\b";
    let phone = r"(?x-u) \+[1-9]\d{0,14} (?: [\x20.-]?\(\d{1,4}\)[\x20.-]?\d{1,8} )? (?: [\x20.-]\d{1,10} ){0,5}
        | \(\d{2,5}\) [\x20.-]? \d{3,5} [\x20.-]? \d{3,4}\b
        | \b (?:1[\x20.-])? \d{3} [\x20.-] \d{3} [\x20.-] \d{4}\b
        | \b 0\d (?: [\x20.-]\d{2} ){4}\b
        | \b 0\d{1,4} [\x20-] \d{3,8} (?: [\x20-]\d{2,4} ){0,2}\b";
    // Text from HTML has spaces and hyphens that do not break.
    let [card, phone] = [card, phone].map(|source| {
        let others = r"\u00a0\u2009\u202f\u2010-\u2013";
        source
            .replace(r"[\x20.-]", &format!(r"(?u:[\x20{others}.-])"))
            .replace(r"[\x20-]", &format!(r"(?u:[\x20{others}-])"))
    });
    [(Kind::Key, key), (Kind::Email, email), (Kind::Card, &card), (Kind::Phone, &phone)]
        .map(|(kind, source)| (kind, pattern(source)))
});

static DATE_OR_DECIMAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(?:\d{2}[.-]\d{2}[.-](?:19|20)\d{2}|0\d[ -](?:19|20)\d{2}[ -]\d{2}|\+\d+\.\d+)$"));

fn is_fraction(before: &str) -> bool {
    before.strip_suffix('.').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit()))
}

/// Whether digits go on at either end, as in a date, a time or an order number.
fn is_part_of_a_code(before: &str, after: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    before.ends_with(digit)
        || before.strip_suffix(['-', '.', '/', ':']).is_some_and(|rest| rest.ends_with(digit))
        || after.strip_prefix(':').is_some_and(|rest| rest.starts_with(digit))
}

fn passes_luhn(digits: impl DoubleEndedIterator<Item = u8>) -> bool {
    let weigh = |(place, digit): (usize, u8)| match place % 2 {
        0 => u32::from(digit),
        _ => u32::from(digit * 2 / 10 + digit * 2 % 10),
    };
    digits.rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// Every pattern needs an `@`, a long token or several digits; most text has none, and skips them.
fn may_hold_any(text: &str) -> bool {
    let (mut digits, mut token) = (0, 0);
    text.bytes().any(|byte| {
        digits += usize::from(byte.is_ascii_digit());
        token = if byte.is_ascii_alphanumeric() || b"_-.+/=~".contains(&byte) { token + 1 } else { 0 };
        byte == b'@' || byte == b'%' || digits >= 8 || token >= 15
    })
}

fn mask_plain<'a>(text: &'a str, found: &mut impl FnMut(Kind, &str)) -> Cow<'a, str> {
    let mut masked = Cow::Borrowed(text);
    if !may_hold_any(text) {
        return masked;
    }
    for (kind, regex) in PATTERNS.iter() {
        let (mut replaced, mut copied, mut from) = (String::new(), 0, 0);
        while let Some(hit) = regex.find_at(&masked, from) {
            let (start, is_real) = (hit.start(), |end: &usize| {
                kind.confirms(&masked[..hit.start()], &masked[hit.start()..*end], &masked[*end..])
            });
            // The match may have run on into a date or a postcode, or for a card, have begun in one.
            let spaces = hit.as_str().rmatch_indices(char::is_whitespace).map(|(at, _)| start + at);
            let shorter = spaces.filter(|_| hit.as_str().starts_with('+'));
            let Some(end) = [hit.end()].into_iter().chain(shorter).find(is_real) else {
                from = if *kind == Kind::Card { start + 1 } else { hit.end() };
                continue;
            };
            let secret = &masked[start..end];
            found(*kind, secret);
            replaced += &format!("{}[{}:{:08x}]", &masked[copied..start], kind.label(), json::digest(secret) >> 32);
            (copied, from) = (end, end);
        }
        if copied > 0 {
            masked = Cow::Owned(replaced + &masked[copied..]);
        }
    }
    masked
}

/// Remembered secrets go first, since a pattern might take a part of one and leave the rest.
fn mask<'a>(text: &'a str, found: &mut impl FnMut(Kind, &str)) -> Cow<'a, str> {
    match secrets::mask_secrets(text, &mut |secret| found(Kind::Key, secret)) {
        Cow::Borrowed(text) => mask_patterns(text, found),
        Cow::Owned(text) => mask_patterns(&text, found).into_owned().into(),
    }
}

/// Masks what lies between JSON escapes apart, since in `\nmira@…` the `n` is not part of the name.
fn mask_patterns<'a>(text: &'a str, found: &mut impl FnMut(Kind, &str)) -> Cow<'a, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\[nrt]|\\u[0-9a-fA-F]{4}"));
    if !text.contains('\\') {
        return mask_plain(text, found);
    }
    // A `\u` escape may stand inside an address, so the text is searched with those resolved.
    let resolved = ESCAPE.replace_all(text, |captures: &Captures| {
        let code = u32::from_str_radix(&captures[0][2..], 16).ok().and_then(char::from_u32);
        code.filter(|c| c.is_alphanumeric() || "@+.-".contains(*c)).map_or(captures[0].to_owned(), String::from)
    });
    let (mut masked, mut from) = (String::new(), 0);
    for escape in ESCAPE.find_iter(&resolved) {
        masked += &mask_plain(&resolved[from..escape.start()], found);
        masked += escape.as_str();
        from = escape.end();
    }
    masked += &mask_plain(&resolved[from..], found);
    if masked == resolved { text.into() } else { masked.into() }
}

/// The text with everything personal or secret masked.
pub(crate) fn text(text: &str) -> Cow<'_, str> {
    mask(text, &mut |_, _| ())
}

/// How far from a cut [`value_across`] looks, in bytes. It is enough for a private key in PEM.
pub(crate) const LONGEST_VALUE: usize = 4096;

/// The place of a value that would be masked, and that a cut at the byte `at` would go through. Neither half of
/// such a value would be recognised afterwards, so a cut has to leave out all of it.
pub(crate) fn value_across(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text.floor_char_boundary(at.saturating_sub(LONGEST_VALUE));
    let nearby = &text[start..text.ceil_char_boundary(at + LONGEST_VALUE)];
    let mut values = std::collections::BTreeSet::new();
    mask(nearby, &mut |_, value| {
        values.insert(value.to_owned());
    });
    let places = values.iter().flat_map(|value| nearby.match_indices(value.as_str()));
    let mut places = places.map(|(offset, value)| start + offset..start + offset + value.len());
    places.find(|place| place.start < at && at < place.end).or_else(|| escaped_value_across(text, at))
}

/// A value with a `\u` escape in it is recognised in another spelling than the text has, so its whole word is taken.
fn escaped_value_across(text: &str, at: usize) -> Option<Range<usize>> {
    let is_in_word = |byte: &u8| !byte.is_ascii_whitespace() && *byte != b'"';
    let start = at - text[..at].bytes().rev().take_while(is_in_word).count();
    let end = at + text[at..].bytes().take_while(is_in_word).count();
    let word = &text[start..end];
    let is_cut = start < at && at < end && word.len() <= LONGEST_VALUE;
    (is_cut && word.contains("\\u") && self::text(word) != word).then_some(start..end)
}

/// Masks a string in place.
pub(crate) fn string(string: &mut String) {
    if let Cow::Owned(masked) = text(string) {
        *string = masked;
    }
}

/// Masks every string and key of a value in place, and a number that is a card's.
pub(crate) fn value(value: &mut Value) {
    match value {
        Value::String(inner) => string(inner),
        Value::Array(items) => items.iter_mut().for_each(self::value),
        Value::Object(fields) => {
            fields.values_mut().for_each(self::value);
            if fields.keys().any(|key| matches!(text(key), Cow::Owned(_))) {
                let masked = std::mem::take(fields).into_iter();
                *fields = masked.map(|(key, inner)| (text(&key).into_owned(), inner)).collect();
            }
        }
        Value::Number(number) if number.is_u64() => {
            if let Cow::Owned(masked) = text(&number.to_string()) {
                *value = Value::String(masked);
            }
        }
        _ => {}
    }
}

/// The first kind of personal data in a text. Addresses at domains kept for examples do not count.
pub(crate) fn personal_data(text: &str) -> Option<Kind> {
    let mut first = None;
    mask(text, &mut |kind, found| {
        let found = found.to_lowercase();
        let reserved = ["example.com", "example.org", "example.net", "example", "test", "invalid"];
        let is_example =
            reserved.iter().any(|end| found.strip_suffix(end).is_some_and(|rest| rest.ends_with(['@', '.'])));
        if !(kind == Kind::Email && is_example) {
            first.get_or_insert(kind);
        }
    });
    first
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    #[test]
    fn personal_data_is_masked_whole() {
        let rows = [
            (
                "EMAIL",
                &["mira.okafor+x@mail.example.co.uk", "åse@blåbær.no", "o'neil@example.com", "a%40example.com"][..],
            ),
            ("PHONE", &["+14155552671", "+44 20 7946 0958", "+1 (415) 555-2671", "(415) 555-2671", "415-555-2671"]),
            ("PHONE", &["415.555.2671", "020 7946 0958", "06 12 34 56 78", "030 12345678", "+49 (0)30 1234567"]),
            ("CARD", &["4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005"]),
            ("KEY", &["sk-test-0123456789abcdefghij", "AKIAIOSFODNN7EXAMPLE", "Bearer abcDEF0123456789abcdef"]),
        ];
        for (label, values) in rows {
            for secret in values {
                let wanted = format!("see [{label}:{:08x}].", json::digest(secret) >> 32);
                assert_eq!(text(&format!("see {secret}.")), wanted, "{secret}");
            }
        }
    }

    #[test]
    fn digits_nearby_and_unusual_spaces_hide_nothing() {
        for (before, secret, after) in [
            ("", "+4915112345679", " 10115 Berlin"),
            ("call ", "+14155552671", " 2027-03-02"),
            ("tel ", "+44 20 7946 0958", " 2027-03-02"),
            ("exp 12/2027 ", "4111 1111 1111 1111", ""),
            ("", "4111\u{a0}1111\u{a0}1111\u{a0}1111", ""),
            ("", "415\u{2011}555\u{2011}2671", ""),
        ] {
            assert_ne!(text(secret), secret);
            assert_eq!(text(&format!("{before}{secret}{after}")), format!("{before}{}{after}", text(secret)));
        }
    }

    #[test]
    fn dates_and_plain_numbers_are_left_alone() {
        let plain = [
            "2027-03-02",
            "02.03.2027",
            "03-02-2027",
            "03/02/2027",
            "2027-03-02T10:30:00+01:00",
            "2027-03-02 10:30",
            "03-02-2027 10:30",
            "2027-03-02 2027-03-04",
            "02 2027 10:30",
            "1766680000000",
            "123456789012",
            "1 234 567.89",
            "0.4111111111111111",
            "4111111111111112",
            "192.168.100.200",
            "v1.10.0",
            "+12.3456789",
            "pkg@1.2.3",
            "sk-learn-compatible-estimator",
            "550e8400-e29b-41d4-a716-446655440000",
            "ORD-2027-000123",
        ];
        for value in plain {
            assert_eq!(text(value), value);
        }
    }

    #[test]
    fn escapes_in_json_text_hide_nothing() {
        let mask = text("zoë@example.com");
        assert_eq!(text(r#"{"to":"Hi\nzo\u00eb\u0040example.com"}"#), format!(r#"{{"to":"Hi\n{mask}"}}"#));
        assert!(!text(r"call\n415-555-2671").contains("555"));
        assert_eq!(text(r"Troms\u00f8\n"), r"Troms\u00f8\n");
    }

    #[test]
    fn keys_and_card_numbers_in_values_are_masked() {
        let mut data = json!({"a@example.com": [4_111_111_111_111_111_u64, 42]});
        value(&mut data);
        assert_eq!(data, json!({ text("a@example.com"): [text("4111111111111111"), 42] }));
    }

    #[test]
    fn no_cut_leaves_half_a_value() {
        remember_secrets_in("SHOP_TOKEN", "correct horse battery");
        let values = [
            "mira.okafor@example.com",
            r"zo\u00eb.okafor\u0040example.com",
            "+44 20 7946 0958",
            "4111 1111 1111 1111",
            "sk-test-0123456789abcdefghij",
            "correct horse battery",
        ];
        for value in values {
            let written = format!(r#"{{"é":"{value}"}}"#);
            for kept in 0..value.len() {
                assert_eq!(crate::text::clip(&written, 6 + kept), r#"{"é":"…"#);
            }
            assert_eq!(crate::text::clip(&written, 6 + value.len()), format!(r#"{{"é":"{value}…"#));
        }
    }

    #[test]
    fn example_addresses_are_not_personal() {
        assert_eq!(personal_data("a@example.com b@shop.test"), None);
        assert_eq!(personal_data("a@notexample.com"), Some(Kind::Email));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_address_never_survives(before in ".{0,20}", name in "[a-z]{12}", after in ".{0,20}") {
            let written = format!("{before} {name}@example.com {after}");
            prop_assert!(!text(&written).contains(&name));
        }

        #[test]
        fn masking_twice_changes_nothing(written in "[a-c0-9@+.() -]{0,40}") {
            let once = text(&written);
            prop_assert_eq!(text(&once), &*once);
        }
    }
}
