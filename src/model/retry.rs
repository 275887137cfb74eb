//! Tries again after a passing fault.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::{Model, ModelError, Reply, Request};

/// A server that asks for a longer pause is not coming back within this run.
const MAX_HINT: Duration = Duration::from_secs(120);

/// The tries that one request has left.
pub(super) struct Retries(ExponentialBackoff);

impl Retries {
    pub(super) fn new(max_retries: usize) -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(400))
            .with_max_delay(Duration::from_secs(8))
            .with_max_times(max_retries)
            .with_jitter();
        Self(pauses.build())
    }

    /// Says whether the request is worth another try, and if so waits until it is time for that.
    pub(super) async fn wait_after<T>(&mut self, result: &Result<T, ModelError>) -> bool {
        let Err(ModelError::Unavailable { retry_after, .. }) = result else { return false };
        let pause = match (self.0.next(), *retry_after) {
            (Some(pause), None) => pause,
            // Some jitter on top keeps the callers that got the same hint from returning together.
            (Some(pause), Some(hint)) if hint <= MAX_HINT => hint + pause / 4,
            _ => return false,
        };
        tokio::time::sleep(pause).await;
        true
    }
}

pub(super) struct Retrying<M> {
    pub(super) inner: M,
    pub(super) max_retries: usize,
}

#[async_trait::async_trait]
impl<M: Model> Model for Retrying<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut retries = Retries::new(self.max_retries);
        loop {
            let result = self.inner.complete(request).await;
            // Text that has been shown cannot be taken back.
            if request.has_emitted() || !retries.wait_after(&result).await {
                return result;
            }
        }
    }
}
