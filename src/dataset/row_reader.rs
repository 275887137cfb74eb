//! Brings the rows of a dataset with `columns` into the usual shape, and gives each an id.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::own_names::{OwnNames, drop_namesakes};
use super::row::Row;
use crate::error::Problem;
use crate::json;

/// Gets a file's rows in order. Without `columns` it leaves them as they are.
pub(super) struct RowReader {
    path: PathBuf,
    own_names: Option<OwnNames>,
    /// A table's header has put its cells under the usual keys already.
    is_table: bool,
    /// How many rows without an id have had each input so far.
    occurrences: HashMap<u32, u32>,
}

impl RowReader {
    pub(super) fn new(path: PathBuf, own_names: Option<OwnNames>, is_table: bool) -> Self {
        Self { path, own_names, is_table, occurrences: HashMap::new() }
    }

    pub(super) fn read(&mut self, row: Row) -> Result<Row, Problem> {
        self.read_counting(row, 1)
    }

    /// Reads the latest row once more, as after an edit, without taking it for a repetition of itself.
    pub(super) fn read_again(&mut self, row: Row) -> Result<Row, Problem> {
        self.read_counting(row, 0)
    }

    fn read_counting(&mut self, row: Row, new_occurrences: u32) -> Result<Row, Problem> {
        let Some(own_names) = &self.own_names else { return Ok(row) };
        let Row { line, mut fields } = row;
        if !self.is_table {
            fields = own_names.read(fields).map_err(|problem| problem.at(&self.path, line))?;
        }
        drop_namesakes(&mut fields, own_names);
        let Some(hash) = input_hash(&fields) else { return Err(own_names.lack_of_input().at(&self.path, line)) };
        if fields.get("caseId").is_none_or(|id| id.is_null() || id == "") {
            let occurrences = self.occurrences.entry(hash).or_default();
            *occurrences = occurrences.saturating_add(new_occurrences);
            fields.insert("caseId".to_owned(), id_of(hash, *occurrences).into());
        }
        Ok(Row { line, fields })
    }
}

/// Two inputs may share these 32 bits. They are then numbered like a repetition, and so still get ids of their own.
fn input_hash(fields: &Map<String, Value>) -> Option<u32> {
    let input = fields.get("input").or(fields.get("messages"))?;
    let mut text = json::canonical(input.clone());
    // One question may be asked of many images.
    if let Some(attachments) = fields.get("attachments") {
        text += &attachments.to_string();
    }
    Some((json::digest(&text) >> 32) as u32)
}

fn id_of(hash: u32, occurrence: u32) -> String {
    if occurrence > 1 { format!("case-{hash:08x}-{occurrence}") } else { format!("case-{hash:08x}") }
}

/// The id of the first row that has this input and no id of its own.
pub(super) fn id_from_input(fields: &Map<String, Value>) -> Option<String> {
    input_hash(fields).map(|hash| id_of(hash, 1))
}

/// Whether its id is one that follows from its input, and so need not be written down.
pub(super) fn has_id_from_input(fields: &Map<String, Value>) -> bool {
    let id = fields.get("caseId").and_then(Value::as_str);
    id.zip(id_from_input(fields)).is_some_and(|(id, first_id)| id.starts_with(&first_id))
}
