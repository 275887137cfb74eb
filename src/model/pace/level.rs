//! How many samples may be under way: a number that doubles for as long as the provider's latency holds.

use std::time::Duration;

use tokio::time::Instant;

const START: usize = 4;
const CEILING: usize = 64;

/// Doubling the load on a saturated server doubles its latency; this much is taken as noise.
const TOLERATED_SLOWDOWN: f64 = 1.6;
const TOLERATED_DELAY: Duration = Duration::from_millis(10);

/// Rounds to stay at a level after stepping back to it, before trying the next one again.
const REST_ROUNDS: usize = 8;

#[derive(Debug)]
pub(super) struct Level {
    pub(super) limit: usize,
    pub(super) adapts: bool,
    /// Calls that began before this say nothing about the current limit.
    since: Instant,
    latencies: Vec<Duration>,
    /// The median latency at half this limit, while this one is on trial.
    median_below: Option<Duration>,
    rest_rounds: usize,
}

impl Level {
    /// Keeps to `fixed` if given. Otherwise starts low.
    pub(super) fn new(fixed: Option<usize>) -> Self {
        Self { adapts: fixed.is_none(), ..Self::at(fixed.unwrap_or(START)) }
    }

    fn at(limit: usize) -> Self {
        Self { limit, adapts: true, since: Instant::now(), latencies: Vec::new(), median_below: None, rest_rounds: 0 }
    }

    pub(super) fn answered(&mut self, began: Instant, latency: Duration) {
        if !self.adapts || began < self.since {
            return;
        }
        self.latencies.push(latency);
        // Half of the calls under way began before the limit doubled, so waiting for all would take two rounds.
        let wanted = if self.median_below.is_some() { self.limit / 2 } else { self.limit };
        if self.latencies.len() < wanted.max(START) {
            return;
        }
        let mut round = std::mem::take(&mut self.latencies);
        round.sort_unstable();
        let median = round[round.len() / 2];
        let below = self.median_below.take();
        if below.is_some_and(|below| median > below.mul_f64(TOLERATED_SLOWDOWN) + TOLERATED_DELAY) {
            *self = Self { rest_rounds: REST_ROUNDS, ..Self::at(self.limit / 2) };
        } else if self.rest_rounds > 0 {
            self.rest_rounds -= 1;
        } else if self.limit < CEILING {
            *self = Self { median_below: Some(median), ..Self::at(self.limit * 2) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after each round against a server whose latency is a function of the load.
    fn limits(fixed: Option<usize>, rounds: usize, millis_at: impl Fn(usize) -> usize) -> Vec<usize> {
        let mut level = Level::new(fixed);
        let round = |_| {
            let (load, began) = (level.limit, Instant::now());
            std::thread::sleep(Duration::from_micros(10));
            for _ in 0..load.max(START) {
                level.answered(began, Duration::from_millis(millis_at(load) as u64));
            }
            level.limit
        };
        (0..rounds).map(round).collect()
    }

    #[test]
    fn doubles_while_latency_holds() {
        assert_eq!(limits(None, 6, |_| 500), [8, 16, 32, 64, 64, 64]);
    }

    #[test]
    fn steps_back_from_a_saturated_server_and_tries_again_later() {
        let eight_slots = |load: usize| 500 * load.div_ceil(8);
        assert_eq!(limits(None, 13, eight_slots), [8, 16, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16, 8]);
    }

    #[test]
    fn a_fixed_limit_stays() {
        assert_eq!(limits(Some(5), 2, |_| 500), [5, 5]);
    }
}
