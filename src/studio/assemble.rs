//! Turns a context box into the messages that a model gets. The box, the preview and a send all come through here.

use serde::Serialize;

use super::blocks::Block;
use super::graph::Graph;
use super::memory::Recalled;
use super::names::NodeId;
use super::thread::{Kind, Node};
use super::{Result, Studio};
use crate::model::{Message, Role};
use crate::text::estimated_tokens;

/// A block with its words.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct Piece {
    pub(super) key: String,
    pub(super) label: &'static str,
    pub(super) role: Role,
    pub(super) text: String,
    pub(super) tokens: u64,
    pub(super) node: Option<NodeId>,
    /// Of a memory.
    pub(super) pinned: Option<bool>,
    /// The tools that a reply called. The calls and their results go with it.
    pub(super) calls: Vec<String>,
    /// How many turns that are neither calls nor results go before a reply's text, as those of a flow do.
    middle_turns: usize,
    /// Whether those begin with what a flow made of the input, which is then sent in place of the block before.
    replaces_the_input: bool,
    /// Those of the turns below, which `tokens` does not count.
    turn_tokens: u64,
    /// The turns of a reply that go before its text.
    #[serde(skip)]
    turns: Vec<Message>,
    /// How many bytes at the start of its text only say what it is.
    #[serde(skip)]
    lead: usize,
}

impl Piece {
    pub(super) fn new(key: String, label: &'static str, role: Role, text: String) -> Self {
        let tokens = estimated_tokens(&text);
        Self {
            key,
            label,
            role,
            text,
            tokens,
            node: None,
            pinned: None,
            calls: Vec::new(),
            middle_turns: 0,
            replaces_the_input: false,
            turn_tokens: 0,
            turns: Vec::new(),
            lead: 0,
        }
    }

    /// With only the start of its own words.
    pub(super) fn shortened(self) -> Self {
        Self { text: crate::text::clip(&self.text[self.lead..], 160).into(), ..self }
    }
}

pub(super) fn messages_of<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    for piece in pieces {
        if piece.replaces_the_input {
            messages.pop();
        }
        messages.extend(piece.turns.iter().cloned());
        if !piece.text.trim().is_empty() {
            messages.push(Message::new(piece.role, &piece.text));
        }
    }
    messages
}

/// The turns that go before a reply's text. A flow's turns repeat its input, so they go only where the block before
/// is that input, unedited.
fn turns_before(graph: &Graph, node: &Node, previous: Option<&Piece>) -> Vec<Message> {
    let Some(reply) = &node.reply else { return Vec::new() };
    let follows_its_input = || {
        graph.question_of(node.id).is_some_and(|input| {
            previous.is_some_and(|piece| piece.node == Some(input.id)) && !reply.is_outdated_by(&input.content)
        })
    };
    if reply.has_turns_of_a_flow() && !follows_its_input() {
        return Vec::new();
    }
    reply.turns_to_send(node.id)
}

impl Studio {
    /// Blocks that have nothing to say, such as a deleted memory, are left out.
    pub(super) fn assemble(&self, graph: &Graph, blocks: &[Block]) -> Result<Vec<Piece>> {
        let settings = self.settings()?;
        let mut pieces = Vec::new();
        for block in blocks {
            if let Some(node) = block.node().and_then(|id| graph.node(id).ok()) {
                let piece = self.piece_of_node(graph, node, block.key(), pieces.last())?;
                pieces.extend((!piece.text.trim().is_empty() || !piece.turns.is_empty()).then_some(piece));
            } else if let Some(Recalled { label, lead, text }) = self.recall(graph, block, &settings.memory)? {
                let pinned = if let Block::Memory { pinned, .. } = block { Some(*pinned) } else { None };
                pieces.push(Piece {
                    pinned,
                    lead: lead.len(),
                    ..Piece::new(block.key(), label, Role::System, lead + &text)
                });
            }
        }
        let at = pieces.iter().take_while(|piece| piece.role == Role::System).count();
        let tools = settings.usable_tools(&graph.thread).into_iter();
        pieces.splice(at..at, tools.map(|tool| Piece::new(tool.key(), "Tool", Role::System, tool.notice(&settings))));
        Ok(pieces)
    }

    fn piece_of_node(&self, graph: &Graph, node: &Node, key: String, previous: Option<&Piece>) -> Result<Piece> {
        let label = match node.kind {
            Kind::System => "System",
            Kind::User => "User",
            Kind::Assistant => "Assistant",
            Kind::Compressed => "Compressed",
        };
        let text = node.compression.as_ref().map_or_else(|| node.content.clone(), |it| it.message(&node.content));
        let mut piece = Piece { node: Some(node.id), ..Piece::new(key, label, node.kind.role(), text) };
        piece.turns = turns_before(graph, node, previous);
        piece.replaces_the_input = piece.turns.first().is_some_and(|first| first.role == Role::User);
        for turn in &mut piece.turns {
            self.bring_found_memories_up_to_date(graph, turn)?;
            piece.turn_tokens += estimated_tokens(&turn.text());
            if turn.tool_calls.is_empty() && turn.tool_result.is_none() {
                piece.middle_turns += 1;
            }
            for call in &turn.tool_calls {
                piece.turn_tokens += estimated_tokens(&call.arguments.to_string());
                piece.calls.push(call.name.clone());
            }
        }
        Ok(piece)
    }
}
