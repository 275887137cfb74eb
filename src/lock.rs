//! Locking that outlasts another thread's panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One sample's panic must not spread to the others, which have been paid for.
pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
