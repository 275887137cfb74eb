//! The queue in which all calls to one provider wait for their turn.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::level::Level;
use super::rates::{Booking, Rates, Spacing};
use super::throttle::{PATIENCE, Refusal, Throttle};
use crate::lock::lock;
use crate::model::ModelError;

/// The number of samples that may run at once at one provider, and the times at which their calls may start.
#[derive(Debug)]
pub(crate) struct Pace {
    counts_tokens: bool,
    state: Mutex<State>,
    /// Held by the call that is next. It is fair, so calls start in the order in which they came.
    head_of_queue: tokio::sync::Mutex<()>,
    call_ended: Notify,
}

#[derive(Debug)]
struct State {
    level: Level,
    spacing: Spacing,
    /// Missing until the provider first refuses a call.
    throttle: Option<Throttle>,
    calls_under_way: usize,
}

/// One call that is under way.
pub(in crate::model) struct Admission<'a> {
    pace: &'a Pace,
    began: Instant,
    booking: Booking,
}

impl Pace {
    /// Keeps to `fixed` samples at once if given. Otherwise starts low, and doubles while the provider keeps up.
    pub(crate) fn new(fixed: Option<usize>, rates: Rates) -> Self {
        let state =
            State { level: Level::new(fixed), spacing: Spacing::new(rates), throttle: None, calls_under_way: 0 };
        Self {
            counts_tokens: rates.tokens.is_some(),
            state: state.into(),
            head_of_queue: tokio::sync::Mutex::default(),
            call_ended: Notify::new(),
        }
    }

    pub(crate) fn limit(&self) -> usize {
        lock(&self.state).level.limit
    }

    /// The number of samples at once that the user chose.
    pub(crate) fn fixed_limit(&self) -> Option<usize> {
        let level = &lock(&self.state).level;
        (!level.adapts).then_some(level.limit)
    }

    /// Waits until a call may start. Its input is estimated only where tokens are limited.
    pub(in crate::model) async fn admit(&self, estimate_input: impl FnOnce() -> u64) -> Admission<'_> {
        let estimated_input = if self.counts_tokens { estimate_input() } else { 0 };
        let _head_of_queue = self.head_of_queue.lock().await;
        loop {
            // Listening starts before the look at the state, so that no call can end unheard in between.
            let call_ended = self.call_ended.notified();
            match self.try_to_admit(estimated_input) {
                Ok(admission) => return admission,
                Err(opens_at) => drop(tokio::time::timeout_at(opens_at, call_ended).await),
            }
        }
    }

    /// The error is the time at which to try again, unless a call ends before then.
    fn try_to_admit(&self, estimated_input: u64) -> Result<Admission<'_>, Instant> {
        let now = Instant::now();
        let mut state = lock(&self.state);
        let by_throttle = state.throttle.as_ref().map(|throttle| throttle.opens_at(state.calls_under_way));
        if let Some(opens_at) = by_throttle.max(state.spacing.opens_at()).filter(|opens_at| *opens_at > now) {
            return Err(opens_at);
        }
        state.calls_under_way += 1;
        Ok(Admission { pace: self, began: now, booking: state.spacing.book(estimated_input, now) })
    }
}

impl Admission<'_> {
    /// Learns from how the call went. A rate limit that has lasted too long becomes an error that is not tried again.
    pub(in crate::model) fn end<T>(self, result: &mut Result<T, ModelError>, count_tokens: impl FnOnce(&T) -> u64) {
        match result {
            Ok(reply) => self.answered(if self.pace.counts_tokens { count_tokens(reply) } else { 0 }),
            Err(ModelError::Unavailable { throttled: true, message, retry_after, reset_after }) => {
                let is_worth_waiting_for = retry_after.is_none_or(|pause| pause <= PATIENCE);
                if is_worth_waiting_for && !self.refused(*retry_after, *reset_after) {
                    message.push_str("; its rate limit has let nothing through for two minutes");
                    *retry_after = Some(Duration::MAX);
                }
            }
            Err(_) => {}
        }
    }

    fn answered(&self, tokens: u64) {
        let mut state = lock(&self.pace.state);
        state.level.answered(self.began, self.began.elapsed());
        state.spacing.settle(self.booking, tokens);
        if let Some(throttle) = &mut state.throttle {
            throttle.answered();
        }
    }

    /// Says whether there is still hope that the provider lets calls through again.
    fn refused(&self, retry_after: Option<Duration>, reset_after: Option<Duration>) -> bool {
        let mut state = lock(&self.pace.state);
        state.spacing.refund(self.booking);
        let others_under_way = state.calls_under_way - 1;
        let refusal = Refusal { began: self.began, others_under_way, retry_after, reset_after };
        let throttle = Throttle::after(state.throttle.take(), &refusal, Instant::now());
        !state.throttle.insert(throttle).is_down()
    }
}

/// A call that is cancelled gives up its place too.
impl Drop for Admission<'_> {
    fn drop(&mut self) {
        lock(&self.pace.state).calls_under_way -= 1;
        self.pace.call_ended.notify_waiters();
    }
}
