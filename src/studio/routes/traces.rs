//! The stored decision traces, ready to be listed and drawn.

use axum::Json;
use axum::extract::Path;
use axum::routing::get;
use serde::{Deserialize, Serialize};

use super::pages::{PageFile, page_files};
use super::types::Routes;
use crate::render::trace::Tree;
use crate::server::{Answer, Params, TraceStore};
use crate::studio::evidence::SHIELD;
use crate::trace::{Query, Sink, Trace};

const PAGE_SIZE: usize = 50;

pub(super) const PAGES: &[PageFile] = page_files!["trace-graph.mjs", "traces.css", "traces.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<TraceList>();
    types.add::<DrawnTrace>();
}

pub(super) fn routes(traces: TraceStore) -> Routes {
    let for_list = traces.clone();
    Routes::new()
        .route("/traces", get(async move |Params(Wanted { page })| list(&for_list, page).await))
        .route("/traces/{id}", get(async move |Path(id): Path<String>| draw(&traces, &id).await))
}

#[derive(Deserialize)]
struct Wanted {
    page: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct TraceList {
    traces: Vec<TraceOutline>,
    total: usize,
    has_older: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct TraceOutline {
    id: String,
    name: String,
    decision: Option<String>,
    status: &'static str,
    workflow: String,
    started_at: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct DrawnTrace {
    outline: TraceOutline,
    tree: Tree,
}

impl TraceOutline {
    fn of(trace: &Trace) -> Self {
        Self {
            id: trace.trace_id.clone(),
            name: trace.name(),
            decision: trace.reasoning.decision.as_ref().map(|decision| decision.action.clone()),
            status: trace.validation_status.map_or(trace.status.name(), |status| status.name()),
            workflow: trace.subject.workflow_id.clone(),
            started_at: trace.started_at.clone(),
        }
    }
}

async fn list(store: &TraceStore, page: usize) -> Answer<TraceList> {
    let found = store.list(&Query::default().page(page).limit(PAGE_SIZE)).await?;
    let traces = found.traces.iter().map(TraceOutline::of).collect();
    Ok(Json(TraceList { traces, total: found.total, has_older: page.saturating_mul(PAGE_SIZE) < found.total }))
}

async fn draw(store: &TraceStore, id: &str) -> Answer<DrawnTrace> {
    let trace = store.get(id).await?;
    Ok(Json(DrawnTrace { outline: TraceOutline::of(&trace), tree: Tree::new(&trace.reasoning, SHIELD) }))
}
