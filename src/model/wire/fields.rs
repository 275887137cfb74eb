//! Small pieces that several APIs read and write alike.

use serde_json::{Map, Value};

use crate::json;
use crate::model::{Message, ModelError, Request, Usage};

pub(in crate::model) type Body = Map<String, Value>;

pub(super) fn is_azure(url: &reqwest::Url) -> bool {
    url.host_str().is_some_and(|host| host.ends_with(".azure.com") || host.ends_with(".azure.us"))
}

pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Body {
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

pub(super) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Moves the list at a JSON pointer out of a response.
pub(super) fn take_items(body: &mut Value, pointer: &str) -> Vec<Value> {
    match body.pointer_mut(pointer).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

pub(super) fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Usage as both of OpenAI's APIs give it, under their own names for input and output.
pub(super) fn openai_usage(
    usage: &Value,
    [input, input_details]: [&str; 2],
    [output, output_details]: [&str; 2],
) -> Usage {
    Usage {
        cached_input_tokens: tokens(&usage[input_details]["cached_tokens"]),
        cache_write_tokens: tokens(&usage[input_details]["cache_write_tokens"]),
        reasoning_tokens: tokens(&usage[output_details]["reasoning_tokens"]),
        ..Usage::new(tokens(&usage[input]), tokens(&usage[output]))
    }
}

/// A call's arguments, whether they came as JSON text or as an object. Broken text stays text.
pub(super) fn arguments(given: &Value) -> Value {
    match given {
        Value::Null => Map::new().into(),
        Value::String(text) if text.trim().is_empty() => Map::new().into(),
        Value::String(text) => json::parse(text).unwrap_or_else(|_| given.clone()),
        _ => given.clone(),
    }
}

/// A body that parsed, but is not from this API.
pub(super) fn foreign_body(missing: &str) -> ModelError {
    ModelError::unavailable(format!(
        "the response has no `{missing}`; do the provider's `api` and `baseUrl` go together?"
    ))
}

pub(super) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// The turns in runs, so that the results of one round of calls can go back as one turn.
pub(super) fn grouped_turns(request: &Request) -> Vec<Vec<&Message>> {
    let turns: Vec<&Message> = request.turns().collect();
    turns.chunk_by(|a, b| a.tool_result.is_some() && b.tool_result.is_some()).map(<[_]>::to_vec).collect()
}
