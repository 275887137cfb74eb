//! Small pieces that several APIs read and write alike.

use serde_json::{Map, Value};

use crate::json;
use crate::model::{Message, ModelError, Request, Stop, Usage};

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
    // Some servers write a count as `10.0`.
    value.as_u64().or(value.as_f64().map(|count| count as u64)).unwrap_or(0)
}

/// Usage as both of OpenAI's APIs give it, under their own names for input and output.
///
/// The servers that copy them name cached tokens in ways of their own, and some count reasoning apart from the output.
pub(super) fn openai_usage(
    usage: &Value,
    [input, input_details]: [&str; 2],
    [output, output_details]: [&str; 2],
) -> Usage {
    let cached_counts = [
        &usage[input_details]["cached_tokens"],
        &usage["prompt_token_details"]["cached_tokens"],
        &usage["num_cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["cached_tokens"],
    ];
    let cached_input_tokens = cached_counts.into_iter().map(tokens).max().unwrap_or(0);
    let cache_write_tokens = tokens(&usage[input_details]["cache_write_tokens"]);
    let reasoning_tokens = tokens(&usage[output_details]["reasoning_tokens"]).max(tokens(&usage["reasoning_tokens"]));

    let mut input = tokens(&usage[input]);
    let mut output = tokens(&usage[output]);
    let uncounted = tokens(&usage["total_tokens"]).saturating_sub(input.saturating_add(output));
    if uncounted == cached_input_tokens.saturating_add(cache_write_tokens) && uncounted != reasoning_tokens {
        input += uncounted;
    } else {
        // What the total holds besides is reasoning, also where the server does not call it so.
        output += uncounted;
    }
    if reasoning_tokens > output {
        output = output.saturating_add(reasoning_tokens);
    }
    Usage { cached_input_tokens, cache_write_tokens, reasoning_tokens, ..Usage::new(input, output) }
}

/// What a finish reason means, in the words of any API, since servers that copy one often keep their own.
///
/// A reason that is not known to be good is no answer. `called` is the API's name for it, for the message.
pub(super) fn stop_for(called: &str, reason: &str) -> Option<Stop> {
    match reason.to_ascii_lowercase().as_str() {
        "" | "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete" | "completed" => None,
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => None,
        "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => {
            Some(Stop::CutOff(reason.to_owned()))
        }
        "content_filter" => Some(Stop::Refused(reason.to_owned())),
        _ => Some(Stop::NoAnswer(format!("{called} `{reason}`"))),
    }
}

/// The text of a Chat Completions message, whose content is a string or a list of parts.
pub(super) fn content_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter(|part| part["type"] == "text").map(|part| text_of(&part["text"])).collect()
        }
        _ => text_of(content).to_owned(),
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
