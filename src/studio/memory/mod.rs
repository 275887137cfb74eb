//! The three layers of memory: the user's profile, each folder's doc, and the bank of single facts.

mod bank;
mod forgetting;
mod found;
mod injection;
mod note;
mod offspring;
mod record;
mod search;
mod sheet;
mod sheet_store;
mod withholding;
mod words;
mod writer;
mod writers_answer;

pub(super) use bank::{MemoryEdit, Upsert};
pub(super) use found::FoundMemories;
pub(super) use injection::Recalled;
pub(super) use offspring::{Ancestor, Erasure, Offspring};
pub(super) use record::{Bank, Scope, Status};
pub(super) use search::{Asker, Hit, Search};
pub(super) use sheet::{Sheet, SheetView};
pub(super) use writer::WriterJob;
