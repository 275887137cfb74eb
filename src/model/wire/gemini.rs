//! Google's `generateContent`.

use serde_json::{Value, json};

use super::fields::{Body, arguments, grouped_turns, object, stop_for, take_items, text_of, tokens};
use super::format::Wire;
use super::schema::for_gemini;
use super::stream::Assembly;
use super::turn::Turn;
use crate::json::merge;
use crate::model::{
    Api, Message, ModelError, Part, Request, Role, Sampling, Stop, ToolCall, ToolChoice, ToolSpec, Usage,
};

/// Marks the id of a call that came without one, and whose result must therefore carry none.
const UNNAMED_CALL: &str = "unnamed_";

/// From Gemini 3 on, a turn's first call needs a signature. Google names this one for calls that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Wire for Gemini {
    fn route(&self, model: &str) -> String {
        format!("models/{}:generateContent", model.strip_prefix("models/").unwrap_or(model))
    }

    fn authorization(&self, _base_url: &reqwest::Url, key: &str) -> (&'static str, String) {
        ("x-goog-api-key", key.to_owned())
    }

    fn encode(&self, _model: &str, request: &Request) -> Body {
        let turn = |group: Vec<&Message>| {
            let role = if group.iter().any(|message| message.role == Role::Assistant) { "model" } else { "user" };
            object([("role", role.into()), ("parts", group.into_iter().flat_map(parts).collect())])
        };
        let mut body = object([
            ("systemInstruction", request.instructions().map(|text| json!({"parts": [{"text": text}]})).into()),
            ("contents", grouped_turns(request).into_iter().map(turn).collect()),
        ]);
        if !request.tools.is_empty() {
            let declare = |spec: &ToolSpec| json!({"name": spec.name, "description": spec.description, "parametersJsonSchema": for_gemini(&spec.input_schema)});
            let mode = match request.tool_choice {
                ToolChoice::Auto => "AUTO",
                ToolChoice::Required => "ANY",
                ToolChoice::None => "NONE",
            };
            body.extend(object([
                ("tools", json!([{"functionDeclarations": request.tools.iter().map(declare).collect::<Value>()}])),
                ("toolConfig", json!({"functionCallingConfig": {"mode": mode}})),
            ]));
        }
        // Gemini refuses a response type beside a forced call, and such a turn is no answer to hold to a schema.
        let is_forced = request.tool_choice == ToolChoice::Required && !request.tools.is_empty();
        if let Some(schema) = request.output_schema.as_ref().filter(|_| !is_forced) {
            body.insert(
                "generationConfig".to_owned(),
                json!({"responseMimeType": "application/json", "responseJsonSchema": for_gemini(schema)}),
            );
        }
        body
    }

    /// The other APIs take `temperature` at the top, and a suite's `params` serve them all.
    fn add_params(&self, body: &mut Body, params: &Body) {
        merge(body, params);
        if let Some(temperature) = body.shift_remove("temperature").filter(|value| !value.is_null()) {
            merge(body, &object([("generationConfig", json!({ "temperature": temperature }))]));
        }
    }

    fn sampling(&self, sampling: Sampling, _base_url: &reqwest::Url) -> Body {
        let named = sampling.named(["temperature", "maxOutputTokens", "topP", "topK"]);
        if named.is_empty() { named } else { object([("generationConfig", named.into())]) }
    }

    fn ask_for_stream(&self, url: &mut reqwest::Url, _body: &mut Body) {
        url.set_path(&url.path().replace(":generateContent", ":streamGenerateContent"));
        url.query_pairs_mut().append_pair("alt", "sse");
    }

    fn assembly(&self) -> Box<dyn Assembly> {
        Box::<super::stream::Gemini>::default()
    }

    fn decode(&self, mut body: Value) -> Result<Turn, ModelError> {
        let parts = take_items(&mut body, "/candidates/0/content/parts");
        let candidate = &body["candidates"][0];
        let reason = text_of(&candidate["finishReason"]);
        let stop = match (reason, body["promptFeedback"]["blockReason"].as_str()) {
            (_, Some(block)) => Some(Stop::Refused(block.to_owned())),
            ("CONTINUATION", _) => Some(Stop::CutOff(reason.to_owned())),
            (
                "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "ESCALATION"
                | "MODEL_ARMOR",
                _,
            ) => Some(Stop::Refused(reason.to_owned())),
            _ if candidate.is_null() => Some(Stop::NoAnswer("it has no candidates".to_owned())),
            _ => stop_for("finish reason", reason),
        };
        let call = |(index, call): (usize, &Value)| {
            let id = call["id"].as_str().map_or_else(|| format!("{UNNAMED_CALL}{index}"), str::to_owned);
            ToolCall::new(id, text_of(&call["name"]), arguments(&call["args"]))
        };
        Ok(Turn {
            text: parts.iter().filter(|part| part["thought"] != true).map(|part| text_of(&part["text"])).collect(),
            calls: parts.iter().filter_map(|part| part.get("functionCall")).enumerate().map(call).collect(),
            raw: parts,
            stop,
            model: body["modelVersion"].as_str().map(str::to_owned),
            usage: usage(&body["usageMetadata"]),
            continuation: candidate.get("continuationToken").filter(|_| reason == "CONTINUATION").cloned(),
            lacks_a_reason: reason.is_empty(),
            worth_another_try: reason == "MALFORMED_FUNCTION_CALL",
        })
    }

    fn resume(&self, body: &mut Body, turn: &Turn) -> bool {
        let Some(token) = &turn.continuation else { return false };
        body.insert("continuationToken".to_owned(), token.clone());
        true
    }
}

/// Gemini counts thoughts apart from the output, and tool prompts apart from the input.
fn usage(usage: &Value) -> Usage {
    let reasoning_tokens = tokens(&usage["thoughtsTokenCount"]);
    let input = tokens(&usage["promptTokenCount"]).saturating_add(tokens(&usage["toolUsePromptTokenCount"]));
    let output = tokens(&usage["candidatesTokenCount"]).saturating_add(reasoning_tokens);
    Usage {
        cached_input_tokens: tokens(&usage["cachedContentTokenCount"]),
        reasoning_tokens,
        ..Usage::new(input, output)
    }
}

fn parts(message: &Message) -> Vec<Value> {
    if let Some(parts) = message.raw_items(Api::Gemini) {
        return parts.to_vec();
    }
    if let Some(result) = &message.tool_result {
        let response =
            if result.error_code.is_some() { result.value.clone() } else { json!({ "output": result.value }) };
        let mut fields = object([("name", result.call.name.as_str().into()), ("response", response)]);
        if !result.call.id.starts_with(UNNAMED_CALL) {
            fields.insert("id".to_owned(), result.call.id.as_str().into());
        }
        return vec![json!({ "functionResponse": fields })];
    }
    let part = |part: &Part| match part {
        Part::Text(text) if text.is_empty() => None,
        Part::Text(text) => Some(json!({ "text": text })),
        Part::File { media_type, base64, .. } => Some(json!({"inlineData": {"mimeType": media_type, "data": base64}})),
    };
    let call = |call: &ToolCall| json!({"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}});
    let mut calls: Vec<Value> = message.tool_calls.iter().map(call).collect();
    if let Some(first) = calls.first_mut() {
        first["thoughtSignature"] = NO_SIGNATURE.into();
    }
    message.parts.iter().filter_map(part).chain(calls).collect()
}
