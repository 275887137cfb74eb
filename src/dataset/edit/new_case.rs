//! Fits a case that is to be added to the columns of its dataset.

use serde_json::{Map, Value};

use super::request::EditedPart;
use crate::dataset::file::Dataset;
use crate::dataset::row_reader::{has_id_from_input, id_from_input};
use crate::error::Problem;

impl Dataset {
    /// A new case's keys with an id: its own, the one from its input where the file has no ids, or else `next_id`.
    pub(crate) fn with_id(&self, mut fields: Map<String, Value>, next_id: String) -> Map<String, Value> {
        let mut id = next_id;
        if let Some(own_names) = self.own_names() {
            own_names.adapt_input(&mut fields);
        }
        if self.takes_ids_from_inputs() {
            id = id_from_input(&fields).unwrap_or(id);
        }
        let mut whole = Map::from_iter([("caseId".to_owned(), id.into())]);
        whole.extend(fields);
        whole
    }

    pub(crate) fn takes_ids_from_inputs(&self) -> bool {
        self.own_names().is_some_and(|own_names| !own_names.names("caseId"))
    }

    /// Whether its cases have an `input`, and not `messages`. The first decides, so that added cases change nothing.
    pub(crate) fn has_plain_inputs(&self) -> bool {
        if let Some(own_names) = self.own_names().filter(|own_names| own_names.names_what_is_sent()) {
            return !own_names.names("messages");
        }
        let first = self.rows().ok().and_then(|mut rows| rows.next()?.ok());
        first.is_some_and(|row| row.fields.contains_key("input"))
    }

    /// What is written down of a new case. A table's header knows where the usual keys go, so it gets those.
    pub(super) fn written_form(&self, mut fields: Map<String, Value>) -> Result<Map<String, Value>, Problem> {
        let Some(own_names) = self.own_names() else { return Ok(fields) };
        if !own_names.names("caseId") && has_id_from_input(&fields) {
            fields.shift_remove("caseId");
        }
        own_names.check_new_case(&fields, self.is_table).map_err(|problem| problem.in_file(&self.path))?;
        Ok(if self.is_table { fields } else { own_names.written(fields) })
    }

    /// The key of a JSON or YAML file that this part is written to.
    pub(super) fn key_for(&self, part: EditedPart) -> Result<&str, Problem> {
        let Some(own_names) = self.own_names() else { return Ok(part.key()) };
        own_names.check_writable(part.key(), self.is_table).map_err(|problem| problem.in_file(&self.path))?;
        Ok(own_names.name_of(part.key()))
    }
}
