//! One pace for each provider, however many suites, judges and chats ask it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Pace, Rates};
use crate::lock::lock;

/// A provider's id and settings. One whose config was edited gets a new pace.
type Key = (String, Option<usize>, Rates);

/// Clones share their paces.
#[derive(Clone, Debug, Default)]
pub(crate) struct Paces(Arc<Mutex<HashMap<Key, Arc<Pace>>>>);

impl Paces {
    pub(crate) fn of(&self, provider: &str, fixed: Option<usize>, rates: Rates) -> Arc<Pace> {
        let mut paces = lock(&self.0);
        Arc::clone(paces.entry((provider.to_owned(), fixed, rates)).or_insert_with(|| Pace::new(fixed, rates).into()))
    }
}
