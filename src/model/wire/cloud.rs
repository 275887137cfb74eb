//! The clouds that serve a vendor's wire format in ways of their own. Each is known by its address.

use reqwest::Url;

use super::fields::{Body, is_azure};
use crate::model::Api;

/// Vertex AI wants the version of Anthropic's API in the body, and under a name of its own.
const ANTHROPIC_VERSION_AT_VERTEX: &str = "vertex-2023-10-16";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::model) enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

impl Cloud {
    pub(in crate::model) fn at(base_url: &Url) -> Option<Self> {
        let path = base_url.path().trim_end_matches('/');
        // The path tells more than the host does, since a company may reach Vertex AI through its own gateway.
        if path.ends_with("/publishers/google") || path.ends_with("/publishers/anthropic") {
            Some(Self::Vertex)
        } else if base_url.host_str().is_some_and(|host| host.starts_with("bedrock-mantle.")) {
            Some(Self::Bedrock)
        } else {
            is_azure(base_url).then_some(Self::Azure)
        }
    }
}

/// Where the address is that of Claude at Vertex AI, makes the body fit it, and gives the route that takes it.
pub(in crate::model) fn reroute_for_vertex(api: Api, base_url: &Url, body: &mut Body) -> Option<String> {
    if !is_claude_at_vertex(api, base_url) {
        return None;
    }
    let model = body.shift_remove("model")?;
    body.entry("anthropic_version").or_insert_with(|| ANTHROPIC_VERSION_AT_VERTEX.into());
    let is_streamed = body.get("stream").is_some_and(|stream| *stream == true);
    let action = if is_streamed { "streamRawPredict" } else { "rawPredict" };
    // An app chooses its model's name, which must not lead out of the provider's address.
    Some(format!("models/{}:{action}", model.as_str()?.replace('/', "%2F").replace('\\', "%5C")))
}

pub(in crate::model) fn is_claude_at_vertex(api: Api, base_url: &Url) -> bool {
    api == Api::Anthropic && Cloud::at(base_url) == Some(Cloud::Vertex)
}

/// Whether what `apiKeyCommand` prints goes where the API has its key. Anywhere else it is a bearer token.
pub(in crate::model) fn takes_no_bearer_token(api: Api, base_url: &Url) -> bool {
    api == Api::Gemini && Cloud::at(base_url).is_none()
}
