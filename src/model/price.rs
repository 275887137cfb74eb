//! What tokens cost.

use std::collections::HashMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Usage;
use super::request::Journey;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Price {
    /// Of input.
    pub(crate) input: f64,
    /// Of input that is read from the provider's cache. The default is `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cached_input: Option<f64>,
    /// Of input that is written to the provider's cache. The default is `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_write: Option<f64>,
    /// Of input that is written to the provider's cache for an hour. The default is twice `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_write_1h: Option<f64>,
    /// Of output, reasoning included.
    pub(crate) output: f64,
}

/// The vendors' list prices by provider and model. `docs/costs.md` has their source and date.
static LISTED: LazyLock<HashMap<String, HashMap<String, Price>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("prices.json")).unwrap_or_default());

impl Price {
    /// What OpenAI, Anthropic and Google charge for a request in a batch, as a share of its usual price.
    pub(crate) const SHARE_IN_A_BATCH: f64 = 0.5;

    pub(crate) fn listed(provider: &str, model: &str) -> Option<Self> {
        LISTED.get(provider)?.get(model.strip_prefix("models/").unwrap_or(model)).copied()
    }

    /// In dollars. `None` where the provider counted no tokens, unless they are free.
    pub(crate) fn of(self, usage: Usage) -> Option<f64> {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let written = usage.cache_write_tokens.min(usage.input_tokens - cached);
        let written_for_an_hour = usage.cache_write_1h_tokens.min(written);
        let parts = [
            (usage.input_tokens - cached - written, self.input),
            (cached, self.cached_input.unwrap_or(self.input)),
            (written - written_for_an_hour, self.cache_write.unwrap_or(self.input)),
            (written_for_an_hour, self.cache_write_1h.unwrap_or(2.0 * self.input)),
            (usage.output_tokens, self.output),
        ];
        let is_known = usage.total_tokens > 0 || (self.input, self.output) == (0.0, 0.0);
        is_known.then(|| parts.into_iter().map(|(tokens, price)| tokens as f64 * price).sum::<f64>() / 1e6)
    }
}

/// By how many dollars some replies cost less than their tokens would at the plain price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Savings {
    /// Below zero where more was written to the provider's cache than reading it made up for.
    pub(crate) caching_usd: f64,
    pub(crate) batch_usd: f64,
}

impl Savings {
    pub(crate) fn is_nothing(&self) -> bool {
        *self == Self::default()
    }

    /// A cost as it would have been without a batch. How a sample was sent must not count for or against its prompt.
    pub(crate) fn without_a_batch(self, cost_usd: Option<f64>) -> Option<f64> {
        cost_usd.map(|cost| cost + self.batch_usd)
    }

    /// The same without the provider's cache too. Which sample writes to that, and which ones hit it, is mostly luck.
    pub(crate) fn at_the_plain_price(self, cost_usd: Option<f64>) -> Option<f64> {
        cost_usd.map(|cost| cost + self.batch_usd + self.caching_usd)
    }
}

/// Some replies, and what they cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Bill {
    pub(crate) calls: u64,
    pub(crate) usage: Usage,
    /// Missing where that of one reply is not known.
    pub(crate) cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Savings::is_nothing")]
    pub(crate) saved: Savings,
}

impl Default for Bill {
    fn default() -> Self {
        Self { calls: 0, usage: Usage::default(), cost_usd: Some(0.0), saved: Savings::default() }
    }
}

impl Bill {
    pub(crate) fn of_call(usage: Usage, price: Option<Price>) -> Self {
        let cost_of = |usage: Usage| price?.of(usage);
        let cost_usd = cost_of(usage);
        let without_a_cache = cost_of(Usage { cached_input_tokens: 0, cache_write_tokens: 0, ..usage });
        let caching_usd = without_a_cache.zip(cost_usd).map_or(0.0, |(plain, cost)| plain - cost);
        Self { calls: 1, usage, cost_usd, saved: Savings { caching_usd, batch_usd: 0.0 } }
    }

    /// The same at the price of a batch, if the reply came in one.
    pub(super) fn after(self, journey: Journey) -> Self {
        let Some(direct_cost) = self.cost_usd.filter(|_| journey.is_batched) else { return self };
        let cost = direct_cost * Price::SHARE_IN_A_BATCH;
        Self { cost_usd: Some(cost), saved: Savings { batch_usd: direct_cost - cost, ..self.saved }, ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.calls == 0
    }
}

impl std::ops::AddAssign for Bill {
    fn add_assign(&mut self, more: Self) {
        self.calls = self.calls.saturating_add(more.calls);
        self.usage += more.usage;
        self.cost_usd = add_dollars(self.cost_usd, more.cost_usd);
        self.saved.caching_usd = rounded(self.saved.caching_usd + more.saved.caching_usd);
        self.saved.batch_usd = rounded(self.saved.batch_usd + more.saved.batch_usd);
    }
}

/// Unknown if either is.
pub(crate) fn add_dollars(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    Some(rounded(one? + other?))
}

/// Keeps a sum of many small amounts from ending in a long tail of digits.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e12).round() / 1e12
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Vendor;

    #[test]
    fn each_token_is_paid_once() {
        let price =
            Price { input: 10.0, cached_input: Some(1.0), cache_write: Some(12.5), cache_write_1h: None, output: 50.0 };
        let usage =
            Usage { cached_input_tokens: 600, cache_write_tokens: 200, reasoning_tokens: 80, ..Usage::new(1000, 100) };
        assert_eq!(price.of(usage), Some((2000.0 + 600.0 + 2500.0 + 5000.0) / 1e6));
        assert_eq!(price.of(Usage::default()), None);
    }

    #[test]
    fn the_default_models_have_a_listed_price() {
        for id in ["openai", "anthropic", "google"] {
            let vendor = Vendor::of(id).unwrap();
            assert!(
                vendor
                    .embedding_model
                    .into_iter()
                    .chain([vendor.model])
                    .all(|model| Price::listed(id, model).is_some()),
                "{id}"
            );
        }
    }
}
