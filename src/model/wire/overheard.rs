//! Reads the conversation out of a request that another program wrote. Whatever is not understood is passed over.

use std::time::Duration;

use serde_json::Value;

use super::fields::{arguments, items_of, text_of};
use crate::json::{self, one_or_more};
use crate::model::{Api, Message, Role, ToolCall, ToolResult};

pub(in crate::model) fn messages(api: Api, body: &Value) -> Vec<Message> {
    let (instructions, turns) = match api {
        Api::OpenAiChat => (&Value::Null, &body["messages"]),
        Api::OpenAiResponses => (&body["instructions"], &body["input"]),
        Api::Anthropic => (&body["system"], &body["messages"]),
        Api::Gemini => (either(body, "systemInstruction", "system_instruction"), &body["contents"]),
    };
    let mut messages = Vec::new();
    let instructions = words_in(instructions);
    if !instructions.is_empty() {
        messages.push(Message::new(Role::System, instructions));
    }
    for turn in one_or_more(turns).iter().filter(|turn| !turn.is_null()) {
        add_turn(turn, &mut messages);
    }
    messages
}

pub(in crate::model) fn texts_to_embed(body: &Value) -> Vec<Message> {
    let of_gemini = items_of(&body["requests"]).iter().chain([body]).map(|request| &request["content"]);
    let texts = one_or_more(&body["input"]).iter().chain(of_gemini).map(words_in);
    texts.filter(|text| !text.is_empty()).map(|text| Message::new(Role::User, text)).collect()
}

/// Gemini takes every key in both spellings.
fn either<'a>(value: &'a Value, camel_case: &str, snake_case: &str) -> &'a Value {
    value.get(camel_case).unwrap_or(&value[snake_case])
}

/// The four APIs use different keys for calls and results, so one reader serves them all.
fn add_turn(turn: &Value, messages: &mut Vec<Message>) {
    let role = match text_of(&turn["role"]) {
        "tool" | "function" if turn.get("parts").is_none() => {
            messages.push(result(&turn["tool_call_id"], &turn["name"], words_in(&turn["content"]).into()));
            return;
        }
        "system" | "developer" => Role::System,
        "assistant" | "model" => Role::Assistant,
        _ if turn["type"] == "function_call" => Role::Assistant,
        _ => Role::User,
    };
    let mut calls = Vec::new();
    let parts = ["tool_calls", "content", "parts"].iter().flat_map(|key| items_of(&turn[*key]));
    for part in parts.chain([turn]) {
        let (gemini_call, gemini_result) =
            (either(part, "functionCall", "function_call"), either(part, "functionResponse", "function_response"));
        match text_of(&part["type"]) {
            "function" => calls.push(call(&part["id"], &part["function"]["name"], &part["function"]["arguments"])),
            "function_call" => calls.push(call(&part["call_id"], &part["name"], &part["arguments"])),
            "tool_use" => calls.push(call(&part["id"], &part["name"], &part["input"])),
            "function_call_output" => {
                messages.push(result(&part["call_id"], &Value::Null, words_in(&part["output"]).into()))
            }
            "tool_result" => {
                messages.push(result(&part["tool_use_id"], &Value::Null, words_in(&part["content"]).into()))
            }
            _ if gemini_call.is_object() => {
                calls.push(call(&gemini_call["id"], &gemini_call["name"], &gemini_call["args"]))
            }
            _ if gemini_result.is_object() => {
                messages.push(result(&gemini_result["id"], &gemini_result["name"], gemini_result["response"].clone()));
            }
            _ => {}
        }
    }
    let is_reasoning = turn["type"] == "reasoning";
    let words = if is_reasoning { String::new() } else { words_in(turn) };
    if !words.is_empty() || !calls.is_empty() {
        messages.push(Message { tool_calls: calls, ..Message::new(role, words) });
    }
}

fn call(id: &Value, name: &Value, given: &Value) -> ToolCall {
    ToolCall::new(text_of(id), text_of(name), arguments(given))
}

/// A result that is JSON text becomes its value, so that checks can look into it.
fn result(id: &Value, name: &Value, value: Value) -> Message {
    let parsed = value.as_str().and_then(|text| json::parse(text).ok());
    Message::from_tool(ToolResult {
        call: call(id, name, &Value::Null),
        value: parsed.unwrap_or(value),
        error_code: None,
        logs: String::new(),
        latency: Duration::ZERO,
    })
}

/// The text in a string, a part, a turn or a list of them. A file is only named by its kind.
fn words_in(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            parts.iter().map(words_in).filter(|words| !words.is_empty()).collect::<Vec<_>>().join("\n")
        }
        Value::Object(fields) => match text_of(&content["type"]) {
            "image" | "image_url" | "input_image" => "[an image]".to_owned(),
            "document" | "file" | "input_file" | "input_audio" => "[a file]".to_owned(),
            "tool_result" => String::new(),
            _ if content["thought"] == true => String::new(),
            _ if either(content, "inlineData", "inline_data").is_object() => "[a file]".to_owned(),
            _ => ["text", "content", "parts"].iter().find_map(|key| fields.get(*key)).map(words_in).unwrap_or_default(),
        },
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Request;

    /// Each API's own writer is the reference for its reader.
    #[test]
    fn what_is_written_for_an_api_is_read_back() {
        let lookup = ToolCall::new("c1", "lookup", json!({"label": "flex"}));
        let conversation = [
            Message::new(Role::System, "Be brief."),
            Message::new(Role::User, "Which fare?"),
            Message { tool_calls: vec![lookup.clone()], ..Message::new(Role::Assistant, "") },
            result(&"c1".into(), &"lookup".into(), json!({"output": "FLEX"})),
            Message::new(Role::Assistant, "FLEX"),
        ];
        for api in [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Gemini] {
            let body = crate::model::wire::of(api).encode("m", &Request::new(conversation.clone()));
            let read = messages(api, &body.into());
            let roles = |messages: &[Message]| messages.iter().map(|message| message.role).collect::<Vec<_>>();
            assert_eq!(roles(&read), roles(&conversation), "{api:?}");
            assert_eq!([0, 1, 4].map(|at| read[at].text()), ["Be brief.", "Which fare?", "FLEX"], "{api:?}");
            assert_eq!(read[2].tool_calls, std::slice::from_ref(&lookup), "{api:?}");
            assert_eq!(read[3].tool_result.as_ref().unwrap().call.id, "c1", "{api:?}");
            assert!(read[3].text().contains("FLEX"), "{api:?}");
        }
    }
}
