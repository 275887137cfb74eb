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
