//! A thread as a file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Result;
use super::blocks::{Block, Injection};
use super::graph::Graph;
use super::names::{MEMORY_TOOL, ModelName, NodeId, ROOT, ToolName};
use super::thread::{CaseLink, Kind, Node};
use crate::server::Refusal;

const FORMAT: u64 = 1;

/// It holds no key and no memory.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Export {
    promptmgr_thread: u64,
    title: String,
    active: NodeId,
    /// The nodes in the context box.
    context: Vec<NodeId>,
    models: Vec<ModelName>,
    /// Missing from the first release's files.
    tools: Option<Vec<ToolName>>,
    #[serde(default)]
    is_without_memory: bool,
    /// Its name.
    folder: Option<String>,
    case: Option<CaseLink>,
    nodes: Vec<Node>,
}

impl Graph {
    pub(super) fn export(&self, folder: Option<String>) -> Export {
        let node = |node: &Node| {
            let mut node = node.clone();
            node.compression.iter_mut().for_each(|compression| compression.undo = None);
            if let Some(reply) = &mut node.reply {
                reply.edit_results_of(MEMORY_TOOL, |hits| *hits = "left out of the export".into());
                reply.studio = None;
            }
            node
        };
        Export {
            promptmgr_thread: FORMAT,
            title: self.listing.title.clone(),
            active: self.thread.active,
            context: self.thread.blocks.iter().filter_map(Block::node).collect(),
            models: self.thread.models.clone(),
            tools: Some(self.thread.tools.clone()),
            is_without_memory: self.thread.is_without_memory,
            folder,
            case: self.thread.case.clone(),
            nodes: self.present().map(node).collect(),
        }
    }

    /// The thread, and the name of its folder.
    pub(super) fn import(file: &Value) -> Result<(Self, Option<String>)> {
        let refuse = |why: &str| Refusal::because(format!("this is no whole thread: {}", crate::text::clip(why, 200)));
        match file["promptmgrThread"].as_u64() {
            Some(format) if format > FORMAT => {
                return Err(Refusal::because("this thread has a newer format; upgrade promptmgr"));
            }
            Some(_) => {}
            None => return Err(Refusal::because("this is no thread that the studio exported")),
        }
        let export: Export = serde_path_to_error::deserialize(file).map_err(|cause| refuse(&cause.to_string()))?;
        let (mut graph, count) = (Self::new("", None), export.nodes.len());
        graph.nodes = export.nodes.into_iter().map(|node| (node.id, Node { removed_with: None, ..node })).collect();
        let is_sound = |node: &Node| {
            let is_root = node.id == ROOT;
            let ancestors =
                std::iter::successors(node.parent, |id| graph.nodes.get(id)?.parent).take_while(|id| *id != ROOT);
            let stands_for_its_ancestors =
                |originals: &[NodeId]| ancestors.take(originals.len()).eq(originals.iter().rev().copied());
            (node.kind == Kind::System, node.parent.is_none()) == (is_root, is_root)
                && (node.kind == Kind::Compressed) == node.compression.is_some()
                && node.compression.as_ref().is_none_or(|it| stands_for_its_ancestors(&it.nodes))
        };
        if graph.nodes.len() != count
            || !graph.nodes.values().all(is_sound)
            || graph.node(ROOT).is_err()
            || graph.subtree(ROOT).len() != count
        {
            return Err(refuse("its nodes are not one tree under a system prompt"));
        }
        graph.nodes.values_mut().flat_map(|node| &mut node.compression).for_each(|compression| compression.undo = None);
        graph.thread.active = graph.node(export.active).map_err(|_| refuse("its active node is missing"))?.id;
        let context =
            export.context.into_iter().filter(|id| graph.nodes.contains_key(id)).collect::<indexmap::IndexSet<_>>();
        graph.thread.blocks = context.into_iter().map(|node| Block::Node { node }).collect();
        graph.changed = graph.nodes.keys().copied().collect();
        graph.thread.last_node = graph.changed.last().copied().unwrap_or_default();
        (graph.thread.models, graph.thread.case) = (export.models, export.case);
        graph.listing.title = super::settings::name(&export.title).unwrap_or(graph.listing.title);
        graph.thread.tools = export.tools.unwrap_or(graph.thread.tools);
        graph.thread.is_without_memory = export.is_without_memory;
        // These join a box with the first message, which this thread has behind it. A file has no blocks of memory.
        if !graph.thread.is_without_memory && graph.thread.case.is_none() && !graph.has_no_message() {
            let mut opening = vec![Block::Profile];
            if export.folder.is_some() {
                opening.push(Block::FolderDoc);
            }
            Injection { opening, ..Injection::default() }.apply(&mut graph.thread.blocks);
        }
        Ok((graph, export.folder))
    }
}
