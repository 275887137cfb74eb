//! Turns the cells of a CSV file or a sheet into rows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::columns::{Column, Fields, Kind, key_of};
use super::export_names::{exported_key_of, plain};
use super::number::{self, Unreadable};
use super::own_names::{OwnNames, missing_columns};
use super::row::{Contents, KEYS, OTHER_COLUMNS, Row, remedy_for_foreign_key, words_in};
use crate::error::Problem;
use crate::json;
use crate::text::{clip, count};

/// How far down the header may stand.
pub(super) const MAX_TITLE_ROWS: usize = 30;
const HEADER_HINT: &str = "name the columns in one row, as in `caseId`, `input.subject`, `expected.fare`, `tags`";
pub(super) const QUOTING_HINT: &str =
    "put a cell that has the separator or JSON in double quotes, and double each quote inside it";

/// How spreadsheets in a few languages write true and false.
pub(super) const TRUE: [&str; 9] = ["true", "yes", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"];
pub(super) const FALSE: [&str; 7] = ["false", "no", "0", "falsch", "faux", "falso", "onwaar"];

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub(super) text: String,
    /// Where a sheet knows it to be a number: that, with a decimal point, and without the format that it is shown in.
    pub(super) number: Option<String>,
}

pub(super) struct Record {
    pub(super) line: usize,
    pub(super) cells: Vec<Cell>,
    pub(super) fault: Option<Problem>,
}

pub(super) struct Table {
    path: PathBuf,
    pub(super) columns: Vec<Column>,
    /// Where a column holds more than one part of a case: its position, and each further part.
    further_uses: Vec<(usize, Column)>,
    has_own_names: bool,
    /// The columns that `columns` makes the input of.
    parts_of_input: Vec<String>,
    /// The paths whose columns go on with 0, 1, 2…, each before those that lead to it.
    lists: Vec<Vec<String>>,
    pub(super) header_line: usize,
    /// Those that hold a case.
    pub(super) records: Vec<Record>,
    /// The decimal mark that its cells show.
    pub(super) mark: Option<char>,
    /// Commas separate its cells, so a point is a decimal mark unless the cells show otherwise.
    has_commas: bool,
}

/// Where the header is, and how many columns of it are known. A title may well hold one such word.
pub(super) fn find_header(records: &[Record], fields: &Fields) -> Option<(usize, usize)> {
    let named = fields.given_names().map_or(&[][..], |own_names| &own_names.named);
    let key_in = |title: &str| {
        let own = named.iter().find(|column| plain(&column.name) == plain(title)).map(|column| column.key);
        let is_usual = |key: &&str| fields.given_names().is_none_or(|own_names| own_names.keeps_usual_name(key));
        let exported = || exported_key_of(title).filter(|_| fields.may_be_an_export());
        own.or_else(|| key_of(title).filter(is_usual)).or_else(exported)
    };
    let score = |(at, record): (usize, &Record)| {
        let keys: Vec<_> = record.titles().filter_map(key_in).collect();
        (keys.contains(&"input") || keys.contains(&"messages")).then_some((at, keys.len()))
    };
    let filled = records.iter().enumerate().filter(|(_, record)| !record.is_blank());
    // With `columns`, a header may have only one known name, and is then told from a title by its width.
    let width = |at: usize| if fields.given_names().is_some() { records[at].width() } else { 0 };
    filled.take(MAX_TITLE_ROWS).filter_map(score).min_by_key(|(at, known)| Reverse((*known, width(*at))))
}

/// The row that looks most like a header, where none has a known name.
pub(super) fn widest_of(records: &[Record]) -> Option<&Record> {
    records.iter().filter(|record| !record.is_blank()).take(MAX_TITLE_ROWS).min_by_key(|record| Reverse(record.width()))
}

/// Says what a table without a header lacks. `place` is a row or a sheet.
pub(super) fn lack_of_header(place: &str, records: &[Record], fields: &Fields) -> Problem {
    let titles: Vec<&str> =
        widest_of(records).into_iter().flat_map(Record::titles).filter(|it| !it.is_empty()).collect();
    if let Some(own_names) = fields.given_names().filter(|own_names| own_names.names_what_is_sent())
        && !titles.is_empty()
    {
        return missing_columns(&missing_among(&titles, own_names), &titles);
    }
    let hint = format!("{HEADER_HINT}; or give the file's own names in the suite's `columns`");
    Problem::new(format!("no {place} a column `input` or `input.…`")).hint(hint)
}

fn missing_among<'a>(titles: &[&str], own_names: &'a OwnNames) -> Vec<&'a str> {
    let names = own_names.required().map(|column| column.name.as_str());
    names.filter(|name| positions_of(name, titles).is_empty()).collect()
}

/// Letter case, spaces, `_` and `-` count only where a title has just that spelling.
fn positions_of(name: &str, titles: &[&str]) -> Vec<usize> {
    let has_exact_match = titles.contains(&name);
    let matches = |title: &str| if has_exact_match { title == name } else { plain(title) == plain(name) };
    (0..titles.len()).filter(|position| matches(titles[*position])).collect()
}

/// A column for each title, and the further uses of those that hold several parts of a case.
type Layout = (Vec<Column>, Vec<(usize, Column)>);

/// Whether a header lacks the input or the answer under its usual name, and has another tool's, or is a chat log's.
fn has_foreign_shape(titles: &[&str]) -> bool {
    let has_usual = |key: &str| titles.iter().any(|title| key_of(title) == Some(key));
    let has_only_foreign =
        |key: &str| !has_usual(key) && titles.iter().any(|title| exported_key_of(title) == Some(key));
    let is_a_dataset_of_conversations = has_usual("messages") && has_usual("expected");
    !is_a_dataset_of_conversations && (has_only_foreign("input") || has_only_foreign("expected"))
}

fn layout_of(titles: &[&str], fields: &Fields) -> Result<Layout, Problem> {
    let Some(own_names) = fields.given_names() else {
        let may_be_id = titles.iter().all(|title| key_of(title) != Some("caseId"));
        if fields.may_be_an_export() && may_be_id && has_foreign_shape(titles) {
            return Ok((titles.iter().map(|title| Column::of_export(title, fields)).collect(), Vec::new()));
        }
        return Ok((titles.iter().map(|title| Column::new(title, may_be_id, fields)).collect(), Vec::new()));
    };
    let missing = missing_among(titles, own_names);
    if !missing.is_empty() {
        let present: Vec<&str> = titles.iter().copied().filter(|title| !title.is_empty()).collect();
        return Err(missing_columns(&missing, &present));
    }
    let mut columns: Vec<Column> = titles.iter().map(|title| Column::beside_named(title, own_names, fields)).collect();
    let mut further_uses = Vec::new();
    let mut taken = BTreeSet::new();
    for named in &own_names.named {
        for position in positions_of(&named.name, titles) {
            let column = Column::named(titles[position], named, fields);
            if taken.insert(position) {
                columns[position] = column;
            } else {
                further_uses.push((position, column));
            }
        }
    }
    Ok((columns, further_uses))
}

impl Record {
    fn titles(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.text.trim())
    }

    fn is_blank(&self) -> bool {
        self.fault.is_none() && self.cells.iter().all(|cell| cell.text.trim().is_empty())
    }

    /// The number of cells up to the last that is filled.
    pub(super) fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.trim().is_empty()).map_or(0, |last| last + 1)
    }
}

impl Table {
    /// A sheet leaves empty cells out, so only the rows of a text file `can_be_ragged`.
    pub(super) fn new(
        path: &Path,
        mut records: Vec<Record>,
        can_be_ragged: bool,
        has_commas: bool,
        fields: &Fields,
    ) -> Result<Self, Problem> {
        let no_header = || lack_of_header("row names", &records, fields).in_file(path);
        let (at, _) = find_header(&records, fields).ok_or_else(no_header)?;
        let (mut body, header) = (records.split_off(at + 1), records.swap_remove(at));
        let titles: Vec<&str> = header.titles().collect();
        let (columns, further_uses) = layout_of(&titles, fields).map_err(|problem| problem.at(path, header.line))?;
        let mut known: Vec<&Column> = columns.iter().filter(|column| !column.path.is_empty()).collect();
        known.sort_by_key(|column| &column.path);
        if let Some([one, other]) = known.array_windows().find(|[one, other]| other.path.starts_with(&one.path)) {
            let message = format!("the columns `{}` and `{}` hold the same value", one.title, other.title);
            return Err(Problem::new(message).at(path, header.line).hint("keep one"));
        }
        let lists = lists_among(&known).map_err(|problem| problem.at(path, header.line))?;
        let is_header = |record: &Record| record.titles().eq(header.titles());
        let has_own_names = fields.given_names().is_some();
        // Other people's files have no comments, and an input of theirs may well start with a hashtag.
        let may_have_comments = header.width() > 1 && !has_own_names;
        let is_comment =
            |record: &Record| may_have_comments && record.width() == 1 && record.cells[0].text.starts_with('#');
        body.retain(|record| !record.is_blank() && !is_header(record) && !is_comment(record));
        for record in body.iter_mut().filter(|_| can_be_ragged) {
            let (has, wanted) = (record.cells.len(), header.width());
            if has < wanted || record.width() > header.cells.len() {
                let hint =
                    if has < wanted { "give it a cell for each column, also an empty one" } else { QUOTING_HINT };
                let problem = Problem::new(format!("this row has {}, and the header has {wanted}", count(has, "cell")));
                record.fault.get_or_insert(problem.hint(hint));
            }
        }
        let cells = body.iter().flat_map(|record| record.cells.iter().zip(&columns));
        let numbers = cells.filter(|(cell, column)| column.kind == Kind::Number && cell.number.is_none());
        let mut marks = numbers.filter_map(|(cell, _)| number::mark_of(&cell.text));
        let mark = marks.next().filter(|first| marks.all(|mark| mark == *first));
        let named = fields.given_names().into_iter().flat_map(|own_names| &own_names.named);
        let parts_of_input = named.filter(|column| column.is_one_of_several).map(|it| it.name.clone()).collect();
        Ok(Self {
            path: path.to_owned(),
            parts_of_input,
            columns,
            further_uses,
            has_own_names,
            lists,
            header_line: header.line,
            records: body,
            mark,
            has_commas,
        })
    }

    pub(super) fn contents(&self) -> Contents {
        let warning = |column: &Column| {
            let foreign = remedy_for_foreign_key(&column.title).map(str::to_owned);
            let what = match (column.path.is_empty(), &foreign) {
                // Its rows have it as a key, and are warned of as in any other format.
                (true, _) if column.slip.is_none() => return None,
                (true, _) => "is ignored",
                (false, Some(_)) => "is read as `expected`, so a test in a cell is taken for the text to expect",
                (false, None) => "is no field that the schema or a check names",
            };
            let hint = foreign.or_else(|| Some(format!("did you mean `{}`?", column.slip.as_ref()?)))?;
            let problem = Problem::new(format!("the column `{}` {what}", clip(&column.title, 80)));
            Some(problem.at(&self.path, self.header_line).hint(hint))
        };
        let row = |record: &Record| self.row(record).map_err(|problem| problem.at(&self.path, record.line));
        Contents {
            rows: self.records.iter().map(row).collect(),
            warnings: self.columns.iter().filter_map(warning).collect(),
        }
    }

    fn row(&self, record: &Record) -> Result<Row, Problem> {
        record.fault.clone().map_or(Ok(()), Err)?;
        let (mut fields, mut filled, empty) = (Map::new(), Vec::new(), Cell::default());
        let mut others = Map::new();
        let further_uses = self.further_uses.iter().map(|(position, column)| (*position, column));
        for (position, column) in self.columns.iter().enumerate().chain(further_uses) {
            let cell = record.cells.get(position).unwrap_or(&empty);
            let is_empty = cell.text.trim().is_empty();
            let Some(key) = column.path.first() else {
                // No run reads it, but `add-case` copies it.
                let may_mislead = column.slip.is_some() || KEYS.contains(&column.title.as_str());
                if !is_empty && !column.title.is_empty() && (self.has_own_names || !may_mislead) {
                    others.insert(column.title.clone(), cell.text.as_str().into());
                }
                continue;
            };
            filled.extend((!is_empty).then_some(key.as_str()));
            let value = if is_empty { column.blank.clone() } else { Some(self.value(column, cell)?) };
            value.into_iter().for_each(|value| put(&mut fields, &column.path, value));
        }
        // Empty cells stand for something only beside one that is filled.
        fields.retain(|key, _| filled.contains(&key.as_str()) || (key == "input" && filled.contains(&"attachments")));
        self.lists.iter().for_each(|path| make_list(&mut fields, path));
        if self.has_own_names {
            self.order_input(&mut fields);
            fields.insert(OTHER_COLUMNS.to_owned(), others.into());
        } else {
            fields.extend(others);
        }
        Ok(Row { line: record.line, fields })
    }

    /// The input's keys come in the order of `columns`, as in every other format, and not in the header's.
    fn order_input(&self, fields: &mut Map<String, Value>) {
        let Some(Value::Object(parts)) = fields.get_mut("input") else { return };
        for name in &self.parts_of_input {
            if let Some(part) = parts.shift_remove(name) {
                parts.insert(name.clone(), part);
            }
        }
    }

    fn value(&self, column: &Column, cell: &Cell) -> Result<Value, Problem> {
        let (text, word) = (cell.text.trim(), cell.text.trim().to_lowercase());
        let refuse = |what: &str, hint: &str| {
            Problem::new(format!("`{}` in the column `{}` {what}", clip(text, 40), clip(&column.title, 80))).hint(hint)
        };
        let as_json =
            || json::parse(text).map_err(|cause| refuse(&format!("is not valid JSON: {cause}"), QUOTING_HINT));
        match (column.kind, column.path[0].as_str()) {
            (_, "caseId") => Ok(text.into()),
            (_, "knownFailure") if FALSE.contains(&word.as_str()) => Ok(Value::Null),
            _ if text == "null" && column.blank == Some(Value::Null) => Ok(Value::Null),
            (Kind::Json, _) => as_json(),
            (Kind::Loose, _) if text.starts_with("{\"") => as_json(),
            (Kind::Loose, _) if text.starts_with(['{', '[']) => {
                Ok(as_json().unwrap_or_else(|_| cell.text.as_str().into()))
            }
            (Kind::Text | Kind::Loose, _) => Ok(cell.text.as_str().into()),
            (Kind::Words, _) if text.starts_with("[\"") || text == "[]" => as_json(),
            (Kind::Words, _) => Ok(words_in(text)),
            (Kind::Boolean, _) if TRUE.contains(&word.as_str()) => Ok(true.into()),
            (Kind::Boolean, _) if FALSE.contains(&word.as_str()) => Ok(false.into()),
            (Kind::Boolean, _) => Err(refuse("is no boolean, which the schema asks for", "write `true` or `false`")),
            (Kind::Number, _) => {
                let mark = self.mark.or((self.has_commas && text.contains('.')).then_some('.'));
                cell.number
                    .as_ref()
                    .map_or_else(|| number::parse(text, mark), |exact| number::parse(exact, Some('.')))
                    .map_err(|why| match why {
                        Unreadable::NoNumber => {
                            refuse("is no number, which the schema asks for", "write it without a unit")
                        }
                        Unreadable::Ambiguous => refuse(
                            "may be a fraction or thousands",
                            "drop the mark between thousands, or end a fraction with one more `0`",
                        ),
                    })
            }
        }
    }
}

fn put(fields: &mut Map<String, Value>, path: &[String], value: Value) {
    match path {
        [] => {}
        [last] => drop(fields.insert(last.clone(), value)),
        [first, rest @ ..] => {
            if let Value::Object(inner) = fields.entry(first).or_insert_with(|| Map::new().into()) {
                put(inner, rest, value);
            }
        }
    }
}

/// Refuses a list of the schema's whose columns are numbered in any other way.
fn lists_among(columns: &[&Column]) -> Result<Vec<Vec<String>>, Problem> {
    let mut steps: BTreeMap<&[String], BTreeSet<&str>> = BTreeMap::new();
    for Column { path, .. } in columns {
        for depth in 1..path.len() {
            steps.entry(&path[..depth]).or_default().insert(&path[depth]);
        }
    }
    steps.retain(|_, steps| (0..steps.len()).all(|index| steps.contains(index.to_string().as_str())));
    let mut typed = columns.iter().flat_map(|column| column.lists.iter().map(|depth| &column.path[..*depth]));
    if let Some(list) = typed.find(|list| !steps.contains_key(list)).map(|list| list.join(".")) {
        let problem =
            Problem::new(format!("the schema makes `{list}` a list, and its columns are not numbered as one"));
        return Err(problem.hint(format!("count from `{list}.0`, and leave no number out")));
    }
    Ok(steps.into_keys().rev().map(<[String]>::to_vec).collect())
}

/// Turns the object at this path into a list, in which empty cells leave no gap.
fn make_list(fields: &mut Map<String, Value>, path: &[String]) {
    let Some((first, rest)) = path.split_first() else { return };
    let place = fields.get_mut(first).and_then(|root| rest.iter().try_fold(root, |value, step| value.get_mut(step)));
    if let Some(place) = place
        && let Value::Object(items) = place
    {
        let by_number = std::mem::take(items).into_iter().map(|(step, item)| (step.parse::<usize>().ok(), item));
        *place = by_number.collect::<BTreeMap<_, _>>().into_values().collect();
    }
}
