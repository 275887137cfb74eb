//! Gives one warning for a slip that many cases share.

use indexmap::IndexMap;

use crate::error::Problem;
use crate::text::count;

/// The most kinds of slip that are listed.
const MAX_KINDS: usize = 50;

#[derive(Default)]
pub(crate) struct Tally {
    kinds: IndexMap<String, Occurrences>,
}

struct Occurrences {
    first: Problem,
    later: usize,
}

impl Tally {
    /// Of the warnings of one `kind`, only the first is kept, and the others are counted.
    pub(crate) fn note(&mut self, kind: &str, warning: Problem) {
        if let Some(known) = self.kinds.get_mut(kind) {
            known.later += 1;
        } else if self.kinds.len() < MAX_KINDS {
            self.kinds.insert(kind.to_owned(), Occurrences { first: warning, later: 0 });
        }
    }

    pub(crate) fn into_warnings(self) -> impl Iterator<Item = Problem> {
        self.kinds.into_values().map(|Occurrences { first, later }| match later {
            0 => first,
            _ => {
                Problem { message: format!("{} (and {} like it)", first.message, count(later, "later case")), ..first }
            }
        })
    }
}
