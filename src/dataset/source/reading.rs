//! Tells what kind of file new cases come from, and reads it as that.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::export::{ExportNames, has_a_question, is_logged};
use super::logged_turns::speaker_of;
use super::offer::{Destination, Offer};
use super::{otlp, spans};
use crate::dataset::edit::NewRow;
use crate::dataset::export_names::{ANSWER_NAMES, preferred};
use crate::dataset::file::Dataset;
use crate::dataset::own_names::OwnNames;
use crate::dataset::row::Row;
use crate::error::Problem;
use crate::text::{clip, quoted_list};

/// Rows may have any number of different keys. Those that matter are among the first.
const MAX_KEYS: usize = 1000;

/// The most keys that a message lists.
const MAX_LISTED: usize = 30;

impl Dataset {
    /// Reads the file as a source of new cases for the suite whose `columns` it was given.
    pub(crate) fn offer(self, destination: Destination) -> Result<Offer, Problem> {
        if otlp::is_otlp(&self.path)? {
            let mut offer = Offer::new(self.for_exports());
            spans::offer_spans(destination, &mut offer)?;
            return Ok(offer);
        }
        let file = self.under_the_names_that_fit();
        let mut keys = IndexSet::new();
        let mut has_any_question = false;
        let mut is_a_log = false;
        // The rows are kept, and not read twice, since the file may be a pipe.
        let mut rows = Vec::new();
        let mut keep = |row: Row| {
            has_any_question = has_any_question || has_a_question(&row.fields);
            is_a_log = is_a_log || is_logged(&row.fields);
            keys.extend(row.fields.keys().cloned());
            keys.truncate(MAX_KEYS);
            (row.line, NewRow::new(row.fields))
        };
        let mut loose_turns = Vec::new();
        for row in file.rows()? {
            match row {
                Ok(row) if is_a_message(&row.fields) => loose_turns.push(row),
                Ok(row) => rows.extend(unwrapped(row).into_iter().map(&mut keep).map(Ok)),
                Err(problem) => rows.push(Err(problem)),
            }
        }
        rows.extend(as_one_conversation(loose_turns).map(keep).map(Ok));
        if !has_any_question && !keys.is_empty() && !keys.contains("caseId") && rows.iter().all(Result::is_ok) {
            return Err(lack_of_questions(&keys).in_file(&file.path));
        }

        let names = ExportNames::among(&keys, is_a_log);
        let mut offer = Offer::new(file);
        for row in rows {
            match row {
                Ok((line, kept)) => {
                    names.offer(Row { line, fields: kept.fields(offer.path())? }, destination, &mut offer)
                }
                Err(problem) => offer.rows.push(Err(problem)),
            }
        }
        Ok(offer)
    }

    /// Such a file may have the suite's own names, though perhaps no answers, or else any that are usual.
    fn under_the_names_that_fit(self) -> Self {
        let Some(own_names) = self.own_names().cloned() else { return self.for_exports() };
        let names_what_is_sent = own_names.names_what_is_sent();
        let own = self.clone().with_own_names(Some(OwnNames { are_all_required: false, ..own_names }));
        let usual = self.for_exports();
        let Some(as_usual) = usual.first_row().filter(has_a_question) else { return own };
        if own.rows().is_err() {
            return usual;
        }
        let has_usual_answer = if names_what_is_sent {
            as_usual.contains_key("expected") && as_usual.contains_key("input")
        } else {
            preferred(&ANSWER_NAMES, as_usual.keys()).is_some()
        };
        match own.first_row() {
            Some(as_own) if as_own.contains_key("expected") => own,
            Some(_) if !has_usual_answer && !is_logged(&as_usual) => own,
            None if names_what_is_sent => own,
            _ => usual,
        }
    }

    fn first_row(&self) -> Option<Map<String, Value>> {
        Some(self.rows().ok()?.next()?.ok()?.fields)
    }
}

fn is_a_message(fields: &Map<String, Value>) -> bool {
    fields.contains_key("role") && !has_a_question(fields) && speaker_of(&fields.clone().into()).is_some()
}

/// A file that is a list of messages holds one conversation.
fn as_one_conversation(turns: Vec<Row>) -> Option<Row> {
    let line = turns.first()?.line;
    let messages: Value = turns.into_iter().map(|turn| Value::Object(turn.fields)).collect();
    Some(Row { line, fields: Map::from_iter([("messages".to_owned(), messages)]) })
}

/// The rows of an export that keeps them under a key such as `data`, or else the row itself.
fn unwrapped(row: Row) -> Vec<Row> {
    if has_a_question(&row.fields) {
        return vec![row];
    }
    let holds_rows = |items: &&Vec<Value>| items.first().and_then(Value::as_object).is_some_and(has_a_question);
    let lists: Vec<&Vec<Value>> = row.fields.values().filter_map(Value::as_array).filter(holds_rows).collect();
    // To choose between `train` and `test` would be a guess.
    let [items] = lists[..] else { return vec![row] };
    items.iter().map(|item| Row { line: row.line, fields: item.as_object().cloned().unwrap_or_default() }).collect()
}

fn lack_of_questions(keys: &IndexSet<String>) -> Problem {
    let listed = quoted_list(keys.iter().take(MAX_LISTED).map(|key| clip(key, 40)));
    Problem::new(format!("no row has an `input` or `messages`; the file has {listed}"))
        .hint("rename the key that holds the input, or name it in the suite's `columns`")
}
