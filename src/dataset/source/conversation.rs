//! Turns a conversation that took place into what a case asks.

use serde_json::{Map, Value, json};

use super::logged_turns::{self, Piece, Speaker, Turn, Unusable};
use super::offer::Destination;
use crate::dataset::turns::read_turns;
use crate::{json, redact};

const NO_QUESTION: Unusable = "in which the user says nothing";
const UNSENDABLE_PART: Unusable = "with a part that cannot be sent again, such as audio or a link to an image";
const BROKEN_CALLS: Unusable = "whose earlier tool calls are broken, or have no results";

/// The `messages` of a case, up to the user's last one. What follows that is the answer, with its tool calls.
///
/// The system's messages are left out, since the suite's own prompt takes their place.
pub(super) fn asked_in(logged: &Value, destination: Destination) -> Result<Map<String, Value>, Unusable> {
    let mut turns = logged_turns::read(logged)?;
    let last_question = turns.iter().rposition(Turn::is_said_by_the_user).ok_or(NO_QUESTION)?;
    turns.truncate(last_question + 1);
    turns.retain(|turn| turn.speaker != Speaker::System);

    let mut writer = MessageWriter { masks: destination.masks, ..MessageWriter::default() };
    for turn in turns {
        writer.write(turn)?;
    }
    let messages = Value::from(writer.messages);
    if read_turns(&messages).is_err() {
        return Err(BROKEN_CALLS);
    }
    Ok(as_input_or_messages(messages, destination))
}

pub(super) fn as_input_or_messages(messages: Value, destination: Destination) -> Map<String, Value> {
    let is_one_text = messages.get(1).is_none() && messages[0]["role"] == "user" && messages[0]["content"].is_string();
    if is_one_text && destination.has_plain_inputs {
        return Map::from_iter([("input".to_owned(), messages[0]["content"].clone())]);
    }
    Map::from_iter([("messages".to_owned(), messages)])
}

/// Writes turns in the shape of Chat Completions, which is the one that a case has.
#[derive(Default)]
struct MessageWriter {
    masks: bool,
    messages: Vec<Value>,
    /// The log's own id of each call that has no result yet, and the id that it has here.
    open_calls: Vec<(Option<String>, String)>,
    calls_so_far: usize,
}

impl MessageWriter {
    fn write(&mut self, turn: Turn) -> Result<(), Unusable> {
        let mut parts = Vec::new();
        let mut calls = Vec::new();
        for piece in turn.pieces {
            match piece {
                Piece::Text(text) => parts.push(json!({"type": "text", "text": self.masked(text.into())})),
                Piece::File(part) => parts.push(part),
                Piece::Call { id, name, arguments } => calls.push(self.call(id, &name, arguments)),
                Piece::Result { id, value } => self.write_result(id, value)?,
                Piece::Unsendable => return Err(UNSENDABLE_PART),
            }
        }
        let content = match parts.as_slice() {
            [] if calls.is_empty() => return Ok(()),
            [] => Value::Null,
            [only] if only["type"] == "text" => only["text"].clone(),
            _ => parts.into(),
        };
        // The Responses API gives each of several calls that were made at once an item of its own.
        let earlier_calls = self.messages.last_mut().and_then(|last| last.get_mut("tool_calls")?.as_array_mut());
        if let Some(earlier_calls) = earlier_calls.filter(|_| content.is_null()) {
            earlier_calls.extend(calls);
            return Ok(());
        }
        let role = if turn.speaker == Speaker::Assistant { "assistant" } else { "user" };
        let mut message = json!({"role": role, "content": content});
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        self.messages.push(message);
        Ok(())
    }

    /// Calls are numbered anew, since a provider's random ids would make equal conversations differ.
    fn call(&mut self, logged_id: Option<String>, name: &str, arguments: Value) -> Value {
        self.calls_so_far += 1;
        let id = format!("call_{}", self.calls_so_far);
        self.open_calls.push((logged_id, id.clone()));
        let arguments = self.masked(arguments).to_string();
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
    }

    /// Where the log gives no ids, results come in the order of their calls.
    fn write_result(&mut self, logged_id: Option<String>, value: Value) -> Result<(), Unusable> {
        let is_its_call = |(id, _): &(Option<String>, String)| id.is_none() || logged_id.is_none() || *id == logged_id;
        let position = self.open_calls.iter().position(is_its_call).ok_or(BROKEN_CALLS)?;
        let (_, id) = self.open_calls.remove(position);
        let content = json::to_text(&self.masked(joined_if_texts(value)));
        self.messages.push(json!({"role": "tool", "tool_call_id": id, "content": content}));
        Ok(())
    }

    fn masked(&self, mut value: Value) -> Value {
        if self.masks {
            redact::value(&mut value);
        }
        value
    }
}

/// A tool's result may be a list of text parts, which the model read as one text.
fn joined_if_texts(value: Value) -> Value {
    fn text_of(part: &Value) -> Option<&str> {
        part["text"].as_str().or(part["content"].as_str()).filter(|_| part["type"] == "text")
    }
    let parts = value.as_array().filter(|parts| !parts.is_empty());
    let texts: Option<Vec<&str>> = parts.and_then(|parts| parts.iter().map(text_of).collect());
    texts.map(|texts| Value::from(texts.join("\n"))).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const DESTINATION: Destination = Destination { masks: true, is_an_app: false, has_plain_inputs: false };

    /// Values made of the words that logs use, in any arrangement.
    fn logged_value() -> impl Strategy<Value = Value> {
        let word = "user|assistant|tool|system|text|tool_use|tool_result|function_call|image|c1|\\{\\}|ada@mail\\.org|";
        let key = "role|type|content|parts|text|id|name|input|tool_calls|function|tool_call_id|source|data";
        let leaf = prop_oneof![word.prop_map(Value::from), Just(Value::Null), Just(json!(1))];
        leaf.prop_recursive(3, 30, 5, move |inner| {
            let fields = prop::collection::vec((key, inner.clone()), 0..5);
            let object = fields.prop_map(|fields| Value::Object(fields.into_iter().collect()));
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_log_gives_a_masked_question_or_a_cause(
            turns in prop::collection::vec(("user|assistant|tool|system", logged_value()), 0..5),
        ) {
            let logged = turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
            if let Ok(fields) = asked_in(&logged, DESTINATION) {
                let messages = fields["messages"].as_array().unwrap();
                prop_assert!(messages.iter().all(|message| message["role"] != "system"));
                prop_assert_eq!(&messages.last().unwrap()["role"], "user");
                prop_assert!(!fields["messages"].to_string().contains("ada@"));
            }
        }
    }
}
