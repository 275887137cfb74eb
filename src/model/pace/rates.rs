//! Spaces calls out evenly, to stay below the rates that the config gives.

use std::num::NonZeroU32;
use std::time::Duration;

use tokio::time::Instant;

/// A timer fires a little late. Making up for that much keeps a high rate from drifting below its limit.
const TIMER_SLACK: Duration = Duration::from_millis(5);

/// No one call holds the next back for longer, whatever count of tokens a server claims for it.
const MAX_MINUTES_OF_A_CALL: f64 = 10.0;

/// The weight of the latest call in the running mean of what estimates miss.
const WEIGHT_OF_THE_LATEST: f64 = 0.2;

/// What a provider allows in a minute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Rates {
    pub(crate) requests: Option<NonZeroU32>,
    /// Input and output together.
    pub(crate) tokens: Option<NonZeroU32>,
}

/// When the next call may start. There is no burst, since with one the first minute would hold twice the limit.
#[derive(Debug)]
pub(super) struct Spacing {
    requests: Option<Meter>,
    tokens: Option<Meter>,
    /// By how many tokens recent calls exceeded the estimate of their input, which is mostly their output.
    mean_excess: Option<f64>,
}

/// The tokens that were set aside for a call before it was made.
#[derive(Clone, Copy)]
pub(super) struct Booking {
    estimated_input: f64,
    tokens: f64,
}

#[derive(Debug)]
struct Meter {
    per_minute: f64,
    free_at: Instant,
    /// The time that was given back since the last call started. It may lie in the past, and is still not lost.
    given_back: Duration,
}

impl Meter {
    fn new(per_minute: NonZeroU32) -> Self {
        Self { per_minute: per_minute.get().into(), free_at: Instant::now(), given_back: Duration::ZERO }
    }

    fn time_of(&self, units: f64) -> Duration {
        Duration::from_secs_f64(60.0 * (units / self.per_minute).clamp(0.0, MAX_MINUTES_OF_A_CALL))
    }

    fn take(&mut self, units: f64, now: Instant) {
        if now > self.free_at + TIMER_SLACK + std::mem::take(&mut self.given_back) {
            self.free_at = now;
        }
        self.free_at += self.time_of(units);
    }

    fn correct(&mut self, booked: f64, used: f64) {
        self.given_back += self.time_of(booked - used);
        let with_both = self.free_at + self.time_of(used);
        self.free_at = with_both.checked_sub(self.time_of(booked)).unwrap_or(with_both);
    }
}

impl Spacing {
    pub(super) fn new(rates: Rates) -> Self {
        Self { requests: rates.requests.map(Meter::new), tokens: rates.tokens.map(Meter::new), mean_excess: None }
    }

    pub(super) fn opens_at(&self) -> Option<Instant> {
        self.requests.iter().chain(&self.tokens).map(|meter| meter.free_at).max()
    }

    pub(super) fn book(&mut self, estimated_input: u64, now: Instant) -> Booking {
        let estimated_input = estimated_input as f64;
        let tokens = estimated_input + self.mean_excess.unwrap_or_default();
        if let Some(meter) = &mut self.requests {
            meter.take(1.0, now);
        }
        if let Some(meter) = &mut self.tokens {
            meter.take(tokens, now);
        }
        Booking { estimated_input, tokens }
    }

    /// Puts the provider's own count in the place of the estimate. Without one, the estimate stands.
    pub(super) fn settle(&mut self, booking: Booking, counted: u64) {
        let Some(meter) = self.tokens.as_mut().filter(|_| counted > 0) else { return };
        let counted = (counted as f64).min(meter.per_minute * MAX_MINUTES_OF_A_CALL);
        meter.correct(booking.tokens, counted);
        let excess = counted - booking.estimated_input;
        let mean = self.mean_excess.unwrap_or(excess);
        self.mean_excess = Some(mean + WEIGHT_OF_THE_LATEST * (excess - mean));
    }

    /// Gives back the tokens of a call that the provider turned away.
    pub(super) fn refund(&mut self, booking: Booking) {
        if let Some(meter) = &mut self.tokens {
            meter.correct(booking.tokens, 0.0);
        }
    }
}
