//! Turns a context box into the messages that a model gets. The box, the preview and a send all come through here.

use serde::Serialize;

use super::blocks::Block;
use super::graph::Graph;
use super::memory::Recalled;
use super::names::NodeId;
use super::thread::Kind;
use super::{Result, Studio};
use crate::model::Role;

/// A block with its words.
#[derive(Serialize)]
pub(super) struct Piece {
    pub(super) key: String,
    pub(super) label: &'static str,
    pub(super) role: Role,
    pub(super) text: String,
    pub(super) tokens: u64,
    pub(super) node: Option<NodeId>,
    /// Of a memory.
    pub(super) pinned: Option<bool>,
    /// How many bytes at the start of its text only say what it is.
    #[serde(skip)]
    pub(super) lead: usize,
}

impl Piece {
    pub(super) fn new(key: String, label: &'static str, role: Role, text: String) -> Self {
        Self { key, label, role, tokens: crate::text::estimated_tokens(&text), text, node: None, pinned: None, lead: 0 }
    }
}

impl Studio {
    /// Blocks that have nothing to say, such as a deleted memory, are left out.
    pub(super) fn assemble(&self, graph: &Graph, blocks: &[Block]) -> Result<Vec<Piece>> {
        let (settings, mut pieces) = (self.settings()?, Vec::new());
        for block in blocks {
            match block {
                Block::Node { node } => {
                    let Ok(node) = graph.node(*node) else { continue };
                    let label = match node.kind {
                        Kind::System => "System",
                        Kind::User => "User",
                        Kind::Assistant => "Assistant",
                        Kind::Compressed => "Compressed",
                    };
                    let text =
                        node.compression.as_ref().map_or_else(|| node.content.clone(), |it| it.message(&node.content));
                    let piece = Piece { node: Some(node.id), ..Piece::new(block.key(), label, node.kind.role(), text) };
                    pieces.extend((!piece.text.trim().is_empty()).then_some(piece));
                }
                _ => {
                    let Some(Recalled { label, lead, text }) = self.recall(graph, block)? else { continue };
                    let pinned = if let Block::Memory { pinned, .. } = block { Some(*pinned) } else { None };
                    pieces.push(Piece {
                        pinned,
                        lead: lead.len(),
                        ..Piece::new(block.key(), label, Role::System, lead + &text)
                    });
                }
            }
        }
        let at = pieces.iter().take_while(|piece| piece.role == Role::System).count();
        let tools = settings.usable_tools(&graph.thread).into_iter();
        pieces.splice(at..at, tools.map(|tool| Piece::new(tool.key(), "Tool", Role::System, tool.notice(&settings))));
        Ok(pieces)
    }

    /// What a send of this message would give to the model.
    pub(super) async fn preview(&self, graph: &Graph, message: &str) -> Result<Vec<Piece>> {
        let mut blocks = graph.thread.blocks.clone();
        self.injection(graph, message, graph.has_no_message()).await?.apply(&mut blocks);
        let new = (!message.trim().is_empty())
            .then(|| Piece::new("new".to_owned(), "New message", Role::User, message.to_owned()));
        Ok(self.assemble(graph, &blocks)?.into_iter().chain(new).collect())
    }
}

impl Graph {
    pub(super) fn has_no_message(&self) -> bool {
        self.present().all(|node| node.kind != Kind::User)
    }
}
