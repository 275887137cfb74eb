//! How fast a provider is asked.
//!
//! Three things hold work back. The `level` is how many samples may be under way, and follows the latency. The `rates`
//! are those that the config gives. The `throttle` is what the provider's own refusals have taught. A [`Pace`] joins
//! them, and [`Paces`] keeps one for each provider.

mod level;
mod queue;
mod rates;
mod shared;
#[cfg(test)]
mod simulation;
mod throttle;

pub(crate) use queue::Pace;
pub(crate) use rates::Rates;
pub(crate) use shared::Paces;
pub(super) use throttle::PATIENCE;
