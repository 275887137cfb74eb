//! What a command took.

use serde::Serialize;

use super::Summary;
use crate::model::Bill;

/// The calls, the money and the time of one or more runs.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spent {
    #[serde(flatten)]
    pub(crate) model: Bill,
    #[serde(skip_serializing_if = "Bill::is_empty")]
    pub(crate) grading: Bill,
    /// The replies that came from the cache or a resumed run, and are not counted above.
    pub(crate) reused_calls: u64,
    pub(crate) duration_ms: u64,
}

impl Spent {
    pub(crate) fn of(summary: &Summary) -> Self {
        let paid = summary.paid();
        let reused_calls = summary.taken().calls().saturating_sub(paid.calls());
        // An app whose calls went round the proxy has made none that are known, and still has a cost.
        let is_cost_hidden = summary.calls == 0 && summary.cost_usd.is_none();
        let model = Bill { cost_usd: paid.model.cost_usd.filter(|_| !is_cost_hidden), ..paid.model };
        Self { model, grading: paid.grading, reused_calls, duration_ms: summary.duration_ms }
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.model += more.model;
        self.grading += more.grading;
        self.reused_calls += more.reused_calls;
        self.duration_ms += more.duration_ms;
    }
}
