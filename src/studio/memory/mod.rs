//! The three layers of memory: the user's profile, each folder's doc, and the bank of single facts.

mod bank;
mod injection;
mod record;
mod search;
mod sheet;
mod writer;

pub(super) use bank::{Edit, Upsert};
pub(super) use injection::Recalled;
pub(super) use record::{Bank, Scope, Status};
pub(super) use search::{Hit, Search};
pub(super) use sheet::Sheet;
