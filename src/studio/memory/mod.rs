//! The three layers of memory: the user's profile, each folder's doc, and the bank of single facts.

mod bank;
mod search;
mod sheet;
mod writer;

pub(super) use bank::{Bank, Edit, MemoryId, Scope, Status, Upsert};
pub(super) use search::{Hit, Search};
pub(super) use sheet::Sheet;
