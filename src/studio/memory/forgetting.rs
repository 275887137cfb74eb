//! Keeps what the user has deleted or corrected from coming back.
//!
//! The writer rereads a thread's earlier messages, and would note the same fact again from any that mentions it, in
//! any thread. So it rereads nothing that is older than the latest deletion, and a hash of the fact's words stops it
//! where the fact comes up anew.

use std::collections::BTreeSet;

use super::record::Source;
use crate::studio::names::FolderId;
use crate::studio::thread::{Kind, Withheld};
use crate::studio::{Result, Studio, now};

const SINGLE: &str = "forgotten";
const LAST_FORGOTTEN_AT: &str = "lastForgottenAt";

pub(super) struct Forgotten {
    hashes: BTreeSet<u64>,
    salt: String,
}

impl Forgotten {
    /// Without a folder, the fact is the user's own.
    fn hash_of(&self, text: &str, folder: Option<FolderId>) -> u64 {
        let words = crate::text::single_spaced(text).to_lowercase();
        crate::json::digest(&format!("{} {folder:?} {}", self.salt, words.trim_end_matches(['.', '!', '。'])))
    }

    /// For a thread in this folder.
    pub(super) fn holds(&self, text: &str, folder: Option<FolderId>) -> bool {
        [None, folder].iter().any(|place| self.hashes.contains(&self.hash_of(text, *place)))
    }
}

impl Studio {
    pub(super) fn forgotten(&self) -> Result<Forgotten> {
        Ok(Forgotten { hashes: self.single(SINGLE)?.unwrap_or_default(), salt: self.token.clone() })
    }

    /// When the user last deleted or corrected a fact.
    pub(super) fn last_forgotten_at(&self) -> Result<Option<i64>> {
        self.single(LAST_FORGOTTEN_AT)
    }

    pub(super) fn forget(&self, text: &str, folder: Option<FolderId>, sources: &[Source]) -> Result<()> {
        let mut forgotten = self.forgotten()?;
        forgotten.hashes.insert(forgotten.hash_of(text, folder));
        self.set_single(SINGLE, &forgotten.hashes)?;
        self.set_single(LAST_FORGOTTEN_AT, &now())?;
        // Recent messages would still carry it from where it was said to other threads.
        let threads = self.listings()?;
        for source in sources.iter().filter(|source| threads.iter().any(|thread| thread.id == source.thread)) {
            self.change(source.thread, |graph| {
                // The source is the newest message that the writer had read, and the fact may be in an earlier one.
                for node in graph.nodes.values_mut().filter(|node| node.kind == Kind::User && node.id <= source.node) {
                    node.withheld = Some(Withheld::FromAllMemory);
                    graph.changed.insert(node.id);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// For what the user has restored, or written anew.
    pub(super) fn allow_again(&self, text: &str, folder: Option<FolderId>) -> Result<()> {
        let mut forgotten = self.forgotten()?;
        if forgotten.hashes.remove(&forgotten.hash_of(text, folder)) {
            self.set_single(SINGLE, &forgotten.hashes)?;
        }
        Ok(())
    }
}
