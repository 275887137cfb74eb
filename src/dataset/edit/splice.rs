//! The pieces of a dataset's text that an edit replaces, in each format.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use serde_json::{Map, Value};

use super::request::EditedPart;
use crate::config::document::{Document, Node, Shape};
use crate::dataset::columns::{Column, Kind};
use crate::dataset::delimited::{Delimited, FORMULA_STARTS};
use crate::dataset::lines;
use crate::dataset::list::List;
use crate::dataset::own_names::value_below;
use crate::dataset::row::{KEYS, OTHER_COLUMNS};
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;

/// Places in a text, each with what is to stand there.
type Splices = Vec<(Range<usize>, String)>;

/// The new value of one part of a row.
pub(super) struct Change<'a> {
    /// The row's position among all rows.
    pub(super) index: usize,
    pub(super) line: usize,
    pub(super) part: EditedPart,
    /// What a JSON or YAML file calls it.
    pub(super) key: &'a str,
    pub(super) value: Value,
}

pub(super) fn apply(text: &str, mut splices: Splices) -> String {
    splices.sort_by_key(|(span, _)| span.start);
    let mut edited = String::new();
    let mut done = 0;
    for (span, new) in splices {
        edited.extend([text.get(done..span.start).unwrap_or_default(), &new]);
        done = span.end;
    }
    edited + text.get(done..).unwrap_or_default()
}

fn at_end(file: &TextFile, lines: impl Iterator<Item = String>) -> Option<(Range<usize>, String)> {
    let (newline, end) = (file.newline(), file.text.len());
    let lines: String = lines.map(|line| line + newline).collect();
    let opening = if end == 0 || file.text.ends_with(['\n', '\r']) { "" } else { newline };
    (!lines.is_empty()).then(|| (end..end, format!("{opening}{lines}")))
}

/// Sets a key in a JSON object whose places are counted from `offset`.
fn in_object(case: &Node, offset: usize, key: &str, value: &Value) -> Option<(Range<usize>, String)> {
    let (span, text) = match (case.child(key), &case.shape) {
        (Some(old), _) => (old.span.clone(), value.to_string()),
        (None, Shape::Object(fields)) => {
            let end = fields.last()?.1.span.end;
            (end..end, format!(",{}:{value}", Value::from(key)))
        }
        (None, _) => return None,
    };
    Some((offset + span.start..offset + span.end, text))
}

/// One line of JSON Lines with another value at this key.
pub(super) fn in_line(path: &Path, line: &str, key: &str, value: &Value) -> Result<String, Problem> {
    let document = Document::parse_json(TextFile::new(path, lines::bare(line).to_owned()))?;
    let splice = in_object(&document.root, line.find('{').unwrap_or_default(), key, value);
    Ok(apply(line, Vec::from_iter(splice)))
}

pub(super) fn in_json(list: &List, changes: &[Change], added: &[Map<String, Value>]) -> Splices {
    let (file, items) = (&list.document.file, list.items());
    let mut splices: Splices =
        changes.iter().filter_map(|change| in_object(&items[change.index], 0, change.key, &change.value)).collect();
    let (end, indent) = items
        .last()
        .map_or((list.node().span.start + 1, 2), |last| (last.span.end, indent_at(&file.text, last.span.start).max(2)));
    let item = |(index, fields): (usize, &Map<String, Value>)| {
        let comma = if index == 0 && items.is_empty() { "" } else { "," };
        format!("{comma}{}{:indent$}{}", file.newline(), "", serde_json::json!(fields))
    };
    splices.extend((!added.is_empty()).then(|| (end..end, added.iter().enumerate().map(item).collect())));
    splices
}

fn line_start(text: &str, offset: usize) -> usize {
    text.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |end| end + 1)
}

fn indent_at(text: &str, offset: usize) -> usize {
    text[line_start(text, offset)..].bytes().take_while(|byte| *byte == b' ').count()
}

/// Where the YAML entry whose key is at `key` ends: with its last line that is indented further.
fn entry_end(text: &str, key: usize) -> usize {
    let (depth, mut start, mut end) = (key - line_start(text, key), key, key);
    for line in text.get(key..).unwrap_or_default().split_inclusive('\n') {
        let (words, indent) = (line.trim(), line.len() - line.trim_start().len());
        if start == key || (!words.is_empty() && (indent > depth || (indent == depth && words.starts_with("- ")))) {
            end = start + line.trim_end_matches(['\r', '\n']).len();
        } else if !words.is_empty() && !words.starts_with('#') {
            break;
        }
        start += line.len();
    }
    end
}

/// A line's comment, which is what starts with a `#` and is no part of `value`.
fn comment<'a>(line: &'a str, value: &str) -> Option<&'a str> {
    let is_said =
        |rest: &str| value.contains(Value::from(rest.trim_end_matches(['"', '\'', ' '])).to_string().trim_matches('"'));
    let starts = line.match_indices('#').filter(|(at, _)| line[..*at].ends_with([' ', '\t']) || *at == 0);
    starts.map(|(at, _)| &line[at..]).rfind(|rest| !is_said(rest))
}

fn yaml_key(key: &str) -> String {
    let is_plain = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    if is_plain { key.to_owned() } else { Value::from(key).to_string() }
}

/// Values are written as JSON, which is YAML too.
pub(super) fn in_yaml(list: &List, changes: &[Change], added: &[Map<String, Value>]) -> Result<Splices, Problem> {
    let (file, items) = (&list.document.file, list.items());
    let (text, newline) = (&file.text, file.newline());
    let is_in_braces = |index: usize| text.get(items[index].span.start..).is_some_and(|rest| rest.starts_with('{'));
    if let Some(Change { line, .. }) = changes.iter().find(|change| is_in_braces(change.index)) {
        let problem = Problem::new("a case that is written in braces cannot be edited in place");
        return Err(problem.at(&file.path, *line).hint("write each of its keys on a line of its own"));
    }
    let change = |Change { index, key: name, value, .. }: &Change| {
        let case = &items[*index];
        let Shape::Object(entries) = &case.shape else { return None };
        let last_entry = entries.last().map(|(_, entry)| entry);
        let key = case.child(name).or(case.child("input")).or(last_entry)?.span.start;
        let (end, indent) = (entry_end(text, key), key - line_start(text, key));
        let written_name = yaml_key(name);
        Some(match case.child(name) {
            Some(old) => {
                let said = old.value().unwrap_or_default().to_string();
                let comments = text[key..end].lines().filter_map(|line| comment(line, &said));
                let kept: String = comments.map(|comment| format!("{comment}{newline}{:indent$}", "")).collect();
                (key..end, format!("{kept}{written_name}: {value}"))
            }
            None => (end..end, format!("{newline}{:indent$}{written_name}: {value}", "")),
        })
    };
    let indent = items.first().map_or(0, |first| indent_at(text, first.span.start));
    let lines = added.iter().flat_map(|fields| fields.iter().enumerate()).map(|(index, (key, value))| {
        let key = yaml_key(key);
        format!("{:indent$}{} {key}: {value}", "", if index == 0 { '-' } else { ' ' })
    });
    Ok(changes.iter().filter_map(change).chain(at_end(file, lines)).collect())
}

/// An output's fields that have no column are left out of its `expected`.
pub(super) fn in_table(
    file: &TextFile,
    delimited: &Delimited,
    changes: &mut [Change],
    added: &[Map<String, Value>],
) -> Result<Splices, Problem> {
    let Delimited { table, separator, spans } = delimited;
    let has_column =
        |key: &str| table.columns.iter().any(|column| column.path.first().is_some_and(|first| first == key));
    let part = changes.first().map(|change| change.part);
    // Hardly any table has this column before its first known failure.
    let adds_a_column = part == Some(EditedPart::KnownFailure) && !has_column(EditedPart::KnownFailure.key());
    let edited_key = part.filter(|_| !adds_a_column).map(EditedPart::key);
    let mut keys = added.iter().flat_map(Map::keys).map(String::as_str).chain(edited_key);
    if let Some(key) = keys.find(|key| KEYS.contains(key) && !has_column(key)) {
        let problem = Problem::new(format!("the table has no column for `{key}`")).in_file(&file.path);
        return Err(problem.hint("add one to the header, and an empty cell to each row"));
    }
    let guarded = |text: &str| if text.starts_with(FORMULA_STARTS) { format!("'{text}") } else { text.to_owned() };
    let cell = |column: &Column, case: &Value| {
        let value = if column.path.is_empty() {
            // A column that is ignored may have the name of a part that another column holds.
            let beside_the_parts = case.get(&column.title).filter(|_| !KEYS.contains(&column.title.as_str()));
            case[OTHER_COLUMNS].get(&column.title).or(beside_the_parts)
        } else {
            value_below(case, column.path.iter().map(String::as_str))
        };
        match (value, column.kind) {
            (None | Some(Value::Null), _) => String::new(),
            (Some(Value::Number(number)), Kind::Number) => {
                let text = number.to_string();
                // The cell that shows the table's mark may be the very one that is replaced.
                let is_plain = *separator == b',' && table.mark != Some(',');
                let is_ambiguous = !is_plain && text.split_once('.').is_some_and(|(_, digits)| digits.len() == 3);
                let mark = table.mark.unwrap_or(if *separator == b';' { ',' } else { '.' });
                text.replace('.', &mark.to_string()) + if is_ambiguous { "0" } else { "" }
            }
            (Some(Value::Array(words)), Kind::Words) => {
                guarded(&words.iter().map(json::to_text).collect::<Vec<_>>().join(", "))
            }
            (Some(value), _) => guarded(&json::to_text(value)),
        }
    };
    let line = |cells: Vec<String>| {
        let mut writer = csv::WriterBuilder::new().delimiter(*separator).from_writer(Vec::new());
        let bytes = writer.write_record(cells).ok().and_then(|()| writer.into_inner().ok()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_end_matches('\n').to_owned()
    };
    if adds_a_column {
        let reason_at = |change: &Change| (change.line, line(vec![guarded(&json::to_text(&change.value))]));
        return Ok(with_new_column(delimited, EditedPart::KnownFailure.key(), changes.iter().map(reason_at).collect()));
    }
    let is_edited = |column: &&Column| column.path.first().map(String::as_str) == edited_key;
    let mut splices = Vec::new();
    for Change { line: number, part, value, .. } in changes {
        let is_text = |column: &Column| column.path == ["expected"] && column.kind == Kind::Loose;
        if (value.is_number() || value.is_boolean()) && table.columns.iter().any(is_text) {
            *value = value.to_string().into();
        }
        if let Value::Object(fields) = value {
            let has_place = |key: &String| {
                table.columns.iter().filter(is_edited).any(|column| column.path.get(1).is_none_or(|step| step == key))
            };
            fields.retain(|key, _| has_place(key));
        }
        let Some(span) = spans.get(number) else { continue };
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .delimiter(*separator)
            .from_reader(file.text[span.clone()].as_bytes());
        let mut old = csv::StringRecord::new();
        reader.read_record(&mut old).map_err(|cause| Problem::io("read", &file.path, &cause))?;
        let case = serde_json::json!({ part.key(): value });
        let cells = table
            .columns
            .iter()
            .zip(&old)
            .map(|(column, old)| if is_edited(&column) { cell(column, &case) } else { old.to_owned() });
        splices.push((span.clone(), line(cells.collect())));
    }
    let row = |fields: &Map<String, Value>| {
        let case = Value::from(fields.clone());
        line(table.columns.iter().map(|column| cell(column, &case)).collect())
    };
    splices.extend(at_end(file, added.iter().map(row)));
    Ok(splices)
}

/// Ends the header with this title, and each case's row with its cell, which is empty unless its line has one.
fn with_new_column(
    Delimited { table, separator, spans }: &Delimited,
    title: &str,
    cells: HashMap<usize, String>,
) -> Splices {
    let separator = char::from(*separator).to_string();
    let of_cases = table.records.iter().map(|record| {
        // A row may leave out the empty cells at its end.
        let separators = separator.repeat(1 + table.columns.len().saturating_sub(record.cells.len()));
        (record.line, separators + cells.get(&record.line).map_or("", String::as_str))
    });
    let ends = [(table.header_line, format!("{separator}{title}"))].into_iter().chain(of_cases);
    ends.filter_map(|(line, text)| spans.get(&line).map(|span| (span.end..span.end, text))).collect()
}
