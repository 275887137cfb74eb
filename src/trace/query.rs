//! Asking for many traces at once.

use serde::{Deserialize, Serialize};

use super::{Status, Trace, ValidationStatus};

const MAX_LIMIT: usize = 1000;

/// Which traces to list. By default, the newest 20. [`Client`](super::Client) has an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Query {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only this agent's.
    pub agent_id: Option<String>,
    /// Only this workflow's.
    pub workflow_id: Option<String>,
    /// Which page, from 1.
    pub page: usize,
    /// How many a page has, from 1 to 1,000.
    pub limit: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self { status: None, agent_id: None, workflow_id: None, page: 1, limit: 20 }
    }
}

impl Query {
    /// Only those with this status.
    pub fn status(self, status: Status) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Only this agent's.
    pub fn agent_id(self, id: impl Into<String>) -> Self {
        Self { agent_id: Some(id.into()), ..self }
    }

    /// Only this workflow's.
    pub fn workflow_id(self, id: impl Into<String>) -> Self {
        Self { workflow_id: Some(id.into()), ..self }
    }

    /// This page, from 1.
    pub fn page(self, page: usize) -> Self {
        Self { page, ..self }
    }

    /// So many a page.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// A page with nothing on it yet, and how many traces come before it.
    pub(crate) fn empty_page(&self, total: usize) -> (Page, usize) {
        let (page, limit) = (self.page.max(1), self.limit.clamp(1, MAX_LIMIT));
        (Page { traces: Vec::new(), total, page, limit }, (page - 1).saturating_mul(limit).min(total))
    }

    pub(crate) fn admits(&self, Trace { status, subject, .. }: &Trace) -> bool {
        self.status.is_none_or(|wanted| wanted == *status)
            && self.agent_id.as_ref().is_none_or(|id| *id == subject.agent_id)
            && self.workflow_id.as_ref().is_none_or(|id| *id == subject.workflow_id)
    }

    /// Its page of these traces, which are in the order in which they began.
    pub fn select(&self, mut traces: Vec<Trace>) -> Page {
        traces.retain(|trace| self.admits(trace));
        let (page, before) = self.empty_page(traces.len());
        Page { traces: traces.into_iter().rev().skip(before).take(page.limit).collect(), ..page }
    }
}

/// The answer to a [`Query`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// The newest first.
    pub traces: Vec<Trace>,
    /// How many there are on all pages.
    pub total: usize,
    /// Which page this is.
    pub page: usize,
    /// How many a page has.
    pub limit: usize,
}

/// Traces, counted by how they ended. [`Client`](super::Client) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValidationStats {
    /// All of them.
    pub total: usize,
    /// Those still being written.
    pub active: usize,
    /// Those given up.
    pub aborted: usize,
    /// Those sealed and valid.
    pub valid: usize,
    /// Those sealed with warnings.
    pub warnings: usize,
    /// Those sealed though invalid.
    pub invalid: usize,
    /// The mean score of the sealed ones.
    pub mean_score: Option<f64>,
}

impl ValidationStats {
    pub(crate) fn of_traces(traces: &[Trace]) -> Self {
        Self::of(traces.iter().map(|trace| (trace.status, trace.validation_status, trace.quality_score)))
    }

    /// From each trace's status, validation and score.
    pub(crate) fn of(traces: impl IntoIterator<Item = (Status, Option<ValidationStatus>, Option<f64>)>) -> Self {
        let (mut stats, mut sum) = (Self::default(), 0.0);
        for (status, validation, score) in traces {
            *match validation {
                Some(ValidationStatus::Valid) => &mut stats.valid,
                Some(ValidationStatus::Warnings) => &mut stats.warnings,
                Some(ValidationStatus::Invalid) => &mut stats.invalid,
                None if status == Status::Aborted => &mut stats.aborted,
                None => &mut stats.active,
            } += 1;
            (stats.total, sum) = (stats.total + 1, sum + score.unwrap_or(0.0));
        }
        let sealed = stats.valid + stats.warnings + stats.invalid;
        Self { mean_score: (sealed > 0).then(|| (sum / sealed as f64 * 1e4).round() / 1e4), ..stats }
    }
}
