//! Shows a request as it would go on the wire, and sends nothing.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::adapting::Adapting;
use super::{Message, Model, ModelError, Reply, Request, wire};
use crate::lock::lock;

pub(crate) struct UnsentRequest {
    pub(crate) body: Value,
    /// The conversation, read back from the body.
    pub(crate) messages: Vec<Message>,
    /// The tools that the body offers in the API's own way.
    pub(crate) tool_names: Vec<String>,
    pub(crate) is_streamed: bool,
}

/// Holds the first request that its model was asked.
#[derive(Clone, Default)]
pub(crate) struct Outbox(Arc<Mutex<Option<UnsentRequest>>>);

impl Outbox {
    pub(crate) fn take(&self) -> Option<UnsentRequest> {
        lock(&self.0).take()
    }
}

/// Takes the place of the network, below everything that changes a request.
pub(super) struct Unsent {
    pub(super) writer: Adapting,
    pub(super) outbox: Outbox,
}

#[async_trait::async_trait]
impl Model for Unsent {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let body = Value::from(self.writer.prepare(request).body);
        let unsent = UnsentRequest {
            messages: wire::overheard::messages(self.writer.http.api, &body),
            tool_names: request.tools.iter().map(|tool| tool.name.clone()).collect(),
            is_streamed: request.is_streamed(),
            body,
        };
        lock(&self.outbox.0).get_or_insert(unsent);
        Err(ModelError::Setup("a preview sends nothing".to_owned()))
    }
}
