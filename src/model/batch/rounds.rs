//! Sends what waits in the room as batches, and hands their replies back, round after round.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use indexmap::IndexMap;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::courier::{BatchError, Courier, Item, Results};
use super::room::{Waiting, WaitingRoom};
use crate::error::Problem;
use crate::model::ModelError;

/// A batch is looked at after a quarter of the time that it has taken so far, within these bounds.
const MIN_POLL_PAUSE: Duration = Duration::from_millis(100);
const MAX_POLL_PAUSE: Duration = Duration::from_secs(60);

/// How long a stop waits for the id of a batch that is being started, which will be paid for.
const GRACE_FOR_A_START: Duration = Duration::from_secs(20);

/// The fewest that any vendor allows is 50,000.
const MAX_REQUESTS: usize = 50_000;

/// About what an API wraps around each request.
const BYTES_AROUND_AN_ITEM: usize = 100;

pub(crate) struct Rounds<'a> {
    room: &'a WaitingRoom,
    announce: &'a (dyn Fn(AwaitedBatch) + Sync),
    /// The results of the batches that an earlier try of the run started, until their samples come for them.
    collected: HashMap<Arc<str>, Results>,
    /// The requests that have been looked for among those. One that comes again needs a new batch.
    looked_up: HashSet<String>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AwaitedBatch<'a> {
    pub(crate) id: &'a str,
    /// Missing where an earlier try of the run started it.
    pub(crate) requests: Option<usize>,
}

/// Why no further round can be made.
pub(crate) enum RoundError {
    Provider(ModelError),
    Ledger(Problem),
}

/// A batch at the provider, and the requests that wait for it.
struct Running {
    id: Arc<str>,
    courier: Arc<dyn Courier>,
    is_earlier: bool,
    requests: Vec<Waiting>,
}

impl<'a> Rounds<'a> {
    pub(crate) fn new(room: &'a WaitingRoom, announce: &'a (dyn Fn(AwaitedBatch) + Sync)) -> Self {
        Self { room, announce, collected: HashMap::new(), looked_up: HashSet::new() }
    }

    /// Goes on until it is stopped.
    pub(crate) async fn serve(mut self, stop: &CancellationToken) -> Result<(), RoundError> {
        while let Some(requests) = stop.run_until_cancelled(self.room.next_round()).await {
            let (mut running, unsent) = self.find_earlier_batches(requests);
            for (courier, requests) in split_into_batches(unsent) {
                if stop.is_cancelled() {
                    return Ok(());
                }
                let out_of_grace = async {
                    stop.cancelled().await;
                    tokio::time::sleep(GRACE_FOR_A_START).await;
                };
                tokio::select! {
                    started = self.start(courier, requests) => running.push(started?),
                    () = out_of_grace => return Ok(()),
                }
            }
            let to_fetch = running.iter().filter(|batch| !self.collected.contains_key(&batch.id));
            let fetching = try_join_all(to_fetch.map(|batch| self.fetch(batch)));
            let Some(fetched) = stop.run_until_cancelled(fetching).await else { break };
            self.collected.extend(fetched.map_err(RoundError::Provider)?);
            for batch in running {
                self.hand_back(batch);
            }
        }
        Ok(())
    }

    /// The batches that already hold some of these requests, and the requests that none holds.
    fn find_earlier_batches(&mut self, requests: Vec<Waiting>) -> (Vec<Running>, Vec<Waiting>) {
        let mut batches: IndexMap<Arc<str>, Running> = IndexMap::new();
        let mut unsent = Vec::new();
        for waiting in requests.into_iter().filter(|waiting| !waiting.reply_to.is_closed()) {
            match self.room.ledger.earlier_batch_of(&waiting.item.id) {
                Some(id) if self.looked_up.insert(waiting.item.id.clone()) => {
                    let courier = Arc::clone(&waiting.courier);
                    let batch = Running { id: Arc::clone(id), courier, is_earlier: true, requests: Vec::new() };
                    batches.entry(Arc::clone(id)).or_insert(batch).requests.push(waiting);
                }
                _ => unsent.push(waiting),
            }
        }
        (batches.into_values().collect(), unsent)
    }

    async fn start(&self, courier: Arc<dyn Courier>, requests: Vec<Waiting>) -> Result<Running, RoundError> {
        let items: Vec<&Item> = requests.iter().map(|waiting| &waiting.item).collect();
        let id = courier.submit(&items).await.map_err(|error| RoundError::Provider(error.into()))?;
        self.room.ledger.note(&id, items.iter().map(|item| item.id.clone()).collect()).map_err(RoundError::Ledger)?;
        (self.announce)(AwaitedBatch { id: &id, requests: Some(items.len()) });
        Ok(Running { id: id.into(), courier, is_earlier: false, requests })
    }

    async fn fetch(&self, batch: &Running) -> Result<(Arc<str>, Results), ModelError> {
        if batch.is_earlier {
            (self.announce)(AwaitedBatch { id: &batch.id, requests: None });
        }
        let began = Instant::now();
        let results = loop {
            match batch.courier.poll(&batch.id).await {
                Ok(Some(results)) => break results,
                Ok(None) => tokio::time::sleep((began.elapsed() / 4).clamp(MIN_POLL_PAUSE, MAX_POLL_PAUSE)).await,
                Err(BatchError::NotFound(_)) if batch.is_earlier => {
                    break Results::none_since("the provider no longer has the batch");
                }
                Err(error) => return Err(error.into()),
            }
        };
        Ok((Arc::clone(&batch.id), results))
    }

    fn hand_back(&mut self, batch: Running) {
        let Some(results) = self.collected.get_mut(&batch.id) else { return };
        for waiting in batch.requests {
            let outcome = results.by_id.remove(&waiting.item.id).unwrap_or_else(|| results.of_the_rest.clone());
            // A sample that has been dropped needs no reply.
            let _ = waiting.reply_to.send(outcome);
        }
    }
}

/// One batch for each model, or more where its requests are too many or too large for one.
fn split_into_batches(requests: Vec<Waiting>) -> Vec<(Arc<dyn Courier>, Vec<Waiting>)> {
    let mut batches: Vec<(Arc<dyn Courier>, Vec<Waiting>, usize)> = Vec::new();
    for waiting in requests {
        let size = waiting.item.body.len() + BYTES_AROUND_AN_ITEM;
        let with_room = batches.iter_mut().rfind(|(courier, requests, bytes)| {
            Arc::ptr_eq(courier, &waiting.courier)
                && requests.len() < MAX_REQUESTS
                && bytes + size <= courier.max_bytes()
        });
        match with_room {
            Some((_, requests, bytes)) => {
                *bytes += size;
                requests.push(waiting);
            }
            None => batches.push((Arc::clone(&waiting.courier), vec![waiting], size)),
        }
    }
    batches.into_iter().map(|(courier, requests, _)| (courier, requests)).collect()
}
