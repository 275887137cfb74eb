//! Keeps workers warm. The pool starts at the number of cores, and grows only while slow calls queue.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::worker::{Health, Worker};
use super::{Launch, ToolError};
use crate::lock::lock;

const MAX_WORKERS: usize = 64;

/// A call that has waited about as long as a worker takes to start is worth another worker.
const GROW_AFTER: Duration = Duration::from_millis(100);

/// Calls that take less are waiting for a core, and another worker would only add its own start.
const QUICK_CALL: Duration = Duration::from_millis(15);

pub(super) struct Pool {
    launch: Launch,
    cores: usize,
    /// One permit for each worker that may exist.
    places: Arc<Semaphore>,
    state: Mutex<State>,
}

struct State {
    idle: Vec<Worker>,
    size: usize,
    /// Places that were taken, and whose worker is not up yet.
    starting: usize,
    grown_at: Instant,
    /// When a worker last came back, and a running mean of how long they are away.
    returns: Option<(Instant, Duration)>,
}

/// A worker, and its place in the pool.
pub(super) struct Lease {
    pub(super) worker: Worker,
    since: Instant,
    _place: OwnedSemaphorePermit,
}

impl Pool {
    /// A pool that holds `first`. The others start when they are first needed.
    pub(super) fn new(launch: Launch, first: Worker) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from).min(MAX_WORKERS);
        let state =
            Mutex::new(State { idle: vec![first], size: cores, starting: 0, grown_at: Instant::now(), returns: None });
        Self { launch, cores, places: Semaphore::new(cores).into(), state }
    }

    pub(super) async fn lease(&self) -> Result<Lease, ToolError> {
        let mut turn = std::pin::pin!(self.places.clone().acquire_owned());
        let place = loop {
            match tokio::time::timeout(GROW_AFTER, &mut turn).await {
                Ok(place) => {
                    break place.map_err(|closed| ToolError::new(super::ToolErrorKind::Process, closed.to_string()))?;
                }
                Err(_) => self.grow(),
            }
        };
        let idle = self.state().idle.pop();
        let worker = match idle {
            Some(worker) => worker,
            None => {
                self.state().starting += 1;
                let started = Worker::for_tools(&self.launch).await;
                self.state().starting -= 1;
                started.map_err(|failure| failure.error)?.0
            }
        };
        Ok(Lease { worker, since: Instant::now(), _place: place })
    }

    /// Adds a place, unless the queue may be due to workers that are still starting.
    fn grow(&self) {
        let mut state = self.state();
        // A whole queue reaches its deadline at once, and must not start a worker each.
        if state.size < MAX_WORKERS
            && state.returns.is_none_or(|(last, mean)| mean >= QUICK_CALL || last.elapsed() >= QUICK_CALL * 4)
            && state.starting < self.cores
            && state.grown_at.elapsed() >= GROW_AFTER / self.cores as u32
        {
            state.size += 1;
            state.grown_at = Instant::now();
            self.places.add_permits(1);
        }
    }

    /// Takes a worker back. One that is not fit is dropped, which ends it.
    pub(super) fn give_back(&self, lease: Lease) {
        let (mut state, away) = (self.state(), lease.since.elapsed());
        state.returns = Some((Instant::now(), state.returns.map_or(away, |(_, mean)| (mean * 15 + away) / 16)));
        if lease.worker.health == Health::Fit {
            state.idle.push(lease.worker);
        }
    }

    /// Ends the idle workers, and waits until they are gone.
    pub(super) async fn drain(&self) {
        let idle = std::mem::take(&mut self.state().idle);
        futures_util::future::join_all(idle.into_iter().map(Worker::end)).await;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
