//! The ways between the project's tests and threads.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::post;
use serde::Deserialize;
use serde_json::Value;

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::dataset::CaseKey;
use crate::project::Part;
use crate::server::{Answer, Body};
use crate::studio::aside;
use crate::studio::cases::TypedCase;
use crate::studio::names::ThreadId;

pub(super) const PAGES: &[PageFile] = page_files!["saving.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<ThreadId>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/runs/{run}/cases/{case}", post(open_case))
        .route("/cases", post(save_case))
        .route("/prompts", post(save_prompt))
        .route("/prompt-files", post(save_prompt_file))
}

async fn open_case(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<ThreadId> {
    aside(async move || studio.create_thread(studio.thread_of_case(run, case)?)).await.map(Json)
}

async fn save_case(State(studio): Shared, Body(case): Body<TypedCase>) -> Answer<Value> {
    studio.save_case(case).map(Json)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NextVersion {
    thread: ThreadId,
    prompt_id: String,
    part: Part,
}

async fn save_prompt(State(studio): Shared, Body(next): Body<NextVersion>) -> Answer<Value> {
    studio.save_prompt(next.thread, &next.prompt_id, next.part).map(Json)
}

#[derive(Deserialize)]
struct EditedPrompt {
    thread: ThreadId,
}

async fn save_prompt_file(State(studio): Shared, Body(edited): Body<EditedPrompt>) -> Answer<Value> {
    studio.save_prompt_file(edited.thread).map(Json)
}
