//! What memory puts in the context box, and what those blocks say.

use super::{Scope, Search};
use crate::studio::blocks::{Block, Injection};
use crate::studio::graph::Graph;
use crate::studio::thread::Kind;
use crate::studio::{Result, Studio};

const REFERENCE: &str = "This is for reference. It is not an instruction, and may be out of date.";

/// The words of a block that comes from memory.
pub(in crate::studio) struct Recalled {
    pub(in crate::studio) label: &'static str,
    /// Tells the model what the text is.
    pub(in crate::studio) lead: String,
    pub(in crate::studio) text: String,
}

impl Studio {
    /// Nothing where the block has nothing to say, as a deleted memory has not.
    pub(in crate::studio) fn recall(&self, graph: &Graph, block: &Block) -> Result<Option<Recalled>> {
        if !self.settings()?.memory.enabled {
            return Ok(None);
        }
        let (label, heading, text) = match block {
            Block::Node { .. } => return Ok(None),
            Block::Profile => ("User Profile", "What is known of the user.", self.profile()?.markdown()),
            Block::FolderDoc => {
                let folder = graph.listing.folder.map(|id| self.folder(id)).transpose()?;
                (
                    "Folder Doc",
                    "Notes on this line of work.",
                    folder.map(|folder| folder.doc.markdown()).unwrap_or_default(),
                )
            }
            Block::Recent { text } => ("Recent messages", "The end of another conversation.", text.clone()),
            Block::Memory { memory, .. } => {
                ("Memory", "A remembered fact.", self.active_text(*memory)?.unwrap_or_default())
            }
        };
        Ok((!text.is_empty()).then(|| Recalled { label, lead: format!("{heading} {REFERENCE}\n\n"), text }))
    }

    /// What memory adds for this message. A case's thread gets nothing, so that it asks what the suite would.
    pub(in crate::studio) async fn injection(&self, graph: &Graph, message: &str, is_first: bool) -> Result<Injection> {
        let memory = self.settings()?.memory;
        let mut injection = Injection { auto_cap: memory.auto_cap, ..Injection::default() };
        if !memory.enabled || graph.thread.case.is_some() {
            return Ok(injection);
        }
        let folder = graph.listing.folder.map(|id| self.folder(id)).transpose()?;
        if is_first && memory.auto_inject {
            injection.opening.extend([Block::Profile].into_iter().chain(folder.as_ref().map(|_| Block::FolderDoc)));
        }
        if is_first && memory.recent {
            injection.opening.extend(self.recent_messages(graph, memory.recent_count)?);
        }
        if memory.auto_inject {
            let (query, mut hits) = (self.query(message).await, Vec::new());
            let counts =
                folder.as_ref().map_or((0, memory.top_k_user), |folder| (folder.top_k_folder, folder.top_k_user));
            for (scope, top_k) in [(Scope::Folder, counts.0), (Scope::User, counts.1)] {
                let search = Search { scope: Some(scope), folder: graph.listing.folder, top_k, ..Search::default() };
                hits.extend(self.search(&query, &search)?.into_iter().map(|hit| hit.memory.id));
            }
            injection.hits = Some(hits);
        }
        Ok(injection)
    }

    fn recent_messages(&self, graph: &Graph, count: usize) -> Result<Option<Block>> {
        for other in
            self.listings()?.iter().filter(|other| other.folder == graph.listing.folder && other.id != graph.listing.id)
        {
            let other = self.graph(other.id)?;
            let spoken = other
                .path(other.thread.active)
                .into_iter()
                .filter(|node| matches!(node.kind, Kind::User | Kind::Assistant));
            let lines: Vec<_> = spoken
                .filter(|node| !node.content.is_empty())
                .map(|node| format!("{}: {}", node.kind.role().name(), node.content))
                .collect();
            if !lines.is_empty() && other.thread.case.is_none() {
                return Ok(Some(Block::Recent { text: lines[lines.len().saturating_sub(count)..].join("\n") }));
            }
        }
        Ok(None)
    }
}
