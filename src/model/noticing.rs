//! Gathers the notices of many models in one place, so that a command can give each once.

use std::sync::Arc;

use super::{Model, ModelError, Notices, Reply, Request};

impl Notices {
    /// A model whose notices come here, and not to each request's own caller.
    pub(crate) fn collect_from(&self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Noticing { model, notices: self.clone() })
    }
}

struct Noticing {
    model: Arc<dyn Model>,
    notices: Notices,
}

#[async_trait::async_trait]
impl Model for Noticing {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        // A person is following a streamed reply, as in a chat, and should hear of it at once.
        if request.is_streamed() {
            return self.model.complete(request).await;
        }
        self.model.complete(&Request { notices: self.notices.clone(), ..request.clone() }).await
    }
}
