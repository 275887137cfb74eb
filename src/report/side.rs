//! The two sides of a comparison.

use serde::{Deserialize, Serialize};

/// Which side of a gate a sample is drawn for. A plain run is the candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    Candidate,
    Baseline,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        match self {
            Self::Candidate => Self::Baseline,
            Self::Baseline => Self::Candidate,
        }
    }

    /// The word that recordings file its replies under.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Candidate => "candidate",
            Self::Baseline => "baseline",
        }
    }
}
