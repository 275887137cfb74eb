//! What tokens cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usage;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Price {
    /// Of input.
    pub(crate) input: f64,
    /// Of input that is read from the provider's cache. The default is `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cached_input: Option<f64>,
    /// Of output, reasoning included.
    pub(crate) output: f64,
}

impl Price {
    pub(crate) fn of(self, usage: Usage) -> f64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let parts = [
            (usage.input_tokens - cached, self.input),
            (cached, self.cached_input.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum()
    }
}
