//! How fast a provider is asked: a fixed rate, and a concurrency that finds its own level.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use super::{Model, ModelError, Reply, Request};
use crate::lock::lock;

const START: usize = 4;
const CEILING: usize = 64;

/// Doubling the load on a saturated server doubles its latency; this much is taken as noise.
const TOLERATED_SLOWDOWN: f64 = 1.6;
const TOLERATED_DELAY: Duration = Duration::from_millis(10);

/// Rounds to stay at a level after stepping back to it, before trying the next one again.
const REST_ROUNDS: usize = 8;

/// The number of samples that may run at once at one provider, and the rate of their calls.
#[derive(Debug)]
pub(crate) struct Pace {
    adapts: bool,
    level: Mutex<Level>,
    rate: Option<DefaultDirectRateLimiter>,
}

#[derive(Debug)]
struct Level {
    limit: usize,
    /// Calls that began before this say nothing about the current limit.
    since: Instant,
    latencies: Vec<Duration>,
    /// The median latency at half this limit, while this one is on trial.
    median_below: Option<Duration>,
    rest_rounds: usize,
}

impl Level {
    fn new(limit: usize, median_below: Option<Duration>, rest_rounds: usize) -> Self {
        Self { limit, since: Instant::now(), latencies: Vec::new(), median_below, rest_rounds }
    }
}

impl Pace {
    /// Keeps to `fixed` if given. Otherwise starts low, and doubles while the provider keeps up.
    pub(crate) fn new(fixed: Option<usize>, requests_per_minute: Option<NonZeroU32>) -> Self {
        // With a burst, the first minute would hold up to twice the limit.
        let quota = requests_per_minute.map(|limit| Quota::per_minute(limit).allow_burst(NonZeroU32::MIN));
        let level = Mutex::new(Level::new(fixed.unwrap_or(START), None, 0));
        Self { adapts: fixed.is_none(), level, rate: quota.map(RateLimiter::direct) }
    }

    pub(crate) fn limit(&self) -> usize {
        self.level().limit
    }

    /// Makes one call when the rate allows it, and learns from how it went.
    pub(super) async fn keep<T>(&self, call: impl Future<Output = Result<T, ModelError>>) -> Result<T, ModelError> {
        if let Some(rate) = &self.rate {
            rate.until_ready().await;
        }
        let began = Instant::now();
        let result = call.await;
        match &result {
            Ok(_) => self.answered(began, began.elapsed()),
            Err(ModelError::Unavailable { throttled: true, .. }) => self.throttled(began),
            Err(_) => {}
        }
        result
    }

    fn level(&self) -> MutexGuard<'_, Level> {
        lock(&self.level)
    }

    fn answered(&self, began: Instant, latency: Duration) {
        let mut level = self.level();
        if !self.adapts || began < level.since {
            return;
        }
        level.latencies.push(latency);
        if level.latencies.len() < level.limit.max(START) {
            return;
        }
        let mut round = std::mem::take(&mut level.latencies);
        round.sort_unstable();
        let median = round[round.len() / 2];
        let below = level.median_below.take();
        if below.is_some_and(|below| median > below.mul_f64(TOLERATED_SLOWDOWN) + TOLERATED_DELAY) {
            *level = Level::new(level.limit / 2, None, REST_ROUNDS);
        } else if level.rest_rounds > 0 {
            level.rest_rounds -= 1;
        } else if level.limit < CEILING {
            *level = Level::new(level.limit * 2, Some(median), 0);
        }
    }

    fn throttled(&self, began: Instant) {
        let mut level = self.level();
        if self.adapts && began >= level.since {
            *level = Level::new((level.limit / 2).max(1), None, REST_ROUNDS);
        }
    }
}

/// Spaces calls out, and tells the [`Pace`] how each one went.
pub(super) struct Paced<M> {
    pub(super) inner: M,
    pub(super) pace: Arc<Pace>,
}

#[async_trait::async_trait]
impl<M: Model> Model for Paced<M> {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.pace.keep(self.inner.complete(request)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after each round against a server whose latency is a function of the load.
    fn limits(pace: &Pace, rounds: usize, millis_at: impl Fn(usize) -> usize) -> Vec<usize> {
        let round = |_| {
            let load = pace.limit();
            let began = Instant::now();
            (0..load.max(START)).for_each(|_| pace.answered(began, Duration::from_millis(millis_at(load) as u64)));
            pace.limit()
        };
        (0..rounds).map(round).collect()
    }

    #[test]
    fn doubles_while_latency_holds() {
        assert_eq!(limits(&Pace::new(None, None), 6, |_| 500), [8, 16, 32, 64, 64, 64]);
    }

    #[test]
    fn steps_back_from_a_saturated_server_and_tries_again_later() {
        let eight_slots = |load: usize| 500 * load.div_ceil(8);
        assert_eq!(limits(&Pace::new(None, None), 13, eight_slots), [8, 16, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16, 8]);
    }

    #[test]
    fn a_burst_of_rate_limits_halves_once() {
        let pace = Pace::new(None, None);
        limits(&pace, 2, |_| 500);
        let began = Instant::now();
        std::thread::sleep(Duration::from_millis(1));
        (0..16).for_each(|_| pace.throttled(began));
        assert_eq!(pace.limit(), 8);
    }

    #[test]
    fn a_fixed_limit_stays() {
        let pace = Pace::new(Some(5), None);
        pace.throttled(Instant::now());
        assert_eq!(limits(&pace, 2, |_| 500), [5, 5]);
    }
}
