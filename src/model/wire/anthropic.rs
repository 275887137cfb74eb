//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::cloud::Cloud;
use super::fields::{Body, arguments, foreign_body, grouped_turns, object, stop_for, take_items, text_of, tokens};
use super::format::Wire;
use super::schema::anthropic::{self, StrictAllowance};
use super::schema::with_properties;
use super::stream::Assembly;
use super::turn::Turn;
use super::{cache_control, thinking};
use crate::model::{Api, Message, ModelError, Part, Request, Role, Stop, ToolCall, ToolChoice, ToolSpec, Usage};

/// The API demands a cap, and thinking spends it. This is ample, and needs no streaming.
const MAX_TOKENS: u32 = 16_000;

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn route(&self, _model: &str) -> String {
        "messages".to_owned()
    }

    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        // Later versions refuse `temperature` even on the models that support it.
        &[("anthropic-version", "2023-06-01")]
    }

    fn authorization(&self, base_url: &reqwest::Url, key: &str) -> (&'static str, String) {
        match Cloud::at(base_url) {
            Some(Cloud::Bedrock | Cloud::Vertex) => ("authorization", format!("Bearer {key}")),
            Some(Cloud::Azure) | None => ("x-api-key", key.to_owned()),
        }
    }

    fn encode(&self, model: &str, request: &Request) -> Body {
        let turn = |group: Vec<&Message>| {
            let role = if group.iter().any(|message| message.role == Role::Assistant) { "assistant" } else { "user" };
            object([("role", role.into()), ("content", group.into_iter().flat_map(blocks).collect())])
        };
        let mut body = object([
            ("model", model.into()),
            ("max_tokens", MAX_TOKENS.into()),
            ("system", request.instructions().into()),
            ("messages", grouped_turns(request).into_iter().map(turn).collect()),
        ]);
        let output_schema = request.output_schema.as_deref().map(anthropic::cut_down);
        if !request.tools.is_empty() {
            let mut allowance = StrictAllowance::beside(output_schema.as_ref());
            body.extend(object([
                ("tools", request.tools.iter().map(|spec| tool(spec, &mut allowance)).collect()),
                ("tool_choice", tool_choice(request)),
            ]));
        }
        if let Some(schema) = output_schema {
            body.insert("output_config".to_owned(), json!({"format": {"type": "json_schema", "schema": schema}}));
        }
        body
    }

    fn obstacle_in(&self, output_schema: &Value) -> Option<&'static str> {
        anthropic::obstacle_in(output_schema)
    }

    fn bind_thinking(&self, body: &mut Body, request: &Request) -> Option<String> {
        Some(thinking::drop_stale(body, request))
    }

    fn add_cache_marks(&self, body: &mut Body, request: &Request) {
        cache_control::add_marks(body, request);
    }

    fn assembly(&self) -> Box<dyn Assembly> {
        Box::<super::stream::Anthropic>::default()
    }

    fn decode(&self, mut body: Value) -> Result<Turn, ModelError> {
        if body.get("content").is_none() && body.get("stop_reason").is_none() {
            return Err(foreign_body("content"));
        }
        let content = take_items(&mut body, "/content");
        let of_type = |kind: &'static str| content.iter().filter(move |block| block["type"] == kind);
        let reason = text_of(&body["stop_reason"]);
        let stop = match reason {
            "refusal" => Some(Stop::Refused(body["stop_details"]["explanation"].as_str().unwrap_or(reason).to_owned())),
            _ => stop_for("stop reason", reason),
        };
        Ok(Turn {
            text: of_type("text").map(|block| text_of(&block["text"])).collect(),
            calls: of_type("tool_use")
                .map(|block| ToolCall::new(text_of(&block["id"]), text_of(&block["name"]), arguments(&block["input"])))
                .collect(),
            stop,
            model: body["model"].as_str().map(str::to_owned),
            usage: usage(&body["usage"]),
            continuation: (reason == "pause_turn").then(|| json!({"role": "assistant", "content": content})),
            raw: content,
            lacks_a_reason: reason.is_empty(),
            worth_another_try: false,
        })
    }

    fn resume(&self, body: &mut Body, turn: &Turn) -> bool {
        let (Some(paused), Some(Value::Array(messages))) = (&turn.continuation, body.get_mut("messages")) else {
            return false;
        };
        messages.push(paused.clone());
        true
    }
}

/// Anthropic leaves cached tokens out of `input_tokens`.
fn usage(usage: &Value) -> Usage {
    let cached_input_tokens = tokens(&usage["cache_read_input_tokens"]);
    let cache_write_tokens = tokens(&usage["cache_creation_input_tokens"]);
    let input = tokens(&usage["input_tokens"]).saturating_add(cached_input_tokens).saturating_add(cache_write_tokens);
    Usage {
        cached_input_tokens,
        cache_write_tokens,
        cache_write_1h_tokens: tokens(&usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        reasoning_tokens: tokens(&usage["output_tokens_details"]["thinking_tokens"]),
        ..Usage::new(input, tokens(&usage["output_tokens"]))
    }
}

fn tool(spec: &ToolSpec, allowance: &mut StrictAllowance) -> Value {
    let strict = spec.strict && allowance.admit_tool(&spec.input_schema);
    let schema = with_properties(&spec.input_schema);
    json!({"name": spec.name, "description": spec.description, "input_schema": schema, "strict": strict})
}

fn tool_choice(request: &Request) -> Value {
    let kind = if request.tool_choice == ToolChoice::Required { "any" } else { "auto" };
    match (request.tool_choice, request.parallel_tool_calls) {
        (ToolChoice::None, _) => json!({"type": "none"}),
        (_, Some(false)) => json!({"type": kind, "disable_parallel_tool_use": true}),
        _ => json!({ "type": kind }),
    }
}

fn blocks(message: &Message) -> Vec<Value> {
    if let Some(blocks) = message.raw_items(Api::Anthropic) {
        return blocks.to_vec();
    }
    if let Some(result) = &message.tool_result {
        return vec![
            json!({"type": "tool_result", "tool_use_id": result.call.id, "content": message.text(), "is_error": result.error_code.is_some()}),
        ];
    }
    let block = |part: &Part| match part {
        Part::Text(text) if text.is_empty() => None,
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::File { media_type, base64, .. } => {
            let kind = if media_type.starts_with("image/") { "image" } else { "document" };
            Some(json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": base64}}))
        }
    };
    let call = |call: &ToolCall| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments});
    message.parts.iter().filter_map(block).chain(message.tool_calls.iter().map(call)).collect()
}
