//! The calls that an app makes for one sample, or while it starts, and the limits on them.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::error::Problem;
use crate::lock::lock;
use crate::model::relay::{RawRequest, Reading};
use crate::model::store::Asking;
use crate::tool::{ToolError, ToolErrorKind};

/// An app that is starting may embed all of its documents, one call at a time.
const MAX_START_UP_CALLS: u32 = 10_000;

pub(super) struct CallLog {
    pub(super) asking: Arc<Asking>,
    pub(super) is_start_up: bool,
    max_calls: u32,
    /// Ends the calls that are under way, after Ctrl-C.
    pub(super) cancel: CancellationToken,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    admitted: u32,
    /// Each with its place in the order of arrival.
    finished: Vec<(u32, Call)>,
    under_way: usize,
    /// When the first of the calls that are now under way began.
    waiting_since: Option<Instant>,
    /// How long some call was under way before that.
    waited: Duration,
    is_over_the_limit: bool,
    fatal: Option<Problem>,
}

pub(super) struct Call {
    pub(super) provider: String,
    pub(super) request: RawRequest,
    /// The error says why the provider was down.
    pub(super) reply: Result<Reading, String>,
    pub(super) latency: Duration,
}

/// All that a log holds once its calls have ended.
pub(super) struct FinishedCalls {
    /// In the order of their arrival.
    pub(super) calls: Vec<Call>,
    /// A fault that every other sample would meet too.
    pub(super) fatal: Option<Problem>,
    /// Says that the app wanted more calls than it may make, whatever it made of the refusal.
    pub(super) excess: Option<String>,
}

/// A call that is under way until this is dropped.
pub(super) struct Admission {
    pub(super) log: Arc<CallLog>,
    number: u32,
}

impl CallLog {
    pub(super) fn of_sample(asking: Arc<Asking>, max_calls: u32) -> Arc<Self> {
        Arc::new(Self::new(asking, max_calls))
    }

    pub(super) fn of_start_up(asking: Arc<Asking>) -> Arc<Self> {
        Arc::new(Self { is_start_up: true, ..Self::new(asking, MAX_START_UP_CALLS) })
    }

    fn new(asking: Arc<Asking>, max_calls: u32) -> Self {
        let cancel = CancellationToken::new();
        Self { asking, is_start_up: false, max_calls, cancel, state: Mutex::default(), changed: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_waiters();
    }

    /// The error says why no further call is sent on.
    pub(super) fn admit(self: &Arc<Self>) -> Result<Admission, String> {
        let mut state = self.state();
        state.is_over_the_limit |= state.admitted == self.max_calls;
        let admitted = match self.reason_to_stop(&state) {
            Some(reason) => Err(reason),
            None => {
                state.admitted += 1;
                state.under_way += 1;
                state.waiting_since.get_or_insert_with(Instant::now);
                Ok(Admission { log: Arc::clone(self), number: state.admitted })
            }
        };
        drop(state);
        self.changed.notify_waiters();
        admitted
    }

    pub(super) fn fail(&self, problem: Problem) {
        self.change(|state| state.fatal = state.fatal.take().or(Some(problem)));
    }

    fn reason_to_stop(&self, state: &State) -> Option<String> {
        state.fatal.as_ref().map(|problem| problem.message.clone()).or_else(|| self.excess(state))
    }

    fn excess(&self, state: &State) -> Option<String> {
        let key = if self.is_start_up { "" } else { ", which `app.maxCalls` sets" };
        state.is_over_the_limit.then(|| format!("the app makes more calls than the limit of {}{key}", self.max_calls))
    }

    /// Ends when the app has to be stopped, and says why.
    ///
    /// The time in which it waits for a model is not counted, so that a slow provider is never taken for a hung app.
    pub(super) async fn interruption(&self, time_limit: Duration) -> ToolError {
        let began = Instant::now();
        loop {
            // Listening starts before the look at the state, so that no change goes unheard in between.
            let changed = self.changed.notified();
            let time_left = {
                let state = self.state();
                if let Some(reason) = self.reason_to_stop(&state) {
                    return ToolError::new(ToolErrorKind::Process, reason);
                }
                (state.under_way == 0).then(|| time_limit.saturating_add(state.waited).saturating_sub(began.elapsed()))
            };
            match time_left {
                None => changed.await,
                Some(Duration::ZERO) => {
                    let awaited = if self.is_start_up { "was not ready" } else { "gave no answer" };
                    let message = format!("the app {awaited} within {} ms", time_limit.as_millis());
                    return ToolError::new(ToolErrorKind::Timeout, message);
                }
                Some(time_left) => drop(tokio::time::timeout(time_left, changed).await),
            }
        }
    }

    /// Waits for the calls that are still under way, since they are paid for, and hands over all of them.
    pub(super) async fn finish(&self) -> FinishedCalls {
        loop {
            let changed = self.changed.notified();
            if self.state().under_way == 0 {
                break;
            }
            changed.await;
        }
        let mut state = self.state();
        let mut finished = std::mem::take(&mut state.finished);
        finished.sort_by_key(|(number, _)| *number);
        let calls = finished.into_iter().map(|(_, call)| call).collect();
        FinishedCalls { calls, fatal: state.fatal.clone(), excess: self.excess(&state) }
    }
}

impl FinishedCalls {
    /// Why a provider was down, unless the app tried again and got its reply.
    pub(super) fn outage(&self) -> Option<&str> {
        self.calls.iter().enumerate().find_map(|(position, call)| {
            let is_answer_to_it = |later: &Call| later.reply.is_ok() && later.request.is_same_as(&call.request);
            let cause = call.reply.as_ref().err()?;
            (!self.calls[position..].iter().any(is_answer_to_it)).then_some(cause.as_str())
        })
    }

    pub(super) fn replies(&self) -> impl DoubleEndedIterator<Item = &Reading> {
        self.calls.iter().filter_map(|call| call.reply.as_ref().ok())
    }
}

impl Admission {
    pub(super) fn finish(self, call: Call) {
        self.log.state().finished.push((self.number, call));
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.log.change(|state| {
            state.under_way -= 1;
            if state.under_way == 0 {
                state.waited += state.waiting_since.take().map(|since| since.elapsed()).unwrap_or_default();
            }
        });
    }
}
