//! A model as a source of messages, and the tool loop.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value, json};

use super::{AgentError, Cause, Session, Source};
use crate::model::{Message, Model, Request, Role, ToolCall, ToolChoice, ToolResult};
use crate::tool::{ToolError, ToolOutput, Toolbox};

/// What follows a failed tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OnToolError {
    /// The step fails.
    Fail,
    /// The model gets `{"error": …}` as the result, and goes on.
    TellModel,
}

/// A session after one model call and the tool calls that it asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// The session, with the model's message and each tool's result.
    pub session: Session,
    /// How many tools were called. None means that the model has answered.
    pub tool_calls: usize,
}

/// Asks a model, runs the tools that it calls, and asks again until it answers.
#[derive(Clone)]
#[must_use]
pub struct Llm {
    model: Arc<dyn Model>,
    toolbox: Option<Arc<dyn Toolbox>>,
    /// Every request, but for its messages.
    template: Request,
    max_tool_calls: usize,
    on_tool_error: OnToolError,
}

impl Llm {
    /// A source that asks `model`, with no tools.
    pub fn new(model: Arc<dyn Model>) -> Self {
        Self {
            model,
            toolbox: None,
            template: Request::default(),
            max_tool_calls: 8,
            on_tool_error: OnToolError::TellModel,
        }
    }

    /// Offers these tools.
    pub fn tools(mut self, toolbox: Arc<dyn Toolbox>) -> Self {
        self.template.tools = Arc::clone(toolbox.catalog().specs());
        self.toolbox = Some(toolbox);
        self
    }

    /// Says whether a tool has to be called. `Required` binds the first turn only, or the model
    /// could never answer.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.template.tool_choice = choice;
        self
    }

    /// Says whether one turn may hold several calls.
    pub fn parallel_tool_calls(mut self, allowed: bool) -> Self {
        self.template.parallel_tool_calls = Some(allowed);
        self
    }

    /// Has the provider hold the answer to a JSON Schema.
    pub fn output_schema(mut self, schema: impl Into<Arc<Value>>) -> Self {
        self.template.output_schema = Some(schema.into());
        self
    }

    /// Merges these keys into each request's body.
    pub fn params(mut self, params: impl Into<Arc<Map<String, Value>>>) -> Self {
        self.template.params = params.into();
        self
    }

    /// Limits the tool calls of one step. The default is 8.
    pub fn max_tool_calls(mut self, limit: usize) -> Self {
        self.max_tool_calls = limit;
        self
    }

    /// Says what follows a failed tool call. The default is to tell the model.
    pub fn on_tool_error(mut self, policy: OnToolError) -> Self {
        self.on_tool_error = policy;
        self
    }

    /// Runs a single turn: one model call, then the tools that it asks for. `calls_so_far` counts
    /// against the limit.
    pub async fn turn(&self, session: Session, calls_so_far: usize) -> Result<Turn, AgentError> {
        let mut request = Request { messages: session.shared_messages(), ..self.template.clone() };
        if calls_so_far > 0 && request.tool_choice == ToolChoice::Required {
            request.tool_choice = ToolChoice::Auto;
        }
        let reply = match self.model.complete(&request).await {
            Ok(reply) => reply,
            Err(error) => return Err(AgentError::new(error, session)),
        };
        let calls = reply.message.tool_calls.clone();
        let tool_calls = calls.len();
        let mut session = session.add_message(reply.message);
        if let Some(stop) = reply.stop {
            return Err(AgentError::new(stop, session));
        }
        if calls_so_far.saturating_add(tool_calls) > self.max_tool_calls {
            return Err(AgentError::new(Cause::TooManyToolCalls(self.max_tool_calls), session));
        }
        // One at a time, so that handlers with state see the calls in the model's order.
        for call in calls {
            let (result, error) = self.run_tool(call).await;
            session = session.add_message(Message::from_tool(result));
            if let (Some(error), OnToolError::Fail) = (error, self.on_tool_error) {
                return Err(AgentError::new(error, session));
            }
        }
        Ok(Turn { session, tool_calls })
    }

    async fn run_tool(&self, call: ToolCall) -> (ToolResult, Option<ToolError>) {
        let began = Instant::now();
        let admitted = match &self.toolbox {
            Some(toolbox) => toolbox.catalog().admit(&call).map(|()| toolbox),
            None => Err(ToolError::not_found(&call.name)),
        };
        let ToolOutput { result, logs } = match admitted {
            Ok(toolbox) => toolbox.call(&call).await,
            Err(error) => Err(error).into(),
        };
        let (value, error) = match result {
            Ok(value) => (value, None),
            Err(error) => (json!({ "error": error.message }), Some(error)),
        };
        let error_code = error.as_ref().map(|error| error.kind.code());
        (ToolResult { call, value, error_code, logs, latency: began.elapsed() }, error)
    }
}

#[async_trait::async_trait]
impl Source for Llm {
    /// A model always speaks as the assistant.
    async fn extend(&self, mut session: Session, _role: Role) -> Result<Session, AgentError> {
        let mut calls_so_far = 0;
        loop {
            let turn = self.turn(session, calls_so_far).await?;
            if turn.tool_calls == 0 {
                return Ok(turn.session);
            }
            calls_so_far += turn.tool_calls;
            session = turn.session;
        }
    }
}
