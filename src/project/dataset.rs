//! A dataset: one case a line, read as a stream so that its size does not matter.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, Read};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Problem;
use crate::files::{SAVE_AS_UTF8, open_text};
use crate::json::{self, ParseError};
use crate::text::nearest;

pub(super) const MAX_LINE_BYTES: usize = 16 << 20;
const LINE_SHAPE: &str = r#"a case is one line, as in {"caseId": "a", "input": "…", "expected": {…}}"#;

/// The first 64 bits of a SHA-256, written as 16 hex digits. It stands for a case's id in reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct CaseKey(pub(crate) u64);

impl CaseKey {
    pub(crate) fn of(text: &str) -> Self {
        Self(json::digest(text))
    }
}

impl From<CaseKey> for String {
    fn from(key: CaseKey) -> Self {
        format!("{:016x}", key.0)
    }
}

impl TryFrom<String> for CaseKey {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&hex, 16).ok().filter(|_| hex.len() == 16).map(Self).ok_or("a hash is not 16 hex digits")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Case {
    pub(crate) id: String,
    /// Its line in the dataset.
    pub(crate) line: usize,
    /// The user's message.
    pub(crate) input: String,
    /// Whether that is JSON which the dataset has as a value, and not as a string.
    is_input_json: bool,
    pub(crate) expected: Value,
    pub(crate) tags: Vec<String>,
    /// Why the team has accepted that it fails.
    pub(crate) known_failure: Option<String>,
}

impl Case {
    pub(crate) fn key(&self) -> CaseKey {
        CaseKey::of(&self.id)
    }

    /// The input as the dataset has it.
    pub(crate) fn input_value(&self) -> Value {
        let parsed = self.is_input_json.then(|| json::parse(&self.input).ok()).flatten();
        parsed.unwrap_or_else(|| self.input.as_str().into())
    }

    pub(crate) fn input_hash(&self) -> CaseKey {
        CaseKey::of(&self.input)
    }

    pub(crate) fn expected_hash(&self) -> CaseKey {
        CaseKey::of(&json::canonical(self.expected.clone()))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Dataset {
    pub(crate) path: PathBuf,
}

impl Dataset {
    /// Each case, or what is wrong with its line.
    pub(crate) fn cases(&self) -> Result<impl Iterator<Item = Result<Case, Problem>> + Send + use<>, Problem> {
        let (path, mut reader) = (self.path.clone(), Some(open_text(&self.path)?));
        let (mut bytes, mut number) = (Vec::new(), 0);
        Ok(std::iter::from_fn(move || {
            loop {
                bytes.clear();
                number += 1;
                let read = reader.as_mut()?.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes);
                let fatal = match read {
                    Ok(0) => return None,
                    Err(cause) => Problem::io("read", &path, &cause),
                    Ok(length) if length > MAX_LINE_BYTES => {
                        Problem::new(format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20))
                            .hint(LINE_SHAPE)
                    }
                    Ok(_) if bytes.contains(&0) => not_text(),
                    Ok(_) => match parse_line(&bytes, number).transpose() {
                        Some(case) => return Some(case.map_err(|problem| problem.at(&path, number))),
                        None => continue,
                    },
                };
                reader = None;
                return Some(Err(fatal.at(&path, number)));
            }
        }))
    }

    /// The id and the line of each of these cases that the dataset still has.
    pub(crate) fn names(&self, keys: &HashSet<CaseKey>) -> HashMap<CaseKey, (String, usize)> {
        let cases = self.cases().into_iter().flatten().flatten().take_while(|_| !keys.is_empty());
        cases.map(|case| (case.key(), (case.id, case.line))).filter(|(key, _)| keys.contains(key)).collect()
    }
}

fn not_text() -> Problem {
    Problem::new("this is not UTF-8 text").hint(SAVE_AS_UTF8)
}

/// The case on a line, unless that is blank or a comment.
pub(super) fn parse_line(bytes: &[u8], line: usize) -> Result<Option<Case>, Problem> {
    // Joining files leaves their byte-order marks at the start of a line.
    let text = str::from_utf8(bytes).map_err(|_| not_text())?.trim_start_matches('\u{feff}').trim();
    if text.is_empty() || text.starts_with('#') {
        return Ok(None);
    }
    let mut fields = match json::parse(text) {
        Ok(Value::Object(fields)) => fields,
        Ok(other) => {
            return Err(Problem::new(format!("the line is {}, not an object", json::kind(&other))).hint(LINE_SHAPE));
        }
        Err(ParseError::Syntax(cause)) => {
            let message =
                format!("this is not valid JSON: {} (column {})", json::without_position(&cause), cause.column());
            return Err(Problem::new(message).hint(LINE_SHAPE));
        }
        Err(cause) => return Err(Problem::new(cause.to_string()).hint("write the value as a string")),
    };
    let id = match take(&mut fields, "caseId")? {
        Value::String(id) if !id.trim().is_empty() => id,
        Value::Number(id) => id.to_string(),
        _ => return Err(Problem::new("`caseId` is empty, or is not a string").hint("give each case a name of its own")),
    };
    let (input, is_input_json) = match take(&mut fields, "input")? {
        Value::String(text) => (text, false),
        other => (other.to_string(), true),
    };
    let tags = Option::<Vec<String>>::deserialize(fields.remove("tags").unwrap_or_default())
        .map_err(|_| Problem::new("`tags` is not a list of strings").hint(r#"write it as in "tags": ["smoke"]"#))?;
    let known_failure = match fields.remove("knownFailure").unwrap_or_default() {
        Value::Null | Value::Bool(false) => None,
        Value::String(reason) if !reason.trim().is_empty() => Some(reason),
        _ => {
            let hint = r#"say why it may fail, as in "knownFailure": "dates are US style from now on""#;
            return Err(Problem::new("`knownFailure` gives no reason").hint(hint));
        }
    };
    let expected = take(&mut fields, "expected")?;
    Ok(Some(Case { id, line, input, is_input_json, expected, tags: tags.unwrap_or_default(), known_failure }))
}

fn take(fields: &mut Map<String, Value>, key: &str) -> Result<Value, Problem> {
    fields.remove(key).ok_or_else(|| {
        let slip = nearest(key, fields.keys().map(String::as_str));
        let hint = slip.map_or(LINE_SHAPE.to_owned(), |slip| format!("rename `{slip}` to `{key}`"));
        Problem::new(format!("the case has no `{key}`")).hint(hint)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_written_case_reads_back(id in "[a-z]\\PC*", input in ".*", expected: i64, padding in "[ \t\r]*") {
            let line = format!("{padding}{}{padding}\n", json!({"caseId": id, "input": input, "expected": expected}));
            let case = parse_line(line.as_bytes(), 1).unwrap().unwrap();
            prop_assert_eq!((case.id, case.input, case.expected), (id, input, json!(expected)));
        }

        #[test]
        fn a_damaged_line_is_refused_with_a_remedy(cut in 1..40_usize, stray in 128..=255_u8) {
            let whole = br#"{"caseId":"a","input":"b","expected":{"c":1}}"#;
            prop_assert!(parse_line(&whole[..cut], 1).unwrap_err().hint.is_some());
            prop_assert!(parse_line(&[&whole[..cut], &[stray], &whole[cut..]].concat(), 1).unwrap_err().hint.is_some());
        }
    }
}
