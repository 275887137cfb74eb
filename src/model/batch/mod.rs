//! Asks many requests in one batch, at half the price.
//!
//! Samples run as they always do. Each has a [`Seat`] in a [`WaitingRoom`], where its requests wait instead of being
//! sent. When every sample is waiting, [`Rounds`] sends what they ask as batches, notes their ids in a [`Ledger`], and
//! hands the replies back. So a tool loop, a flow or a judge takes one batch for each of its turns.

mod anthropic;
mod batching;
mod connection;
mod courier;
mod gemini;
mod ledger;
mod openai;
mod room;
mod rounds;

pub(super) use batching::{Batching, check_is_offered, obstacle_at};
pub(crate) use ledger::Ledger;
pub(crate) use room::{Seat, Ticket, WaitingRoom};
pub(crate) use rounds::{AwaitedBatch, RoundError, Rounds};
