//! Suites, runs and traces, and the ways between them and threads.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::Value;

use super::types::{Routes, Shared};
use crate::dataset::CaseKey;
use crate::project::Part;
use crate::server::{Answer, Body, TraceStore};
use crate::studio::cases::TypedCase;
use crate::studio::names::ThreadId;
use crate::studio::progress::Started;
use crate::studio::runs::Order;
use crate::studio::{aside, view};
use crate::trace::Sink;

pub(super) fn routes(traces: TraceStore) -> Routes {
    let tree = async move |Path(id): Path<String>| {
        Answer::Ok(Json(view::verdict(&[], Some(&traces.get(&id).await?.reasoning))))
    };
    Routes::new()
        .route("/suites", get(async |State(studio): Shared| aside(async move || studio.suites()).await.map(Json)))
        .route("/runs", get(async |State(studio): Shared| aside(async move || studio.history()).await.map(Json)))
        .route("/runs/{run}", get(cases))
        .route("/runs/{run}/since/{before}", get(compare))
        .route("/runs/{run}/cases/{case}", get(case).post(open_case))
        .route("/started", get(started).post(start).delete(stop))
        .route("/cases", post(save_case))
        .route("/prompts", post(save_prompt))
        .route("/prompt-files", post(save_prompt_file))
        .route("/traces/{id}", get(tree))
}

async fn cases(State(studio): Shared, Path(run): Path<CaseKey>) -> Answer<Value> {
    aside(async move || studio.run_cases(run)).await.map(Json)
}

async fn compare(State(studio): Shared, Path((run, before)): Path<(CaseKey, CaseKey)>) -> Answer<Value> {
    aside(async move || studio.compare_runs(before, run)).await.map(Json)
}

async fn case(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<Value> {
    aside(async move || studio.case_detail(run, case)).await.map(Json)
}

async fn open_case(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<ThreadId> {
    aside(async move || studio.create_thread(studio.thread_of_case(run, case)?)).await.map(Json)
}

async fn started(State(studio): Shared) -> Json<Option<Started>> {
    Json(studio.started())
}

async fn start(State(studio): Shared, Body(order): Body<Order>) -> Answer<()> {
    studio.start_run(order).map(Json)
}

async fn stop(State(studio): Shared) -> Json<()> {
    studio.stop_run();
    Json(())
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
