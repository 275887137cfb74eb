//! What the procedure goes by.

use super::MeasureTerms;
use crate::config::Rule;
use crate::review::Provenance;

pub(in crate::gate) struct Terms {
    pub(in crate::gate) edition: Edition,
    pub(in crate::gate) rule: Rule,
    pub(in crate::gate) must_hold: Vec<String>,
    pub(in crate::gate) provenance: Provenance,
    /// The suite's share of the budget for false alarms.
    pub(in crate::gate) alpha: f64,
    pub(in crate::gate) measures: MeasureTerms,
    /// Whether the subject runs code. What is installed, or a service that it calls, may have been mended since a
    /// remembered failure, which therefore excuses nothing.
    pub(in crate::gate) runs_code: bool,
    /// Whether the candidate is an app that called no model, where its base may.
    pub(in crate::gate) may_have_gone_silent: bool,
    /// Whether the candidate's checks have given scores, whose means need the base's answer to every case.
    pub(in crate::gate) compares_scores: bool,
    /// Whether the sides differ in nothing but their cases, so that the suite cannot have fallen as a whole.
    pub(in crate::gate) has_same_subject: bool,
}

/// A recording holds only the samples that its gate asked for, so a replay has to ask in the same way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::gate) enum Edition {
    /// That of the first release. It serves only to replay what that release recorded.
    First,
    Current,
}

#[cfg(test)]
impl Terms {
    /// Those of a suite that has only a prompt.
    pub(super) fn plain(provenance: Provenance, alpha: f64) -> Self {
        Self {
            edition: Edition::Current,
            rule: Rule::Confirm,
            must_hold: Vec::new(),
            provenance,
            alpha,
            measures: MeasureTerms { tests: Vec::new(), is_replayed: false, differs_only_in_cases: false },
            runs_code: false,
            may_have_gone_silent: false,
            compares_scores: false,
            has_same_subject: false,
        }
    }
}
