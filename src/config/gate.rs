//! The keys under a suite's `gate`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

/// What blocks a change, besides a case that regresses and a score that falls.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct GateConfig {
    /// How far the mean of each score may fall. The default is 0.
    pub(crate) tolerance: IndexMap<String, f64>,
    /// The share by which a sample's mean cost may rise. 0.2 is 20%.
    pub(crate) max_cost_increase: Option<f64>,
    /// The same for its latency.
    pub(crate) max_latency_increase: Option<f64>,
    /// The same for its tokens.
    pub(crate) max_token_increase: Option<f64>,
    /// The labels that may lose neither precision nor recall, or `true` for all of them.
    pub(crate) labels: Option<GatedLabels>,
    /// How to decide on cases, without `--gate`.
    pub(crate) rule: Option<Rule>,
    /// A case with one of these tags may not regress, under any rule.
    pub(crate) must_hold: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`true`, or a list of labels in strings")]
pub(crate) enum GatedLabels {
    All(bool),
    Listed(Vec<String>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rule {
    /// Block on a fall that more samples confirm
    #[default]
    Confirm,
    /// Block on any case whose status fell
    Strict,
    /// Block if confirmed regressions outnumber confirmed improvements, as for a model upgrade
    Net,
}

impl GateConfig {
    /// Each key that limits a rise, with its value.
    pub(crate) fn limits(&self) -> [(&'static str, Option<f64>); 3] {
        [
            ("maxCostIncrease", self.max_cost_increase),
            ("maxLatencyIncrease", self.max_latency_increase),
            ("maxTokenIncrease", self.max_token_increase),
        ]
    }

    /// Those that are gated, where these are all that there are.
    pub(crate) fn labels_among<'a>(&'a self, all: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
        match &self.labels {
            Some(GatedLabels::All(true)) => all.into_iter().collect(),
            Some(GatedLabels::Listed(labels)) => labels.iter().collect(),
            Some(GatedLabels::All(false)) | None => Vec::new(),
        }
    }

    pub(crate) fn has_labels(&self) -> bool {
        match &self.labels {
            Some(GatedLabels::All(is_on)) => *is_on,
            Some(GatedLabels::Listed(labels)) => !labels.is_empty(),
            None => false,
        }
    }
}
