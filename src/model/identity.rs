//! Which model is asked, and in which wire format.

use serde::{Deserialize, Serialize};

/// A provider's wire format.
///
/// [`Provider`](super::Provider) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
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

/// How a model is given its tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolMode {
    /// Through the API's own tool calling.
    #[default]
    Native,
    /// Each turn is asked for as JSON that is either a call or the answer.
    Json,
}

/// What tells one model from another, short of its address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ModelIdentity {
    pub(crate) api: Api,
    pub(crate) model: String,
    pub(crate) tool_mode: ToolMode,
}
