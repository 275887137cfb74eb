//! Which of two answers to one case a judge prefers.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Preference {
    Old,
    New,
    /// The old side has no answer to compare, and no judge was asked.
    NewByDefault,
    Tie,
    /// The answers are the same, and no judge was asked.
    Equal,
    /// The judge said something else once the two had changed places, which counts as a tie.
    Contradiction,
    /// There is no verdict, through no fault of either answer.
    Lost,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub(crate) preference: Preference,
    /// Why the old answer won, or the verdict was lost. Views show no other reasons.
    pub(crate) reason: String,
}

impl Preference {
    /// What the old and the new side get for it.
    pub(crate) fn wins(self) -> Option<(f64, f64)> {
        (self != Self::Lost)
            .then_some((f64::from(self == Self::Old), f64::from(matches!(self, Self::New | Self::NewByDefault))))
    }
}

impl From<Preference> for Ruling {
    fn from(preference: Preference) -> Self {
        Self { preference, reason: String::new() }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PreferenceCounts {
    pub(crate) old_wins: u32,
    pub(crate) new_wins: u32,
    pub(crate) ties: u32,
    pub(crate) equal: u32,
    pub(crate) contradictions: u32,
    pub(crate) lost: u32,
}

impl PreferenceCounts {
    pub(crate) fn add(&mut self, preference: Preference) {
        let count = match preference {
            Preference::Old => &mut self.old_wins,
            Preference::New | Preference::NewByDefault => &mut self.new_wins,
            Preference::Tie => &mut self.ties,
            Preference::Equal => &mut self.equal,
            Preference::Contradiction => &mut self.contradictions,
            Preference::Lost => &mut self.lost,
        };
        *count += 1;
    }

    /// The pairs that differ, and have a verdict.
    pub(crate) fn judged(self) -> u32 {
        self.old_wins + self.new_wins + self.ties + self.contradictions
    }

    /// Whether the judge goes by the place of an answer more than by its words.
    pub(crate) fn is_blind(self) -> bool {
        self.contradictions * 2 > self.judged()
    }
}
