//! Reads messages in the shape of Chat Completions, as a case's earlier turns and prompt files have them.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::json;
use crate::model::{Message, Part, Role, ToolCall, ToolResult};
use crate::text::clip;

/// The keys of a message that reach the model.
const SENT_KEYS: [&str; 4] = ["role", "content", "tool_calls", "tool_call_id"];

const LIST_HINT: &str = r#"write it as in [{"role": "user", "content": "Hello"}]"#;
const CALL_HINT: &str =
    r#"write it as in {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}"#;

/// What is wrong with a list of messages.
pub(crate) struct TurnMistake {
    /// Which message it is in, from 0. Missing where it is about the whole list.
    pub(crate) position: Option<usize>,
    pub(crate) message: String,
    pub(crate) hint: &'static str,
}

/// A cause, and its remedy.
type Fault = (String, &'static str);

/// The messages of a list. Every API demands a result for each tool call, right after it, so this does too.
pub(crate) fn read_turns(list: &Value) -> Result<Vec<Message>, TurnMistake> {
    let of_whole_list = |message: String| TurnMistake { position: None, message, hint: LIST_HINT };
    let items = match list {
        Value::Array(items) if items.is_empty() => return Err(of_whole_list("the list of messages is empty".into())),
        Value::Array(items) => items,
        other => return Err(of_whole_list(format!("this is {}, and not a list of messages", json::kind(other)))),
    };
    let mut messages = Vec::new();
    let mut unanswered_calls = Vec::new();
    let mut position_of_calls = 0;
    for (position, item) in items.iter().enumerate() {
        if item["role"] != "tool" {
            refuse_unanswered(&unanswered_calls, position_of_calls)?;
        }
        let message = read_message(item, &mut unanswered_calls).map_err(|fault| mistake_at(position, fault))?;
        if !message.tool_calls.is_empty() {
            unanswered_calls.clone_from(&message.tool_calls);
            position_of_calls = position;
        }
        messages.push(message);
    }
    refuse_unanswered(&unanswered_calls, position_of_calls)?;
    Ok(messages)
}

/// Whether a value is a list of which every item has a known `role`.
pub(super) fn looks_like_turns(value: &Value) -> bool {
    let has_role = |item: &Value| item["role"].as_str().and_then(role_named).is_some();
    value.as_array().is_some_and(|items| !items.is_empty() && items.iter().all(has_role))
}

/// The first key of a message that no model is sent.
pub(crate) fn unsent_key(item: &Value) -> Option<&str> {
    // The name beside a tool's result only repeats that of its call.
    let is_sent = |key: &str| SENT_KEYS.contains(&key) || (key == "name" && item["role"] == "tool");
    let (key, _) = item.as_object()?.iter().find(|(key, value)| !is_sent(key) && !value.is_null())?;
    Some(key)
}

fn mistake_at(position: usize, (cause, hint): Fault) -> TurnMistake {
    TurnMistake { position: Some(position), message: format!("message {} {cause}", position + 1), hint }
}

fn refuse_unanswered(calls: &[ToolCall], position: usize) -> Result<(), TurnMistake> {
    let Some(call) = calls.first() else { return Ok(()) };
    let cause = format!("calls `{}`, and no result follows", clip(&call.name, 80));
    Err(mistake_at(position, (cause, "add a message with the role `tool`, and the call's id in `tool_call_id`")))
}

fn role_named(name: &str) -> Option<Role> {
    match name {
        "system" | "developer" => Some(Role::System),
        "user" => Some(Role::User),
        "assistant" => Some(Role::Assistant),
        "tool" => Some(Role::ToolResult),
        _ => None,
    }
}

fn read_message(item: &Value, unanswered_calls: &mut Vec<ToolCall>) -> Result<Message, Fault> {
    let Some(name) = item["role"].as_str() else { return Err(("has no `role`".to_owned(), LIST_HINT)) };
    let Some(role) = role_named(name) else {
        return Err((format!("has the role `{}`", clip(name, 40)), "use `system`, `user`, `assistant` or `tool`"));
    };
    if role == Role::ToolResult {
        return read_result(item, unanswered_calls);
    }
    let tool_calls: Vec<ToolCall> = match &item["tool_calls"] {
        Value::Null => Vec::new(),
        Value::Array(calls) if role == Role::Assistant => calls.iter().map(read_call).collect::<Result<_, _>>()?,
        _ => return Err(("cannot have these `tool_calls`".to_owned(), "they are a list, in an assistant's message")),
    };
    let parts = match &item["content"] {
        Value::Null if !tool_calls.is_empty() => vec![Part::Text(String::new())],
        content => read_content(content)?,
    };
    if role != Role::User && parts.iter().any(|part| matches!(part, Part::File { .. })) {
        return Err(("has a file, which only the user can send".to_owned(), "move it to a user's message"));
    }
    Ok(Message { tool_calls, ..Message::of_parts(role, parts) })
}

fn read_content(content: &Value) -> Result<Vec<Part>, Fault> {
    match content {
        Value::String(text) => Ok(vec![Part::Text(text.clone())]),
        Value::Array(parts) if !parts.is_empty() => parts.iter().map(read_part).collect(),
        Value::Null | Value::Array(_) => Err(("has no `content`".to_owned(), LIST_HINT)),
        other => Err((format!("has {} as its `content`", json::kind(other)), "put the text in quotes")),
    }
}

fn read_part(part: &Value) -> Result<Part, Fault> {
    let (name, address) = match (part["type"].as_str(), part["text"].as_str()) {
        (Some("text"), Some(text)) => return Ok(Part::Text(text.to_owned())),
        (Some("image_url"), _) => ("image", &part["image_url"]["url"]),
        (Some("file"), _) => (part["file"]["filename"].as_str().unwrap_or("file"), &part["file"]["file_data"]),
        _ => {
            let hint = r#"write it as in {"type": "text", "text": "Hello"}"#;
            return Err(("has a part that is no `text`, `image_url` or `file`".to_owned(), hint));
        }
    };
    let data = address.as_str().and_then(|address| address.strip_prefix("data:")?.split_once(";base64,"));
    let Some((media_type, base64)) = data else {
        let hint = "give it as a `data:` address in Base64, or under a case's `attachments`";
        return Err(("has a file whose bytes it does not hold".to_owned(), hint));
    };
    Ok(Part::File { name: name.to_owned(), media_type: media_type.to_owned(), base64: base64.to_owned() })
}

fn read_call(call: &Value) -> Result<ToolCall, Fault> {
    let function = &call["function"];
    let (Some(id), Some(name)) = (read_id(&call["id"]), function["name"].as_str()) else {
        return Err(("has a tool call without an `id` or a `function.name`".to_owned(), CALL_HINT));
    };
    let arguments = match &function["arguments"] {
        Value::Null => Map::new().into(),
        Value::String(text) if text.trim().is_empty() => Map::new().into(),
        Value::String(text) => json::parse(text).unwrap_or_default(),
        other => other.clone(),
    };
    if !arguments.is_object() {
        return Err((format!("calls `{}` with arguments that are no JSON object", clip(name, 80)), CALL_HINT));
    }
    Ok(ToolCall::new(id, name, arguments))
}

/// YAML reads `id: 1` as a number.
fn read_id(id: &Value) -> Option<String> {
    (id.is_string() || id.is_number()).then(|| json::to_text(id))
}

fn read_result(item: &Value, unanswered_calls: &mut Vec<ToolCall>) -> Result<Message, Fault> {
    let id = read_id(&item["tool_call_id"]);
    let Some(position) = unanswered_calls.iter().position(|call| Some(&call.id) == id.as_ref()) else {
        let hint = "put it after the assistant's message that makes the call, with the call's id in `tool_call_id`";
        return Err(("is the result of no tool call".to_owned(), hint));
    };
    let content = &item["content"];
    // A result may be written as the JSON value itself.
    let value = match read_content(content) {
        Ok(parts) => Message::of_parts(Role::ToolResult, parts).text().as_ref().into(),
        Err(fault) if content.is_null() => return Err(fault),
        Err(_) => content.clone(),
    };
    let call = unanswered_calls.remove(position);
    Ok(Message::from_tool(ToolResult { call, value, error_code: None, logs: String::new(), latency: Duration::ZERO }))
}
