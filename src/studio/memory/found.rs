//! What `search_memory` gives a model. It stays with the reply, and so has to follow what becomes of each memory.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::Scope;
use super::search::Hit;
use crate::model::Message;
use crate::studio::graph::Graph;
use crate::studio::names::{MEMORY_TOOL, MemoryId, ThreadId};
use crate::studio::{Result, Studio};

#[derive(Serialize, Deserialize)]
pub(in crate::studio) struct FoundMemories {
    hits: Vec<FoundMemory>,
}

#[derive(Serialize, Deserialize)]
struct FoundMemory {
    id: MemoryId,
    text: String,
    tags: Vec<String>,
    scope: Scope,
    score: f64,
}

impl FoundMemories {
    pub(in crate::studio) fn new(hits: Vec<Hit>) -> Self {
        let found = |Hit { memory, score }| {
            let score = (f64::from(score) * 1000.0).ceil() / 1000.0;
            FoundMemory { id: memory.id, text: memory.text, tags: memory.tags, scope: memory.scope, score }
        };
        Self { hits: hits.into_iter().map(found).collect() }
    }
}

impl Studio {
    /// An earlier search's result is sent with each follow-up. It must not carry what has been deleted, edited or switched off.
    pub(in crate::studio) fn bring_found_memories_up_to_date(&self, graph: &Graph, turn: &mut Message) -> Result<()> {
        let is_a_search = |name: &str| name == MEMORY_TOOL && graph.thread.case.is_none();
        let Some(mut result) = turn.tool_result.clone().filter(|result| is_a_search(&result.call.name)) else {
            return Ok(());
        };
        let Ok(FoundMemories { hits: earlier }) = FoundMemories::deserialize(&result.value) else { return Ok(()) };
        let settings = self.settings()?.memory;
        // A thread that leaves memory out has only what the user pinned, or let a model search for afterwards.
        let is_let_in = |hit: &FoundMemory| {
            !graph.thread.is_without_memory || graph.thread.blocks.iter().any(|block| block.memory() == Some(hit.id))
        };
        let mut hits = Vec::new();
        for hit in earlier.into_iter().filter(|hit| settings.enabled && settings.search_tool && is_let_in(hit)) {
            hits.extend(self.active_memory(hit.id)?.map(|now| FoundMemory { text: now.text, tags: now.tags, ..hit }));
        }
        result.value = json!(FoundMemories { hits });
        *turn = Message::from_tool(result);
        Ok(())
    }

    pub(super) fn erase_from_searches(&self, id: MemoryId) -> Result<()> {
        let with_a_search = "SELECT DISTINCT thread FROM nodes WHERE instr(node, ?)";
        let threads: Vec<ThreadId> = self
            .database
            .read()
            .prepare(with_a_search)?
            .query_map([MEMORY_TOOL], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let erase = |result: &mut Value| {
            if let Ok(mut found) = FoundMemories::deserialize(&*result) {
                found.hits.retain(|hit| hit.id != id);
                *result = json!(found);
            }
        };
        for thread in threads {
            self.change(thread, |graph| {
                for node in graph.nodes.values_mut() {
                    let Some(reply) = node.reply.as_mut().filter(|reply| !reply.turns().is_empty()) else { continue };
                    reply.edit_results_of(MEMORY_TOOL, erase);
                    graph.changed.insert(node.id);
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
