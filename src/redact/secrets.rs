//! The secrets that this process has handed to tools. No pattern would know them, but their values are at hand.
//!
//! A tool may put one in its result, from where it travels into the model's answer, a finding or an error. So the
//! list belongs to the process, as the environment that it comes from does, and everything that masks text asks it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use regex::{Regex, RegexBuilder};
use reqwest::Url;
use serde_json::Value;

use crate::lock::lock;

/// A shorter value may well be an ordinary word.
pub(crate) const MIN_SECRET_LENGTH: usize = 6;

/// From this length on, a word that nobody calls a secret is still more likely a token than a setting.
const TOKEN_LENGTH: usize = 16;

struct Known {
    values: BTreeSet<String>,
    /// Finds any of the values. It is missing while there are none.
    pattern: Option<Arc<Regex>>,
}

static KNOWN: Mutex<Known> = Mutex::new(Known { values: BTreeSet::new(), pattern: None });

/// Whether the name of a variable or a header suggests a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    const SIGNS: [&str; 8] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "URL", "DSN"];
    let name = name.to_uppercase();
    SIGNS.iter().any(|sign| name.contains(sign))
}

/// From now on, masks whatever is secret in a variable, a header or an address that a tool is given.
pub(crate) fn remember_secrets_in(name: &str, value: &str) {
    let mut known = lock(&KNOWN);
    let count_before = known.values.len();
    known.values.extend(secrets_in(name, value.trim()).into_iter().filter(|secret| secret.len() >= MIN_SECRET_LENGTH));
    if known.values.len() > count_before {
        known.pattern = Some(pattern_for(&known.values).into());
    }
}

/// Whether a variable or a header holds a secret, by its name and its value together.
pub(crate) fn holds_a_secret(name: &str, value: &str) -> bool {
    !secrets_in(name, value.trim()).is_empty()
}

/// Whether any secret has been remembered.
pub(crate) fn knows_secrets() -> bool {
    lock(&KNOWN).pattern.is_some()
}

/// The text without the remembered secrets. Unlike personal data, they are masked whatever the config says.
pub(crate) fn without_secrets(text: &str) -> Cow<'_, str> {
    mask_secrets(text, &mut |_| ())
}

/// Masks the remembered secrets in every string and key of a value, and says whether there were any.
pub(crate) fn secrets_in_value(value: &mut Value) -> bool {
    let mut has_changed = false;
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = without_secrets(text) {
                *text = masked;
                has_changed = true;
            }
        }
        Value::Array(items) => {
            for item in items {
                has_changed |= secrets_in_value(item);
            }
        }
        Value::Object(fields) => {
            for (key, mut inner) in std::mem::take(fields) {
                let masked_key = without_secrets(&key).into_owned();
                has_changed |= secrets_in_value(&mut inner) || masked_key != key;
                fields.insert(masked_key, inner);
            }
        }
        _ => {}
    }
    has_changed
}

pub(super) fn mask_secrets<'a>(text: &'a str, found: &mut impl FnMut(&str)) -> Cow<'a, str> {
    let Some(pattern) = lock(&KNOWN).pattern.clone() else { return text.into() };
    pattern.replace_all(text, |secret: &regex::Captures| {
        found(&secret[0]);
        "[KEY]"
    })
}

/// Answers are full of ordinary values, such as a shop's address or the `disabled` of `AUTH_MODE`. Masking those
/// would make reports unreadable, so a name that only hints at a secret is not enough.
pub(super) fn secrets_in(name: &str, value: &str) -> Vec<String> {
    if let Some(address) = Url::parse(value).ok().filter(Url::has_host) {
        return secrets_in_address(value, &address);
    }
    let name = name.to_uppercase();
    let is_named_secret = ["SECRET", "PASSW", "PASSPHRASE"].iter().any(|sign| name.contains(sign))
        || ["KEY", "TOKEN", "PASS", "AUTH", "_PWD", "_PAT", "COOKIE"].iter().any(|sign| name.ends_with(sign));
    let is_words_or_number =
        value.chars().all(|c| c.is_alphabetic() || c == ' ') || value.chars().all(|c| c.is_ascii_digit());
    let is_ordinary = is_words_or_number && value.split(' ').all(|word| word.len() < TOKEN_LENGTH);
    if !is_named_secret && (is_ordinary || !is_secret_name(&name)) {
        return Vec::new();
    }
    let token = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| value.strip_prefix(scheme));
    vec![token.unwrap_or(value).to_owned()]
}

/// What may be a secret in the log of a program that handles them: the value in `TOKEN=…`, and any long word that
/// mixes letters and digits. That takes some ids too, which is the lesser harm there.
pub(crate) fn likely_secrets_in_log(log: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for word in log.split(|c: char| c.is_whitespace() || "\"'`,;(){}[]".contains(c)) {
        if let Some((name, value)) = word.split_once('=') {
            secrets.extend(secrets_in(name, value));
        }
        let is_random = |part: &str| {
            let has_digits_and_letters = part.contains(char::is_numeric) && part.contains(char::is_alphabetic);
            part.len() >= TOKEN_LENGTH && has_digits_and_letters
        };
        if word.split(['/', '.', ':', '=']).any(is_random) {
            secrets.push(word.to_owned());
        }
    }
    secrets
}

/// For one part of an address, such as a segment of its path.
pub(crate) fn looks_like_a_token(part: &str) -> bool {
    part.len() >= TOKEN_LENGTH && part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}

/// An address is secret where it has a password, a key in its query, or a token in its path as a webhook does.
fn secrets_in_address(written: &str, address: &Url) -> Vec<String> {
    let mut secrets = Vec::new();
    if let Some(password) = address.password() {
        secrets.push(password.to_owned());
        secrets.push(percent_encoding::percent_decode_str(password).decode_utf8_lossy().into_owned());
    }
    let path = address.path().split('/');
    secrets.extend(path.chain([address.username()]).filter(|part| looks_like_a_token(part)).map(str::to_owned));
    let keys = address.query_pairs().filter(|(name, value)| is_secret_name(name) || looks_like_a_token(value));
    secrets.extend(keys.map(|(_, value)| value.into_owned()));
    if !secrets.is_empty() {
        secrets.push(written.to_owned());
    }
    secrets
}

fn pattern_for(secrets: &BTreeSet<String>) -> Regex {
    // The first alternative that fits wins, and one secret may be the start of another.
    let mut longest_first: Vec<&String> = secrets.iter().collect();
    longest_first.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let alternatives: Vec<String> =
        longest_first.iter().map(|secret| secret.chars().map(spellings).collect()).collect();
    let pattern = RegexBuilder::new(&alternatives.join("|")).size_limit(usize::MAX).build();
    pattern.expect("every character is escaped, and the size has no limit")
}

/// A pattern for a character as it is, as an address encodes it, and as JSON escapes it once or several times.
fn spellings(character: char) -> String {
    if character.is_ascii_alphanumeric() {
        return character.to_string();
    }
    let text = character.to_string();
    let in_address: String = text.bytes().map(|byte| format!("%{byte:02x}")).collect();
    let in_json: String = text.encode_utf16().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let short_form = match character {
        ' ' => r"|\+",
        '\n' => r"|\\+n",
        '\r' => r"|\\+r",
        '\t' => r"|\\+t",
        _ => "",
    };
    format!(r"(?:(?i:{in_address}|{in_json})|\\*{}{short_form})", regex::escape(&text))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_are_told_from_secrets() {
        let ordinary = [
            ("SHOP_URL", "https://shop.example.com/api/v2?lang=english"),
            ("AUTH_MODE", "disabled"),
            ("AUTHOR", "Mira Okafor"),
            ("MAX_TOKENS", "100000"),
            ("TENANT", "a1b2c3d4e5f6a1b2c3d4"),
        ];
        for (name, value) in ordinary {
            assert_eq!(secrets_in(name, value), [""; 0], "{name}");
        }
        let secret = [
            ("DB_PASSWORD", "swordfish", "swordfish"),
            ("GITHUB_PAT", "a1b2c3d4", "a1b2c3d4"),
            ("TOKEN_FOR_SHOP", "a1b2c3d4", "a1b2c3d4"),
            ("authorization", "Bearer a1b2c3d4", "a1b2c3d4"),
            ("DATABASE", "postgres://app:s3cr%40t@db.example.com/shop", "s3cr@t"),
            ("SHOP_URL", "https://shop.example.com/?api_key=a1b2c3d4", "a1b2c3d4"),
            ("HOOK", "https://hooks.example.com/T01/a1b2c3d4e5f6a1b2c3d4", "a1b2c3d4e5f6a1b2c3d4"),
        ];
        for (name, value, wanted) in secret {
            assert!(secrets_in(name, value).contains(&wanted.to_owned()), "{name}");
        }
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 32, ..crate::seeded() })]

        #[test]
        fn a_secret_is_found_however_it_is_spelt(middle in "[a-c\"\\\\/+= %.\n\u{e9}\u{1f600}]{4,10}") {
            let secret = format!("x{middle}y");
            let pattern = pattern_for(&BTreeSet::from([secret.clone()]));
            let in_json = json!(secret).to_string();
            let in_address = percent_encoding::utf8_percent_encode(&secret, percent_encoding::NON_ALPHANUMERIC);
            for written in [secret.clone(), json!(in_json).to_string(), in_json, in_address.to_string()] {
                let masked = pattern.replace(&written, "#");
                prop_assert_eq!(masked.trim_matches(['"', '\\']), "#", "{}", written);
            }
        }
    }
}
