//! Chat Completions, as OpenAI and the servers that copy it speak it.

use serde_json::{Value, json};

use super::fields::{
    Body, arguments, content_text, data_url, foreign_body, is_azure, items_of, object, openai_usage, stop_for, text_of,
};
use super::format::Wire;
use super::schema::{is_strict_for_openai, with_properties};
use super::stream::Assembly;
use super::turn::Turn;
use crate::json::to_text;
use crate::model::{Api, Message, ModelError, Part, Request, Sampling, Stop, ToolCall, ToolChoice, ToolSpec, Usage};

pub(super) struct Chat;

impl Wire for Chat {
    fn route(&self, _model: &str) -> String {
        "chat/completions".to_owned()
    }

    fn encode(&self, model: &str, request: &Request) -> Body {
        let mut body = object([
            ("model", model.into()),
            ("messages", request.messages.iter().map(|turn| message(turn)).collect()),
        ]);
        if !request.tools.is_empty() {
            body.extend(object([
                ("tools", request.tools.iter().map(tool).collect()),
                // Not every server knows the key, so the default is left unsaid.
                ("tool_choice", json!(Some(request.tool_choice).filter(|choice| *choice != ToolChoice::Auto))),
                ("parallel_tool_calls", request.parallel_tool_calls.into()),
            ]));
        }
        if let Some(schema) = &request.output_schema {
            let format = json!({"name": "output", "schema": schema, "strict": is_strict_for_openai(schema)});
            body.insert("response_format".to_owned(), json!({"type": "json_schema", "json_schema": format}));
        }
        body
    }

    /// OpenAI's reasoning models refuse the older name, and many other servers know no other.
    fn sampling(&self, sampling: Sampling, base_url: &reqwest::Url) -> Body {
        let is_openai = base_url.host_str() == Some("api.openai.com") || is_azure(base_url);
        sampling.named([
            "temperature",
            if is_openai { "max_completion_tokens" } else { "max_tokens" },
            "top_p",
            "top_k",
        ])
    }

    fn ask_for_stream(&self, _url: &mut reqwest::Url, body: &mut Body) {
        body.extend(object([("stream", true.into()), ("stream_options", json!({"include_usage": true}))]));
    }

    fn assembly(&self) -> Box<dyn Assembly> {
        Box::<super::stream::Chat>::default()
    }

    fn decode(&self, mut body: Value) -> Result<Turn, ModelError> {
        if body.get("choices").is_none() && body.get("usage").is_none() {
            return Err(foreign_body("choices"));
        }
        let said = body.pointer_mut("/choices/0/message").map(Value::take).unwrap_or_default();
        let choice = &body["choices"][0];
        let reason = text_of(&choice["finish_reason"]);
        let stop = match text_of(&said["refusal"]) {
            "" if choice.is_null() => Some(Stop::NoAnswer("it has no choices".to_owned())),
            "" => stop_for("finish reason", reason),
            refusal => Some(Stop::Refused(refusal.to_owned())),
        };
        let call = |call: &Value| {
            ToolCall::new(
                text_of(&call["id"]),
                text_of(&call["function"]["name"]),
                arguments(&call["function"]["arguments"]),
            )
        };
        Ok(Turn {
            text: content_text(&said["content"]),
            lacks_a_reason: reason.is_empty(),
            calls: items_of(&said["tool_calls"]).iter().map(call).collect(),
            stop,
            model: body["model"].as_str().map(str::to_owned),
            usage: usage(&body),
            raw: vec![said],
            ..Turn::default()
        })
    }
}

/// Groq's streams carry their usage under `x_groq`, and Moonshot's in the choice.
fn usage(body: &Value) -> Usage {
    let read = |usage| {
        openai_usage(
            usage,
            ["prompt_tokens", "prompt_tokens_details"],
            ["completion_tokens", "completion_tokens_details"],
        )
    };
    let places = [&body["usage"], &body["x_groq"]["usage"], &body["choices"][0]["usage"]];
    places.into_iter().map(read).find(|usage| usage.total_tokens > 0).unwrap_or_default()
}

fn tool(spec: &ToolSpec) -> Value {
    let strict = spec.strict && is_strict_for_openai(&spec.input_schema);
    json!({"type": "function", "function": {"name": spec.name, "description": spec.description, "parameters": with_properties(&spec.input_schema), "strict": strict}})
}

fn message(message: &Message) -> Value {
    if let Some([raw]) = message.raw_items(Api::OpenAiChat) {
        return raw.clone();
    }
    if let Some(result) = &message.tool_result {
        return json!({"role": "tool", "tool_call_id": result.call.id, "content": message.text()});
    }
    let content = match message.parts.as_slice() {
        [Part::Text(text)] => text.as_str().into(),
        parts => parts.iter().map(part).collect(),
    };
    let mut fields = object([("role", json!(message.role)), ("content", content)]);
    if !message.tool_calls.is_empty() {
        let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": to_text(&call.arguments)}});
        fields.insert("tool_calls".to_owned(), message.tool_calls.iter().map(call).collect());
    }
    fields.into()
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::File { media_type, base64, .. } if media_type.starts_with("image/") => {
            json!({"type": "image_url", "image_url": {"url": data_url(media_type, base64)}})
        }
        Part::File { name, media_type, base64 } => {
            json!({"type": "file", "file": {"filename": name, "file_data": data_url(media_type, base64)}})
        }
    }
}
