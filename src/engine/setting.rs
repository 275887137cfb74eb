//! What a caller sets up around an agent before it runs.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Console;
use crate::model::{Model, Part, ToolChoice};
use crate::tool::Toolbox;

/// What a suite or a chat sets up around an agent.
#[derive(Default)]
pub(crate) struct Setting {
    /// The suite's own, and then those that its flow names.
    pub(crate) models: Vec<SuiteModel>,
    pub(crate) tools: Option<Arc<dyn Toolbox>>,
    pub(crate) output_schema: Option<Arc<Value>>,
    pub(crate) max_tool_calls: Option<usize>,
    pub(crate) on_tool_error: Option<OnToolError>,
    /// Ends the whole run at a model's first calls to tools, which are not run.
    pub(crate) stops_at_tool_call: bool,
    pub(crate) unwrap_json: bool,
    /// For `random` sources that have none of their own.
    pub(crate) seed: Option<u64>,
    pub(crate) limits: Option<Limits>,
    pub(crate) console: Option<Arc<dyn Console>>,
    /// The files that go with the user's first message.
    pub(crate) attachments: Vec<Part>,
}

pub(crate) struct SuiteModel {
    pub(crate) model: Arc<dyn Model>,
    pub(crate) params: Arc<Map<String, Value>>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) parallel_tool_calls: Option<bool>,
}

/// Bounds on a whole run, since those of nested loops multiply.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) steps: usize,
    pub(crate) calls: usize,
    pub(crate) tool_calls: usize,
    /// Of all expanded text together.
    pub(crate) bytes: usize,
}

/// What follows a failed tool call. [`Llm::on_tool_error`](super::Llm::on_tool_error) chooses.
///
/// ```
/// use promptmgr::engine::{Agent, Cause, Llm, OnToolError};
/// use promptmgr::model::ScriptedModel;
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let llm = Llm::new(ScriptedModel::new().call("unknown", serde_json::json!({}))).on_tool_error(OnToolError::Fail);
/// assert!(matches!(Agent::new().assistant(llm).run().await.unwrap_err().cause, Cause::Tool(_)));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OnToolError {
    /// The step fails.
    Fail,
    /// The model gets `{"error": …}` as the result, and goes on.
    TellModel,
}
