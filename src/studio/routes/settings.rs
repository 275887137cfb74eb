//! The settings, and trying out what they name.

use axum::Json;
use axum::extract::State;
use axum::routing::{get, post};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::lock::lock;
use crate::server::{Answer, Body, Refusal};
use crate::studio::key_test::ConnectionTest;
use crate::studio::models::ProjectProvider;
use crate::studio::names::{ModelName, ToolName};
use crate::studio::settings::Settings;

pub(super) const PAGES: &[PageFile] =
    page_files!["mcp.mjs", "providers.mjs", "settings.css", "settings.mjs", "tools.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<Setup>();
    types.add::<ConnectionTest>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/settings", get(settings).patch(edit))
        .route("/providers/models", post(fetch_models))
        .route("/providers/test", post(test_provider))
        .route("/mcp/test", post(test_server))
}

/// The settings, with what follows from them and from the project.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct Setup {
    project: Option<ProjectState>,
    project_providers: Vec<ProjectProvider>,
    default_models: Vec<ModelName>,
    ready_tools: Vec<ToolName>,
    /// Why the memory writer's latest job failed.
    writer_fault: Option<String>,
    settings: Settings,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct ProjectState {
    name: String,
    /// What is wrong with its config.
    problem: Option<String>,
}

async fn settings(State(studio): Shared) -> Answer<Setup> {
    let settings = studio.settings()?;
    let project = studio.config.as_deref().map(|config| ProjectState {
        name: config.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy().into(),
        problem: studio.project().err().map(|refusal| refusal.message),
    });
    Ok(Json(Setup {
        project,
        project_providers: studio.project_providers(),
        default_models: studio.default_models(&settings),
        ready_tools: settings.ready_tools(),
        writer_fault: studio.writer_fault()?,
        settings: settings.masked(&studio.token),
    }))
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
    studio.save_settings(&settings).map(|()| Json(listed.len()))
}

async fn test_provider(State(studio): Shared, Body(Named { name }): Body<Named>) -> Answer<ConnectionTest> {
    studio.test_keys(&name).await.map(Json)
}

async fn test_server(State(studio): Shared, Body(Named { name }): Body<Named>) -> Answer<Vec<String>> {
    lock(&studio.mcp).remove(&name);
    Ok(Json(studio.mcp_server(&name).await?.specs.iter().map(|spec| spec.name.clone()).collect()))
}
