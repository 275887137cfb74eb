//! What is stored of a memory, and the copy of the whole bank that the studio holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::studio::names::{FolderId, MemoryId, ModelName, NodeId, ThreadId};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::studio) enum Scope {
    #[default]
    User,
    Folder,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::studio) enum Status {
    #[default]
    Active,
    Superseded,
    Deleted,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Confidence {
    Low,
    #[default]
    Medium,
    High,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::studio) struct Source {
    pub(super) thread: ThreadId,
    pub(super) node: NodeId,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Memory {
    pub(in crate::studio) id: MemoryId,
    pub(in crate::studio) text: String,
    pub(in crate::studio) tags: Vec<String>,
    pub(in crate::studio) scope: Scope,
    pub(super) folder: Option<FolderId>,
    pub(super) status: Status,
    pub(super) confidence: Confidence,
    pub(super) sources: Vec<Source>,
    pub(super) created_at: i64,
    pub(super) updated_at: i64,
    pub(super) embedded_by: Option<ModelName>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) memory: Memory,
    /// Its text and tags in lower case.
    pub(super) words: String,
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
        Self { words: format!("{} {}", memory.text, memory.tags.join(" ")).to_lowercase(), memory, vector }
    }
}
