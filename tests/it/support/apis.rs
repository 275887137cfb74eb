//! Replies in each wire API's shape, whole and streamed, and the library's way to ask for them.

use promptmgr::StreamExt;
use promptmgr::engine::{AgentError, Event, Llm, Session};
use promptmgr::model::{self, Api, Message, Role};
use serde_json::{Value, json};

use super::{Provider, Reply};

pub const APIS: [Api; 4] = [Api::OpenAiChat, Api::OpenAiResponses, Api::Anthropic, Api::Gemini];

pub fn model_at(api: Api, server: &Provider) -> model::Provider {
    model::Provider::new(api, &server.url, "m").max_retries(0)
}

pub fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"error": {"type": "invalid_request_error", "message": message}}))
}

/// The body of a turn that says `text` and ends in the API's usual way.
pub fn body_saying(api: Api, text: &str) -> Value {
    match api {
        Api::OpenAiChat => {
            json!({"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": text}}]})
        }
        Api::OpenAiResponses => {
            let message = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
            json!({"status": "completed", "output": [message]})
        }
        Api::Anthropic => json!({"stop_reason": "end_turn", "content": [{"type": "text", "text": text}]}),
        _ => json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [{"text": text}]}}]}),
    }
}

pub fn saying(api: Api, text: &str) -> Reply {
    Reply::json(200, body_saying(api, text))
}

/// A turn that calls `find`, with arguments just as they are given.
pub fn calling(api: Api, arguments: Value) -> Reply {
    let body = match api {
        Api::OpenAiChat => {
            let call = json!({"id": "c", "type": "function", "function": {"name": "find", "arguments": arguments}});
            json!({"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}]})
        }
        Api::OpenAiResponses => {
            let call = json!({"type": "function_call", "call_id": "c", "name": "find", "arguments": arguments});
            json!({"status": "completed", "output": [call]})
        }
        Api::Anthropic => {
            let call = json!({"type": "tool_use", "id": "c", "name": "find", "input": arguments});
            json!({"stop_reason": "tool_use", "content": [call]})
        }
        _ => {
            let call = json!({"functionCall": {"name": "find", "args": arguments}});
            json!({"candidates": [{"finishReason": "STOP", "content": {"parts": [call]}}]})
        }
    };
    Reply::json(200, body)
}

pub fn event_stream(events: &[Value], end: &str) -> Reply {
    let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    Reply { headers: vec![("content-type", "text/event-stream")], ..Reply::raw(200, &(body + end)) }
}

/// A stream that says `text`, three characters at a time.
pub fn streaming(api: Api, text: &str) -> Reply {
    let characters: Vec<char> = text.chars().collect();
    let event = |piece: &[char]| {
        let piece = String::from_iter(piece);
        match api {
            Api::OpenAiChat => json!({"choices": [{"delta": {"content": piece}}]}),
            Api::OpenAiResponses => json!({"type": "response.output_text.delta", "output_index": 0, "delta": piece}),
            Api::Anthropic => json!({"type": "content_block_delta", "index": 0, "delta": {"text": piece}}),
            _ => json!({"candidates": [{"content": {"parts": [{"text": piece}]}}]}),
        }
    };
    let mut events: Vec<Value> = characters.chunks(3).map(event).collect();
    match api {
        Api::OpenAiChat => events.push(json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})),
        Api::OpenAiResponses => events.push(json!({"type": "response.completed", "response": body_saying(api, text)})),
        Api::Anthropic => {
            events.insert(0, json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}));
            events.push(json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}));
            events.push(json!({"type": "message_stop"}));
        }
        _ => events.push(json!({"candidates": [{"finishReason": "STOP"}]})),
    }
    event_stream(&events, "")
}

/// The text that a listener hears of the answer to a greeting, and how that ends.
pub async fn hear(llm: Llm) -> (String, Result<Session, AgentError>) {
    let mut events = llm.stream(Session::empty().add_message(Message::new(Role::User, "Hi")));
    let mut heard = String::new();
    loop {
        match events.next().await.unwrap() {
            Ok(Event::Text(text)) => heard += &text,
            Ok(Event::Done(session)) => return (heard, Ok(session)),
            Ok(_) => {}
            Err(error) => return (heard, Err(error)),
        }
    }
}
