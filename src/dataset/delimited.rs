//! CSV and TSV, with whichever separator the header has.

use std::collections::HashMap;
use std::ops::Range;

use super::columns::Fields;
use super::table::{Cell, MAX_TITLE_ROWS, QUOTING_HINT, Record, Table, find_header, widest_of};
use crate::error::Problem;
use crate::files::TextFile;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first.
pub(super) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub(super) struct Delimited {
    pub(super) table: Table,
    pub(super) separator: u8,
    /// The bytes of the record that starts on each line, without its line break.
    pub(super) spans: HashMap<usize, Range<usize>>,
}

/// Excel's plain "CSV" is in a code page that the file does not name.
pub(super) const ENCODING_HINT: &str = "in Excel, save it as \"CSV UTF-8\" or as XLSX";

impl Delimited {
    pub(super) fn parse(file: &TextFile, fields: &Fields) -> Result<Self, Problem> {
        let known_columns = |separator: &u8| {
            let start: Vec<_> =
                records(&file.text, *separator).take(10 * MAX_TITLE_ROWS).map(|(record, _)| record).collect();
            match find_header(&start, fields) {
                Some((at, known)) => (known, start[at].cells.len()),
                None => (0, widest_of(&start).map_or(0, Record::width)),
            }
        };
        let separator = SEPARATORS.into_iter().rev().max_by_key(known_columns).unwrap_or(b',');
        let (mut records, spans): (Vec<_>, _) = records(&file.text, separator)
            .map(|(record, span)| {
                let line = record.line;
                (record, (line, span))
            })
            .unzip();
        // A header typed as `a, b, c` has rows of that kind too.
        let header = find_header(&records, fields).map(|(at, _)| &records[at].cells);
        if header.is_some_and(|cells| cells.iter().any(|cell| cell.text.starts_with(' '))) {
            records
                .iter_mut()
                .flat_map(|record| &mut record.cells)
                .for_each(|cell| cell.text = cell.text.trim().to_owned());
        }
        let table = Table::new(&file.path, records, true, separator == b',', fields)?;
        Ok(Self { table, separator, spans })
    }
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = (Record, Range<usize>)> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let (mut record, mut line, mut counted) = (csv::StringRecord::new(), 1, 0);
    std::iter::from_fn(move || {
        let from = reader.position().byte() as usize;
        reader.read_record(&mut record).ok().filter(|is_read| *is_read)?;
        let whole = text.get(from..reader.position().byte() as usize)?;
        let raw = whole.trim_matches(['\r', '\n']);
        let start = from + whole.len() - whole.trim_start_matches(['\r', '\n']).len();
        let passed = &text[std::mem::replace(&mut counted, start)..start];
        line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
        let cells =
            record.iter().map(|text| Cell { text: unguarded(text).replace("\r\n", "\n"), number: None }).collect();
        let fault = quoting_fault(raw, &record).map(|message| Problem::new(message).hint(QUOTING_HINT));
        Some((Record { line, cells, fault }, start..start + raw.len()))
    })
}

fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(text)
}

/// The reader makes the best of any quoting, which would change a cell without a word.
fn quoting_fault(raw: &str, cells: &csv::StringRecord) -> Option<&'static str> {
    let mut rest = raw;
    for cell in cells {
        let written = if rest.starts_with('"') { &format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell };
        let opens_json = ["{\"", "[\"", "[{"].iter().any(|start| cell.trim_start().starts_with(start));
        match rest.strip_prefix(written) {
            None => return Some("a quote in this row is not closed, or not doubled"),
            Some(_) if written == cell && opens_json && crate::json::parse(cell).is_err() => {
                return Some("this row has JSON that is not in quotes");
            }
            Some(after) => rest = after.get(1..).unwrap_or_default(),
        }
    }
    None
}
