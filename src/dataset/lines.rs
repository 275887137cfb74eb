//! JSON Lines: one case a line.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::row::Row;
use crate::error::Problem;
use crate::files::SAVE_AS_UTF8;
use crate::json::{self, ParseError};

const MAX_LINE_BYTES: usize = 16 << 20;
const LINE_SHAPE: &str = r#"a case is one line, as in {"caseId": "a", "input": "…", "expected": {…}}"#;

/// Whether a file that starts like this has a case on each line.
pub(super) fn look_like(start: &str) -> bool {
    let first = start.lines().next().unwrap_or_default();
    let keys = first.strip_prefix('{').map(str::trim);
    first.is_empty()
        || first.starts_with('#')
        || keys.is_some_and(|keys| !keys.is_empty() && !keys.starts_with("\"cases\""))
}

pub(super) fn rows<R: BufRead>(reader: R, path: &Path) -> impl Iterator<Item = Result<Row, Problem>> + use<R> {
    let mut lines = Lines::new(reader, path);
    std::iter::from_fn(move || {
        loop {
            let row = lines.next_line()?.and_then(|line| line.row());
            if let Some(row) = row.transpose() {
                return Some(row);
            }
        }
    })
}

/// Reads a file a line at a time. It ends after a fault that leaves no way to find the next line.
pub(super) struct Lines<R> {
    reader: Option<R>,
    path: PathBuf,
    bytes: Vec<u8>,
    number: usize,
}

/// A line with its line break, which is no longer than the limit.
pub(super) struct Line<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    number: usize,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(reader: R, path: &Path) -> Self {
        Self { reader: Some(reader), path: path.to_owned(), bytes: Vec::new(), number: 0 }
    }

    pub(super) fn next_line(&mut self) -> Option<Result<Line<'_>, Problem>> {
        self.bytes.clear();
        self.number += 1;
        let line = match self.reader.as_mut()?.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut self.bytes) {
            Ok(0) => return None,
            Ok(_) => Line::new(&self.path, &self.bytes, self.number),
            Err(cause) => Err(Problem::io("read", &self.path, &cause).at(&self.path, self.number)),
        };
        if line.is_err() {
            self.reader = None;
        }
        Some(line)
    }
}

impl<'a> Line<'a> {
    pub(super) fn new(path: &'a Path, bytes: &'a [u8], number: usize) -> Result<Self, Problem> {
        if bytes.len() > MAX_LINE_BYTES {
            let message = format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            let problem = if has_lone_carriage_return(bytes) {
                carriage_returns()
            } else {
                Problem::new(message).hint(LINE_SHAPE)
            };
            return Err(problem.at(path, number));
        }
        if bytes.contains(&0) {
            return Err(not_text().at(path, number));
        }
        Ok(Self { path, bytes, number })
    }

    pub(super) fn text(&self) -> Result<&'a str, Problem> {
        str::from_utf8(self.bytes).map_err(|_| not_text().at(self.path, self.number))
    }

    /// The row on it, unless it is blank or a comment.
    pub(super) fn row(&self) -> Result<Option<Row>, Problem> {
        parse_line(self.bytes, self.number).map_err(|problem| problem.at(self.path, self.number))
    }
}

pub(super) fn not_text() -> Problem {
    Problem::new("this is not UTF-8 text").hint(SAVE_AS_UTF8)
}

/// A line without what surrounds its JSON. Joining files leaves their byte-order marks at the start of one.
pub(super) fn bare(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim()
}

/// The row on a line, unless that is blank or a comment.
fn parse_line(bytes: &[u8], line: usize) -> Result<Option<Row>, Problem> {
    let text = bare(str::from_utf8(bytes).map_err(|_| not_text())?);
    if text.starts_with('#') && has_lone_carriage_return(bytes) {
        // The whole file would pass for one comment.
        return Err(carriage_returns());
    }
    if text.is_empty() || text.starts_with('#') {
        return Ok(None);
    }
    match json::parse(text) {
        Ok(Value::Object(fields)) => Ok(Some(Row { line, fields })),
        Ok(other) => Err(Problem::new(format!("the line is {}, not an object", json::kind(&other))).hint(LINE_SHAPE)),
        Err(ParseError::Syntax(cause)) => Err(invalid_json(text, &cause)),
        Err(cause) => Err(Problem::new(cause.to_string()).hint("write the value as a string")),
    }
}

/// Names the cause where it is a common one, since the parser only says what it expected instead.
fn invalid_json(text: &str, cause: &serde_json::Error) -> Problem {
    if has_lone_carriage_return(text.as_bytes()) {
        return carriage_returns();
    }
    if text.starts_with("```") || text.starts_with("~~~") {
        return Problem::new("this line is a Markdown fence").hint("delete it, so that the file holds only its cases");
    }
    if let Some(word) = json::foreign_word_at(text, cause) {
        let hint = match word {
            "None" | "True" | "False" => "write `null`, `true` and `false`; in Python, `json.dumps` does that",
            _ => "write `null`, or a string; in pandas, `to_json(orient=\"records\", lines=True)` does that",
        };
        return Problem::new(format!("JSON has no `{word}` (column {})", cause.column())).hint(hint);
    }
    let message = format!("this is not valid JSON: {} (column {})", json::without_position(cause), cause.column());
    Problem::new(message).hint(LINE_SHAPE)
}

/// Whether a case or a comment starts after a carriage return that no line feed follows.
fn has_lone_carriage_return(bytes: &[u8]) -> bool {
    memchr::memchr_iter(b'\r', bytes).any(|at| matches!(bytes.get(at + 1), Some(b'{' | b'#')))
}

fn carriage_returns() -> Problem {
    Problem::new("the lines end in a carriage return (CR) alone, so they are read as one")
        .hint("save the file with LF or CRLF line endings")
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
            let case = super::super::Case::new(parse_line(line.as_bytes(), 1).unwrap().unwrap(), Path::new(".")).unwrap();
            prop_assert_eq!((case.id, case.input, case.expected), (id, input, Some(json!(expected))));
        }

        #[test]
        fn a_word_that_json_lacks_is_named(word in "NaN|nan|Infinity|-Infinity|None|True|undefined", input in ".*") {
            let line = format!(r#"{{"input": {}, "expected": [1, {word}]}}"#, json!(input));
            let message = parse_line(line.as_bytes(), 1).unwrap_err().message;
            prop_assert!(message.starts_with(&format!("JSON has no `{word}`")), "{}", message);
        }

        #[test]
        fn a_damaged_line_is_refused_with_a_remedy(cut in 1..40_usize, stray in 128..=255_u8) {
            let whole = br#"{"caseId":"a","input":"b","expected":{"c":1}}"#;
            prop_assert!(parse_line(&whole[..cut], 1).unwrap_err().hint.is_some());
            prop_assert!(parse_line(&[&whole[..cut], &[stray], &whole[cut..]].concat(), 1).unwrap_err().hint.is_some());
        }
    }
}
