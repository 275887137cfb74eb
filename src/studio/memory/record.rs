//! What is stored of a memory, and the copy of the whole bank that the studio holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::words::Terms;
use crate::studio::names::{FolderId, MemoryId, ModelName, NodeId, ThreadId};

pub(super) const FIRST_MESSAGE_TAG: &str = "thread-first-message";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(in crate::studio) enum Scope {
    #[default]
    User,
    Folder,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "MemoryStatus"))]
#[serde(rename_all = "lowercase")]
pub(in crate::studio) enum Status {
    #[default]
    Active,
    Superseded,
    Deleted,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum Confidence {
    Low,
    #[default]
    Medium,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct Source {
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Memory {
    pub(in crate::studio) id: MemoryId,
    pub(in crate::studio) text: String,
    pub(in crate::studio) tags: Vec<String>,
    pub(in crate::studio) scope: Scope,
    pub(super) folder: Option<FolderId>,
    pub(super) status: Status,
    /// The memory that last superseded it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub(super) superseded_by: Option<MemoryId>,
    pub(super) confidence: Confidence,
    pub(super) sources: Vec<Source>,
    /// Whether the user wrote or corrected it.
    #[serde(default)]
    pub(super) is_by_hand: bool,
    /// Whether it is a first message. Until it is first edited, its tag says that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    pub(super) began_as_a_first_message: Option<bool>,
    pub(super) created_at: i64,
    pub(super) updated_at: i64,
    pub(super) embedded_by: Option<ModelName>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) memory: Memory,
    /// Those of its text and its tags.
    pub(super) terms: Terms,
    /// The folder of the thread that it is the first message of. The first release stored those as the user's.
    pub(super) first_said_in: Option<FolderId>,
    /// Of length 1, or empty.
    pub(super) vector: Vec<f32>,
}

#[derive(Default)]
pub(in crate::studio) struct Bank {
    pub(super) entries: BTreeMap<MemoryId, Entry>,
    /// SQLite's count of other programs' commits, when the entries were read.
    pub(super) read_at: Option<i64>,
}

impl Entry {
    pub(super) fn new(memory: Memory, vector: Vec<f32>) -> Self {
        let terms = Terms::of(&format!("{} {}", memory.text, memory.tags.join(" ")));
        let first_said_in = memory.folder.filter(|_| memory.is_a_first_message());
        Self { terms, first_said_in, memory, vector }
    }

    /// The same entry for a changed memory.
    pub(super) fn with(&self, memory: Memory, vector: Vec<f32>) -> Self {
        let first_said_in = self.first_said_in.filter(|_| memory.is_a_first_message());
        Self { first_said_in, ..Self::new(memory, vector) }
    }
}

impl Memory {
    /// Whether it is the start of a thread that was stored unjudged.
    pub(super) fn is_a_first_message(&self) -> bool {
        self.began_as_a_first_message.unwrap_or_else(|| self.tags.iter().any(|tag| tag == FIRST_MESSAGE_TAG))
    }
}
