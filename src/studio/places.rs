//! Moving between a thread's branches, and finding each as it was left.

use std::collections::HashSet;

use super::Result;
use super::blocks::Block;
use super::graph::Graph;
use super::names::NodeId;
use super::thread::{Arrangement, Place};
use crate::dataset::CaseKey;

const MAX_PLACES: usize = 20;

fn hash_of(path: &[NodeId]) -> CaseKey {
    CaseKey::of(&format!("{path:?}"))
}

impl Graph {
    fn ids_on_path(&self, id: NodeId) -> Vec<NodeId> {
        self.path(id).iter().map(|node| node.id).collect()
    }

    /// The other blocks stay, after the first node.
    fn fill_box(&mut self, nodes: &[NodeId]) {
        let mut blocks: Vec<_> = nodes.iter().map(|node| Block::Node { node: *node }).collect();
        let after_first = blocks.len().min(1);
        blocks.splice(after_first..after_first, self.thread.blocks.drain(..).filter(|block| block.node().is_none()));
        self.thread.blocks = blocks;
    }

    pub(super) fn remember_place(&mut self) {
        let active = self.thread.active;
        let path = self.ids_on_path(active);
        let nodes: Vec<NodeId> = self.thread.blocks.iter().filter_map(Block::node).collect();
        let arranged = (nodes != path).then(|| Arrangement { nodes, path: hash_of(&path) });
        let places = &mut self.thread.places;
        places.retain(|place| place.active != active);
        places.push(Place { active, arranged });
        places.drain(..places.len().saturating_sub(MAX_PLACES));
    }

    /// Makes the box's nodes those of its path.
    pub(super) fn activate(&mut self, id: NodeId) -> Result<()> {
        self.node(id)?;
        self.remember_place();
        self.thread.active = id;
        self.fill_box(&self.ids_on_path(id));
        Ok(())
    }

    /// Goes to where the user last was in this branch, or else to the end of its latest one.
    pub(super) fn switch_to(&mut self, branch: NodeId) -> Result<()> {
        self.node(branch)?;
        if self.leads_to_active(branch) {
            return Ok(());
        }
        let below: HashSet<NodeId> = self.subtree(branch).into_iter().collect();
        let compressed: HashSet<&NodeId> =
            self.present().flat_map(|node| &node.compression).flat_map(|it| &it.nodes).collect();
        let is_in_branch = |place: &&Place| below.contains(&place.active) && !compressed.contains(&place.active);
        let Some(Place { active, arranged }) = self.thread.places.iter().rfind(is_in_branch).cloned() else {
            let parents: HashSet<NodeId> = self.present().filter_map(|node| node.parent).collect();
            return self.activate(below.difference(&parents).max().copied().unwrap_or(branch));
        };
        self.activate(active)?;
        if let Some(Arrangement { mut nodes, .. }) = arranged.filter(|it| it.path == hash_of(&self.ids_on_path(active)))
        {
            nodes.retain(|id| self.node(*id).is_ok());
            self.fill_box(&nodes);
        }
        Ok(())
    }

    /// Readies the box for asking a question again. It stays as it was arranged in the question's branch, but loses
    /// all that followed the question.
    pub(super) fn end_box_with(&mut self, question: NodeId) -> Result<()> {
        self.switch_to(question)?;
        self.remember_place();
        let from_question_on: HashSet<NodeId> = self.subtree(question).into_iter().collect();
        let mut blocks = self.thread.blocks.clone();
        // A summary of the question has to go, but it also stands for messages that came before.
        for node in self.present() {
            if let Some(compression) = node.compression.as_ref().filter(|it| it.nodes.contains(&question)) {
                compression.put_originals_back(&mut blocks, node.id);
            }
        }
        blocks.retain(|block| block.node().is_none_or(|node| !from_question_on.contains(&node)));
        blocks.push(Block::Node { node: question });
        self.thread.blocks = blocks;
        Ok(())
    }
}
