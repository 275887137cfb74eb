//! The rows that a file offers to a suite, under the usual keys.

use std::path::Path;

use serde_json::{Map, Value};

use crate::dataset::edit::NewRow;
use crate::dataset::file::Dataset;
use crate::dataset::tally::Tally;
use crate::error::Problem;
use crate::text::count;

/// What reading a file has to know of the suite that gets its cases.
#[derive(Clone, Copy)]
pub(crate) struct Destination {
    /// Whether personal data and keys are masked in what real users said.
    pub(crate) masks: bool,
    /// An app takes what its user sent, and not the messages that it made of that for a model.
    pub(crate) is_an_app: bool,
    /// Whether its cases have an `input`, so that a conversation of one message should become one too.
    pub(crate) has_plain_inputs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The row has the usual names, or the suite's own.
    Dataset,
    /// It has another tool's names.
    Export,
    /// It is a conversation that took place, from a chat log or a span.
    Log,
}

pub(crate) struct OfferedRow {
    pub(crate) line: usize,
    pub(crate) fields: NewRow,
    pub(crate) origin: Origin,
    /// What the file calls the row. Unlike a `caseId`, it need not be unique.
    pub(crate) suggested_id: Option<String>,
}

pub(crate) struct Offer {
    /// Makes cases of the rows, and names the file and the line of a mistake.
    pub(crate) file: Dataset,
    pub(crate) rows: Vec<Result<OfferedRow, Problem>>,
    /// Each of the file's keys that was read as one of a case's, with that.
    pub(crate) renamed: Vec<(String, &'static str)>,
    pub(super) warnings: Tally,
    /// The conversations that no case can be made of: the cause, the first line that has it, and their number.
    left_out: Vec<(String, usize, usize)>,
}

impl Offer {
    pub(super) fn new(file: Dataset) -> Self {
        Self { file, rows: Vec::new(), renamed: Vec::new(), warnings: Tally::default(), left_out: Vec::new() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.file.path
    }

    pub(super) fn add(&mut self, line: usize, fields: Map<String, Value>, origin: Origin, id: Option<String>) {
        self.rows.push(Ok(OfferedRow { line, fields: NewRow::new(fields), origin, suggested_id: id }));
    }

    pub(super) fn note_renamed(&mut self, name: &str, key: &'static str) {
        if name != key && !self.renamed.iter().any(|known| known.0 == name && known.1 == key) {
            self.renamed.push((name.to_owned(), key));
        }
    }

    pub(super) fn warn(&mut self, line: usize, message: String, hint: &str) {
        let problem = Problem::new(&message).at(self.path(), line).hint(hint);
        self.warnings.note(&message, problem);
    }

    /// Any real log has a few such conversations, so they do not keep the others from being added.
    pub(super) fn leave_out(&mut self, line: usize, cause: &str) {
        match self.left_out.iter_mut().find(|(known, ..)| known == cause) {
            Some((_, _, number)) => *number += 1,
            None => self.left_out.push((cause.to_owned(), line, 1)),
        }
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<Problem> {
        let mut warnings: Vec<Problem> = std::mem::take(&mut self.warnings).into_warnings().collect();
        for (cause, line, number) in std::mem::take(&mut self.left_out) {
            let message = format!("left out {} {cause}", count(number, "conversation"));
            warnings.push(Problem::new(message).at(self.path(), line));
        }
        warnings
    }
}
