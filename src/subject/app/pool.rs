//! Keeps an app's processes warm, and gives none of them the same input twice.
//!
//! An app may keep its answers. One unlucky answer would then be repeated in every sample that is to confirm it.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;

use super::instance::Instance;
use crate::dataset::CaseKey;
use crate::lock::lock;

/// No process is started while others come free this often, as in a replay. Its start would cost more than it saves.
const SHORT_WAIT: Duration = Duration::from_millis(10);

pub(super) struct Pool {
    /// More than one start for each core would only make all of them late.
    starts_at_once: usize,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    idle: Vec<Instance>,
    busy: usize,
    starting: usize,
    limit: usize,
    /// The first process starts alone, since an app often builds an index or migrates a database as it does.
    has_started_one: bool,
}

/// What a sample gets when its turn has come.
pub(super) enum Turn {
    Ready(Box<Instance>),
    /// The place for a new process. The caller reports with [`Pool::started`] or [`Pool::did_not_start`].
    Vacancy,
}

impl Pool {
    pub(super) fn new(limit: usize) -> Self {
        let state = State { idle: Vec::new(), busy: 0, starting: 0, limit, has_started_one: false };
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { starts_at_once: cores, state: state.into(), changed: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_waiters();
        result
    }

    /// Waits for a process that has not seen this input, or for the place to start one. Without an input, any will do.
    pub(super) async fn turn_for(&self, input: Option<CaseKey>) -> Turn {
        let mut has_waited_in_vain = false;
        let retired = loop {
            // Listening starts before the look at the state, so that no change goes unheard in between.
            let changed = self.changed.notified();
            let has_room = {
                let mut state = self.state();
                let is_fresh = |instance: &Instance| input.is_none_or(|input| !instance.inputs_seen.contains(&input));
                if let Some(position) = state.idle.iter().rposition(is_fresh) {
                    state.busy += 1;
                    return Turn::Ready(state.idle.remove(position).into());
                }
                let may_start = state.starting < if state.has_started_one { self.starts_at_once } else { 1 };
                let has_room = may_start && state.busy + state.starting < state.limit;
                let may_soon_get_one = state.idle.is_empty() && state.busy > 0 && !has_waited_in_vain;
                if has_room && !may_soon_get_one {
                    let is_full = state.idle.len() + state.busy + state.starting >= state.limit;
                    state.starting += 1;
                    break is_full.then(|| state.idle.remove(0));
                }
                has_room
            };
            if has_room {
                has_waited_in_vain = tokio::time::timeout(SHORT_WAIT, changed).await.is_err();
            } else {
                changed.await;
                has_waited_in_vain = false;
            }
        };
        if let Some(instance) = retired {
            instance.end().await;
        }
        Turn::Vacancy
    }

    pub(super) fn started(&self) {
        self.change(|state| {
            state.starting -= 1;
            state.busy += 1;
            state.has_started_one = true;
        });
    }

    /// Where others are running, they may hold something that it needs, such as a lock on a file. The pool then stays
    /// as small as it is, and this gives that size.
    pub(super) fn did_not_start(&self, may_be_crowded: bool) -> Option<usize> {
        self.change(|state| {
            state.starting -= 1;
            let others = state.idle.len() + state.busy + state.starting;
            (may_be_crowded && others > 0).then(|| {
                state.limit = others;
                others
            })
        })
    }

    /// One that is not fit for another sample is ended.
    pub(super) async fn give_back(&self, mut instance: Instance) {
        let kept = if instance.is_fit() {
            Some(instance)
        } else {
            instance.end().await;
            None
        };
        self.change(|state| {
            state.busy -= 1;
            state.idle.extend(kept);
        });
    }

    /// Ends the idle processes, and waits until they are gone.
    pub(super) async fn drain(&self) {
        let idle = std::mem::take(&mut self.state().idle);
        futures_util::future::join_all(idle.into_iter().map(Instance::end)).await;
    }
}
