//! Reads the messages of a log, whichever API or tracing convention wrote them.

use serde_json::{Map, Value, json};

use crate::json;

/// Why no case can be made of a conversation, worded to follow "left out 2 conversations".
pub(super) type Unusable = &'static str;

pub(super) const UNREADABLE: Unusable = "whose messages are missing, cut off, or no list";
const UNKNOWN_ROLE: Unusable = "with a message that is not from the system, the user, the assistant or a tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Debug)]
pub(super) enum Piece {
    Text(String),
    /// An image or a document, as a part of Chat Completions.
    File(Value),
    Call {
        id: Option<String>,
        name: String,
        arguments: Value,
    },
    Result {
        id: Option<String>,
        value: Value,
    },
    /// It matters only if it stands in the part of the conversation that is kept.
    Unsendable,
}

#[derive(Debug)]
pub(super) struct Turn {
    pub(super) speaker: Speaker,
    pub(super) pieces: Vec<Piece>,
}

impl Turn {
    /// Anthropic's and Google's APIs also send the results of tools in the user's name.
    pub(super) fn is_said_by_the_user(&self) -> bool {
        self.speaker == Speaker::User && self.pieces.iter().any(|piece| !matches!(piece, Piece::Result { .. }))
    }
}

/// A list, or a list written as JSON in a text, whose first item says who speaks.
pub(super) fn as_list_of_turns(value: &Value) -> Option<Value> {
    let list = match value {
        Value::String(text) if text.trim_start().starts_with('[') => json::parse_rounding(text.as_bytes()).ok()?,
        Value::Array(_) => value.clone(),
        _ => return None,
    };
    speaker_of(&list[0]).is_some().then_some(list)
}

pub(super) fn read(messages: &Value) -> Result<Vec<Turn>, Unusable> {
    let messages = parsed_if_text(messages);
    messages.as_array().ok_or(UNREADABLE)?.iter().map(turn_of).collect()
}

fn parsed_if_text(value: &Value) -> Value {
    let parsed = value.as_str().and_then(|text| json::parse_rounding(text.as_bytes()).ok());
    parsed.unwrap_or_else(|| value.clone())
}

/// The value of the first of these keys that the object has.
fn first_of<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| &object[*key]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

pub(super) fn speaker_of(message: &Value) -> Option<Speaker> {
    match first_of(message, &["role", "from", "type"]).as_str()?.trim().to_lowercase().as_str() {
        "system" | "developer" => Some(Speaker::System),
        "user" | "human" => Some(Speaker::User),
        "assistant" | "model" | "ai" | "gpt" => Some(Speaker::Assistant),
        "tool" | "function" if message.get("role").is_some() || message.get("content").is_some() => Some(Speaker::Tool),
        _ => None,
    }
}

fn turn_of(message: &Value) -> Result<Turn, Unusable> {
    let content = first_of(message, &["content", "parts", "value"]);
    let Some(speaker) = speaker_of(message) else {
        // The Responses API has calls, results and reasoning as items of their own, without a role.
        return match message["type"].as_str() {
            Some("function_call") => Ok(Turn { speaker: Speaker::Assistant, pieces: vec![call_of(message)] }),
            Some("function_call_output") => Ok(Turn { speaker: Speaker::Tool, pieces: vec![result_of(message)] }),
            Some(kind) if kind == "reasoning" || kind.ends_with("_call") => {
                Ok(Turn { speaker: Speaker::Assistant, pieces: Vec::new() })
            }
            _ => Err(UNKNOWN_ROLE),
        };
    };
    let mut pieces: Vec<Piece> = json::one_or_more(content).iter().filter_map(piece_of).collect();
    if speaker == Speaker::Tool && !pieces.iter().any(|piece| matches!(piece, Piece::Result { .. })) {
        let id = message["tool_call_id"].as_str().map(str::to_owned);
        return Ok(Turn { speaker, pieces: vec![Piece::Result { id, value: content.clone() }] });
    }
    let calls = first_of(message, &["tool_calls", "function_call"]);
    pieces.extend(json::one_or_more(calls).iter().filter(|call| call.is_object()).map(call_of));
    Ok(Turn { speaker, pieces })
}

/// Nothing comes of an empty text, or of a model's reasoning, which no other model would be sent.
fn piece_of(part: &Value) -> Option<Piece> {
    let text_piece = |text: &Value| match text {
        Value::Null => None,
        text => Some(json::to_text(text)).filter(|text| !text.trim().is_empty()).map(Piece::Text),
    };
    if !part.is_object() {
        return text_piece(part);
    }
    match part["type"].as_str() {
        Some("text" | "input_text" | "output_text" | "refusal") => {
            text_piece(first_of(part, &["text", "content", "refusal"]))
        }
        Some("reasoning" | "thinking" | "redacted_thinking") => None,
        Some("tool_call" | "tool_use") => Some(call_of(part)),
        Some("tool_call_response" | "tool_result") => Some(result_of(part)),
        Some(_) => Some(file_of(part).map_or(Piece::Unsendable, Piece::File)),
        // The parts of Google's API have no type, and are told by their keys.
        None if part["thought"] == true => None,
        None if part["text"].is_string() => text_piece(&part["text"]),
        None if part["functionCall"].is_object() => Some(call_of(&part["functionCall"])),
        None if part["functionResponse"].is_object() => Some(result_of(&part["functionResponse"])),
        None => Some(Piece::Unsendable),
    }
}

fn id_of(call_or_result: &Value) -> Option<String> {
    let id = first_of(call_or_result, &["call_id", "tool_use_id", "id"]);
    id.as_str().filter(|id| !id.is_empty()).map(str::to_owned)
}

fn call_of(call: &Value) -> Piece {
    let function = call.get("function").filter(|function| function.is_object()).unwrap_or(call);
    let Some(name) = function["name"].as_str() else { return Piece::Unsendable };
    let arguments = match parsed_if_text(first_of(function, &["arguments", "input", "args"])) {
        Value::Null => Map::new().into(),
        Value::String(text) if text.trim().is_empty() => Map::new().into(),
        arguments => arguments,
    };
    Piece::Call { id: id_of(call), name: name.to_owned(), arguments }
}

fn result_of(result: &Value) -> Piece {
    Piece::Result { id: id_of(result), value: first_of(result, &["response", "result", "output", "content"]).clone() }
}

/// A file can be sent again only where the log holds its bytes.
fn file_of(part: &Value) -> Option<Value> {
    let holder = first_of(part, &["image_url", "file", "source"]);
    let holder = if holder.is_null() { part } else { holder };
    let written = holder.as_str().or(first_of(holder, &["url", "uri", "file_data", "data", "content"]).as_str())?;
    let address = match first_of(holder, &["media_type", "mime_type"]).as_str() {
        Some(media_type) if !written.contains(':') => format!("data:{media_type};base64,{written}"),
        _ => written.to_owned(),
    };
    let (media_type, _) = address.strip_prefix("data:")?.split_once(";base64,")?;
    if media_type.starts_with("image/") {
        return Some(json!({"type": "image_url", "image_url": {"url": address}}));
    }
    // A file's own name may be personal, and would not be masked.
    let is_pdf = media_type == "application/pdf";
    is_pdf.then(|| json!({"type": "file", "file": {"filename": "file.pdf", "file_data": address}}))
}
