//! A model for unit tests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

use super::{Message, Model, ModelError, Reply, Request, Role, ToolCall};
use crate::lock::lock;

/// Gives the replies that it was handed, in order, and keeps the requests. Clones share both.
///
/// ```
/// use promptmgr::engine::{Agent, Llm};
/// use promptmgr::model::ScriptedModel;
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let model = ScriptedModel::new().say("Paris");
/// let session = Agent::new().user("The capital of France?").assistant(Llm::new(model.clone())).run().await?;
/// assert_eq!(session.last_text(), "Paris");
/// assert_eq!(model.requests()[0].messages[0].text(), "The capital of France?");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    replies: VecDeque<Result<Reply, ModelError>>,
    requests: Vec<Request>,
}

impl ScriptedModel {
    /// A model with no replies yet. Asked for more than it has, it fails with [`ModelError::Setup`].
    pub fn new() -> Self {
        Self::default()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        lock(&self.0)
    }

    /// Adds any reply or fault.
    pub fn reply(self, reply: Result<Reply, ModelError>) -> Self {
        self.script().replies.push_back(reply);
        self
    }

    /// Adds an answer.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.reply(Ok(Message::new(Role::Assistant, text).into()))
    }

    /// Adds a turn that calls a tool.
    pub fn call(self, tool: impl Into<String>, arguments: Value) -> Self {
        let id = format!("call_{}", self.script().replies.len() + 1);
        let tool_calls = vec![ToolCall::new(id, tool, arguments)];
        self.reply(Ok(Message { tool_calls, ..Message::of_parts(Role::Assistant, Vec::new()) }.into()))
    }

    /// What it has been asked, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }
}

#[async_trait::async_trait]
impl Model for ScriptedModel {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut script = self.script();
        script.requests.push(Request { listener: None, ..request.clone() });
        let number = script.requests.len();
        let spent = || Err(ModelError::Setup(format!("the script has no reply for request {number}")));
        script.replies.pop_front().unwrap_or_else(spent)
    }
}
