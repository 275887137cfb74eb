//! Keeps a bounded number of samples in flight.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::Control;
use crate::error::{Error, Result};

/// Runs the jobs, at most `limit()` at once, and takes each from the iterator only when it can start.
///
/// After an error no more are started, but those in flight are finished, since they are paid for.
pub(crate) async fn schedule(
    mut jobs: impl Iterator<Item = impl Future<Output = Result<()>>>,
    limit: impl Fn() -> usize,
    control: &Control,
) -> Result<()> {
    let work = async {
        let mut running = FuturesUnordered::new();
        let mut result = Ok(());
        loop {
            let room = if result.is_ok() { limit().saturating_sub(running.len()) } else { 0 };
            running.extend(jobs.by_ref().take(room));
            match running.next().await {
                Some(finished) => result = result.and(finished),
                None => return result,
            }
            // Replayed samples never wait, and would keep a signal from being noticed.
            tokio::task::coop::consume_budget().await;
        }
    };
    let finished = control.cancel.run_until_cancelled(work).await;
    finished.unwrap_or_else(|| Err(Error::interrupted()))
}
