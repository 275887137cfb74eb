//! What each model would get. It is read back from the very request that a send would make.

use std::sync::Arc;

use serde::Serialize;

use super::ask::Asking;
use super::assemble::Piece;
use super::graph::Graph;
use super::models::Reached;
use super::names::ModelName;
use super::{Result, Studio};
use crate::model::{Message, Outbox, Role, UnsentRequest};
use crate::server::Refusal;
use crate::text::estimated_tokens;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Preview {
    model: ModelName,
    /// It has one of these two.
    request: Option<ShownRequest>,
    problem: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct ShownRequest {
    messages: Vec<ShownMessage>,
    /// Those that are offered beside the messages.
    tools: Vec<String>,
    is_streamed: bool,
    /// As indented JSON.
    body: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct ShownMessage {
    role: &'static str,
    text: String,
    tokens: u64,
}

impl ShownMessage {
    fn new(message: &Message) -> Self {
        let calls = message.tool_calls.iter().map(|call| format!("calls {} {}", call.name, call.arguments));
        let words = Some(message.text().into_owned()).filter(|text| !text.is_empty());
        let text = words.into_iter().chain(calls).collect::<Vec<_>>().join("\n");
        Self { role: message.role.name(), tokens: estimated_tokens(&text), text }
    }
}

impl Studio {
    /// One for each of the thread's models, for a send of this message.
    pub(super) async fn preview(self: &Arc<Self>, graph: &Graph, message: &str) -> Result<Vec<Preview>> {
        let mut blocks = graph.thread.blocks.clone();
        self.injection(graph, message, graph.has_no_message()).await?.apply(&mut blocks);
        let mut pieces = self.assemble(graph, &blocks)?;
        if !message.trim().is_empty() {
            pieces.push(Piece::new("new".to_owned(), "New message", Role::User, message.to_owned()));
        }
        let mut previews = Vec::new();
        for model in self.chat_models(graph)? {
            previews.push(match self.first_request(graph, &pieces, &model).await {
                Ok(request) => Preview { model, request: Some(request), problem: None },
                Err(refusal) => Preview { model, request: None, problem: Some(refusal.message) },
            });
        }
        Ok(previews)
    }

    async fn first_request(
        self: &Arc<Self>,
        graph: &Graph,
        pieces: &[Piece],
        model: &ModelName,
    ) -> Result<ShownRequest> {
        let (target, endpoint) = self.locate(model)?;
        let outbox = Outbox::default();
        let reached = Reached { target, model: endpoint.connect_to_outbox(outbox.clone()).map_err(Refusal::because)? };
        let asking = Asking { studio: self, graph, pieces, reached, is_a_preview: true, stop: Default::default() };
        // It fails in any case, as its request is not sent.
        let ended = asking.run(drop).await;
        let Some(UnsentRequest { body, messages, tool_names, is_streamed }) = outbox.take() else {
            ended?;
            return Err(Refusal::because("the suite does not get as far as this model without asking another"));
        };
        let messages = messages.iter().map(ShownMessage::new).collect();
        Ok(ShownRequest { messages, tools: tool_names, is_streamed, body: format!("{body:#}") })
    }
}
