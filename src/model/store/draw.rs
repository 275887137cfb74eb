//! The name of a sample in the store.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// Which sample a reply belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Draw {
    pub(crate) case: String,
    /// Names one of several series of samples that the caller draws of the same case.
    #[serde(rename = "side")]
    pub(crate) series: String,
    pub(crate) sample: u32,
    /// Sets an experiment's samples apart from a run's, and from each other's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trial: Option<String>,
}

/// The order of a recording's lines. Released recordings have their series in descending order, and keeping to
/// that keeps a new recording's diff small.
impl Ord for Draw {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_case = self.case.cmp(&other.case);
        let by_series = other.series.cmp(&self.series);
        by_case.then(by_series).then(self.sample.cmp(&other.sample)).then(self.trial.cmp(&other.trial))
    }
}

impl PartialOrd for Draw {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
