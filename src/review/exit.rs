//! How a command ends.

use crate::error::{Error, ErrorKind};

/// A graver end is a greater one. Over several suites, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Done,
    Inconclusive,
    Regression,
    CouldNotRun,
    Interrupted,
}

impl Exit {
    /// Whether the suites that are still to come would only meet the same end.
    pub(crate) fn stops_later_suites(self, is_budget_spent: bool) -> bool {
        self >= Self::CouldNotRun || (self == Self::Inconclusive && is_budget_spent)
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::CouldNotRun => Self::CouldNotRun,
            ErrorKind::Inconclusive => Self::Inconclusive,
            ErrorKind::Interrupted => Self::Interrupted,
        }
    }
}
