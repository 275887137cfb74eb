//! Makes each call in its turn, and again after a passing fault.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::time::Instant;

use super::pace::PATIENCE;
use super::{Model, ModelError, Pace, Reply, Request};

/// The tries that one request has left.
pub(super) struct Retries {
    pauses: ExponentialBackoff,
    are_allowed: bool,
}

impl Retries {
    pub(super) fn new(max_retries: usize) -> Self {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(400))
            .with_max_delay(Duration::from_secs(8))
            .with_max_times(max_retries)
            .with_jitter();
        Self { pauses: pauses.build(), are_allowed: max_retries > 0 }
    }

    /// Says whether a request that the pace admits is worth another try, and if so waits until it may queue for that.
    pub(super) async fn wait_after<T>(&mut self, result: &Result<T, ModelError>) -> bool {
        let Err(ModelError::Unavailable { retry_after, throttled, .. }) = result else { return false };
        if retry_after.is_some_and(|hint| hint > PATIENCE) {
            return false;
        }
        // A rate limit is no fault of this request, so it spends no try. The pace does the waiting, for all of them.
        if *throttled {
            return self.are_allowed;
        }
        let Some(pause) = self.pauses.next() else { return false };
        // Some jitter on top keeps the callers that got the same hint from returning together.
        tokio::time::sleep(retry_after.map_or(pause, |hint| hint + pause / 4)).await;
        true
    }
}

pub(super) struct Retrying<M> {
    pub(super) inner: M,
    pub(super) pace: Arc<Pace>,
    pub(super) max_retries: usize,
}

#[async_trait::async_trait]
impl<M: Model> Model for Retrying<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut retries = Retries::new(self.max_retries);
        let mut held_back = Duration::ZERO;
        loop {
            let queued_at = Instant::now();
            let admission = self.pace.admit(|| request.estimated_tokens()).await;
            let mut waited = queued_at.elapsed();
            let mut result = self.inner.complete(request).await;
            admission.end(&mut result, |reply| reply.usage().total_tokens);
            if matches!(result, Err(ModelError::Unavailable { throttled: true, .. })) {
                waited = queued_at.elapsed();
            }
            held_back += waited;
            // Text that has been shown cannot be taken back.
            if request.has_emitted() || !retries.wait_after(&result).await {
                return result.map(|reply| reply.after_waiting(held_back));
            }
        }
    }
}
