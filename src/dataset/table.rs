//! Turns the cells of a CSV file or a sheet into rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::columns::{Column, Fields, Kind, key_of};
use super::number::{self, Unreadable};
use super::row::{Contents, KEYS, Row, remedy_for_foreign_key};
use crate::error::Problem;
use crate::json;
use crate::text::{clip, count};

/// How far down the header may stand.
pub(super) const MAX_TITLE_ROWS: usize = 30;
pub(super) const HEADER_HINT: &str =
    "name the columns in one row, as in `caseId`, `input.subject`, `expected.fare`, `tags`";
pub(super) const QUOTING_HINT: &str =
    "put a cell that has the separator or JSON in double quotes, and double each quote inside it";

/// How spreadsheets in a few languages write true and false.
const TRUE: [&str; 9] = ["true", "yes", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"];
const FALSE: [&str; 7] = ["false", "no", "0", "falsch", "faux", "falso", "onwaar"];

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
    /// The paths whose columns go on with 0, 1, 2…, each before those that lead to it.
    lists: Vec<Vec<String>>,
    header_line: usize,
    /// Those that hold a case.
    pub(super) records: Vec<Record>,
    /// The decimal mark that its cells show.
    pub(super) mark: Option<char>,
    /// Commas separate its cells, so a point is a decimal mark unless the cells show otherwise.
    has_commas: bool,
}

/// Where the header is, and how many columns of it are known. A title may well hold one such word.
pub(super) fn find_header(records: &[Record]) -> Option<(usize, usize)> {
    let score = |(at, record): (usize, &Record)| {
        let keys: Vec<_> = record.cells.iter().filter_map(|cell| key_of(cell.text.trim())).collect();
        keys.contains(&"input").then_some((at, keys.len()))
    };
    let filled = records.iter().enumerate().filter(|(_, record)| !record.is_blank());
    filled.take(MAX_TITLE_ROWS).filter_map(score).min_by_key(|(_, known)| std::cmp::Reverse(*known))
}

impl Record {
    fn is_blank(&self) -> bool {
        self.fault.is_none() && self.cells.iter().all(|cell| cell.text.trim().is_empty())
    }

    /// The number of cells up to the last that is filled.
    fn width(&self) -> usize {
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
        let no_header = || Problem::new("no row names a column `input` or `input.…`").in_file(path).hint(HEADER_HINT);
        let (at, _) = find_header(&records).ok_or_else(no_header)?;
        let (mut body, header) = (records.split_off(at + 1), records.swap_remove(at));
        let titles = || header.cells.iter().map(|cell| cell.text.trim());
        let may_be_id = titles().all(|title| key_of(title) != Some("caseId"));
        let columns: Vec<Column> = titles().map(|title| Column::new(title, may_be_id, fields)).collect();
        let mut known: Vec<&Column> = columns.iter().filter(|column| !column.path.is_empty()).collect();
        known.sort_by_key(|column| &column.path);
        if let Some([one, other]) = known.array_windows().find(|[one, other]| other.path.starts_with(&one.path)) {
            let message = format!("the columns `{}` and `{}` hold the same value", one.title, other.title);
            return Err(Problem::new(message).at(path, header.line).hint("keep one"));
        }
        let lists = lists_among(&known).map_err(|problem| problem.at(path, header.line))?;
        let is_header = |record: &Record| record.cells.iter().map(|cell| cell.text.trim()).eq(titles());
        let is_comment =
            |record: &Record| record.width() == 1 && header.width() > 1 && record.cells[0].text.starts_with('#');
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
        Ok(Self { path: path.to_owned(), columns, lists, header_line: header.line, records: body, mark, has_commas })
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
        let mut others = Vec::new();
        for (column, cell) in self.columns.iter().zip(record.cells.iter().chain(std::iter::repeat(&empty))) {
            let is_empty = cell.text.trim().is_empty();
            let Some(key) = column.path.first() else {
                // No run reads it, but `add-case` copies it.
                if !is_empty && !column.title.is_empty() && column.slip.is_none() && !KEYS.contains(&&*column.title) {
                    others.push((column.title.clone(), cell.text.as_str().into()));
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
        fields.extend(others);
        Ok(Row { line: record.line, fields })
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
            (Kind::Words, _) => {
                Ok(text.split([',', ';', '|', '\n']).map(str::trim).filter(|word| !word.is_empty()).collect())
            }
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
