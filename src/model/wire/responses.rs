//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::fields::{Body, arguments, data_url, foreign_body, items_of, object, openai_usage, take_items, text_of};
use super::format::Wire;
use super::schema::{is_strict_for_openai, with_properties};
use super::stream::Assembly;
use super::turn::Turn;
use crate::json::to_text;
use crate::model::{Api, Message, ModelError, Part, Request, Role, Sampling, Stop, ToolCall, ToolSpec};

pub(super) struct Responses;

impl Wire for Responses {
    fn route(&self, _model: &str) -> String {
        "responses".to_owned()
    }

    fn encode(&self, model: &str, request: &Request) -> Body {
        let mut body = object([
            ("model", model.into()),
            ("instructions", request.instructions().into()),
            ("input", request.turns().flat_map(input_items).collect()),
            // By default OpenAI keeps every conversation.
            ("store", false.into()),
        ]);
        if !request.tools.is_empty() {
            body.extend(object([
                ("tools", request.tools.iter().map(tool).collect()),
                ("tool_choice", json!(request.tool_choice)),
                ("parallel_tool_calls", request.parallel_tool_calls.into()),
            ]));
        }
        if let Some(schema) = &request.output_schema {
            let format = json!({"type": "json_schema", "name": "output", "schema": schema, "strict": is_strict_for_openai(schema)});
            body.insert("text".to_owned(), json!({ "format": format }));
        }
        body
    }

    fn sampling(&self, sampling: Sampling, _base_url: &reqwest::Url) -> Body {
        sampling.named(["temperature", "max_output_tokens", "top_p", "top_k"])
    }

    fn assembly(&self) -> Box<dyn Assembly> {
        Box::<super::stream::Responses>::default()
    }

    fn decode(&self, mut body: Value) -> Result<Turn, ModelError> {
        if body.get("output").is_none() && body.get("status").is_none() {
            return Err(foreign_body("output"));
        }
        let output = take_items(&mut body, "/output");
        let mut turn = Turn {
            lacks_a_reason: text_of(&body["status"]).is_empty(),
            model: body["model"].as_str().map(str::to_owned),
            usage: openai_usage(
                &body["usage"],
                ["input_tokens", "input_tokens_details"],
                ["output_tokens", "output_tokens_details"],
            ),
            ..Turn::default()
        };
        for item in &output {
            if item["type"] == "function_call" {
                turn.calls.push(ToolCall::new(
                    text_of(&item["call_id"]),
                    text_of(&item["name"]),
                    arguments(&item["arguments"]),
                ));
            } else if item["type"] == "message" && item["phase"] != "commentary" {
                for part in items_of(&item["content"]) {
                    match text_of(&part["type"]) {
                        "output_text" => turn.text += text_of(&part["text"]),
                        "refusal" => turn.stop = Some(Stop::Refused(text_of(&part["refusal"]).to_owned())),
                        _ => {}
                    }
                }
            }
        }
        turn.raw = output;
        turn.stop = turn.stop.or(match (text_of(&body["status"]), text_of(&body["incomplete_details"]["reason"])) {
            ("completed", _) | ("", "") => None,
            (_, reason @ "max_output_tokens") => Some(Stop::CutOff(reason.to_owned())),
            (_, reason @ "content_filter") => Some(Stop::Refused(reason.to_owned())),
            (status, reason) => Some(Stop::NoAnswer(format!("status `{status}` {reason}").trim_end().to_owned())),
        });
        Ok(turn)
    }
}

fn tool(spec: &ToolSpec) -> Value {
    // Left unstated, `strict` would be turned on wherever OpenAI can.
    let strict = spec.strict && is_strict_for_openai(&spec.input_schema);
    json!({"type": "function", "name": spec.name, "description": spec.description, "parameters": with_properties(&spec.input_schema), "strict": strict})
}

fn input_items(message: &Message) -> Vec<Value> {
    if let Some(items) = message.raw_items(Api::OpenAiResponses) {
        return items.to_vec();
    }
    if let Some(result) = &message.tool_result {
        return vec![json!({"type": "function_call_output", "call_id": result.call.id, "output": message.text()})];
    }
    if message.role == Role::User {
        let content = match message.parts.as_slice() {
            [Part::Text(text)] => text.as_str().into(),
            parts => parts.iter().map(part).collect(),
        };
        return vec![object([("role", "user".into()), ("content", content)]).into()];
    }
    let said = Some(message.text()).filter(|text| !text.is_empty());
    let said = said.map(|text| json!({"type": "message", "role": "assistant", "content": text}));
    let call = |call: &ToolCall| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": to_text(&call.arguments)});
    said.into_iter().chain(message.tool_calls.iter().map(call)).collect()
}

fn part(part: &Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::File { media_type, base64, .. } if media_type.starts_with("image/") => {
            json!({"type": "input_image", "image_url": data_url(media_type, base64), "detail": "auto"})
        }
        Part::File { name, media_type, base64 } => {
            json!({"type": "input_file", "filename": name, "file_data": data_url(media_type, base64)})
        }
    }
}
