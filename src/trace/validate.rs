//! Whether some reasoning holds together, and how complete it is.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::constants::OTHER;
use super::{Reasoning, Relation};
use crate::text::clip;

/// What is wrong with a trace or missing from it. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validation {
    /// The gravest of its findings.
    pub validation_status: ValidationStatus,
    /// As [`Reasoning::score`].
    pub quality_score: f64,
    /// A sentence for each, the grave ones first.
    pub findings: Vec<String>,
}

/// The outcome of a [`Validation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ValidationStatus {
    /// Nothing was found.
    Valid,
    /// It lacks inputs or a rationale.
    Warnings,
    /// It has no steps or no action, a confidence out of range, a relation to an unknown step, or a cycle.
    Invalid,
}

impl ValidationStatus {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Valid => "valid",
            Self::Warnings => "warnings",
            Self::Invalid => "invalid",
        }
    }
}

impl Reasoning {
    fn has_action(&self) -> bool {
        self.decision.as_ref().is_some_and(|decision| !decision.action.trim().is_empty())
    }

    fn has_rationale(&self) -> bool {
        self.decision.iter().flat_map(|decision| &decision.rationale).any(|words| !words.trim().is_empty())
    }

    /// How complete it is, from 0 to 1. That says nothing of whether it is right.
    pub fn score(&self) -> f64 {
        let kinds = self.categories().into_iter().filter(|category| *category != OTHER).count();
        let points: [(bool, u8); 9] = [
            (!self.inputs.is_empty(), 20),
            (!self.steps.is_empty(), 20),
            (self.steps.iter().any(|step| step.confidence.is_some()), 10),
            (!self.relations.is_empty(), 10),
            (self.has_action(), 10),
            (self.decision.as_ref().is_some_and(|decision| decision.confidence.is_some()), 5),
            (self.has_rationale(), 5),
            (kinds >= 2, 10),
            (kinds >= 3, 10),
        ];
        f64::from(points.iter().filter(|(is_earned, _)| *is_earned).map(|(_, points)| points).sum::<u8>()) / 100.0
    }

    /// What is wrong with it or missing from it.
    pub fn validate(&self) -> Validation {
        let when = |holds: bool, words: &str| holds.then(|| words.to_owned());
        let is_off = |confidence: Option<f64>| confidence.is_some_and(|share| !(0.0..=1.0).contains(&share));
        let positions = self.positions();
        let mut findings = Vec::new();
        findings.extend(when(self.steps.is_empty(), "there are no steps"));
        findings.extend(when(!self.has_action(), "there is no action"));
        let is_decision_off = is_off(self.decision.as_ref().and_then(|decision| decision.confidence));
        findings.extend(when(is_decision_off, "the decision's confidence is not from 0 to 1"));
        for step in self.steps.iter().filter(|step| is_off(step.confidence)) {
            findings.push(format!("the confidence of `{}` is not from 0 to 1", clip(&step.id, 60)));
        }
        let named = self.relations.iter().flat_map(|relation| [&*relation.parent_id, &*relation.child_id]);
        for id in named.filter(|id| !positions.contains_key(id)).collect::<indexmap::IndexSet<_>>() {
            findings.push(format!("a relation names `{}`, which is no step", clip(id, 60)));
        }
        findings.extend(when(self.has_cycle(), "the relations form a cycle"));
        let is_invalid = !findings.is_empty();
        findings.extend(when(self.inputs.is_empty(), "there are no inputs"));
        findings.extend(when(!self.has_rationale(), "there is no rationale"));
        let validation_status = match (is_invalid, findings.is_empty()) {
            (true, _) => ValidationStatus::Invalid,
            (false, false) => ValidationStatus::Warnings,
            (false, true) => ValidationStatus::Valid,
        };
        Validation { validation_status, quality_score: self.score(), findings }
    }

    pub(super) fn positions(&self) -> HashMap<&str, usize> {
        self.steps.iter().enumerate().map(|(at, step)| (step.id.as_str(), at)).collect()
    }

    /// The positions of each relation's parent and child. One that names an unknown step is left out.
    pub(super) fn links(&self) -> impl Iterator<Item = (usize, usize, &Relation)> {
        let positions = self.positions();
        self.relations.iter().filter_map(move |relation| {
            Some((*positions.get(&*relation.parent_id)?, *positions.get(&*relation.child_id)?, relation))
        })
    }

    /// Takes steps without a parent away until none is left, or only cycles.
    fn has_cycle(&self) -> bool {
        let (mut children, mut parents) = (vec![Vec::new(); self.steps.len()], vec![0_usize; self.steps.len()]);
        for (parent, child, _) in self.links() {
            children[parent].push(child);
            parents[child] += 1;
        }
        let mut free: Vec<usize> = (0..parents.len()).filter(|at| parents[*at] == 0).collect();
        while let Some(at) = free.pop() {
            for &child in &children[at] {
                parents[child] -= 1;
                free.extend((parents[child] == 0).then_some(child));
            }
        }
        parents.iter().any(|left| *left > 0)
    }
}
