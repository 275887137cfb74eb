//! Brings the rows of an export or a chat log under the usual keys.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::conversation::{as_input_or_messages, asked_in};
use super::logged_turns::{Speaker, UNREADABLE, as_list_of_turns, speaker_of};
use super::offer::{Destination, Offer, Origin};
use crate::dataset::export_names::{ANSWER_NAMES, CONTEXT_NAMES, DOUBTFUL_ANSWER_NAMES, INPUT_NAMES, preferred};
use crate::dataset::own_names::value_named;
use crate::dataset::row::{Row, words_in};
use crate::dataset::turns::read_turns;
use crate::text::clip;
use crate::{json, redact};

/// Where logs keep their messages: at the top, or in the request that they copied.
const PLACES_OF_MESSAGES: [&str; 6] =
    ["messages", "conversations", "conversation", "contents", "request.messages", "body.messages"];

/// A row with one of these was written as a case, and is taken as it is.
const KEYS_OF_OUR_OWN: [&str; 5] = ["caseId", "expected", "checks", "knownFailure", "toolResults"];

/// Which of its keys a file uses for each part. They hold for all rows, so that a row that lacks its reference
/// answer does not get a model's instead.
pub(super) struct ExportNames {
    input: Option<String>,
    answer: Option<String>,
    id: Option<String>,
    /// Whether any row is a logged conversation.
    is_a_log: bool,
}

/// Whether a row has something to ask, under any name.
pub(super) fn has_a_question(fields: &Map<String, Value>) -> bool {
    preferred(&INPUT_NAMES, fields.keys()).is_some() || place_of_messages(fields).is_some()
}

/// Whether a row is a conversation with nothing that says what to expect of it.
pub(super) fn is_logged(fields: &Map<String, Value>) -> bool {
    let is_a_case = ["input"].iter().chain(&KEYS_OF_OUR_OWN).any(|key| fields.contains_key(*key));
    !is_a_case && preferred(&ANSWER_NAMES, fields.keys()).is_none() && place_of_messages(fields).is_some()
}

fn place_of_messages(fields: &Map<String, Value>) -> Option<&'static str> {
    let has_messages = |place: &&str| match value_named(fields, place) {
        Some(value) => (*place == "messages" && !value.is_null()) || as_list_of_turns(value).is_some(),
        None => false,
    };
    PLACES_OF_MESSAGES.into_iter().find(has_messages)
}

impl ExportNames {
    pub(super) fn among(keys: &IndexSet<String>, is_a_log: bool) -> Self {
        let find = |names: &[&str]| preferred(names, keys).cloned();
        Self { input: find(&INPUT_NAMES), answer: find(&ANSWER_NAMES), id: find(&["id"]), is_a_log }
    }

    pub(super) fn offer(&self, mut row: Row, destination: Destination, offer: &mut Offer) {
        if row.fields.contains_key("caseId") {
            warn_of_unread_keys(&row, offer);
            return offer.add(row.line, row.fields, Origin::Dataset, None);
        }
        let id = self.take_id(&mut row.fields);
        if is_logged(&row.fields) {
            return offer_logged(&row, id, destination, offer);
        }
        // A log also has lines about other things, and requests that failed before they had any messages.
        let has_an_input = self.input.as_ref().and_then(|name| row.fields.get(name)).is_some_and(|it| !it.is_null());
        if self.is_a_log && !has_an_input && place_of_messages(&row.fields).is_none() {
            return offer.leave_out(row.line, UNREADABLE);
        }
        let has_foreign_answer = self.rename_answer(&mut row, offer);
        let has_foreign_input = self.rename_input(&mut row, destination, offer);
        let origin = if has_foreign_answer || has_foreign_input { Origin::Export } else { Origin::Dataset };
        if origin == Origin::Export {
            drop_what_says_nothing(&mut row.fields);
        }
        warn_of_unread_keys(&row, offer);
        offer.add(row.line, row.fields, origin, id);
    }

    fn take_id(&self, fields: &mut Map<String, Value>) -> Option<String> {
        let name = self.id.as_ref()?;
        let id = fields.get(name).filter(|id| id.is_string() || id.is_number()).map(json::to_text)?;
        fields.shift_remove(name);
        Some(id.trim().to_owned()).filter(|id| !id.is_empty())
    }

    /// Says whether the row has its answer under another tool's name.
    fn rename_answer(&self, row: &mut Row, offer: &mut Offer) -> bool {
        let Some(name) = self.answer.as_ref().filter(|_| !row.fields.contains_key("expected")) else { return false };
        let Some(mut answer) = row.fields.shift_remove(name) else { return false };
        // Under these two names, a list holds the answers of which any is right.
        if let ("ideal" | "target", Value::Array(answers)) = (name.to_lowercase().as_str(), &mut answer) {
            if answers.len() > 1 {
                let message = format!("`{name}` lists several answers, and the whole list is expected");
                let hint = r#"to take any of them, give the suite the check {"path": "text", "op": "oneOf", "expectedPath": "$expected"}"#;
                offer.warn(row.line, message, hint);
            } else {
                answer = answers.pop().unwrap_or_default();
            }
        }
        if !answer.is_null() && answer != "" {
            offer.note_renamed(name, "expected");
            row.fields.insert("expected".to_owned(), answer);
        }
        true
    }

    /// Says whether the row has its input under another tool's name, or in that tool's shape.
    fn rename_input(&self, row: &mut Row, destination: Destination, offer: &mut Offer) -> bool {
        let usual = ["input", "messages"].into_iter().find(|key| row.fields.contains_key(*key));
        let Some(name) = usual.or(place_of_messages(&row.fields)).or(self.input.as_deref()) else { return false };
        let Some(value) = value_named(&row.fields, name).cloned() else { return false };
        let is_in_our_own_shape = self.answer.as_deref() == Some("expected") && usual.is_some();
        let turns = as_list_of_turns(&value).filter(|turns| !is_in_our_own_shape && read_turns(turns).is_ok());
        let (key, asked) = match turns {
            Some(turns) => ("messages", conversation_of(turns, row.line, destination, offer)),
            None if usual.is_some() => return false,
            None => ("input", Map::from_iter([("input".to_owned(), value)])),
        };
        offer.note_renamed(name, key);
        row.fields.shift_remove(name);
        let others = std::mem::replace(&mut row.fields, asked);
        row.fields.extend(others);
        true
    }
}

/// An export's messages were written for the test, so they stay as they are, the system's too.
fn conversation_of(turns: Value, line: usize, destination: Destination, offer: &mut Offer) -> Map<String, Value> {
    if json::one_or_more(&turns).iter().any(|turn| speaker_of(turn) == Some(Speaker::System)) {
        let message = "the case keeps its system message, which is sent beside the suite's prompt".to_owned();
        offer.warn(line, message, "if it is an old copy of that prompt, delete it from the dataset");
    }
    as_input_or_messages(turns, destination)
}

/// Of a log, only the conversation and its tags are kept. The rest is about the user and the request.
fn offer_logged(row: &Row, id: Option<String>, destination: Destination, offer: &mut Offer) {
    let messages = place_of_messages(&row.fields).and_then(|place| value_named(&row.fields, place));
    let mut fields = match asked_in(messages.unwrap_or(&Value::Null), destination) {
        Ok(fields) => fields,
        Err(cause) => return offer.leave_out(row.line, cause),
    };
    for key in ["tags", "attachments"] {
        let is_words = |value: &&Value| value.as_array().is_some_and(|words| words.iter().all(Value::is_string));
        fields.extend(row.fields.get(key).filter(is_words).map(|words| (key.to_owned(), words.clone())));
    }
    if destination.masks
        && let Some(tags) = fields.get_mut("tags")
    {
        redact::value(tags);
    }
    let id = id.filter(|id| !destination.masks || redact::text(id) == id.as_str());
    offer.add(row.line, fields, Origin::Log, id);
}

/// Exports write every key of their format in each row, and some of those mean something else here.
fn drop_what_says_nothing(fields: &mut Map<String, Value>) {
    let is_empty = |value: &Value| value.is_null() || value.as_object().is_some_and(Map::is_empty);
    fields.retain(|key, value| matches!(key.as_str(), "input" | "expected") || !is_empty(value));
    if let Some(tags) = fields.get_mut("tags")
        && let Some(text) = tags.as_str()
    {
        *tags = words_in(text);
    }
}

fn warn_of_unread_keys(row: &Row, offer: &mut Offer) {
    let is_filled = |value: &Value| !value.is_null() && value != "";
    let keys = || row.other_values().filter(|(_, value)| is_filled(value)).map(|(key, _)| key);
    if let Some(key) = preferred(&CONTEXT_NAMES, keys()) {
        let message = format!("`{}` is not part of the input, so the model does not get it", clip(key, 80));
        offer.warn(row.line, message, "list it beside the input's own key in the suite's `columns.input`");
    }
    let answer = preferred(&ANSWER_NAMES, keys()).or_else(|| preferred(&DOUBTFUL_ANSWER_NAMES, keys()));
    if let Some(key) = answer.filter(|_| !row.fields.contains_key("expected")) {
        let message = format!("`{}` is not taken for the expected answer", clip(key, 80));
        offer.warn(row.line, message, "if it is the right answer, name it in the suite's `columns.expected`");
    }
}
