//! An Excel workbook. The cases are on its first visible sheet that has a header.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::columns::Fields;
use super::format::MAX_WHOLE_BYTES;
use super::row::Contents;
use super::table::{Cell, Record, Table, find_header, lack_of_header, widest_of};
use crate::error::Problem;
use crate::text::clip;

/// With the empty cells to the left of a filled one.
const MAX_CELLS: usize = 5_000_000;

pub(super) fn read(path: &Path, fields: &Fields) -> Result<Contents, Problem> {
    let file = File::open(path).map_err(|cause| Problem::io("read", path, &cause))?;
    if file.metadata().is_ok_and(|found| found.len() > MAX_WHOLE_BYTES) {
        return Err(too_large().in_file(path));
    }
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(|cause| unreadable(&cause).in_file(path))?;
    let visible = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    let mut contents: Option<Contents> = None;
    // A workbook may open with a sheet of notes, so a message about columns goes by the widest.
    let mut widest_without_header = Vec::new();
    let width = |records: &[Record]| widest_of(records).map_or(0, Record::width);
    for name in visible.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut records = records(&mut workbook, &name).map_err(|problem| problem.in_file(path))?;
        mend(&mut records, &mut workbook, &name).map_err(|cause| unreadable(&cause).in_file(path))?;
        let records: Vec<Record> = records.into_values().collect();
        match (find_header(&records, fields), &mut contents) {
            (None, _) if width(&records) > width(&widest_without_header) => widest_without_header = records,
            (None, _) => {}
            (Some(_), None) => contents = Some(Table::new(path, records, false, false, fields)?.contents()),
            (Some(_), Some(first)) => {
                let problem = Problem::new(format!("the sheet `{name}` is ignored, because an earlier one has cases"));
                first.warnings.push(problem.in_file(path).hint("put all cases on one sheet"));
            }
        }
    }
    contents.ok_or_else(|| lack_of_header("sheet has", &widest_without_header, fields).in_file(path))
}

fn unreadable(cause: &dyn std::fmt::Display) -> Problem {
    Problem::new(format!("this is no workbook that can be read: {}", clip(&cause.to_string(), 200)))
        .hint("save it as XLSX, without a password")
}

fn too_large() -> Problem {
    Problem::new(format!("the workbook is larger than the limit of {MAX_CELLS} cells or {} MiB", MAX_WHOLE_BYTES >> 20))
        .hint("keep so many cases as JSON Lines")
}

fn records(workbook: &mut Xlsx<BufReader<File>>, sheet: &str) -> Result<BTreeMap<usize, Record>, Problem> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(|cause| unreadable(&cause))?;
    let (mut records, mut cells, mut bytes) = (BTreeMap::new(), 0, 0);
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(|cause| unreadable(&cause))? {
        let (line, column) = (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
        let record = records.entry(line).or_insert_with(|| Record { line, cells: Vec::new(), fault: None });
        let (text, is_number) = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Int(number) => (number.to_string(), true),
            // Excel shows 15 digits, and keeps a formula's rounding error beyond them.
            DataRef::Float(number) => (format!("{number:.14e}").parse().unwrap_or(*number).to_string(), true),
            DataRef::Bool(flag) => (flag.to_string(), false),
            DataRef::SharedString(text) => (text.replace("\r\n", "\n"), false),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                (text.replace("\r\n", "\n"), false)
            }
            DataRef::DateTime(moment) => (iso(moment), false),
            DataRef::Error(error) => {
                record.fault = Some(
                    Problem::new(format!("cell {} of this row is `{error}`", column + 1)).hint("mend its formula"),
                );
                continue;
            }
        };
        let number = is_number.then(|| text.clone());
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text =
            number.as_ref().and_then(|number| formatted(number.parse().ok()?, &format?.format_code)).unwrap_or(text);
        let missing = (column + 1).saturating_sub(record.cells.len());
        (cells, bytes) = (cells + missing, bytes + text.len() as u64);
        if cells > MAX_CELLS || bytes > MAX_WHOLE_BYTES {
            return Err(too_large());
        }
        record.cells.extend(std::iter::repeat_n(Cell::default(), missing));
        record.cells[column] = Cell { text, number };
    }
    Ok(records)
}

/// Gives each row of a merged cell its value, and marks formulas that no program has worked out.
fn mend(
    records: &mut BTreeMap<usize, Record>,
    workbook: &mut Xlsx<BufReader<File>>,
    sheet: &str,
) -> Result<(), XlsxError> {
    for merged in workbook.merge_cells_by_sheet_name(sheet)?.into_iter().filter(|merged| merged.start.0 < merged.end.0)
    {
        let (column, mut rows) =
            (merged.start.1 as usize, records.range_mut(merged.start.0 as usize + 1..=merged.end.0 as usize + 1));
        let Some(top) = rows.next().and_then(|(_, top)| top.cells.get(column).cloned()) else { continue };
        for (_, Record { cells, .. }) in rows.filter(|(_, record)| !record.cells.is_empty()) {
            cells.resize(cells.len().max(column + 1), Cell::default());
            cells[column] = top.clone();
        }
    }
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = reader.next_cell_with_formula_metadata()? {
        let record = records
            .get_mut(&(cell.pos.0 as usize + 1))
            .filter(|_| cell.formula.is_some() && cell.value == DataRef::Empty);
        if let Some(record) = record {
            let problem = Problem::new(format!("cell {} of this row is a formula without a value", cell.pos.1 + 1));
            record.fault = Some(problem.hint("open the workbook in a spreadsheet program, and save it"));
        }
    }
    Ok(())
}

/// A number as the sheet shows it under a format of plain digits, such as `00000`, `0.00` or `0%`.
fn formatted(number: f64, format: &str) -> Option<String> {
    let (digits, scale, unit) = format.strip_suffix('%').map_or((format, 1.0, ""), |digits| (digits, 100.0, "%"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_plain =
        !whole.is_empty() && digits.len() <= 40 && whole.bytes().chain(fraction.bytes()).all(|byte| byte == b'0');
    let width = digits.len() + usize::from(number < 0.0);
    is_plain.then(|| format!("{:0width$.*}{unit}", fraction.len(), number * scale))
}

fn iso(moment: &ExcelDateTime) -> String {
    let (days, seconds) = (moment.as_f64(), (moment.as_f64() * 86_400.0).round() as i64);
    let time = |seconds: i64| format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if moment.is_duration() || days < 1.0 {
        return time(seconds);
    }
    let (year, month, day, ..) = moment.to_ymd_hms_milli();
    let time = if seconds % 86_400 == 0 { String::new() } else { format!("T{}", time(seconds % 86_400)) };
    format!("{year:04}-{month:02}-{day:02}{time}")
}
