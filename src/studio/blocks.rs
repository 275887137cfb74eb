//! The context box: an ordered list of what the model gets.

use serde::{Deserialize, Serialize};

use super::Result;
use super::names::{MemoryId, NodeId, ROOT, ThreadId};
use crate::server::Refusal;

/// Most only point to their text, so that an edit shows in every box at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum Block {
    Node {
        node: NodeId,
    },
    Profile,
    FolderDoc,
    /// Some messages of another thread. The first release kept a copy of their `text` instead.
    Recent {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thread: Option<ThreadId>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        nodes: Vec<NodeId>,
    },
    /// The greater `age`, the later it came.
    Memory {
        memory: MemoryId,
        pinned: bool,
        age: i64,
        /// Whether a model's search found it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        searched: bool,
    },
}

impl Block {
    pub(super) fn key(&self) -> String {
        match self {
            Self::Node { node } => format!("node:{node}"),
            Self::Profile => "profile".to_owned(),
            Self::FolderDoc => "folderDoc".to_owned(),
            Self::Recent { .. } => "recent".to_owned(),
            Self::Memory { memory, .. } => format!("memory:{memory}"),
        }
    }

    pub(super) fn node(&self) -> Option<NodeId> {
        if let Self::Node { node } = self { Some(*node) } else { None }
    }

    pub(super) fn memory(&self) -> Option<MemoryId> {
        if let Self::Memory { memory, .. } = self { Some(*memory) } else { None }
    }

    fn age_if_auto(&self) -> Option<i64> {
        if let Self::Memory { pinned: false, age, .. } = self { Some(*age) } else { None }
    }
}

/// Adds a block or moves it, to stand before another or last.
pub(super) fn place(blocks: &mut Vec<Block>, block: Block, before: Option<&str>) {
    if before != Some(&block.key()) {
        blocks.retain(|other| other.key() != block.key());
        blocks.insert(blocks.iter().position(|other| Some(&*other.key()) == before).unwrap_or(blocks.len()), block);
    }
}

fn after_root(blocks: &[Block]) -> usize {
    blocks.iter().position(|block| block.node() == Some(ROOT)).map_or(0, |root| root + 1)
}

/// After the root, and after whatever was put there earlier.
fn memory_place(blocks: &[Block]) -> usize {
    let start = after_root(blocks);
    start + blocks[start..].iter().take_while(|block| block.node().is_none()).count()
}

/// Adds hits, the best first, as auto blocks. Over the cap the oldest go, and of one age, the worst.
pub(super) fn add_hits(blocks: &mut Vec<Block>, hits: &[MemoryId], searched: bool, cap: usize) {
    let age = blocks.iter().filter_map(Block::age_if_auto).max().map_or(0, |latest| latest.saturating_add(1));
    for &memory in hits {
        blocks.retain(|block| block.memory() != Some(memory) || block.age_if_auto().is_none());
        if blocks.iter().all(|block| block.memory() != Some(memory)) {
            blocks.insert(memory_place(blocks), Block::Memory { memory, pinned: false, age, searched });
        }
    }
    for _ in cap..blocks.iter().filter_map(Block::age_if_auto).count() {
        let ages = blocks.iter().enumerate().rev().filter_map(|(at, block)| Some((at, block.age_if_auto()?)));
        if let Some((oldest, _)) = ages.min_by_key(|(_, age)| *age) {
            blocks.remove(oldest);
        }
    }
}

/// Pins a memory, which is added if the box lacks it, or unpins it.
pub(super) fn pin(blocks: &mut Vec<Block>, memory: MemoryId, pinned: bool, cap: usize) -> Result<()> {
    let others = blocks
        .iter()
        .filter(|block| matches!(block, Block::Memory { pinned: true, memory: other, .. } if *other != memory));
    if pinned && others.count() >= cap {
        return Err(Refusal::because(format!(
            "a thread can have {cap} pinned memories; unpin one, or raise the cap in Settings"
        )));
    }
    let age = blocks.iter().filter_map(Block::age_if_auto).max().unwrap_or(0);
    let block = Block::Memory { memory, pinned, age, searched: false };
    match blocks.iter_mut().find(|block| block.memory() == Some(memory)) {
        Some(known) => *known = block,
        None => blocks.insert(memory_place(blocks), block),
    }
    Ok(())
}

/// What memory adds to the box for one message.
#[derive(Default)]
pub(super) struct Injection {
    /// For a thread's first message.
    pub(super) opening: Vec<Block>,
    /// They replace all auto blocks.
    pub(super) hits: Option<Vec<MemoryId>>,
    pub(super) auto_cap: usize,
}

impl Injection {
    pub(super) fn apply(&self, blocks: &mut Vec<Block>) {
        blocks.retain(|block| self.opening.iter().all(|new| new.key() != block.key()));
        let start = after_root(blocks);
        blocks.splice(start..start, self.opening.iter().cloned());
        if let Some(hits) = &self.hits {
            blocks.retain(|block| block.age_if_auto().is_none());
            add_hits(blocks, hits, false, self.auto_cap);
        }
    }
}
