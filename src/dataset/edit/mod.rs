//! Adds cases to a dataset and sets their `expected` or `knownFailure`, leaving the rest of its text alone.

mod new_case;
mod request;
mod splice;
mod streamed;
mod whole;

pub(crate) use request::{Edit, EditedPart, NewRow};

use super::case::Case;
use super::file::Dataset;
use super::format::Format;
use crate::error::Problem;
use crate::files::EditLock;

impl Dataset {
    /// Makes the edit only if the file then reads back as it should.
    ///
    /// The caller has held the lock since before it read whatever it based the edit on. `on_written` gets each case
    /// that is changed or new, as a run will read it. Those count only once this has succeeded.
    pub(crate) fn edit(&self, _lock: &EditLock, edit: Edit, on_written: &mut dyn FnMut(Case)) -> Result<(), Problem> {
        match self.format()? {
            Format::Lines => streamed::edit(self, edit, on_written),
            format => whole::edit(self, format, edit, on_written),
        }
    }
}
