//! How many tokens a reply took.

use serde::{Deserialize, Serialize};

/// Tokens, counted the same way for every provider.
///
/// ```
/// use promptmgr::model::{Origin, Usage};
///
/// // A model of your own counts its tokens in the `origin` of its message.
/// let mut origin = Origin::default();
/// (origin.usage.input_tokens, origin.usage.total_tokens) = (10, 10);
/// let mut total = Usage::default();
/// total += origin.usage;
/// assert_eq!(total.total_tokens, 10);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All of the input, cached or not.
    pub input_tokens: u64,
    /// All of the output, reasoning included.
    pub output_tokens: u64,
    /// Input and output together.
    pub total_tokens: u64,
    /// The share of the input that was read from a cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cached_input_tokens: u64,
    /// The share of the input that was written to a cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The share of those writes that are kept for an hour, and cost more.
    #[serde(skip_serializing_if = "is_zero")]
    pub(crate) cache_write_1h_tokens: u64,
    /// The share of the output that was reasoning.
    #[serde(skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
}

fn is_zero(tokens: &u64) -> bool {
    *tokens == 0
}

impl Usage {
    pub(crate) fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            total_tokens: input_tokens.saturating_add(output_tokens),
            ..Self::default()
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        let add = |sum: &mut u64, tokens: u64| *sum = sum.saturating_add(tokens);
        add(&mut self.input_tokens, more.input_tokens);
        add(&mut self.output_tokens, more.output_tokens);
        add(&mut self.total_tokens, more.total_tokens);
        add(&mut self.cached_input_tokens, more.cached_input_tokens);
        add(&mut self.cache_write_tokens, more.cache_write_tokens);
        add(&mut self.cache_write_1h_tokens, more.cache_write_1h_tokens);
        add(&mut self.reasoning_tokens, more.reasoning_tokens);
    }
}
