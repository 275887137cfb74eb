//! The profile and the bank.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{get, patch, post};
use serde::{Deserialize, Serialize};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::server::{Answer, Body, Params};
use crate::studio::Studio;
use crate::studio::memory::{
    Ancestor, Erasure, Hit, MemoryEdit, Offspring, Scope, Search, Sheet, SheetView, Status, Upsert,
};
use crate::studio::names::{FolderId, MemoryId};

pub(super) const PAGES: &[PageFile] = page_files!["forgetting.mjs", "memory.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<SheetView>();
    types.add::<MemoryList>();
    types.add::<MemoryEdit>();
    types.add::<Ancestor>();
    types.add::<Offspring>();
    types.add::<Erasure>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/profile", get(profile).put(edit_profile))
        .route("/memories", get(browse).post(add))
        .route("/memories/{id}", patch(edit))
        .route("/embeddings", post(embed))
        .route("/offspring", post(offspring))
        .route("/erasures", post(erase))
}

async fn profile(State(studio): Shared) -> Answer<SheetView> {
    Ok(Json(studio.sheet(None)?.view()))
}

async fn edit_profile(State(studio): Shared, Body(edited): Body<Sheet>) -> Answer<Vec<Offspring>> {
    studio.edit_sheet(None, edited).map(Json)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Browse {
    query: String,
    status: Status,
    scope: Option<Scope>,
    folder: Option<FolderId>,
    limit: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct MemoryList {
    hits: Vec<Hit>,
    total: usize,
}

async fn browse(
    State(studio): Shared,
    Params(Browse { query, status, scope, folder, limit }): Params<Browse>,
) -> Answer<MemoryList> {
    let search = Search { scope, folder, top_k: limit.unwrap_or(50), ..Search::default() };
    let (hits, total) = studio.browse(&studio.query(&query).await, &search, status, true)?;
    Ok(Json(MemoryList { hits, total }))
}

fn embed_later(studio: Arc<Studio>, id: MemoryId) {
    tokio::spawn(async move {
        if let Err(refusal) = studio.embed_memories(Some(&[id])).await {
            studio.tell_trouble("The memory is stored, but not embedded", &refusal);
        }
    });
}

async fn add(State(studio): Shared, Body(upsert): Body<Upsert>) -> Answer<Option<MemoryId>> {
    Ok(Json(studio.upsert(upsert, None)?.inspect(|id| embed_later(Arc::clone(&studio), *id))))
}

async fn edit(State(studio): Shared, Path(id): Path<MemoryId>, Body(edit): Body<MemoryEdit>) -> Answer<()> {
    studio.edit_memory(id, edit).inspect(|()| embed_later(studio, id)).map(Json)
}

async fn embed(State(studio): Shared) -> Answer<usize> {
    studio.embed_memories(None).await.map(Json)
}

async fn offspring(State(studio): Shared, Body(origin): Body<Ancestor>) -> Answer<Vec<Offspring>> {
    studio.offspring_of(origin).map(Json)
}

async fn erase(State(studio): Shared, Body(erasure): Body<Erasure>) -> Answer<()> {
    studio.erase(erasure).map(Json)
}
