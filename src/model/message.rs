//! One turn of a conversation, in a form that belongs to no provider.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Api, Usage};
use crate::json;

/// Who speaks.
///
/// [`Message`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The instructions.
    System,
    /// The person, or what stands in for one.
    User,
    /// The model.
    Assistant,
    /// What a tool gave back.
    ToolResult,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::ToolResult => "tool",
        }
    }
}

/// A piece of a message's content.
///
/// ```
/// use promptmgr::model::{Message, Part, Role};
///
/// let image = Part::File { name: "a.png".into(), media_type: "image/png".into(), base64: "iVBORw0KGgo=".into() };
/// assert_eq!(Message::of_parts(Role::User, vec!["What is this?".into(), image]).text(), "What is this?");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Part {
    /// Text.
    Text(String),
    /// An image or a PDF.
    File {
        /// The file's name.
        name: String,
        /// Its type, such as `image/png`.
        media_type: String,
        /// Its bytes, in Base64.
        base64: String,
    },
}

impl<T: Into<String>> From<T> for Part {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

/// A model's request to run a tool.
///
/// [`Toolbox`](crate::tool::Toolbox) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// An object, or, where the model wrote something that is not JSON, that text.
    pub arguments: Value,
}

impl ToolCall {
    /// A call with these arguments.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }
}

/// What came of a [`ToolCall`].
///
/// [`Toolbox`](crate::tool::Toolbox) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// The call that this answers.
    pub call: ToolCall,
    /// The handler's result, or `{"error": …}` where it failed.
    pub value: Value,
    /// The kind of failure, such as `TOOL_TIMEOUT`.
    pub error_code: Option<String>,
    /// What the handler printed. The model never sees it.
    pub logs: String,
    /// How long the handler took.
    pub latency: Duration,
}

/// A model's turn as its API gave it. It is sent back unchanged, since it may carry signatures.
///
/// ```
/// use promptmgr::model::Message;
///
/// /// Gives a model's reasoning, in the shape of Anthropic's API.
/// fn thinking(message: &Message) -> Option<&str> {
///     message.raw.as_ref()?.items.iter().find_map(|block| block["thinking"].as_str())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RawTurn {
    /// The API whose shape the items have.
    pub api: Api,
    /// Output items, content blocks or parts, in order.
    pub items: Vec<Value>,
    /// A hash of what was sent before the turn, where its thinking is valid only after just that.
    #[serde(default, rename = "boundTo", skip_serializing_if = "Option::is_none")]
    pub(crate) bound_to: Option<String>,
}

/// Which model wrote a message, and what that took.
///
/// [`Usage`] has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The model version that the provider says answered.
    pub model: Option<String>,
    /// The tokens that the provider counted.
    pub usage: Usage,
}

/// One turn of a conversation.
///
/// ```
/// use promptmgr::model::{Message, Role};
///
/// let message = Message::new(Role::Assistant, "[1, 2]");
/// assert_eq!(message.text(), "[1, 2]");
/// assert_eq!(message.parse::<Vec<u8>>()?, [1, 2]);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// What is said. A model's reasoning is not part of it.
    #[serde(rename = "content")]
    pub parts: Vec<Part>,
    /// The tools that a model asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// Present where the role is [`Role::ToolResult`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_result: Option<ToolResult>,
    /// The value of a structured reply.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub structured: Option<Value>,
    /// Your own notes on the message. No model sees them.
    #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
    pub attrs: Option<Value>,
    /// Present where a provider sent the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<RawTurn>,
    /// Present where a model wrote the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Message {
    /// A message of plain text.
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self::of_parts(role, vec![Part::Text(text.into())])
    }

    /// A message of text and files.
    pub fn of_parts(role: Role, parts: Vec<Part>) -> Self {
        Self {
            role,
            parts,
            tool_calls: Vec::new(),
            tool_result: None,
            structured: None,
            attrs: None,
            raw: None,
            origin: None,
        }
    }

    /// Its structured value, or else its text as JSON, read into a type.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        self.structured.as_ref().map_or_else(|| serde_json::from_str(&self.text()), T::deserialize)
    }

    /// A tool's result. A string goes to the model as it is, anything else as JSON.
    pub(crate) fn from_tool(result: ToolResult) -> Self {
        let text = json::to_text(&result.value);
        Self { tool_result: Some(result), ..Self::new(Role::ToolResult, text) }
    }

    /// Whether it is the assistant's, and calls no tool.
    pub(crate) fn is_an_answer(&self) -> bool {
        self.role == Role::Assistant && self.tool_calls.is_empty()
    }

    /// The text parts, joined.
    pub fn text(&self) -> Cow<'_, str> {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::File { .. } => None,
        });
        match self.parts.as_slice() {
            [Part::Text(only)] => only.into(),
            _ => texts.collect(),
        }
    }

    /// The turn as `api` gave it, if it came from there.
    pub(super) fn raw_items(&self, api: Api) -> Option<&[Value]> {
        self.raw.as_ref().filter(|raw| raw.api == api).map(|raw| raw.items.as_slice())
    }
}
