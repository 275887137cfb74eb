//! The name under which samples are remembered.

use serde::{Deserialize, Serialize};

use crate::dataset::CaseKey;
use crate::setup::Setup;

/// Samples under one key are of one and the same subject, model and checks, whichever side or commit drew them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SetupKey(CaseKey);

/// What a sample may depend on that its setup does not describe.
#[derive(Serialize)]
pub(crate) enum Surroundings {
    /// It runs none of the user's code.
    Nothing,
    /// It ran code in the base's copy, of which this is a hash.
    BaseCopy(u64),
    /// Nothing tells, as in a work tree with files that git ignores. Such samples have a key that is their
    /// run's alone, and never speak for a base.
    Unknown { run: String },
}

impl SetupKey {
    pub(crate) fn new(setup: &Setup, surroundings: &Surroundings) -> Self {
        // Only code reads the other files of a commit, and `surroundings` stands for those.
        let setup = Setup { git_commit: None, depends_on_hash: None, ..setup.clone() };
        let parts = serde_json::json!([env!("CARGO_PKG_VERSION"), setup, surroundings]);
        Self(CaseKey::of(&parts.to_string()))
    }
}
