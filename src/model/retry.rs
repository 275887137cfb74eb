//! Tries again after a passing fault.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::{Model, ModelError, Reply, Request};

/// A server that asks for a longer pause is not coming back within this run.
const MAX_HINT: Duration = Duration::from_secs(120);

pub(super) struct Retrying<M> {
    pub(super) inner: M,
    pub(super) max_retries: usize,
}

#[async_trait::async_trait]
impl<M: Model> Model for Retrying<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(400))
            .with_max_delay(Duration::from_secs(8))
            .with_max_times(self.max_retries)
            .with_jitter()
            .build();
        loop {
            let result = self.inner.complete(request).await;
            let Err(ModelError::Unavailable { retry_after, .. }) = &result else { return result };
            // Text that has been shown cannot be taken back.
            if request.has_emitted() {
                return result;
            }
            let pause = match (pauses.next(), *retry_after) {
                (Some(pause), None) => pause,
                // Some jitter on top keeps the callers that got the same hint from returning together.
                (Some(pause), Some(hint)) if hint <= MAX_HINT => hint + pause / 4,
                _ => return result,
            };
            tokio::time::sleep(pause).await;
        }
    }
}
