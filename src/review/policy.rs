//! What a team has chosen to block on.

#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) fail_on: Vec<FailOn>,
    /// The least share of the first pass that has to pass, in percent.
    pub(crate) fail_under: Option<f64>,
    /// A regression is still a FAIL, but the command exits as if it had passed.
    pub(crate) tolerates_regressions: bool,
}

/// What blocks besides a regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum FailOn {
    /// A new case that does not pass
    AddedFailure,
    /// A case or a suite that was removed
    Removed,
    /// An edit to the schema, the assertions, the suite's `gate` or a case's `expected`
    EditedChecks,
    /// A fall that the old prompt shares
    Drift,
}

impl Policy {
    pub(crate) fn fails_on(&self, rule: FailOn) -> bool {
        self.fail_on.contains(&rule)
    }
}
