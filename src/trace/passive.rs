//! Traces a model's replies without changing what it is asked.

use std::sync::Arc;

use super::{Client, Subject, TraceError, extract, submitted};
use crate::model::{Model, ModelError, Reply, Request};

const ENTITY_ID: &str = "entity_id";

/// Wraps a model, so that each of its replies becomes a sealed trace. A failure to trace only prints a warning.
///
/// A parameter `entity_id` names what a call is about, and is not sent on. The default is `auto_<workflow_id>`.
///
/// ```
/// use promptmgr::engine::{Agent, Llm};
/// use promptmgr::model::ScriptedModel;
/// use promptmgr::trace::{Client, ConsoleSink, instrument};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let model = instrument(ScriptedModel::new().say("- Low risk\n\nApproved."), Client::with_sink(ConsoleSink::new()), "claims");
/// Agent::new().user("Pay claim C-17?").assistant(Llm::new(model).param("entity_id", "C-17")).run().await?;
/// # Ok(()) }
/// ```
pub fn instrument<M: Model>(model: M, client: Client, workflow_id: impl Into<String>) -> Instrumented<M> {
    Instrumented { model, client, workflow_id: workflow_id.into() }
}

/// A model whose replies are traced. [`instrument`] makes one.
#[derive(Clone)]
pub struct Instrumented<M> {
    model: M,
    client: Client,
    workflow_id: String,
}

#[async_trait::async_trait]
impl<M: Model> Model for Instrumented<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut request = request.clone();
        let entity = Arc::make_mut(&mut request.params).shift_remove(ENTITY_ID);
        let reply = self.model.complete(&request).await?;
        if !request.embeds {
            let entity = entity.map_or_else(|| format!("auto_{}", self.workflow_id), |id| crate::json::to_text(&id));
            self.record(&reply, entity).await.err().iter().for_each(TraceError::warn);
        }
        Ok(reply)
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        self.model.embed(texts).await
    }
}

impl<M> Instrumented<M> {
    /// The whole trace goes to the sink in one batch.
    async fn record(&self, Reply { message, stop, .. }: &Reply, entity_id: String) -> Result<(), TraceError> {
        let agent_id = message.origin.as_ref().and_then(|origin| origin.model.as_deref()).unwrap_or(&self.workflow_id);
        let mut trace = self.client.draft(Subject::new(agent_id, &self.workflow_id, "decision", entity_id));
        let text = submitted(message.tool_calls.iter()).unwrap_or_else(|| message.text().into());
        let mut reasoning = extract(&text);
        let decision = reasoning.decision.take();
        trace.queue_reasoning(reasoning, "");
        match stop {
            // The last words of a reply that was cut off are no decision.
            Some(stop) => {
                trace
                    .write(super::Change::Aborted(super::Abort { reason: Some(stop.to_string()), reply: Some(text) }))
                    .await
            }
            None => trace.conclude(decision, Some(text)).await.map(drop),
        }
    }
}
