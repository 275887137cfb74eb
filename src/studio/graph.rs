//! A thread in memory, and the changes to its shape.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::blocks::Block;
use super::names::{FolderId, NodeId, ROOT, ToolName};
use super::thread::{Kind, Listing, Node, Removal, Thread, UNTITLED, Undo};
use super::{Result, now};
use crate::dataset::CaseKey;
use crate::server::Refusal;

const MAX_REMOVALS: usize = 20;

pub(super) struct Graph {
    pub(super) listing: Listing,
    pub(super) thread: Thread,
    /// With those that were deleted, until that can no longer be undone.
    pub(super) nodes: BTreeMap<NodeId, Node>,
    /// The nodes to store, or where they are gone, to delete.
    pub(super) changed: BTreeSet<NodeId>,
}

impl Graph {
    pub(super) fn new(system_prompt: &str, folder: Option<FolderId>) -> Self {
        let root = Node { created_at: now(), updated_at: now(), ..Node::new(Kind::System, system_prompt) };
        Self {
            listing: Listing { id: 0, title: UNTITLED.to_owned(), folder, updated_at: now() },
            thread: Thread {
                blocks: vec![Block::Node { node: ROOT }],
                tools: vec![ToolName::SearchMemory],
                ..Thread::default()
            },
            nodes: [(ROOT, root)].into(),
            changed: [ROOT].into(),
        }
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.removed_with.is_none())
    }

    pub(super) fn node(&self, id: NodeId) -> Result<&Node> {
        self.nodes.get(&id).filter(|node| node.removed_with.is_none()).ok_or_else(|| Refusal::not_found("message"))
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> Result<&mut Node> {
        self.changed.insert(id);
        self.nodes.get_mut(&id).ok_or_else(|| Refusal::not_found("message"))
    }

    pub(super) fn add(&mut self, parent: NodeId, node: Node) -> Result<NodeId> {
        let id = self.thread.last_node.checked_add(1).ok_or_else(|| Refusal::because("the thread is full"))?;
        (self.thread.last_node, self.listing.updated_at) = (id, now());
        self.nodes.insert(id, Node { id, parent: Some(parent), created_at: now(), updated_at: now(), ..node });
        self.changed.insert(id);
        Ok(id)
    }

    /// The node, its parent, and so on up to the root, with the originals of compressed nodes too.
    pub(super) fn upwards_from(&self, id: NodeId) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.nodes.get(&id), |node| self.nodes.get(&node.parent?))
    }

    /// The message that a reply is to, also where a summary has come between the two.
    pub(super) fn question_of(&self, reply: NodeId) -> Option<&Node> {
        self.upwards_from(reply).skip(1).find(|node| node.kind != Kind::Compressed)
    }

    /// From the root to this node, with each compressed node in place of those that it stands for. A branch that
    /// leaves them earlier keeps the originals.
    pub(super) fn path(&self, id: NodeId) -> Vec<&Node> {
        let mut path: Vec<&Node> = self.upwards_from(id).collect();
        let hidden: HashSet<_> =
            path.iter().flat_map(|node| &node.compression).flat_map(|it| &it.nodes).copied().collect();
        path.retain(|node| !hidden.contains(&node.id));
        path.reverse();
        path
    }

    /// The user's and the models' messages down to this node, also those that a summary stands for.
    pub(super) fn messages_down_to(&self, id: NodeId) -> Vec<NodeId> {
        let messages = self.upwards_from(id).filter(|node| matches!(node.kind, Kind::User | Kind::Assistant));
        let mut messages: Vec<NodeId> = messages.map(|node| node.id).collect();
        messages.reverse();
        messages
    }

    /// The same of the box, in its order.
    pub(super) fn messages_in_box(&self) -> Vec<NodeId> {
        let mut messages = Vec::new();
        for node in self.thread.blocks.iter().filter_map(Block::node).filter_map(|id| self.node(id).ok()) {
            match &node.compression {
                Some(compression) => messages.extend(&compression.nodes),
                None if node.kind == Kind::System => {}
                None => messages.push(node.id),
            }
        }
        messages
    }

    /// The node and all below it that are present.
    pub(super) fn subtree(&self, id: NodeId) -> Vec<NodeId> {
        let mut children: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        self.present()
            .filter_map(|node| Some((node.parent?, node.id)))
            .for_each(|(parent, id)| children.entry(parent).or_default().push(id));
        let (mut all, mut next) = (vec![id], 0);
        while let Some(id) = all.get(next) {
            all.extend(children.remove(id).unwrap_or_default());
            next += 1;
        }
        all
    }

    /// Whether the node is the active one, or above it.
    pub(super) fn leads_to_active(&self, id: NodeId) -> bool {
        self.upwards_from(self.thread.active).any(|above| above.id == id)
    }

    pub(super) fn has_no_message(&self) -> bool {
        self.present().all(|node| node.kind != Kind::User)
    }

    pub(super) fn edit(&mut self, id: NodeId, content: String) -> Result<()> {
        if self.node(id)?.is_streaming() {
            return Err(Refusal::because("this reply is still coming in; stop it first"));
        }
        if self.node(id)?.content == content {
            return Ok(());
        }
        if self.thread.case.is_some() {
            if self.node(id)?.kind == Kind::User && content.trim().is_empty() {
                return Err(Refusal::because("a message of a case's thread cannot be empty; write one, or delete it"));
            }
            self.note_what_was_answered(id)?;
        }
        self.thread.hits_are_for.take_if(|message| *message == id);
        let node = self.node_mut(id)?;
        node.content = content;
        node.updated_at = now();
        if let Some(reply) = &mut node.reply {
            // The verdict was on other words.
            reply.grade = None;
            reply.error = None;
        }
        Ok(())
    }

    /// Before a case's prompt or input is edited, leaves its words with the replies that answered them.
    fn note_what_was_answered(&mut self, edited: NodeId) -> Result<()> {
        let Node { kind, content, .. } = self.node(edited)?.clone();
        let summaries = self.nodes.values().filter(|node| node.parent == Some(edited) && node.kind == Kind::Compressed);
        let questions: Vec<NodeId> = summaries.map(|summary| summary.id).chain([edited]).collect();
        for node in self.nodes.values_mut() {
            let answered_it = node.parent.is_some_and(|parent| questions.contains(&parent));
            let earlier = match (kind, &mut node.reply) {
                (Kind::System, Some(reply)) if !reply.is_prompt_erased => &mut reply.earlier_prompt,
                (Kind::User, Some(reply)) if answered_it && !reply.is_question_erased => &mut reply.earlier_question,
                _ => continue,
            };
            if earlier.is_none() {
                *earlier = Some(content.clone());
                self.changed.insert(node.id);
            }
        }
        Ok(())
    }

    fn focus_hash(&self) -> CaseKey {
        CaseKey::of(&serde_json::json!([self.thread.active, self.thread.blocks]).to_string())
    }

    /// Changes the active node or the box, and gives what it takes to put them back.
    pub(super) fn refocus(&mut self, change: impl FnOnce(&mut Thread)) -> Undo {
        let (active, blocks) = (self.thread.active, self.thread.blocks.clone());
        change(&mut self.thread);
        Undo { active, blocks, after: self.focus_hash() }
    }

    /// Puts them back, unless the user has moved on since.
    pub(super) fn undo_focus(&mut self, Undo { active, blocks, after }: Undo) -> bool {
        let is_as_left = after == self.focus_hash() && self.node(active).is_ok();
        if is_as_left {
            (self.thread.active, self.thread.blocks) = (active, blocks);
        }
        is_as_left
    }

    /// Deletes a node and its descendants, and gives them.
    pub(super) fn remove(&mut self, id: NodeId) -> Result<HashSet<NodeId>> {
        let parent = self.node(id)?.parent.ok_or_else(|| Refusal::because("the system prompt cannot be deleted"))?;
        let gone: HashSet<_> = self.subtree(id).into_iter().collect();
        let compression = self.node(id)?.compression.clone();
        for node in &gone {
            self.node_mut(*node)?.removed_with = Some(id);
        }
        let undo = self.refocus(|thread| {
            if let Some(compression) = compression {
                compression.put_originals_back(&mut thread.blocks, id);
            }
            thread.blocks.retain(|block| block.node().is_none_or(|node| !gone.contains(&node)));
            thread.active = if gone.contains(&thread.active) { parent } else { thread.active };
        });
        self.thread.removals.push(Removal { node: id, undo });
        if self.thread.removals.len() > MAX_REMOVALS {
            let oldest = Some(self.thread.removals.remove(0).node);
            self.changed.extend(self.nodes.extract_if(.., |_, node| node.removed_with == oldest).map(|(id, _)| id));
        }
        Ok(gone)
    }

    /// Drops the deleted nodes, so that no deletion can be undone.
    pub(super) fn drop_removed(&mut self) {
        self.thread.removals.clear();
        self.changed.extend(self.nodes.extract_if(.., |_, node| node.removed_with.is_some()).map(|(id, _)| id));
    }

    /// Drops the words from before an edit, which the replies in a case's thread keep.
    pub(super) fn erase_earlier_words(&mut self) -> Result<()> {
        let prompt = self.node(ROOT)?.content.clone();
        let ids: Vec<NodeId> = self.nodes.keys().copied().collect();
        for id in ids {
            let question = self.question_of(id).map(|question| question.content.clone()).unwrap_or_default();
            let Some(reply) = self.nodes.get_mut(&id).and_then(|node| node.reply.as_mut()) else { continue };
            if reply.answered_prompt().is_none() && reply.earlier_question.is_none() {
                continue;
            }
            // It would store those words again when it ends.
            if reply.is_streaming {
                return Err(Refusal::because("a reply to the old words is still coming in; stop it first"));
            }
            reply.erase_earlier_words(&prompt, &question);
            self.changed.insert(id);
        }
        Ok(())
    }

    /// Undoes the latest deletion.
    pub(super) fn restore(&mut self) -> Result<()> {
        let Removal { node: id, undo } =
            self.thread.removals.pop().ok_or_else(|| Refusal::because("there is no deletion to undo"))?;
        let mut restored = Vec::new();
        for node in self.nodes.values_mut().filter(|node| node.removed_with == Some(id)) {
            node.removed_with = None;
            restored.push(node.id);
        }
        self.changed.extend(&restored);
        self.undo_focus(undo);
        // Its originals may have been compressed anew while it was gone, and one summary of them is enough.
        let restored = restored.iter().filter_map(|id| self.nodes.get(id));
        let rivals = |own: &Node, original: &NodeId| {
            self.present()
                .any(|other| other.id != own.id && other.compression.iter().any(|it| it.nodes.contains(original)))
        };
        let outdated = restored
            .filter(|node| node.compression.iter().flat_map(|it| &it.nodes).any(|original| rivals(node, original)));
        outdated.map(|node| node.id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.decompress(id))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_changes_leave_a_tree_that_can_be_exported_and_imported(steps in prop::collection::vec((0..10, 0..99_usize), 0..120)) {
            let mut graph = Graph::new("root", None);
            for (step, choice) in steps {
                let ids: Vec<_> = graph.present().map(|node| node.id).collect();
                let (id, before) = (ids[choice % ids.len()], json!(graph.export(None)));
                let stretch: Vec<_> = graph.path(id).iter().rev().take(2 + choice % 2).map(|node| node.id).collect();
                let _ = match step {
                    0..=2 => graph.add(graph.thread.active, Node::new(Kind::User, "x")).and_then(|id| graph.activate(id)),
                    3 if choice % 2 == 0 => graph.activate(id),
                    3 => graph.switch_to(id),
                    4 | 5 => graph.compress(&stretch, Default::default()),
                    6 => graph.decompress(id),
                    7 => graph.remove(id).map(drop),
                    8 => graph.restore(),
                    _ => {
                        let _ = graph.compress(&stretch, Default::default()).and_then(|()| graph.decompress(graph.thread.last_node));
                        let undone = graph.remove(id).and_then(|_| graph.restore());
                        prop_assert_eq!(json!(graph.export(None)), before);
                        undone
                    }
                };
                let file = json!(graph.export(None));
                prop_assert_eq!(Graph::import(&file).map(|(again, _)| json!(again.export(None))).map_err(|why| why.message), Ok(file));
            }
        }
    }
}
