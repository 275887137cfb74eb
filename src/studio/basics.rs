//! What every part of the studio uses.

use crate::server::Refusal;

pub(super) type Result<T, E = Refusal> = std::result::Result<T, E>;

/// In milliseconds since 1970.
pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Runs work that blocks on a thread of its own, so that replies go on streaming.
pub(super) async fn aside<T: Send + 'static>(work: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let runtime = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    done.map_err(|cause| Refusal::because(cause.to_string()))?
}
