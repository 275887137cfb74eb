//! Bounds the arguments of a tool call that are no JSON object, before the call goes back to the model.
//!
//! A model that runs away in the middle of a call can write megabytes, and each later turn would pay for them again.
//! The conversation itself keeps them whole, so that reports show them and recordings still fit.

use std::sync::Arc;

use serde_json::{Value, json};

use super::fields::arguments;
use crate::json::to_text;
use crate::model::{Api, Message, Request};
use crate::text::clip;

const MAX_CHARACTERS: usize = 2000;

/// The object that goes back in place of broken arguments that are too long.
pub(in crate::model) fn shortened(arguments: &Value) -> Option<Value> {
    let is_too_long = !arguments.is_object() && to_text(arguments).chars().nth(MAX_CHARACTERS).is_some();
    is_too_long.then(|| wrapped(arguments))
}

fn wrapped(arguments: &Value) -> Value {
    json!({"invalid_json": clip(&to_text(arguments), MAX_CHARACTERS)})
}

/// OpenAI's APIs take arguments as text, broken or not. The others take nothing but an object.
fn takes_text(api: Api) -> bool {
    matches!(api, Api::OpenAiChat | Api::OpenAiResponses)
}

fn stand_in(api: Api, arguments: &Value) -> Option<Value> {
    if takes_text(api) { shortened(arguments) } else { (!arguments.is_object()).then(|| wrapped(arguments)) }
}

pub(in crate::model) fn bound(api: Api, request: &mut Request) {
    for message in &mut request.messages {
        if message.tool_calls.iter().any(|call| stand_in(api, &call.arguments).is_some()) {
            replace_in(Arc::make_mut(message), api);
        }
    }
}

fn replace_in(message: &mut Message, api: Api) {
    for call in &mut message.tool_calls {
        if let Some(object) = stand_in(api, &call.arguments) {
            call.arguments = object;
        }
    }
    let Some(raw) = message.raw.as_mut().filter(|raw| raw.api == api) else { return };
    for given in raw.items.iter_mut().flat_map(|item| arguments_in(api, item)) {
        if let Some(object) = stand_in(api, &arguments(given)) {
            *given = if takes_text(api) { object.to_string().into() } else { object };
        }
    }
}

/// Where an item of a raw turn has the arguments of its calls.
fn arguments_in(api: Api, item: &mut Value) -> Vec<&mut Value> {
    let pointer = match api {
        Api::OpenAiChat => {
            let Some(Value::Array(calls)) = item.get_mut("tool_calls") else { return Vec::new() };
            return calls.iter_mut().filter_map(|call| call.pointer_mut("/function/arguments")).collect();
        }
        Api::OpenAiResponses => "/arguments",
        Api::Anthropic => "/input",
        Api::Gemini => "/functionCall/args",
    };
    item.pointer_mut(pointer).into_iter().collect()
}
