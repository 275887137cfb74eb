//! Suites and their runs.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::get;
use serde_json::Value;

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::dataset::CaseKey;
use crate::server::{Answer, Body};
use crate::studio::aside;
use crate::studio::runs::{Order, Started};

pub(super) const PAGES: &[PageFile] =
    page_files!["cases.mjs", "live.mjs", "plot.mjs", "run.mjs", "runs.css", "runs.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<crate::report::AppRecord>();
    types.add::<crate::report::Outcome>();
    types.add::<CaseKey>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/suites", get(async |State(studio): Shared| aside(async move || studio.suites()).await.map(Json)))
        .route("/runs", get(async |State(studio): Shared| aside(async move || studio.history()).await.map(Json)))
        .route("/runs/{run}", get(cases))
        .route("/runs/{run}/since/{before}", get(compare))
        .route("/runs/{run}/cases/{case}", get(case))
        .route("/started", get(started).post(start).delete(stop))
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
