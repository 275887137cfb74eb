//! The settings, and trying out what they name.

use axum::Json;
use axum::extract::State;
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::lock::lock;
use crate::server::{Answer, Body, Refusal};
use crate::studio::names::ModelName;

pub(super) const PAGES: &[PageFile] = page_files!["providers.mjs", "settings.css", "settings.mjs", "tools.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<ModelName>();
    types.add::<crate::model::Api>();
    types.add::<crate::model::ToolMode>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/settings", get(settings).patch(edit))
        .route("/providers/models", post(fetch_models))
        .route("/providers/test", post(test_provider))
        .route("/mcp/test", post(test_server))
}

async fn settings(State(studio): Shared) -> Answer<Value> {
    let settings = studio.settings()?;
    let project = studio.config.as_deref().map(|config| {
        let name = config.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy();
        json!({"name": name, "problem": studio.project().err().map(|refusal| refusal.message)})
    });
    Ok(Json(json!({
        "project": project,
        "projectProviders": studio.project_providers(),
        "defaultModels": studio.default_models(&settings),
        "readyTools": settings.ready_tools(),
        "settings": settings.masked(&studio.token),
    })))
}

async fn edit(State(studio): Shared, Body(patch): Body<Map<String, Value>>) -> Answer<()> {
    studio.patch_settings(&patch).map(Json)
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// New ones are not on offer until the user says so, unless a suite names them or there is only one.
async fn fetch_models(State(studio): Shared, Body(Named { name }): Body<Named>) -> Answer<usize> {
    let (_, endpoint) = studio.locate(&ModelName { provider: name.clone(), model: String::new() })?;
    let listed = endpoint.list_models().await.map_err(Refusal::because)?;
    let (mut settings, of_suites) =
        (studio.settings()?, studio.project_providers().into_iter().find(|it| it.name == name));
    let known = settings.models.entry(name).or_default();
    for model in &listed {
        known
            .entry(model.clone())
            .or_insert(listed.len() == 1 || of_suites.as_ref().is_some_and(|it| it.models.contains(model)));
    }
    studio.set_single("settings", &settings).map(|()| Json(listed.len()))
}

async fn test_provider(State(studio): Shared, Body(Named { name }): Body<Named>) -> Answer<Value> {
    let faults = studio.test_keys(&name).await?;
    let health = match faults.iter().flatten().count() {
        0 => "healthy",
        failed if failed < faults.len() => "partial",
        _ => "error",
    };
    Ok(Json(json!({"health": health, "faults": faults})))
}

async fn test_server(State(studio): Shared, Body(Named { name }): Body<Named>) -> Answer<Vec<String>> {
    lock(&studio.mcp).remove(&name);
    Ok(Json(studio.mcp_server(&name).await?.specs.iter().map(|spec| spec.name.clone()).collect()))
}
