//! How a model is to be asked: with which tools, instructions and parameters.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::OnToolError;
use super::source::{Literal, literal};
use crate::error::BoxError;
use crate::model::{Model, Sampling, ToolChoice};
use crate::tool::{Tool, Toolbox};

/// Asks a model, runs the tools that it calls, and asks again until it answers.
///
/// The default one asks [`Provider::openai`](crate::model::Provider::openai), or in a suite, the suite's model with
/// its parameters and tools. In the user's role it is a simulated user, who sees its own
/// [`instructions`](Self::instructions) and the conversation with the roles turned round.
///
/// ```
/// use promptmgr::engine::{Agent, Llm};
/// use promptmgr::model::ScriptedModel;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Order { id: u32 }
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let model = ScriptedModel::new().call("find_order", serde_json::json!({"id": 7})).say("It has shipped.");
/// let llm = Llm::new(model)
///     .tool("find_order", "Gives an order's state.", async |Order { id }| Ok(format!("order {id}: shipped")))
///     .max_tool_calls(2)
///     .temperature(0.2);
/// let session = Agent::new().user("Where is order 7?").assistant(llm).run().await?;
/// assert_eq!(session.messages().nth(2).unwrap().text(), "order 7: shipped");
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Llm {
    pub(super) model: Option<Arc<dyn Model>>,
    /// Without a model of its own: which of a suite's it asks.
    pub(super) slot: usize,
    pub(super) toolboxes: Vec<Arc<dyn Toolbox>>,
    /// The only tools that it is offered.
    pub(super) only: Option<Vec<String>>,
    pub(super) instructions: Option<Literal>,
    pub(super) tool_choice: Option<ToolChoice>,
    pub(super) parallel_tool_calls: Option<bool>,
    pub(super) output_schema: Option<Arc<Value>>,
    pub(super) params: Arc<Map<String, Value>>,
    pub(super) sampling: Sampling,
    pub(super) max_tool_calls: Option<usize>,
    /// The most times that the model is asked in one step.
    pub(super) max_rounds: Option<usize>,
    pub(super) on_tool_error: Option<OnToolError>,
    /// Set where a suite's tools, and its schema, are not meant for this one.
    pub(super) shuns_suite_tools: bool,
    pub(super) shuns_suite_schema: bool,
    /// What is said for the user, in the request alone, where it would end on the model's own turn.
    pub(super) nudge: Option<&'static str>,
    /// What is wrong with one of its tools.
    pub(super) mistake: Option<String>,
}

impl Llm {
    /// A source that asks this model.
    pub fn new(model: impl Model + 'static) -> Self {
        Self { model: Some(Arc::new(model)), ..Self::default() }
    }

    /// Offers a function as a tool. It is short for [`add_tool`](Self::add_tool) with [`Tool::new`].
    pub fn tool<Args, Out, Work>(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(Args) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema + Send,
        Out: Serialize,
        Work: Future<Output = Result<Out, BoxError>> + Send,
    {
        self.add_tool(Tool::new(name, description, handler))
    }

    /// Offers a tool, in place of any earlier one of its name.
    pub fn add_tool(self, tool: Tool) -> Self {
        match tool.into_toolbox() {
            Ok(toolbox) => self.tools(toolbox),
            Err(mistake) => Self { mistake: Some(mistake), ..self },
        }
    }

    /// Offers all the tools of a toolbox.
    pub fn tools(mut self, toolbox: Arc<dyn Toolbox>) -> Self {
        self.toolboxes.push(toolbox);
        self
    }

    /// Says whether a tool has to be called. `Required` binds the first turn only, or the model
    /// could never answer.
    pub fn tool_choice(self, choice: ToolChoice) -> Self {
        Self { tool_choice: Some(choice), ..self }
    }

    /// Says whether one turn may hold several calls.
    pub fn parallel_tool_calls(self, allowed: bool) -> Self {
        Self { parallel_tool_calls: Some(allowed), ..self }
    }

    /// Limits the tool calls of one step. The default is 8.
    pub fn max_tool_calls(self, limit: usize) -> Self {
        Self { max_tool_calls: Some(limit), ..self }
    }

    /// Says what follows a failed tool call. The default is to tell the model.
    pub fn on_tool_error(self, policy: OnToolError) -> Self {
        Self { on_tool_error: Some(policy), ..self }
    }

    /// Adds a system message that only this source sees. It is expanded like a [`literal`].
    pub fn instructions(self, text: impl AsRef<str>) -> Self {
        Self { instructions: Some(literal(text)), ..self }
    }

    /// Sets [`Sampling::temperature`].
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.sampling.temperature = Some(temperature);
        self
    }

    /// Sets [`Sampling::max_tokens`]. A reply that reaches it is an error.
    pub fn max_tokens(mut self, limit: u32) -> Self {
        self.sampling.max_tokens = Some(limit);
        self
    }

    /// Sets [`Sampling::top_p`].
    pub fn top_p(mut self, share: f64) -> Self {
        self.sampling.top_p = Some(share);
        self
    }

    /// Sets [`Sampling::top_k`].
    pub fn top_k(mut self, number: u32) -> Self {
        self.sampling.top_k = Some(number);
        self
    }

    /// Merges a key into each request's body, as the API spells it.
    pub fn param(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.params).insert(key.into(), value.into());
        self
    }

    pub(crate) fn max_rounds(self, limit: usize) -> Self {
        Self { max_rounds: Some(limit), ..self }
    }

    pub(crate) fn params(self, params: Arc<Map<String, Value>>) -> Self {
        Self { params, ..self }
    }

    /// Has the provider hold the answer to a schema, without checking that it did.
    pub(crate) fn output_schema(self, schema: impl Into<Arc<Value>>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }
}
