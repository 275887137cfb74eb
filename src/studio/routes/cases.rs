//! The ways between the project's tests and threads.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::post;
use serde::Deserialize;

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::dataset::CaseKey;
use crate::server::{Answer, Body};
use crate::studio::aside;
use crate::studio::names::{NodeId, ThreadId};
use crate::studio::save_case::{CaseDraft, SavedCase, TypedCase};
use crate::studio::save_prompt::{PromptOrder, PromptPreview, SavedPrompt};

pub(super) const PAGES: &[PageFile] = page_files!["saving.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<CaseDraft>();
    types.add::<TypedCase>();
    types.add::<SavedCase>();
    types.add::<PromptOrder>();
    types.add::<PromptPreview>();
    types.add::<SavedPrompt>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/runs/{run}/cases/{case}", post(open_case))
        .route("/case-drafts", post(draft_case))
        .route("/cases", post(save_case))
        .route("/prompt-previews", post(preview_prompt))
        .route("/prompts", post(save_prompt))
}

async fn open_case(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<ThreadId> {
    aside(async move || studio.create_thread(studio.thread_of_case(run, case)?)).await.map(Json)
}

#[derive(Deserialize)]
struct Branch {
    thread: ThreadId,
    reply: NodeId,
    suite: String,
}

async fn draft_case(State(studio): Shared, Body(branch): Body<Branch>) -> Answer<CaseDraft> {
    studio.draft_case(&studio.graph(branch.thread)?, branch.reply, &branch.suite).map(Json)
}

async fn save_case(State(studio): Shared, Body(case): Body<TypedCase>) -> Answer<SavedCase> {
    aside(async move || studio.save_case(case)).await.map(Json)
}

async fn preview_prompt(State(studio): Shared, Body(order): Body<PromptOrder>) -> Answer<PromptPreview> {
    studio.preview_prompt(&order).map(Json)
}

async fn save_prompt(State(studio): Shared, Body(order): Body<PromptOrder>) -> Answer<SavedPrompt> {
    studio.save_prompt(&order).map(Json)
}
