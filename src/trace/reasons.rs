//! The kinds of reason that a case's samples agree on, and how those differ between two runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Reasoning;
use super::constants::OTHER;

/// What some samples with one decision gave as their reasons.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reasons {
    pub(crate) action: String,
    /// The categories that every sample has.
    pub(crate) always: BTreeMap<String, Stance>,
    /// Those that only some have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) sometimes: BTreeMap<String, Stance>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stance {
    For,
    Against,
    Mixed,
}

/// The same decision, for other reasons.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Shift {
    pub(crate) action: String,
    /// The categories that every sample had, and none has now.
    pub(crate) left: Vec<String>,
    pub(crate) turned_for: Vec<String>,
    pub(crate) turned_against: Vec<String>,
}

impl Stance {
    fn join(&mut self, other: Self) {
        *self = if *self == other { other } else { Self::Mixed };
    }
}

impl Reasons {
    pub(crate) fn of(reasoning: &Reasoning) -> Self {
        let mut always = BTreeMap::new();
        for argument in reasoning.arguments().into_iter().filter(|argument| argument.step.category != OTHER) {
            let stance = if argument.supports_decision { Stance::For } else { Stance::Against };
            always.entry(argument.step.category).or_insert(stance).join(stance);
        }
        let action = reasoning.decision.as_ref().map(|decision| decision.action.trim().to_lowercase());
        Self { action: action.unwrap_or_default(), always, sometimes: BTreeMap::new() }
    }

    /// Samples that differ in their decision have none.
    pub(crate) fn and(self, other: Self) -> Self {
        let shared: Vec<_> = self.always.keys().filter(|name| other.always.contains_key(*name)).cloned().collect();
        let mut all = BTreeMap::new();
        for (name, stance) in [self.always, self.sometimes, other.always, other.sometimes].into_iter().flatten() {
            all.entry(name).or_insert(stance).join(stance);
        }
        let (always, sometimes) = all.into_iter().partition(|(name, _)| shared.contains(name));
        Self { action: if self.action == other.action { self.action } else { String::new() }, always, sometimes }
    }

    /// Only what all samples on each side agree on counts, so that more samples mean less noise.
    pub(crate) fn shift_to(&self, now: &Self) -> Option<Shift> {
        let today = |name: &String| now.always.get(name).or(now.sometimes.get(name)).copied();
        let with = |is_one: &dyn Fn(Stance, Option<Stance>) -> bool| -> Vec<String> {
            self.always.iter().filter(|(name, was)| is_one(**was, today(name))).map(|(name, _)| name.clone()).collect()
        };
        let shift = Shift {
            action: self.action.clone(),
            left: with(&|_, is| is.is_none()),
            turned_for: with(&|was, is| (was, is) == (Stance::Against, Some(Stance::For))),
            turned_against: with(&|was, is| (was, is) == (Stance::For, Some(Stance::Against))),
        };
        let has_moved = !(shift.left.is_empty() && shift.turned_for.is_empty() && shift.turned_against.is_empty());
        (has_moved && !self.action.is_empty() && self.action == now.action).then_some(shift)
    }
}
