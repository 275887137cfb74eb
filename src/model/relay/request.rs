//! A request as an app sent it.

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::json;
use crate::model::{Api, Message, wire};

/// Headers that belong to the app's connection or carry its key, and so are not passed on.
const OWN_HEADERS: [&str; 16] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "proxy-authorization",
    "cookie",
    "host",
    "connection",
    "keep-alive",
    "proxy-connection",
    "te",
    "upgrade",
    "expect",
    "transfer-encoding",
    "content-length",
    "accept-encoding",
];

pub(crate) struct RawRequest {
    pub(in crate::model) method: Method,
    /// The path below the provider's base URL, as in `chat/completions`.
    pub(crate) route: String,
    pub(in crate::model) query: String,
    pub(super) headers: HeaderMap,
    pub(in crate::model) body: Bytes,
    /// The body, where it is JSON.
    pub(in crate::model) json: Option<Value>,
}

/// What a route does, as far as cost and transcripts go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RouteKind {
    /// It gives the next turn of a conversation.
    Conversation(Api),
    Embeddings,
    /// It lists, fetches or counts, and costs nothing.
    Free,
    /// Speech, images and the rest, whose cost is not known.
    Other,
}

impl RouteKind {
    pub(in crate::model) fn of_post(route: &str) -> Self {
        match route.rsplit(['/', ':']).next().unwrap_or_default() {
            "completions" if route.ends_with("chat/completions") => Self::Conversation(Api::OpenAiChat),
            "responses" => Self::Conversation(Api::OpenAiResponses),
            "messages" if route == "messages" => Self::Conversation(Api::Anthropic),
            "generateContent" | "streamGenerateContent" => Self::Conversation(Api::Gemini),
            "embeddings" | "embedContent" | "batchEmbedContents" => Self::Embeddings,
            "count_tokens" | "countTokens" | "input_tokens" | "moderations" => Self::Free,
            _ => Self::Other,
        }
    }
}

impl RawRequest {
    /// `path` is what follows the provider's address. It is refused where it could lead out of that address.
    pub(crate) fn new(method: Method, path: &str, query: &str, mut headers: HeaderMap, body: Bytes) -> Option<Self> {
        let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        if decoded.split(['/', '\\']).any(|step| step == "..") {
            return None;
        }
        // The provider's own address has its version. Some clients add one, and others expect it to be there.
        let mut steps = path.split('/').filter(|step| !step.is_empty()).peekable();
        while steps.next_if(|step| ["v1", "v1beta", "v1alpha"].contains(step)).is_some() {}
        let route = steps.collect::<Vec<_>>().join("/");

        for name in OWN_HEADERS {
            headers.remove(name);
        }
        // Google's clients may send their key here.
        let pairs = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("key="));
        let query = pairs.collect::<Vec<_>>().join("&");
        let json = json::parse_rounding(&body).ok();
        Some(Self { method, route, query, headers, body, json })
    }

    pub(crate) fn kind(&self) -> RouteKind {
        if self.method == Method::POST { RouteKind::of_post(&self.route) } else { RouteKind::Free }
    }

    /// The model that it asks. Gemini has that in the route, and the other APIs in the body.
    pub(crate) fn model(&self) -> &str {
        let in_body = || self.json.as_ref()?["model"].as_str();
        self.model_in_route().map(|(model, _)| model).or_else(in_body).unwrap_or_default()
    }

    /// The model and the action in a route such as `models/gemini:generateContent`.
    fn model_in_route(&self) -> Option<(&str, &str)> {
        self.route.strip_prefix("models/")?.rsplit_once(':')
    }

    pub(crate) fn set_model(&mut self, model: &str) {
        if let Some((_, action)) = self.model_in_route() {
            self.route = format!("models/{}:{action}", model.strip_prefix("models/").unwrap_or(model));
        } else if let Some(Value::Object(body)) = &mut self.json {
            body.insert("model".to_owned(), model.into());
            self.body = serde_json::json!(body).to_string().into();
        }
    }

    /// The conversation that it holds, or the texts that it wants vectors for.
    pub(crate) fn messages(&self) -> Vec<Message> {
        match (self.kind(), &self.json) {
            (RouteKind::Conversation(api), Some(body)) => wire::overheard::messages(api, body),
            (RouteKind::Embeddings, Some(body)) => wire::overheard::texts_to_embed(body),
            _ => Vec::new(),
        }
    }

    /// Whether a second request is another try of this one.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.route == other.route && self.body == other.body
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn post(path: &str, query: &str, body: &'static str) -> Option<RawRequest> {
        RawRequest::new(Method::POST, path, query, HeaderMap::new(), body.into())
    }

    #[test]
    fn a_route_is_found_with_or_without_its_version() {
        for path in ["/messages", "/v1/messages", "/v1/v1/messages", "//v1/messages/"] {
            assert_eq!(post(path, "", "{}").unwrap().kind(), RouteKind::Conversation(Api::Anthropic), "{path}");
        }
        assert_eq!(post("/v1/threads/t/messages", "", "{}").unwrap().kind(), RouteKind::Other);
        assert_eq!(post("/v1/messages/count_tokens", "", "{}").unwrap().kind(), RouteKind::Free);
    }

    #[test]
    fn the_model_is_swapped_where_each_api_has_it() {
        let mut gemini = post("/v1beta/models/a:streamGenerateContent", "key=k&alt=sse", "{}").unwrap();
        gemini.set_model("b");
        assert_eq!((gemini.route.as_str(), gemini.query.as_str()), ("models/b:streamGenerateContent", "alt=sse"));
        let mut chat = post("/v1/chat/completions", "", r#"{"model": "a", "n": 1}"#).unwrap();
        chat.set_model("b");
        assert_eq!((chat.model(), &chat.body[..]), ("b", &br#"{"model":"b","n":1}"#[..]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_route_leads_out_of_the_providers_address(path in r"(/|\\|\.|%2e|%2E|%2f|v1|a){0,8}") {
            if let Some(request) = post(&path, "", "") {
                let mut url = reqwest::Url::parse("http://provider.invalid/team/v1").unwrap();
                url.set_path(&format!("/team/v1/{}", request.route));
                prop_assert!(url.path().starts_with("/team/v1/"), "{url}");
            }
        }
    }
}
