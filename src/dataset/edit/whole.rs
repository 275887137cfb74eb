//! Edits a dataset in a format that is held in memory.

use super::request::{BY_HAND, Edit, confirmed, unreadable};
use super::splice::{self, Change};
use crate::dataset::case::Case;
use crate::dataset::delimited::Delimited;
use crate::dataset::file::Dataset;
use crate::dataset::format::{Format, MAX_WHOLE_BYTES};
use crate::dataset::list::List;
use crate::dataset::row::Row;
use crate::error::Problem;
use crate::files::TextFile;

const TABLE_HINT: &str =
    "give each field a column, and numbers and booleans a type in the schema; or keep the cases as JSON Lines";

pub(super) fn edit(
    dataset: &Dataset,
    format: Format,
    mut edit: Edit,
    on_written: &mut dyn FnMut(Case),
) -> Result<(), Problem> {
    let path = &dataset.path;
    if format == Format::Sheet {
        let problem = Problem::new("a workbook is only read, never written").in_file(path);
        return Err(problem.hint("edit it in Excel, or keep the cases as CSV or JSON Lines"));
    }
    let mut file = if path.exists() { dataset.read_whole(format)? } else { TextFile::new(path, String::new()) };
    let read = |file: &TextFile| -> Result<Vec<Case>, Problem> {
        let mut reader = dataset.row_reader();
        dataset.parse(format, file.clone())?.rows.into_iter().map(|row| dataset.case(reader.read(row?)?)).collect()
    };

    let mut wanted = read(&file)?;
    let mut changes = Vec::new();
    for (index, case) in wanted.iter().enumerate() {
        if let Some((part, value)) = edit.change_to(case)? {
            changes.push(Change { index, line: case.line, part, key: dataset.key_for(part)?, value });
        }
    }
    let added = edit.added().iter().map(|row| row.fields(path)).collect::<Result<Vec<_>, _>>()?;
    let new_rows = added.iter().map(|fields| dataset.written_form(fields.clone())).collect::<Result<Vec<_>, _>>()?;
    let list = || List::parse(file.clone(), format, &dataset.fields);
    let splices = match format {
        Format::Json => splice::in_json(&list()?, &changes, &new_rows),
        Format::Yaml => splice::in_yaml(&list()?, &changes, &new_rows)?,
        _ => splice::in_table(&file, &Delimited::parse(&file, &dataset.fields)?, &mut changes, &new_rows)?,
    };
    file.text = splice::apply(&file.text, splices);
    if file.text.len() as u64 > MAX_WHOLE_BYTES {
        let cause = format!("the file would be larger than the limit of {} MiB", MAX_WHOLE_BYTES >> 20);
        return Err(unreadable(path, &cause, "keep the cases as JSON Lines, which have no such limit"));
    }

    let mut is_touched = vec![false; wanted.len()];
    for Change { index, part, value, .. } in changes {
        part.set(&mut wanted[index], value);
        is_touched[index] = true;
    }
    for fields in added {
        wanted.push(dataset.unwritten_case(Row { line: 0, fields })?);
        is_touched.push(true);
    }
    let hint = if format == Format::Delimited { TABLE_HINT } else { BY_HAND };
    let mut written = read(&file).map_err(|problem| unreadable(path, &problem.message, hint))?.into_iter();
    for (case, is_touched) in wanted.iter().zip(is_touched) {
        let case = confirmed(path, case, written.next(), hint)?;
        if is_touched {
            on_written(case);
        }
    }
    file.save()
}
