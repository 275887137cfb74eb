//! A [`Request`] and its [`Reply`] as the store keeps them.
//!
//! The form belongs to no API, so that a recording outlives changes to how requests are put on the wire.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::exchange::{Difference, Exchange};
use crate::json;
use crate::model::{
    Message, ModelIdentity, Origin, Part, RawTurn, Reply, Request, Role, Sampling, Stop, ToolCall, ToolChoice, ToolSpec,
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordedMessage {
    role: Role,
    content: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredRequest {
    #[serde(flatten)]
    identity: ModelIdentity,
    messages: Vec<RecordedMessage>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    tools: Arc<[ToolSpec]>,
    tool_choice: ToolChoice,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parallel_tool_calls: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    output_schema: Option<Arc<Value>>,
    params: Arc<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Sampling::is_unset")]
    sampling: Sampling,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    branch: Vec<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    embeds: bool,
}

impl StoredRequest {
    pub(super) fn new(identity: &ModelIdentity, request: &Request) -> Self {
        // Git rewrites line endings on Windows, which must not make a prompt a different one.
        let part = |part: &Part| match part {
            Part::Text(text) => Part::Text(text.replace("\r\n", "\n")),
            // A hash tells files apart as well, and keeps a recording readable.
            Part::File { name, media_type, base64 } => Part::File {
                name: name.clone(),
                media_type: media_type.clone(),
                base64: format!("hash:{:016x}", json::digest(base64)),
            },
        };
        let message = |message: &Arc<Message>| RecordedMessage {
            role: message.role,
            content: message.parts.iter().map(part).collect(),
            tool_calls: message.tool_calls.clone(),
        };
        let mut params = Map::clone(&request.params);
        params.sort_keys();
        Self {
            identity: identity.clone(),
            messages: request.messages.iter().map(message).collect(),
            tools: Arc::clone(&request.tools),
            tool_choice: request.tool_choice,
            parallel_tool_calls: request.parallel_tool_calls,
            output_schema: request.output_schema.clone(),
            params: Arc::new(params),
            sampling: request.sampling,
            branch: request.branch.clone(),
            embeds: request.embeds,
        }
    }

    /// How many messages the two requests start with alike.
    fn shared_messages(&self, other: &Self) -> usize {
        self.messages.iter().zip(&other.messages).take_while(|(own, other)| own == other).count()
    }

    /// The name and the text of each part that may differ, with the message at this index.
    fn parts(&self, message_index: usize) -> [(String, String); 5] {
        let (message_name, message) = match self.messages.get(message_index) {
            Some(message) => (format!("message {} ({})", message_index + 1, message.role.name()), describe(message)),
            None => ("a message".to_owned(), "(none)".to_owned()),
        };
        let mut parameters = json!(self.params).to_string();
        if !self.sampling.is_unset() {
            parameters += &json!(self.sampling).to_string();
        }
        [
            ("the model".to_owned(), json!(self.identity).to_string()),
            (message_name, message),
            ("the tools".to_owned(), json!([self.tools, self.tool_choice, self.parallel_tool_calls]).to_string()),
            ("the output's schema".to_owned(), json!(self.output_schema).to_string()),
            ("the parameters".to_owned(), parameters),
        ]
    }
}

impl Exchange for StoredRequest {
    type Reply = StoredReply;

    /// A parallel step goes on without a source that failed.
    fn outlives_an_outage(&self) -> bool {
        !self.branch.is_empty()
    }

    fn closeness(&self, recorded: &Self) -> impl Ord {
        let is_as_long = recorded.messages.len() == self.messages.len();
        (recorded.identity == self.identity, self.shared_messages(recorded), is_as_long)
    }

    fn first_difference(&self, recorded: &Self) -> Option<Difference> {
        let index = self.shared_messages(recorded);
        let pairs = self.parts(index).into_iter().zip(recorded.parts(index));
        let mut parts = pairs.map(|((part, now), (_, recorded))| Difference { part, recorded, now });
        parts.find(|part| part.recorded != part.now)
    }
}

fn describe(message: &RecordedMessage) -> String {
    match (message.content.as_slice(), message.tool_calls.as_slice()) {
        ([Part::Text(text)], []) => text.clone(),
        whole => serde_json::to_string(&whole).unwrap_or_default(),
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredReply {
    content: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stop: Option<Stop>,
    origin: Option<Origin>,
    raw: Option<RawTurn>,
}

impl From<Reply> for StoredReply {
    fn from(Reply { message, stop, .. }: Reply) -> Self {
        let Message { parts, tool_calls, origin, raw, .. } = message;
        Self { content: parts, tool_calls, stop, origin, raw }
    }
}

impl From<StoredReply> for Reply {
    fn from(StoredReply { content, tool_calls, stop, origin, raw }: StoredReply) -> Self {
        let message = Message { tool_calls, raw, origin, ..Message::of_parts(Role::Assistant, content) };
        Self { stop, ..message.into() }
    }
}
