//! Where the requests of many samples wait until all of them can go in one batch.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};

use super::courier::{Courier, Item, Outcome};
use super::ledger::Ledger;
use crate::json;
use crate::lock::lock;

pub(crate) struct WaitingRoom {
    pub(super) ledger: Ledger,
    state: Mutex<State>,
    changed: Notify,
    /// Thousands of samples get their replies at once, and must not all run their tools at once.
    places_to_work: Arc<Semaphore>,
}

#[derive(Default)]
struct State {
    seats_given: u64,
    seats_taken: usize,
    waiting_seats: HashSet<u64>,
    requests: Vec<Waiting>,
}

/// A request, and the way back to the sample that waits for its reply.
pub(super) struct Waiting {
    seat: u64,
    pub(super) courier: Arc<dyn Courier>,
    pub(super) item: Item,
    pub(super) reply_to: oneshot::Sender<Outcome>,
}

/// One sample's presence in the room, from its start to its end.
pub(crate) struct Seat {
    room: Arc<WaitingRoom>,
    number: u64,
    /// Tells the sample from the run's others, and is the same in a resumed run.
    name: String,
    /// If not, it only collects what an earlier try of the run has sent, and asks the rest directly.
    joins_batches: bool,
    /// How often it has made each request.
    asked: Mutex<HashMap<u64, u32>>,
    place_to_work: tokio::sync::Mutex<Option<OwnedSemaphorePermit>>,
}

/// Lets one request go in a batch.
#[derive(Clone)]
pub(crate) struct Ticket {
    seat: Arc<Seat>,
    id: String,
}

impl std::fmt::Debug for Ticket {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Ticket").field(&self.id).finish()
    }
}

impl WaitingRoom {
    pub(crate) fn new(ledger: Ledger, places_to_work: usize) -> Arc<Self> {
        let places_to_work = Semaphore::new(places_to_work).into();
        Arc::new(Self { ledger, state: Mutex::default(), changed: Notify::new(), places_to_work })
    }

    /// No batch leaves until this seat waits for one too, or is dropped.
    pub(crate) fn seat(self: &Arc<Self>, name: String, joins_batches: bool) -> Arc<Seat> {
        let mut state = lock(&self.state);
        state.seats_given += 1;
        state.seats_taken += 1;
        Arc::new(Seat {
            room: Arc::clone(self),
            number: state.seats_given,
            name,
            joins_batches,
            asked: Mutex::default(),
            place_to_work: tokio::sync::Mutex::default(),
        })
    }

    pub(super) fn add(&self, waiting: Waiting) {
        let mut state = lock(&self.state);
        state.waiting_seats.insert(waiting.seat);
        state.requests.push(waiting);
        self.changed.notify_one();
    }

    /// Waits until no sample can get further without a reply, and takes all of their requests.
    pub(super) async fn next_round(&self) -> Vec<Waiting> {
        loop {
            self.changed.notified().await;
            // The parallel sources of a flow ask one right after the other, and belong in the same round.
            tokio::task::yield_now().await;
            let mut state = lock(&self.state);
            if !state.requests.is_empty() && state.waiting_seats.len() >= state.seats_taken {
                state.waiting_seats.clear();
                return std::mem::take(&mut state.requests);
            }
        }
    }
}

impl Seat {
    /// Waits until the sample may do work of its own.
    pub(crate) async fn get_to_work(&self) {
        let mut place = self.place_to_work.lock().await;
        if place.is_none() {
            *place = Arc::clone(&self.room.places_to_work).acquire_owned().await.ok();
        }
    }

    /// The ticket for the request with this hash, unless it is to be asked directly.
    pub(in crate::model) fn ticket_for(self: &Arc<Self>, digest: u64) -> Option<Ticket> {
        let occurrence = *lock(&self.asked).entry(digest).and_modify(|times| *times += 1).or_default();
        let id = format!("{:016x}", json::digest(&format!("{digest} {occurrence} {}", self.name)));
        let is_wanted = self.joins_batches || self.room.ledger.earlier_batch_of(&id).is_some();
        is_wanted.then(|| Ticket { seat: Arc::clone(self), id })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = lock(&self.room.state);
        state.seats_taken -= 1;
        state.waiting_seats.remove(&self.number);
        self.room.changed.notify_one();
    }
}

impl Ticket {
    pub(super) fn joins_batches(&self) -> bool {
        self.seat.joins_batches
    }

    /// Whether an earlier try of the run has sent its request.
    pub(super) fn was_sent_earlier(&self) -> bool {
        self.seat.room.ledger.earlier_batch_of(&self.id).is_some()
    }

    /// Waits for a batch to answer the request with this body.
    pub(super) async fn redeem(&self, courier: Arc<dyn Courier>, body: String) -> Outcome {
        let (reply_to, reply) = oneshot::channel();
        let item = Item { id: self.id.clone(), body };
        self.seat.room.add(Waiting { seat: self.seat.number, courier, item, reply_to });
        self.seat.place_to_work.lock().await.take();
        // The rounds have been stopped, and the sample is about to be. It must not ask anything else before that.
        let Ok(outcome) = reply.await else { return std::future::pending().await };
        self.seat.get_to_work().await;
        outcome
    }
}
