//! What a provider's refusals teach about its limits.
//!
//! A 429 rarely says which limit was met, so one rule serves them all. The calls that are still under way were
//! accepted, so that many may go on. After a rest one more is tried, and then twice as many at each tick, until the
//! next refusal. Under a limit on calls at once, this settles just at the limit. Under a limit on the rate, the number
//! falls to none, and the rest is the pause of the whole provider.

use std::time::Duration;

use tokio::time::Instant;

/// A provider that lets nothing through for this long, or says that it will not, is taken to be down.
pub(in crate::model) const PATIENCE: Duration = Duration::from_secs(120);

/// A refusal comes back at once, so a call that has had none for this long was accepted.
const TICK: Duration = Duration::from_millis(250);

const MAX_REST: Duration = Duration::from_secs(30);

/// At a limit that keeps being met, tries for one more call are this many of the provider's pauses apart.
const PAUSES_IN_A_REST: u32 = 8;

/// Without advice, a pause is a fifth of the wait so far, which bounds the time that is lost by oversleeping.
const PARTS_OF_A_WAIT: u32 = 5;
const MIN_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// Most allowances fill up steadily, so there is room again after a small part of the time until their reset.
const PARTS_OF_A_RESET: u32 = 16;
const MAX_RESET: Duration = Duration::from_secs(60);

/// A provider that has had no reason to refuse for this long starts with a clean slate.
const MEMORY: Duration = Duration::from_secs(30);

/// One 429.
pub(super) struct Refusal {
    /// When the refused call began.
    pub(super) began: Instant,
    pub(super) others_under_way: usize,
    pub(super) retry_after: Option<Duration>,
    pub(super) reset_after: Option<Duration>,
}

#[derive(Debug)]
pub(super) struct Throttle {
    /// Calls that began before this were sent in ignorance of it, so their refusals are no news.
    slowed_at: Instant,
    /// How many calls at once are known to be accepted.
    accepted: usize,
    resumes_at: Instant,
    /// When the first call beyond those may be tried.
    grows_from: Instant,
    /// The number of calls at which refusals keep coming, and the rest after the latest of them.
    plateau: (usize, Duration),
    /// The first refusal since the last answer.
    stalled_since: Option<Instant>,
    /// The stall has lasted too long, and only the calls that are under way can still end it.
    is_out_of_patience: bool,
    is_down: bool,
}

impl Throttle {
    /// The throttle after a refusal, which follows on the earlier one unless that is long past.
    pub(super) fn after(earlier: Option<Self>, refusal: &Refusal, now: Instant) -> Self {
        // This goes by when the call began, since a gateway may take longer than that memory to refuse it.
        let mut throttle = earlier.filter(|earlier| refusal.began < earlier.grows_from + MEMORY).unwrap_or(Self {
            slowed_at: refusal.began,
            accepted: 0,
            resumes_at: now,
            grows_from: now,
            plateau: (0, TICK),
            stalled_since: None,
            is_out_of_patience: false,
            is_down: false,
        });
        throttle.slow_down(refusal, now);
        throttle
    }

    fn slow_down(&mut self, refusal: &Refusal, now: Instant) {
        let is_news = refusal.began >= self.slowed_at;
        let is_alone = refusal.others_under_way == 0;
        let has_waited_in_vain = is_news && is_alone && self.stalled_since.is_some();
        let stalled_for = now - *self.stalled_since.get_or_insert(now);
        self.is_out_of_patience = stalled_for >= PATIENCE;
        self.is_down |= is_alone && self.is_out_of_patience;
        if is_news {
            self.slowed_at = now;
        }

        // An allowance that is renewed all at once shows by refusing again after the short wait.
        let parts = if has_waited_in_vain { 1 } else { PARTS_OF_A_RESET };
        let until_reset = refusal.reset_after.map(|reset| reset.min(MAX_RESET) / parts);
        let mut pause = refusal.retry_after.or(until_reset).unwrap_or_default();
        if is_alone {
            pause = pause.max((stalled_for / PARTS_OF_A_WAIT).clamp(MIN_PAUSE, MAX_PAUSE));
        }
        if self.is_down {
            pause = Duration::ZERO;
        }
        self.accepted = refusal.others_under_way;
        // A limit on calls at once has only turned down the one more that was tried, so the others need not pause.
        let is_at_a_known_limit = is_news && !is_alone && self.accepted == self.plateau.0;
        if !is_at_a_known_limit {
            self.resumes_at = self.resumes_at.max(now + pause);
        }
        let rest = if is_alone { Duration::ZERO } else { self.next_rest(is_news, pause) };
        self.grows_from = self.resumes_at.max(now + rest.max(pause));
    }

    /// Refusals that keep coming at the same number of calls show a fixed limit, which is tried less and less often.
    fn next_rest(&mut self, is_news: bool, pause: Duration) -> Duration {
        let (calls, rest) = &mut self.plateau;
        if self.accepted.abs_diff(*calls) > *calls / 10 {
            (*calls, *rest) = (self.accepted, TICK);
        } else if is_news {
            *rest = (*rest * 2).max(pause * PAUSES_IN_A_REST).min(MAX_REST);
        }
        *rest
    }

    pub(super) fn answered(&mut self) {
        self.stalled_since = None;
        self.is_out_of_patience = false;
        self.is_down = false;
    }

    /// Whether waiting has been given up. Each call is then tried once, so that a run soon learns of the outage.
    pub(super) fn is_down(&self) -> bool {
        self.is_down
    }

    /// When another call may join this many.
    pub(super) fn opens_at(&self, under_way: usize) -> Instant {
        // Where refusals are slow to come, new tries would overlap for ever, and none would be the last.
        if self.is_out_of_patience && !self.is_down && under_way > 0 {
            return Instant::now() + PATIENCE;
        }
        match under_way.checked_sub(self.accepted) {
            Some(beyond) if !self.is_down => self.grows_from + TICK * (beyond + 1).next_power_of_two().ilog2(),
            _ => self.resumes_at,
        }
    }
}
