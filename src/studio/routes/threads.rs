//! One thread, and all that can be done to it.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::server::{Answer, Body, Params, Refusal};
use crate::studio::assemble::Piece;
use crate::studio::blocks::{self, Block};
use crate::studio::compress::Summary;
use crate::studio::graph::Graph;
use crate::studio::names::{FolderId, MemoryId, ModelName, NodeId, ThreadId, ToolName};
use crate::studio::transfer::Export;
use crate::studio::{Result, Studio, settings, view};

pub(super) const PAGES: &[PageFile] = page_files![
    "actions.mjs",
    "chat.mjs",
    "composer.mjs",
    "context.mjs",
    "conversation.mjs",
    "graph.mjs",
    "thread.css",
    "thread.mjs"
];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<ToolName>();
    types.add::<crate::report::StoredMessage>();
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
#[serde(tag = "do", rename_all = "camelCase")]
enum Change {
    Rename { title: String },
    File { folder: Option<FolderId> },
    ChooseModels { models: Vec<ModelName> },
    ChooseTools { tools: Vec<ToolName> },
    Activate { node: NodeId },
    Edit { node: NodeId, was: String, content: String },
    Move { node: NodeId, position: [f64; 2] },
    Tidy,
    Remove { node: NodeId },
    Restore,
    Compress { nodes: Vec<NodeId>, summary: Summary },
    Decompress { node: NodeId },
    AddBlock { node: NodeId, before: Option<String> },
    MoveBlock { key: String, before: Option<String> },
    RemoveBlock { key: String },
    ClearBlocks,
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
            Self::Edit { node, content, .. } => graph.edit(node, content)?,
            Self::Move { node, position } => graph.node_mut(node)?.position = Some(position),
            Self::Tidy => {
                graph.changed.extend(graph.nodes.values_mut().filter_map(|node| node.position.take().map(|_| node.id)))
            }
            Self::Remove { node } => {
                let gone = graph.remove(node)?;
                studio.stop_replies(graph.listing.id, |node| gone.contains(&node));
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
            Self::ClearBlocks => (graph.thread.blocks, graph.thread.tools) = Default::default(),
            Self::Pin { memory, pinned } => {
                let (caps, mut dead) = (studio.settings()?.memory, Vec::new());
                // A deleted memory shows in no box, so it must not use up a pin.
                for id in graph.thread.blocks.iter().filter_map(Block::memory).chain([memory]) {
                    dead.extend(studio.active_text(id)?.is_none().then_some(id));
                }
                if dead.contains(&memory) {
                    return Err(Refusal::not_found("memory"));
                }
                graph.thread.blocks.retain(|block| block.memory().is_none_or(|id| !dead.contains(&id)));
                blocks::pin(&mut graph.thread.blocks, memory, pinned, caps.pinned_cap)?;
                blocks::add_hits(&mut graph.thread.blocks, &[], caps.auto_cap);
            }
        }
        Ok(())
    }
}

async fn whole(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<Value> {
    Ok(Json(view::whole(&studio.graph(id)?)))
}

async fn change(State(studio): Shared, Path(id): Path<ThreadId>, Body(change): Body<Change>) -> Answer<()> {
    studio.change(id, |graph| change.apply(graph, &studio)).map(Json)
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

async fn stop(State(studio): Shared, Path(id): Path<ThreadId>) -> Json<()> {
    studio.stop_replies(id, |_| true);
    Json(())
}

/// The box, with the start of each block's own words.
async fn context(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<Vec<Piece>> {
    let graph = studio.graph(id)?;
    let shortened = |piece: Piece| Piece { text: crate::text::clip(&piece.text[piece.lead..], 160).into(), ..piece };
    Ok(Json(studio.assemble(&graph, &graph.thread.blocks)?.into_iter().map(shortened).collect()))
}

async fn preview(
    State(studio): Shared,
    Path(id): Path<ThreadId>,
    Body(Draft { message }): Body<Draft>,
) -> Answer<Vec<Piece>> {
    studio.preview(&studio.graph(id)?, &message).await.map(Json)
}

async fn summary(State(studio): Shared, Path(id): Path<ThreadId>, Body(nodes): Body<Vec<NodeId>>) -> Answer<Value> {
    let (summary, fallback) = studio.propose_summary(&studio.graph(id)?, &nodes).await?;
    Ok(Json(json!({"proposal": summary, "fallback": fallback})))
}

async fn export(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<Export> {
    Ok(Json(studio.graph(id)?.export()))
}

#[derive(Deserialize)]
struct Place {
    folder: Option<FolderId>,
}

async fn import(
    State(studio): Shared,
    Params(Place { folder }): Params<Place>,
    Body(file): Body<Value, 128>,
) -> Answer<ThreadId> {
    folder.map(|id| studio.folder(id)).transpose()?;
    studio.create_thread(Graph::import(&file, folder)?).map(Json)
}
