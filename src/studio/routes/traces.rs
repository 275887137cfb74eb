//! A stored decision trace, ready to be drawn.

use axum::Json;
use axum::extract::Path;
use axum::routing::get;

use super::pages::{PageFile, page_files};
use super::types::Routes;
use crate::server::{Answer, TraceStore};
use crate::studio::evidence::Evidence;
use crate::trace::Sink;

pub(super) const PAGES: &[PageFile] = page_files!["traces.css", "traces.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<Evidence>();
}

pub(super) fn routes(traces: TraceStore) -> Routes {
    let evidence = async move |Path(id): Path<String>| {
        let trace = traces.get(&id).await?;
        Answer::Ok(Json(Evidence::new(&[], Some(&trace.reasoning))))
    };
    Routes::new().route("/traces/{id}", get(evidence))
}
