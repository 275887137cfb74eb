//! One thread, and all that can be done to it.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::Value;

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::server::{Answer, Body, Refusal};
use crate::studio::assemble::Piece;
use crate::studio::blocks::{self, Block, Injection};
use crate::studio::compress::{Proposal, Summary};
use crate::studio::folder::Folder;
use crate::studio::graph::Graph;
use crate::studio::names::{FolderId, MemoryId, ModelName, NodeId, ThreadId, ToolName};
use crate::studio::preview::Preview;
use crate::studio::transfer::Export;
use crate::studio::view::ThreadChanges;
use crate::studio::{Result, Studio, settings};

pub(super) const PAGES: &[PageFile] = page_files![
    "actions.mjs",
    "chat.mjs",
    "composer.mjs",
    "context.mjs",
    "conversation.mjs",
    "graph.mjs",
    "preview.mjs",
    "thread.css",
    "thread.mjs"
];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<Change>();
    types.add::<ThreadChanges>();
    types.add::<Piece>();
    types.add::<Preview>();
    types.add::<Proposal>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/threads/{id}", get(whole).post(change))
        .route("/threads/{id}/send", post(send))
        .route("/threads/{id}/retry", post(retry))
        .route("/threads/{id}/stop", post(stop))
        .route("/threads/{id}/context", get(context))
        .route("/threads/{id}/preview", post(preview))
        .route("/threads/{id}/summary", post(summary))
        .route("/threads/{id}/export", get(export))
        .route("/import", post(import))
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "do", rename_all = "camelCase")]
enum Change {
    Rename { title: String },
    File { folder: Option<FolderId> },
    ChooseModels { models: Vec<ModelName> },
    ChooseTools { tools: Vec<ToolName> },
    Activate { node: NodeId },
    Switch { node: NodeId },
    Edit { node: NodeId, was: String, content: String },
    Move { node: NodeId, position: [f64; 2] },
    Tidy,
    Remove { node: NodeId },
    Restore,
    EraseRemoved,
    Compress { nodes: Vec<NodeId>, summary: Summary },
    Decompress { node: NodeId },
    AddBlock { node: NodeId, before: Option<String> },
    MoveBlock { key: String, before: Option<String> },
    RemoveBlock { key: String },
    ClearBlocks,
    UseMemory { on: bool },
    Pin { memory: MemoryId, pinned: bool },
}

impl Change {
    fn apply(self, graph: &mut Graph, studio: &Studio) -> Result<()> {
        match self {
            Self::Rename { title } => {
                (graph.listing.title, graph.thread.is_named_by_hand) = (settings::name(&title)?, true)
            }
            Self::File { folder } => {
                graph.listing.folder = folder.map(|id| studio.folder(id)).transpose()?.map(|folder| folder.id)
            }
            Self::ChooseModels { models } => graph.thread.models = models,
            Self::ChooseTools { tools } => graph.thread.tools = tools,
            Self::Activate { node } => graph.activate(node)?,
            Self::Edit { node, was, content } if ![&was, &content].contains(&&graph.node(node)?.content) => {
                return Err(Refusal::because("this message was changed meanwhile; copy your text, and open it again"));
            }
            Self::Edit { node, content, .. } => {
                graph.withhold_edit(node, &content, &studio.settings()?.memory)?;
                graph.edit(node, content)?;
            }
            Self::Move { node, position } => graph.node_mut(node)?.position = Some(position),
            Self::Tidy => {
                graph.changed.extend(graph.nodes.values_mut().filter_map(|node| node.position.take().map(|_| node.id)))
            }
            Self::Remove { node } => {
                let gone = graph.remove(node)?;
                studio.stop_replies(graph.listing.id, |node| gone.contains(&node));
            }
            Self::Switch { node } => graph.switch_to(node)?,
            Self::EraseRemoved => {
                graph.drop_removed();
                graph.erase_earlier_words()?;
            }
            Self::Restore => graph.restore()?,
            Self::Compress { nodes, summary } => graph.compress(&nodes, summary)?,
            Self::Decompress { node } => graph.decompress(node)?,
            Self::AddBlock { node, before } => {
                let block = Block::Node { node: graph.node(node)?.id };
                if graph.thread.blocks.contains(&block) {
                    return Err(Refusal::because("that message is in the context already"));
                }
                blocks::place(&mut graph.thread.blocks, block, before.as_deref());
            }
            Self::MoveBlock { key, before } => {
                let block = graph
                    .thread
                    .blocks
                    .iter()
                    .find(|block| block.key() == key)
                    .ok_or_else(|| Refusal::not_found("block"))?
                    .clone();
                blocks::place(&mut graph.thread.blocks, block, before.as_deref());
            }
            Self::RemoveBlock { key } => {
                graph.thread.blocks.retain(|block| block.key() != key);
                graph.thread.tools.retain(|tool| tool.key() != key);
            }
            Self::ClearBlocks => {
                graph.thread.blocks.clear();
                graph.thread.tools.clear();
                graph.thread.is_without_memory = true;
            }
            Self::UseMemory { on: true } => {
                graph.thread.is_without_memory = false;
                let opening = vec![Block::Profile, Block::FolderDoc];
                Injection { opening, ..Injection::default() }.apply(&mut graph.thread.blocks);
            }
            Self::UseMemory { on: false } => {
                graph.thread.is_without_memory = true;
                graph.thread.tools.retain(|tool| *tool != ToolName::SearchMemory);
                graph
                    .thread
                    .blocks
                    .retain(|block| matches!(block, Block::Node { .. } | Block::Memory { pinned: true, .. }));
            }
            Self::Pin { memory, pinned } => {
                let (caps, mut dead) = (studio.settings()?.memory, Vec::new());
                // A deleted memory shows in no box, so it must not use up a pin.
                for id in graph.thread.blocks.iter().filter_map(Block::memory).chain([memory]) {
                    dead.extend(studio.active_memory(id)?.is_none().then_some(id));
                }
                if dead.contains(&memory) {
                    return Err(Refusal::not_found("memory"));
                }
                graph.thread.blocks.retain(|block| block.memory().is_none_or(|id| !dead.contains(&id)));
                blocks::pin(&mut graph.thread.blocks, memory, pinned, caps.pinned_cap)?;
                blocks::add_hits(&mut graph.thread.blocks, &[], false, caps.auto_cap);
            }
        }
        Ok(())
    }
}

async fn whole(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<ThreadChanges> {
    Ok(Json(ThreadChanges::whole(&studio.graph(id)?)))
}

async fn change(State(studio): Shared, Path(id): Path<ThreadId>, Body(change): Body<Change>) -> Answer<()> {
    let erases = matches!(change, Change::EraseRemoved);
    studio.change(id, |graph| change.apply(graph, &studio))?;
    if erases { studio.wipe_deleted_text().map(Json) } else { Ok(Json(())) }
}

#[derive(Deserialize)]
struct Draft {
    message: String,
}

async fn send(State(studio): Shared, Path(id): Path<ThreadId>, Body(Draft { message }): Body<Draft>) -> Answer<()> {
    studio.send(id, message).map(Json)
}

#[derive(Deserialize)]
struct Retry {
    question: NodeId,
    model: Option<ModelName>,
}

async fn retry(
    State(studio): Shared,
    Path(id): Path<ThreadId>,
    Body(Retry { question, model }): Body<Retry>,
) -> Answer<()> {
    studio.retry(id, question, model).map(Json)
}

async fn stop(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<()> {
    studio.stop_replies(id, |_| true);
    let graph = studio.graph(id)?;
    let mut streaming = graph.present().filter(|node| node.is_streaming()).filter_map(|node| node.reply.as_ref());
    if streaming.any(|reply| reply.studio != Some(studio.presence.id)) {
        return Err(Refusal::because("another studio is writing this reply; stop it there"));
    }
    Ok(Json(()))
}

/// The box, with the start of each block's own words.
async fn context(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<Vec<Piece>> {
    let graph = studio.graph(id)?;
    Ok(Json(studio.assemble(&graph, &graph.thread.blocks)?.into_iter().map(Piece::shortened).collect()))
}

async fn preview(
    State(studio): Shared,
    Path(id): Path<ThreadId>,
    Body(Draft { message }): Body<Draft>,
) -> Answer<Vec<Preview>> {
    studio.preview(&studio.graph(id)?, &message).await.map(Json)
}

async fn summary(State(studio): Shared, Path(id): Path<ThreadId>, Body(nodes): Body<Vec<NodeId>>) -> Answer<Proposal> {
    studio.propose_summary(&studio.graph(id)?, &nodes).await.map(Json)
}

async fn export(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<Export> {
    let graph = studio.graph(id)?;
    let folder = graph.listing.folder.map(|id| studio.folder(id)).transpose()?;
    Ok(Json(graph.export(folder.map(|folder| folder.name))))
}

/// It goes into the folder that has its folder's name, which is made if there is none.
async fn import(State(studio): Shared, Body(file): Body<Value, 128>) -> Answer<ThreadId> {
    let (mut graph, folder) = Graph::import(&file)?;
    if let Some(name) = folder.and_then(|name| settings::name(&name).ok()) {
        graph.listing.folder = Some(match studio.folders()?.into_iter().find(|folder| folder.name == name) {
            Some(folder) => folder.id,
            None => studio.save_folder(&Folder::new(name))?,
        });
    }
    studio.create_thread(graph).map(Json)
}
