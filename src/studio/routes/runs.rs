//! Suites, their runs, and the labels of those runs' answers.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{delete, get};
use serde::Deserialize;

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::dataset::CaseKey;
use crate::server::{Answer, Body, Params};
use crate::studio::aside;
use crate::studio::runs::{
    AnswerLabels, CaseDetail, CaseInRun, GateVerdict, LabelEdit, LabellingSheet, Progress, RunCases, RunComparison,
    RunOrder, RunOutline, SuiteView,
};

pub(super) const PAGES: &[PageFile] = page_files![
    "case.mjs",
    "cases.mjs",
    "digest.mjs",
    "gate.mjs",
    "labelling.mjs",
    "live.mjs",
    "plot.mjs",
    "run.mjs",
    "runs.css",
    "runs.mjs",
    "start.mjs"
];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<AnswerLabels>();
    types.add::<CaseDetail>();
    types.add::<CaseInRun>();
    types.add::<GateVerdict>();
    types.add::<LabellingSheet>();
    types.add::<Progress>();
    types.add::<RunCases>();
    types.add::<RunComparison>();
    types.add::<RunOrder>();
    types.add::<SuiteView>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/suites", get(suites))
        .route("/suites/{suite}/verdict", get(verdict))
        .route("/runs", get(history))
        .route("/runs/{run}", get(cases))
        .route("/runs/{run}/since/{before}", get(compare))
        .route("/runs/{run}/cases/{case}", get(case))
        .route("/runs/{run}/cases/{case}/history", get(case_history))
        .route("/runs/{run}/labels", get(next_to_label).post(label))
        .route("/runs/{run}/labels/{case}", delete(take_back_label))
        .route("/started", get(progress).post(start).delete(stop))
        .route("/started/cases/{case}", get(finished_case))
}

async fn suites(State(studio): Shared) -> Answer<Vec<SuiteView>> {
    aside(async move || studio.suites()).await.map(Json)
}

async fn verdict(State(studio): Shared, Path(suite): Path<String>) -> Answer<Option<GateVerdict>> {
    aside(async move || studio.last_verdict(&suite)).await.map(Json)
}

async fn history(State(studio): Shared) -> Answer<Vec<RunOutline>> {
    aside(async move || studio.history()).await.map(Json)
}

async fn cases(State(studio): Shared, Path(run): Path<CaseKey>) -> Answer<RunCases> {
    aside(async move || studio.run_cases(run)).await.map(Json)
}

async fn compare(State(studio): Shared, Path((run, before)): Path<(CaseKey, CaseKey)>) -> Answer<RunComparison> {
    aside(async move || studio.compare_runs(before, run)).await.map(Json)
}

async fn case(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<Option<CaseDetail>> {
    aside(async move || studio.case_detail(run, case)).await.map(Json)
}

async fn case_history(State(studio): Shared, Path((run, case)): Path<(CaseKey, CaseKey)>) -> Answer<Vec<CaseInRun>> {
    aside(async move || studio.case_history(run, case)).await.map(Json)
}

/// How many items of a list the page has passed already.
#[derive(Deserialize)]
struct Position {
    from: Option<usize>,
}

async fn next_to_label(
    State(studio): Shared,
    Path(run): Path<CaseKey>,
    Params(Position { from }): Params<Position>,
) -> Answer<LabellingSheet> {
    aside(async move || studio.label(run, None, from.unwrap_or_default())).await.map(Json)
}

async fn label(
    State(studio): Shared,
    Path(run): Path<CaseKey>,
    Params(Position { from }): Params<Position>,
    Body(labels): Body<AnswerLabels>,
) -> Answer<LabellingSheet> {
    aside(async move || studio.label(run, Some(LabelEdit::Add(labels)), from.unwrap_or_default())).await.map(Json)
}

async fn take_back_label(
    State(studio): Shared,
    Path((run, case)): Path<(CaseKey, CaseKey)>,
    Params(Position { from }): Params<Position>,
) -> Answer<LabellingSheet> {
    aside(async move || studio.label(run, Some(LabelEdit::TakeBack(case)), from.unwrap_or_default())).await.map(Json)
}

async fn progress(State(studio): Shared, Params(Position { from }): Params<Position>) -> Json<Option<Progress>> {
    Json(studio.progress(from))
}

async fn finished_case(State(studio): Shared, Path(case): Path<CaseKey>) -> Answer<CaseDetail> {
    aside(async move || studio.finished_case(case)).await.map(Json)
}

async fn start(State(studio): Shared, Body(order): Body<RunOrder>) -> Answer<()> {
    studio.start_run(order).map(Json)
}

async fn stop(State(studio): Shared) -> Json<()> {
    studio.stop_run();
    Json(())
}
