//! Edits JSON Lines a line at a time, so that the size of the file does not matter.
//!
//! A line that is not edited is copied as it is. One that is edited or new is read back before it is written.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use serde_json::Value;

use super::request::{BY_HAND, Edit, confirmed, unreadable};
use super::splice;
use crate::dataset::case::Case;
use crate::dataset::file::Dataset;
use crate::dataset::lines::{self, Line, Lines};
use crate::dataset::row::Row;
use crate::error::Problem;
use crate::files::{self, open_text};

pub(super) fn edit(dataset: &Dataset, edit: Edit, on_written: &mut dyn FnMut(Case)) -> Result<(), Problem> {
    let mut refusal = None;
    let replaced = files::write_with(&dataset.path, |out| {
        rewrite(dataset, edit, out, on_written).map_err(|problem| {
            refusal = Some(problem);
            // Any error makes the writer throw its draft away.
            io::Error::other("the edit was given up")
        })
    });
    refusal.map_or(replaced, Err)
}

fn rewrite(
    dataset: &Dataset,
    mut edit: Edit,
    out: &mut dyn Write,
    on_written: &mut dyn FnMut(Case),
) -> Result<(), Problem> {
    let path = &dataset.path;
    let mut draft = Draft { out, path, encoding: UTF_8, newline: "\n", lines: 0, is_last_line_open: false };
    let mut reader = dataset.row_reader();
    if path.exists() {
        draft.copy_byte_order_mark()?;
        let mut lines = Lines::new(open_text(path)?, path);
        while let Some(line) = lines.next_line() {
            let line = line?;
            let case = line.row()?.map(|row| dataset.case(reader.read(row)?)).transpose()?;
            let text = line.text()?;
            // The decoder puts this in the place of damaged UTF-16, and writing it back would hide the damage.
            if draft.encoding != UTF_8 && text.contains(char::REPLACEMENT_CHARACTER) {
                return Err(lines::not_text().at(path, draft.lines + 1));
            }
            if let Some(mut case) = case
                && let Some((part, value)) = edit.change_to(&case)?
            {
                let edited = splice::in_line(path, text, dataset.key_for(part)?, &value)?;
                part.set(&mut case, value);
                let read = |row| reader.read_again(row);
                on_written(read_back(dataset, &edited, case.line, &case, read)?);
                draft.write_line(&edited)?;
            } else {
                draft.write_line(text)?;
            }
        }
    }
    for row in edit.added() {
        let fields = row.fields(path)?;
        let text = format!("{}{}", Value::from(dataset.written_form(fields.clone())?), draft.newline);
        let wanted = dataset.unwritten_case(Row { line: 0, fields })?;
        on_written(read_back(dataset, &text, draft.lines + 1, &wanted, |row| reader.read(row))?);
        draft.write_line(&text)?;
    }
    Ok(())
}

fn read_back(
    dataset: &Dataset,
    text: &str,
    line: usize,
    wanted: &Case,
    read_row: impl FnOnce(Row) -> Result<Row, Problem>,
) -> Result<Case, Problem> {
    let path = &dataset.path;
    let read = || Line::new(path, text.as_bytes(), line)?.row()?.map(|row| dataset.case(read_row(row)?)).transpose();
    let written = read().map_err(|problem| unreadable(path, &problem.message, BY_HAND))?;
    confirmed(path, wanted, written, BY_HAND)
}

/// The new file, in the encoding and with the line breaks of the old one.
struct Draft<'a> {
    out: &'a mut dyn Write,
    path: &'a Path,
    encoding: &'static Encoding,
    newline: &'static str,
    lines: usize,
    /// Whether the last line has no line break yet.
    is_last_line_open: bool,
}

impl Draft<'_> {
    fn copy_byte_order_mark(&mut self) -> Result<(), Problem> {
        let mut start = Vec::new();
        let read = File::open(self.path).and_then(|file| file.take(3).read_to_end(&mut start));
        read.map_err(|cause| Problem::io("read", self.path, &cause))?;
        let Some((encoding, _)) = Encoding::for_bom(&start) else { return Ok(()) };
        self.encoding = encoding;
        self.write("\u{feff}")
    }

    fn write_line(&mut self, line: &str) -> Result<(), Problem> {
        if self.is_last_line_open {
            self.write(self.newline)?;
        }
        if line.ends_with("\r\n") {
            self.newline = "\r\n";
        }
        self.is_last_line_open = !line.ends_with('\n');
        self.lines += 1;
        self.write(line)
    }

    fn write(&mut self, text: &str) -> Result<(), Problem> {
        let written = self.out.write_all(&files::encoded(text, self.encoding));
        written.map_err(|cause| Problem::io("write", self.path, &cause))
    }
}
