//! Adds cases to a dataset and sets their `expected`, leaving the rest of its text alone.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Map, Value};

use super::case::KEYS;
use super::columns::{Column, Kind};
use super::delimited::{Delimited, FORMULA_STARTS};
use super::list::List;
use super::{Case, Dataset, Format, Row, lines};
use crate::check::ValuePath;
use crate::config::document::{Document, Node, Shape};
use crate::error::Problem;
use crate::files::TextFile;
use crate::json;
use crate::text::clip;

/// The whole file is rewritten, so that it is replaced in one step.
const MAX_EDITED_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub(crate) struct Edit {
    /// By the case's id.
    pub(crate) expected: BTreeMap<String, Value>,
    pub(crate) added: Vec<Map<String, Value>>,
}

type Splices = Vec<(Range<usize>, String)>;

/// The new `expected` of some rows, each with its position among all rows and its line.
type Changes = Vec<(usize, usize, Value)>;

impl Dataset {
    /// Makes the edit only if the file then reads back as it should. Gives the cases that are changed or new.
    pub(crate) fn edit(&self, Edit { mut expected, added }: Edit) -> Result<Vec<Case>, Problem> {
        let format = Format::of(&self.path)?;
        let by_hand = |why: String, hint: &str| Problem::new(why).in_file(&self.path).hint(hint);
        let mut file = match (format, self.path.exists()) {
            (Format::Sheet, _) => {
                return Err(by_hand(
                    "a workbook is only read, never written".to_owned(),
                    "edit it in Excel, or keep the cases as CSV or JSON Lines",
                ));
            }
            (_, true) => TextFile::read_up_to(&self.path, MAX_EDITED_BYTES)?,
            (_, false) => TextFile::new(&self.path, String::new()),
        };
        let read = |file: &TextFile| -> Result<Vec<Case>, Problem> {
            self.parse(format, file.clone())?.rows.into_iter().map(|row| self.case(row?)).collect()
        };
        let mut wanted = read(&file)?;
        let change = |(index, case): (usize, &Case)| Some((index, case.line, expected.remove(&case.id)?));
        let mut changes: Changes = wanted.iter().enumerate().filter_map(change).collect();
        let mut splices = match format {
            Format::Json => in_json(&List::parse(file.clone(), format)?, &changes, &added),
            Format::Yaml => in_yaml(&List::parse(file.clone(), format)?, &changes, &added)?,
            Format::Delimited => {
                let delimited = Delimited::parse(&file, &self.fields)?;
                let keys =
                    added.iter().flat_map(Map::keys).map(String::as_str).chain(changes.first().map(|_| "expected"));
                let has_column = |key: &str| {
                    delimited.table.columns.iter().any(|column| column.path.first().is_some_and(|first| first == key))
                };
                if let Some(key) = keys.into_iter().find(|key| KEYS.contains(key) && !has_column(key)) {
                    return Err(by_hand(
                        format!("the table has no column for `{key}`"),
                        "add one to the header, and an empty cell to each row",
                    ));
                }
                in_table(&file, &delimited, &mut changes, &added)
            }
            Format::Lines | Format::Sheet => in_lines(&file, &changes, &added)?,
        };
        splices.sort_by_key(|(span, _)| span.start);
        let (mut text, mut done) = (String::new(), 0);
        for (span, new) in splices {
            text.extend([file.text.get(done..span.start).unwrap_or_default(), &new]);
            done = span.end;
        }
        file.text = text + file.text.get(done..).unwrap_or_default();

        let touched: Vec<usize> =
            changes.iter().map(|(index, ..)| *index).chain(wanted.len()..wanted.len() + added.len()).collect();
        changes.into_iter().for_each(|(index, _, value)| wanted[index].expected = Some(value));
        for fields in added {
            wanted.push(Case::new(Row { line: 0, fields }, &self.root)?);
        }
        let hint = match format {
            Format::Delimited => {
                "give each field a column, and numbers and booleans a type in the schema; or keep the cases as JSON Lines"
            }
            _ => "make this edit by hand",
        };
        let written = read(&file)
            .map_err(|problem| by_hand(format!("the edit would not read back: {}", problem.message), hint))?;
        let differs =
            |(index, case): &(usize, &Case)| written.get(*index).is_none_or(|other| !case.says_the_same(other));
        if let Some((_, case)) = wanted.iter().enumerate().find(differs) {
            return Err(by_hand(
                format!("the case `{}` would not read back as it is, so nothing was written", clip(&case.id, 80)),
                hint,
            ));
        }
        file.save()?;
        Ok(touched.into_iter().map(|index| written[index].clone()).collect())
    }
}

fn at_end(file: &TextFile, lines: impl Iterator<Item = String>) -> Option<(Range<usize>, String)> {
    let (newline, end) = (file.newline(), file.text.len());
    let lines: String = lines.map(|line| line + newline).collect();
    let opening = if end == 0 || file.text.ends_with(['\n', '\r']) { "" } else { newline };
    (!lines.is_empty()).then(|| (end..end, format!("{opening}{lines}")))
}

/// Sets `expected` in a JSON object whose places are counted from `offset`.
fn in_object(case: &Node, offset: usize, value: &Value) -> Option<(Range<usize>, String)> {
    let (span, text) = match (case.child("expected"), &case.shape) {
        (Some(old), _) => (old.span.clone(), value.to_string()),
        (None, Shape::Object(fields)) => {
            let end = fields.last()?.1.span.end;
            (end..end, format!(",\"expected\":{value}"))
        }
        (None, _) => return None,
    };
    Some((offset + span.start..offset + span.end, text))
}

fn in_lines(file: &TextFile, changes: &Changes, added: &[Map<String, Value>]) -> Result<Splices, Problem> {
    let starts: Vec<usize> =
        [0].into_iter().chain(memchr::memchr_iter(b'\n', file.text.as_bytes()).map(|end| end + 1)).collect();
    let mut splices = Vec::new();
    for (_, line, value) in changes {
        let rest = &file.text[starts[line - 1]..];
        let object = lines::bare(rest.lines().next().unwrap_or_default());
        let document = Document::parse_json(TextFile::new(&file.path, object.to_owned()))?;
        splices.extend(in_object(&document.root, starts[line - 1] + rest.find('{').unwrap_or_default(), value));
    }
    splices.extend(at_end(file, added.iter().map(|fields| serde_json::json!(fields).to_string())));
    Ok(splices)
}

fn in_json(list: &List, changes: &Changes, added: &[Map<String, Value>]) -> Splices {
    let (file, items) = (&list.document.file, list.items());
    let mut splices: Splices =
        changes.iter().filter_map(|(index, _, value)| in_object(&items[*index], 0, value)).collect();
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

/// Values are written as JSON, which is YAML too.
fn in_yaml(list: &List, changes: &Changes, added: &[Map<String, Value>]) -> Result<Splices, Problem> {
    let (file, items) = (&list.document.file, list.items());
    let (text, newline) = (&file.text, file.newline());
    let is_in_braces = |index: usize| text.get(items[index].span.start..).is_some_and(|rest| rest.starts_with('{'));
    if let Some((_, line, _)) = changes.iter().find(|(index, ..)| is_in_braces(*index)) {
        let problem = Problem::new("a case that is written in braces cannot be edited in place");
        return Err(problem.at(&file.path, *line).hint("write each of its keys on a line of its own"));
    }
    let change = |(index, _, value): &(usize, usize, Value)| {
        let case = &items[*index];
        let key = case.child("expected").or(case.child("input"))?.span.start;
        let (end, indent) = (entry_end(text, key), key - line_start(text, key));
        Some(match case.child("expected") {
            Some(old) => {
                let said = old.value().unwrap_or_default().to_string();
                let comments = text[key..end].lines().filter_map(|line| comment(line, &said));
                let kept: String = comments.map(|comment| format!("{comment}{newline}{:indent$}", "")).collect();
                (key..end, format!("{kept}expected: {value}"))
            }
            None => (end..end, format!("{newline}{:indent$}expected: {value}", "")),
        })
    };
    let indent = items.first().map_or(0, |first| indent_at(text, first.span.start));
    let lines = added.iter().flat_map(|fields| fields.iter().enumerate()).map(|(index, (key, value))| {
        let key = if key.chars().all(|c| c.is_ascii_alphabetic()) {
            key.clone()
        } else {
            Value::from(key.as_str()).to_string()
        };
        format!("{:indent$}{} {key}: {value}", "", if index == 0 { '-' } else { ' ' })
    });
    Ok(changes.iter().filter_map(change).chain(at_end(file, lines)).collect())
}

/// An output's fields that have no column are left out of its `expected`.
fn in_table(file: &TextFile, delimited: &Delimited, changes: &mut Changes, added: &[Map<String, Value>]) -> Splices {
    let Delimited { table, separator, spans } = delimited;
    let guarded = |text: &str| if text.starts_with(FORMULA_STARTS) { format!("'{text}") } else { text.to_owned() };
    let cell = |column: &Column, case: &Value| {
        let path = ValuePath::parse(&column.path.join(".")).ok().filter(|_| !column.path.is_empty());
        match (path.map_or(case.get(&column.title), |path| path.find(case)), column.kind) {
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
    let is_expected = |column: &&Column| column.path.first().is_some_and(|key| key == "expected");
    let mut splices = Vec::new();
    for (_, number, value) in changes {
        let is_text = |column: &Column| column.path == ["expected"] && column.kind == Kind::Loose;
        if (value.is_number() || value.is_boolean()) && table.columns.iter().any(is_text) {
            *value = value.to_string().into();
        }
        if let Value::Object(fields) = value {
            let has_place = |key: &String| {
                table.columns.iter().filter(is_expected).any(|column| column.path.get(1).is_none_or(|step| step == key))
            };
            fields.retain(|key, _| has_place(key));
        }
        let Some(span) = spans.get(number) else { continue };
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .delimiter(*separator)
            .from_reader(file.text[span.clone()].as_bytes());
        let (old, case) =
            (reader.records().flatten().next().unwrap_or_default(), serde_json::json!({ "expected": value }));
        let cells = table
            .columns
            .iter()
            .zip(&old)
            .map(|(column, old)| if is_expected(&column) { cell(column, &case) } else { old.to_owned() });
        splices.push((span.clone(), line(cells.collect())));
    }
    let row = |fields: &Map<String, Value>| {
        let case = Value::from(fields.clone());
        line(table.columns.iter().map(|column| cell(column, &case)).collect())
    };
    splices.extend(at_end(file, added.iter().map(row)));
    splices
}
