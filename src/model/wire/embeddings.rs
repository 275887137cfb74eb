//! The embedding routes of OpenAI's APIs and of Gemini.

use serde_json::{Value, json};

use super::fields::{Body, items_of, object, tokens};
use super::turn::Turn;
use crate::model::{Api, ModelError, Request, Usage};

/// The path below the base URL, and the body.
pub(in crate::model) fn encode(api: Api, model: &str, request: &Request) -> Result<(String, Body), ModelError> {
    let texts = request.turns().map(|turn| turn.text());
    match api {
        Api::OpenAiResponses | Api::OpenAiChat => {
            Ok(("embeddings".to_owned(), object([("model", model.into()), ("input", texts.collect())])))
        }
        Api::Gemini => {
            let model = format!("models/{}", model.strip_prefix("models/").unwrap_or(model));
            let requests = texts.map(|text| json!({"model": model, "content": {"parts": [{"text": text}]}})).collect();
            Ok((format!("{model}:batchEmbedContents"), object([("requests", requests)])))
        }
        Api::Anthropic => Err(ModelError::Setup("Anthropic's API has no embeddings".to_owned())),
    }
}

pub(in crate::model) fn decode(body: &Value) -> Turn {
    let mut data: Vec<&Value> = items_of(&body["data"]).iter().collect();
    data.sort_by_key(|item| item["index"].as_u64());
    let of_gemini = items_of(&body["embeddings"]).iter().map(|item| &item["values"]);
    let vectors: Vec<&Value> = data.into_iter().map(|item| &item["embedding"]).chain(of_gemini).collect();
    Turn { text: json!(vectors).to_string(), usage: usage(body), ..Turn::default() }
}

pub(in crate::model) fn usage(body: &Value) -> Usage {
    let input = tokens(&body["usage"]["prompt_tokens"]).max(tokens(&body["usageMetadata"]["promptTokenCount"]));
    Usage::new(input, 0)
}
