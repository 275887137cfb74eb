//! The HTTP routes through which a program in any language writes and reads traces.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Answer, Body, DEFAULT_TENANT, Params, Refusal, TraceStore, is_same_secret};
use crate::trace::{ArgumentTree, Event, Page, Prompts, Query, Sink, Trace, TraceError, Validation, ValidationStats};

/// Lets in someone who has no key.
pub(crate) type Admits = Box<dyn Fn(&HeaderMap) -> bool + Send + Sync>;

struct Shared {
    store: TraceStore,
    key: String,
    admits: Admits,
    prompts: Prompts,
}

pub(crate) fn trace_routes(store: TraceStore, key: String, prompts: Prompts, admits: Admits) -> Router {
    let adds = [
        ("inputs", "input.snapshot"),
        ("steps", "deliberation.step"),
        ("relations", "deliberation.relation"),
        ("policies", "policy.evaluated"),
        ("discussion", "discussion.data"),
        ("abort", "trace.aborted"),
    ];
    let routes = Router::new()
        .route("/api/traces", post(start).get(list))
        .route("/api/traces/events", post(events))
        .route("/api/traces/stats", get(stats))
        .route("/api/traces/{id}", get(one))
        .route("/api/traces/{id}/seal", post(seal))
        .route("/api/traces/{id}/validate", get(validate).post(validate))
        .route("/api/traces/{id}/transform", get(transform).post(transform));
    let with_add = |routes: Router<_>, (name, kind): (&str, &'static str)| {
        let add = async move |Tenant(store), Path(id): Path<String>, Body(payload): Body<Value>| {
            store.write(&[Event::of_type(&id, kind, payload)]).await?;
            Answer::Ok(Json(json!({"accepted": 1})))
        };
        routes.route(&format!("/api/traces/{{id}}/{name}"), post(add))
    };
    adds.into_iter().fold(routes, with_add).with_state(Arc::new(Shared { store, key, admits, prompts }))
}

/// The only way for a route to reach the store, so that none can forget the key or the tenant.
struct Tenant(TraceStore);

impl FromRequestParts<Arc<Shared>> for Tenant {
    type Rejection = Refusal;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let has_key = headers.get("x-api-key").is_some_and(|given| is_same_secret(given.as_bytes(), &shared.key));
        if !has_key && !(shared.admits)(headers) {
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, "`x-api-key` is missing or wrong"));
        }
        let tenant = headers.get("x-tenant-id").map_or(Ok(DEFAULT_TENANT), |id| str::from_utf8(id.as_bytes()));
        let unfit = || Refusal::new(StatusCode::BAD_REQUEST, "`x-tenant-id` is empty, or is not UTF-8");
        Ok(Self(shared.store.of(tenant.ok().filter(|id| !id.is_empty()).ok_or_else(unfit)?)))
    }
}

#[derive(Deserialize)]
struct Start {
    trace_id: Option<String>,
    #[serde(flatten)]
    subject: Map<String, Value>,
}

async fn start(Tenant(store): Tenant, State(shared): State<Arc<Shared>>, Body(start): Body<Start>) -> Answer<Value> {
    let id = start.trace_id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    store.write(&[Event::of_type(&id, "trace.started", start.subject.into())]).await?;
    Ok(Json(json!({"trace_id": id, "prompts": shared.prompts})))
}

async fn events(Tenant(store): Tenant, Body(mut batch): Body<Value>) -> Result<(StatusCode, Json<Value>), Refusal> {
    let Value::Array(items) = batch.get_mut("events").map(Value::take).unwrap_or(batch) else {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "the body needs a list of `events`"));
    };
    let (total, read) =
        (items.len(), |item| serde_json::from_value(item).map_err(|cause| TraceError::Invalid(cause.to_string())));
    let refused = store.add(items.into_iter().map(read).collect())?;
    let mut reply = json!({"accepted": total - refused.len()});
    let Some((at, first)) = refused.first() else { return Ok((StatusCode::OK, Json(reply))) };
    reply["error"] =
        format!("{} of {total} events were refused, the first at index {at}: {first}", refused.len()).into();
    reply["rejected"] =
        refused.iter().map(|(index, error)| json!({"index": index, "error": error.to_string()})).collect();
    Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(reply)))
}

async fn seal(Tenant(store): Tenant, Path(id): Path<String>, Body(decision): Body<Value>) -> Answer<Validation> {
    store.write(&[Event::of_type(&id, "decision.sealed", decision)]).await?;
    validate(Tenant(store), Path(id)).await
}

async fn one(Tenant(store): Tenant, Path(id): Path<String>) -> Answer<Trace> {
    Ok(Json(store.get(&id).await?))
}

async fn validate(Tenant(store): Tenant, Path(id): Path<String>) -> Answer<Validation> {
    Ok(Json(store.get(&id).await?.validate()))
}

async fn transform(Tenant(store): Tenant, Path(id): Path<String>) -> Answer<ArgumentTree> {
    Ok(Json(store.get(&id).await?.transform()?))
}

async fn list(Tenant(store): Tenant, Params(query): Params<Query>) -> Answer<Page> {
    Ok(Json(store.list(&query).await?))
}

async fn stats(Tenant(store): Tenant) -> Answer<ValidationStats> {
    Ok(Json(store.stats().await?))
}
