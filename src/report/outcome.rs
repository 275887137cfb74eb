//! How a sample ends, and counts of that.

use serde::{Deserialize, Serialize};

use crate::stats::Rate;

/// How a case ended. A better status is a greater one.
///
/// [`Report`](super::Report) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// There was no answer to check.
    Error,
    /// The answer failed a check.
    Fail,
    /// The answer passed every check.
    Pass,
}

impl Status {
    pub(super) fn outcome(self) -> Outcome {
        match self {
            Self::Pass => Outcome::Pass,
            Self::Fail => Outcome::Fail,
            Self::Error => Outcome::Error,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Outcome {
    Pass,
    /// The answer failed a check.
    Fail,
    /// The model or a tool misbehaved, and there is no answer to check.
    Error,
    /// The provider was down, which says nothing about the prompt.
    NoEvidence,
    /// Nobody has said yet what to expect of the case.
    Unreviewed,
}

impl Outcome {
    /// Whether it passed, where it is evidence at all.
    pub(crate) fn passed(self) -> Option<bool> {
        (!matches!(self, Self::NoEvidence | Self::Unreviewed)).then_some(self == Self::Pass)
    }

    pub(crate) fn status(self) -> Status {
        match self {
            Self::Pass => Status::Pass,
            Self::Fail => Status::Fail,
            Self::Error | Self::NoEvidence | Self::Unreviewed => Status::Error,
        }
    }
}

/// Samples, counted by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tally {
    pub(crate) pass: u32,
    pub(crate) fail: u32,
    pub(crate) error: u32,
    pub(crate) no_evidence: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) unreviewed: u32,
}

impl Tally {
    pub(crate) fn add(&mut self, outcome: Outcome) {
        let count = match outcome {
            Outcome::Pass => &mut self.pass,
            Outcome::Fail => &mut self.fail,
            Outcome::Error => &mut self.error,
            Outcome::NoEvidence => &mut self.no_evidence,
            Outcome::Unreviewed => &mut self.unreviewed,
        };
        *count += 1;
    }

    /// The samples that say something about the prompt.
    pub(crate) fn evidence(self) -> u32 {
        self.pass.saturating_add(self.fail).saturating_add(self.error)
    }

    pub(crate) fn rate(self) -> Rate {
        Rate { passed: self.pass, of: self.evidence() }
    }

    /// Whether at least this percentage of the samples passed.
    pub(crate) fn reaches(self, percentage: f64) -> bool {
        // The margin keeps a rate that is exactly the threshold from failing on a rounding error.
        f64::from(self.pass) * 100.0 + 1e-7 >= percentage * f64::from(self.total())
    }

    pub(crate) fn total(self) -> u32 {
        self.evidence().saturating_add(self.no_evidence).saturating_add(self.unreviewed)
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, more: Self) {
        self.pass = self.pass.saturating_add(more.pass);
        self.fail = self.fail.saturating_add(more.fail);
        self.error = self.error.saturating_add(more.error);
        self.no_evidence = self.no_evidence.saturating_add(more.no_evidence);
        self.unreviewed = self.unreviewed.saturating_add(more.unreviewed);
    }
}

impl FromIterator<Outcome> for Tally {
    fn from_iter<I: IntoIterator<Item = Outcome>>(outcomes: I) -> Self {
        let mut tally = Self::default();
        for outcome in outcomes {
            tally.add(outcome);
        }
        tally
    }
}

pub(super) fn is_zero(number: &u32) -> bool {
    *number == 0
}
