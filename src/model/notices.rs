//! What a user should hear of how their requests were changed to suit a provider.

use std::sync::{Arc, Mutex};

use crate::error::Problem;
use crate::lock::lock;

/// Collects notices, each once. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notices(Arc<Mutex<Collected>>);

#[derive(Debug, Default)]
struct Collected {
    all: Vec<Problem>,
    /// How many of the first have been handed out.
    taken: usize,
}

impl Notices {
    /// Says whether it is new. The hint, which may quote a server, does not make it so.
    pub(crate) fn add(&self, notice: Problem) -> bool {
        let all = &mut lock(&self.0).all;
        let is_new = all.iter().all(|known| known.message != notice.message);
        if is_new {
            all.push(notice);
        }
        is_new
    }

    /// Those that have come since this was last called.
    pub(crate) fn take(&self) -> Vec<Problem> {
        let mut collected = lock(&self.0);
        let fresh = collected.all[collected.taken..].to_vec();
        collected.taken = collected.all.len();
        fresh
    }
}
