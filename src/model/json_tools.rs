//! Tools for a model that has no tool calling: each turn is JSON that holds a call or the answer.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::wire::{broken_arguments, embedded};
use super::{Message, Model, ModelError, Part, Reply, Request, Role, ToolCall, ToolChoice};
use crate::json;

const HOW_TO_REPLY: &str = r#"
Reply with JSON only. To call a tool: {"reply":{"tool":NAME,"arguments":ARGUMENTS}}
To give the final answer: {"reply":{"answer":ANSWER}}"#;

pub(super) struct JsonTools<M>(pub(super) M);

#[async_trait::async_trait]
impl<M: Model> Model for JsonTools<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let without_tools = Request { tools: Arc::default(), ..request.clone() };
        if request.tools.is_empty() || request.tool_choice == ToolChoice::None {
            // Earlier turns may still hold calls, which this model cannot take in the API's own form.
            let messages = request.messages.iter().map(|turn| Arc::new(as_plain_turn(turn))).collect();
            return self.0.complete(&Request { messages, ..without_tools }).await;
        }
        let system = Arc::new(Message::new(Role::System, instructions(request)));
        let messages = [system].into_iter().chain(request.turns().map(|turn| Arc::new(as_plain_turn(turn)))).collect();
        // Only the whole of the JSON shows whether it is a call or the answer, so none of it is streamed.
        let output_schema = Some(Arc::new(turn_schema(request)));
        let asked = Request { messages, output_schema, listener: None, ..without_tools };
        let mut reply = self.0.complete(&asked).await?;
        if reply.stop.is_none() {
            let calls_so_far = request.turns().filter(|turn| turn.tool_result.is_some()).count();
            unpack(&mut reply.message, calls_so_far);
        }
        Ok(reply)
    }
}

fn instructions(request: &Request) -> String {
    let mut text = request.instructions().unwrap_or_default() + "\n\nYou can call these tools:\n";
    for tool in request.tools.iter() {
        let _ = writeln!(text, "- {}: {} Arguments: {}", tool.name, tool.description, tool.input_schema);
    }
    text + HOW_TO_REPLY
}

/// The model's own turns go back raw, as the JSON that it wrote. Results go back as the user's.
fn as_plain_turn(turn: &Message) -> Message {
    if let [call] = turn.tool_calls.as_slice()
        && let Some(arguments) = broken_arguments::shortened(&call.arguments)
    {
        return Message::new(
            Role::Assistant,
            json!({"reply": {"tool": call.name, "arguments": arguments}}).to_string(),
        );
    }
    // A call that was written in a prompt or a case has no raw form.
    if turn.raw.is_none() && !turn.tool_calls.is_empty() {
        let as_reply = |call: &ToolCall| json!({"reply": {"tool": call.name, "arguments": call.arguments}}).to_string();
        return Message::new(Role::Assistant, turn.tool_calls.iter().map(as_reply).collect::<Vec<_>>().join("\n"));
    }
    match &turn.tool_result {
        Some(result) => Message::new(Role::User, format!("Result of {}: {}", result.call.name, turn.text())),
        None => turn.clone(),
    }
}

/// The choices stand one level down, because some APIs refuse `anyOf` at the root.
fn turn_schema(request: &Request) -> Value {
    let closed = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flat_map(Map::keys).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let mut definitions = Map::new();
    let mut choices = Vec::new();
    for tool in request.tools.iter() {
        let arguments = embedded(&tool.input_schema, &format!("tool-{}", tool.name), &mut definitions);
        choices.push(closed(json!({"tool": {"type": "string", "enum": [tool.name]}, "arguments": arguments})));
    }
    if request.tool_choice != ToolChoice::Required {
        let any_value = || json!({"type": ["object", "array", "string", "number", "boolean", "null"]});
        let answer = request
            .output_schema
            .as_ref()
            .map_or_else(any_value, |schema| embedded(schema, "answer", &mut definitions));
        choices.push(closed(json!({ "answer": answer })));
    }
    let mut schema = closed(json!({"reply": {"anyOf": choices}}));
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
    schema
}

/// Turns the JSON into a call or an answer. Text in neither shape is left to be graded as it is.
fn unpack(message: &mut Message, calls_so_far: usize) {
    let Ok(turn) = json::parse(&message.text()) else { return };
    let reply = &turn["reply"];
    if let Some(name) = reply["tool"].as_str() {
        let arguments = reply.get("arguments").cloned().unwrap_or_else(|| Map::new().into());
        message.tool_calls = vec![ToolCall::new(format!("call_{}", calls_so_far + 1), name, arguments)];
        message.parts.clear();
    } else if let Some(answer) = reply.get("answer") {
        message.parts = vec![Part::Text(json::to_text(answer))];
    }
}
