//! Locking that outlasts another thread's panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in a user's closure must not cost what the other samples have paid for.
pub(crate) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
