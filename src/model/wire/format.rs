//! What each wire API has to say of itself.

use serde_json::Value;

use super::fields::{Body, is_azure};
use super::stream::Assembly;
use super::turn::Turn;
use crate::json;
use crate::model::{ModelError, Request, Sampling};

pub(in crate::model) trait Wire: Send + Sync {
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

    /// What in this schema keeps the API from holding an answer to it, if anything.
    fn obstacle_in(&self, _output_schema: &Value) -> Option<&'static str> {
        None
    }

    /// Where thinking is bound to what precedes it: drops what is stale from the finished body, and gives a hash
    /// of the rest, to which the reply's thinking will be bound.
    fn bind_thinking(&self, _body: &mut Body, _request: &Request) -> Option<String> {
        None
    }

    /// Where the API caches only what it is asked to: puts the request's marks in the finished body.
    fn add_cache_marks(&self, _body: &mut Body, _request: &Request) {}

    /// Turns a request into one for server-sent events.
    fn ask_for_stream(&self, _url: &mut reqwest::Url, body: &mut Body) {
        body.insert("stream".to_owned(), true.into());
    }

    /// What puts those events together again.
    fn assembly(&self) -> Box<dyn Assembly>;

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
