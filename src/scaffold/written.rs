//! Creating a file of the user's, and saying what came of it.

use std::path::Path;

use crate::error::Problem;
use crate::files;

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Written {
    Created,
    Replaced,
    Updated,
    Kept,
}

impl Written {
    pub(super) fn create(path: &Path, bytes: &[u8], replace: bool) -> Result<Self, Problem> {
        match (path.exists(), replace) {
            (true, false) => Ok(Self::Kept),
            (true, true) => files::write(path, bytes).map(|()| Self::Replaced),
            (false, _) => files::write(path, bytes).map(|()| Self::Created),
        }
    }
}
