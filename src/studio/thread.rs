//! What is stored of a conversation.

use serde::{Deserialize, Serialize};

use super::blocks::Block;
use super::names::{FolderId, ModelName, NodeId, ThreadId, ToolName};
use super::reply_facts::ReplyFacts;
use crate::dataset::CaseKey;
use crate::model::Role;

pub(super) const UNTITLED: &str = "New Chat";

/// What the list of threads shows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    pub(super) id: ThreadId,
    pub(super) title: String,
    pub(super) folder: Option<FolderId>,
    /// When something was last said in it.
    pub(super) updated_at: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Thread {
    /// Rises with each change, so that a page can tell that it missed one.
    pub(super) revision: i64,
    pub(super) is_named_by_hand: bool,
    pub(super) active: NodeId,
    /// The context box.
    pub(super) blocks: Vec<Block>,
    /// Those that the next message goes to. Without any, the default ones.
    pub(super) models: Vec<ModelName>,
    pub(super) tools: Vec<ToolName>,
    pub(super) case: Option<CaseLink>,
    /// The deletions that can be undone, the latest last.
    pub(super) removals: Vec<Removal>,
    pub(super) last_node: NodeId,
    /// Whether memory adds nothing to its box.
    pub(super) is_without_memory: bool,
    /// The message that the box's automatic memories were looked up for, unless it has been edited since.
    pub(super) hits_are_for: Option<NodeId>,
    /// Where the user was in the branches that they have left, the latest last.
    pub(super) places: Vec<Place>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    pub(super) active: NodeId,
    /// The box's nodes, where they were not simply the path.
    pub(super) arranged: Option<Arrangement>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Arrangement {
    pub(super) nodes: Vec<NodeId>,
    /// A hash of the path at the time. After a compression the arrangement no longer fits.
    pub(super) path: CaseKey,
}

/// The case that a thread was opened from, whose checks grade its replies.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct CaseLink {
    /// The project's folder.
    pub(super) project: std::path::PathBuf,
    pub(super) suite: String,
    pub(super) case_id: String,
    /// The case's input as the thread began with it.
    pub(super) input: String,
    pub(super) prompt_id: String,
    /// The prompt's file, where it has no id and no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) path: Option<String>,
    /// The version that the root was opened from or saved as, and its text.
    pub(super) version: String,
    pub(super) prompt: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Removal {
    pub(super) node: NodeId,
    pub(super) undo: Undo,
}

/// The active node and the box before a change, and a hash of them after it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undo {
    pub(super) active: NodeId,
    pub(super) blocks: Vec<Block>,
    pub(super) after: CaseKey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    #[default]
    System,
    User,
    Assistant,
    Compressed,
}

impl Kind {
    pub(super) fn role(self) -> Role {
        match self {
            Self::System | Self::Compressed => Role::System,
            Self::User => Role::User,
            Self::Assistant => Role::Assistant,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    pub(super) id: NodeId,
    pub(super) parent: Option<NodeId>,
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    pub(super) content: String,
    /// Where it was dragged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) position: Option<[f64; 2]>,
    #[serde(default)]
    pub(super) created_at: i64,
    #[serde(default)]
    pub(super) updated_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reply: Option<Box<ReplyFacts>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) compression: Option<Box<Compression>>,
    /// The node whose deletion took it away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) removed_with: Option<NodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) withheld: Option<Withheld>,
}

/// The parts of memory that the writer may change.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Layers {
    pub(super) profile: bool,
    pub(super) doc: bool,
    pub(super) bank: bool,
}

/// Which part of memory never gets a message.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Withheld {
    /// It was typed while the writer could change only these, so no job that may change more reads it.
    FromAllBut(Layers),
    /// It was typed while memory was off, or what was remembered of it has been deleted.
    FromAllMemory,
}

/// What a compressed node stands for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Compression {
    /// The originals, from the top down.
    pub(super) nodes: Vec<NodeId>,
    /// Those of them that were in the box.
    pub(super) in_box: Vec<NodeId>,
    pub(super) meta_instructions: MetaInstructions,
    pub(super) undo: Option<Undo>,
}

impl Compression {
    pub(super) fn message(&self, summary: &str) -> String {
        let MetaInstructions { language, format, role } = &self.meta_instructions;
        let wishes = [("Language", language), ("Format", format), ("Your role", role)].into_iter();
        let wishes = wishes.filter_map(|(name, wish)| {
            Some(format!("\n{name}: {}", wish.as_ref().filter(|wish| !wish.trim().is_empty())?))
        });
        format!("A summary of a part of this conversation:\n{summary}{}", wishes.collect::<String>())
    }
}

/// What the user asked of later replies, in the stretch that was compressed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub(super) struct MetaInstructions {
    language: Option<String>,
    format: Option<String>,
    role: Option<String>,
}

impl Node {
    pub(super) fn new(kind: Kind, content: impl Into<String>) -> Self {
        Self { kind, content: content.into(), ..Self::default() }
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.is_streaming)
    }
}
