//! A limit on the calls and the dollars of one command.

use std::sync::{Arc, Mutex, MutexGuard};

use super::{Bill, Model, ModelError, Price, Reply, Request};
use crate::lock::lock;

#[derive(Debug, Default)]
pub(crate) struct Budget {
    max_calls: Option<u64>,
    pub(crate) max_cost: Option<f64>,
    used: Mutex<Used>,
}

/// The limit that a budget has reached.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Exhaustion {
    Calls(u64),
    Dollars(f64),
    /// A limit in dollars cannot be kept, because a reply came without a count of its tokens.
    TokensUncounted,
}

#[derive(Debug, Default)]
struct Used {
    /// Counted as they start.
    calls: u64,
    dollars: f64,
    /// What the replies would have cost besides, had none of them come in a batch.
    saved_by_batches: f64,
    /// A reply came without a count of its tokens.
    is_blind: bool,
    settled: Settled,
}

/// The samples that have ended and made a call, and what had been used by then.
#[derive(Clone, Copy, Debug, Default)]
struct Settled {
    samples: u64,
    calls: u64,
    dollars: f64,
    dollars_at_full_price: f64,
}

impl Budget {
    pub(crate) fn new(max_calls: Option<u64>, max_cost: Option<f64>) -> Self {
        Self { max_calls, max_cost, used: Mutex::default() }
    }

    fn used(&self) -> MutexGuard<'_, Used> {
        lock(&self.used)
    }

    /// Why no further sample may start. Those under way are finished, since half of one is money lost.
    pub(crate) fn exhaustion(&self) -> Option<Exhaustion> {
        let used = self.used();
        match (self.max_calls, self.max_cost) {
            (Some(limit), _) if used.calls >= limit => Some(Exhaustion::Calls(limit)),
            // Ten times 0.1 adds up to a little less than 1.
            (_, Some(limit)) if used.dollars >= limit * (1.0 - 1e-9) => Some(Exhaustion::Dollars(limit)),
            (_, Some(_)) if used.is_blind => Some(Exhaustion::TokensUncounted),
            _ => None,
        }
    }

    pub(crate) fn sample_paid(&self) {
        let mut used = self.used();
        used.settled = Settled {
            samples: used.settled.samples + 1,
            calls: used.calls,
            dollars: used.dollars,
            dollars_at_full_price: used.dollars + used.saved_by_batches,
        };
    }

    /// How many samples may be under way at once, if each takes as much as those so far. At least one.
    pub(crate) fn room(&self) -> usize {
        self.room_at(1.0)
    }

    /// The same for samples that cost this share of the full price.
    pub(crate) fn room_at(&self, share: f64) -> usize {
        let Settled { samples, calls, dollars, dollars_at_full_price } = self.used().settled;
        let room = |left: f64, taken_by_those: f64| match samples {
            0 => 1,
            // A rounding error must not make room for one more.
            _ => (left * samples as f64 / taken_by_those - 1e-6).ceil() as usize,
        };
        let of_calls = self.max_calls.map(|limit| room(limit as f64 - calls as f64, calls as f64));
        let of_dollars = self.max_cost.map(|limit| room(limit - dollars, dollars_at_full_price * share));
        of_calls.into_iter().chain(of_dollars).min().unwrap_or(usize::MAX).max(1)
    }

    pub(crate) fn has_a_limit(&self) -> bool {
        self.max_calls.is_some() || self.max_cost.is_some()
    }

    /// Counts a call that is about to be made.
    pub(crate) fn count_call(&self) {
        self.used().calls += 1;
    }

    /// Counts what a reply cost. One whose cost is not known makes a limit in dollars impossible to keep.
    pub(crate) fn count_cost(&self, cost_usd: Option<f64>) {
        let mut used = self.used();
        used.dollars += cost_usd.unwrap_or_default();
        used.is_blind |= cost_usd.is_none();
    }

    /// A model whose calls count against this budget.
    pub(crate) fn charge(self: &Arc<Self>, model: Arc<dyn Model>, price: Option<Price>) -> Arc<dyn Model> {
        match self.has_a_limit() {
            true => Arc::new(Charged { model, price, budget: Arc::clone(self) }),
            false => model,
        }
    }
}

struct Charged {
    model: Arc<dyn Model>,
    price: Option<Price>,
    budget: Arc<Budget>,
}

#[async_trait::async_trait]
impl Model for Charged {
    async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        self.budget.count_call();
        let reply = self.model.complete(request).await?;
        let bill = Bill::of_call(reply.usage(), self.price).after(reply.journey);
        self.budget.used().saved_by_batches += bill.saved.batch_usd;
        // Gemini never counts an embedding's tokens, which cost next to nothing.
        let is_negligible = reply.stop.is_some() || request.embeds;
        self.budget.count_cost(bill.cost_usd.or(is_negligible.then_some(0.0)));
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::Budget;

    #[test]
    fn there_is_room_for_just_the_samples_that_the_rest_pays_for() {
        let budget = Budget::new(None, Some(1.0));
        for left in (1..10).rev() {
            budget.used().dollars += 0.1;
            budget.sample_paid();
            assert_eq!(budget.room(), left);
        }
    }
}
