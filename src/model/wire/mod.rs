//! The four wire APIs, each as a pure translation to and from JSON.

mod anthropic;
mod chat;
pub(super) mod embeddings;
mod fault;
mod gemini;
mod responses;
mod schema;
mod stream;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) use fault::fault;
pub(crate) use fault::retry_after;
pub(super) use schema::embedded;
pub(super) use stream::Assembly;

use super::{Message, ModelError, Origin, RawTurn, Reply, Request, Role, Sampling, Stop, ToolCall, Usage};
use crate::json;

/// A provider's wire format.
///
/// [`Provider`](super::Provider) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Responses API.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Chat Completions, which llama.cpp, Ollama, vLLM, OpenRouter and Azure speak.
    #[serde(rename = "openai-chat")]
    OpenAiChat,
    /// Anthropic's Messages API.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// Google's `generateContent`.
    #[serde(rename = "gemini")]
    Gemini,
}

impl Api {
    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::OpenAiResponses => &responses::Responses,
            Self::OpenAiChat => &chat::Chat,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }
}

pub(super) type Body = Map<String, Value>;

pub(super) trait Wire: Send + Sync {
    /// The path below the base URL.
    fn route(&self, model: &str) -> String;

    fn fixed_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The header that carries the key, and its value.
    fn authorization(&self, base_url: &reqwest::Url, key: &str) -> (&'static str, String) {
        if is_azure(base_url) { ("api-key", key.to_owned()) } else { ("authorization", format!("Bearer {key}")) }
    }

    /// The request's body. A top-level `null` is left out when it is sent.
    fn encode(&self, model: &str, request: &Request) -> Body;

    /// Its names for `temperature`, `max_tokens`, `top_p` and `top_k`.
    fn sampling(&self, sampling: Sampling, _base_url: &reqwest::Url) -> Body {
        sampling.named(["temperature", "max_tokens", "top_p", "top_k"])
    }

    /// Turns a request into one for server-sent events, and gives what puts them together again.
    fn stream(&self, url: &mut reqwest::Url, body: &mut Body) -> Box<dyn Assembly>;

    fn add_params(&self, body: &mut Body, params: &Body) {
        json::merge(body, params);
    }

    /// Reads a successful response. Any field may be missing, and unknown ones are kept.
    fn decode(&self, body: Value) -> Result<Turn, ModelError>;

    /// Changes the body to ask for the rest of an unfinished turn, if `turn` is one.
    fn resume(&self, _body: &mut Body, _turn: &Turn) -> bool {
        false
    }
}

/// What one response held.
#[derive(Debug, Default)]
pub(super) struct Turn {
    text: String,
    calls: Vec<ToolCall>,
    raw: Vec<Value>,
    stop: Option<Stop>,
    model: Option<String>,
    usage: Usage,
    /// Set where the provider paused, with whatever it wants back in order to go on.
    continuation: Option<Value>,
    /// Set where the provider itself advises asking again.
    pub(super) worth_another_try: bool,
}

impl Turn {
    pub(super) fn stopped(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }

    /// This turn in place of one that was thrown away, but paid for.
    pub(super) fn instead_of(mut self, discarded: Self) -> Self {
        self.usage += discarded.usage;
        self
    }

    /// This turn as the rest of an earlier one.
    pub(super) fn after(mut self, earlier: Self) -> Self {
        self.text.insert_str(0, &earlier.text);
        self.calls.splice(0..0, earlier.calls);
        self.raw.splice(0..0, earlier.raw);
        self.usage += earlier.usage;
        self
    }

    pub(super) fn into_reply(self, api: Api) -> Reply {
        let is_empty = self.calls.is_empty() && self.text.trim().is_empty();
        let stop = self.stop.or_else(|| is_empty.then(|| Stop::NoAnswer("it is empty".to_owned())));
        let message = Message {
            tool_calls: self.calls,
            raw: Some(RawTurn { api, items: self.raw }),
            origin: Some(Origin { model: self.model, usage: self.usage }),
            ..Message::new(Role::Assistant, self.text)
        };
        Reply { message, stop }
    }
}

fn is_azure(url: &reqwest::Url) -> bool {
    url.host_str().is_some_and(|host| host.ends_with(".azure.com") || host.ends_with(".azure.us"))
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> Body {
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Moves the list at a JSON pointer out of a response.
fn take_items(body: &mut Value, pointer: &str) -> Vec<Value> {
    match body.pointer_mut(pointer).map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => Vec::new(),
    }
}

fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Usage as both of OpenAI's APIs give it, under their own names for input and output.
fn openai_usage(usage: &Value, [input, input_details]: [&str; 2], [output, output_details]: [&str; 2]) -> Usage {
    Usage {
        cached_input_tokens: tokens(&usage[input_details]["cached_tokens"]),
        cache_write_tokens: tokens(&usage[input_details]["cache_write_tokens"]),
        reasoning_tokens: tokens(&usage[output_details]["reasoning_tokens"]),
        ..Usage::new(tokens(&usage[input]), tokens(&usage[output]))
    }
}

/// A call's arguments, whether they came as JSON text or as an object. Broken text stays text.
fn arguments(given: &Value) -> Value {
    match given {
        Value::Null => Map::new().into(),
        Value::String(text) if text.trim().is_empty() => Map::new().into(),
        Value::String(text) => json::parse(text).unwrap_or_else(|_| given.clone()),
        _ => given.clone(),
    }
}

/// A body that parsed, but is not from this API.
fn foreign_body(missing: &str) -> ModelError {
    ModelError::unavailable(format!(
        "the response has no `{missing}`; do the provider's `api` and `baseUrl` go together?"
    ))
}

fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// The turns in runs, so that the results of one round of calls can go back as one turn.
fn grouped_turns(request: &Request) -> Vec<Vec<&Message>> {
    let turns: Vec<&Message> = request.turns().collect();
    turns.chunk_by(|a, b| a.tool_result.is_some() && b.tool_result.is_some()).map(<[_]>::to_vec).collect()
}
