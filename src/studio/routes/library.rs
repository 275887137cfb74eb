//! Folders, and the list of threads.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{delete, get, patch, post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::server::{Answer, Body};
use crate::studio::graph::Graph;
use crate::studio::memory::Sheet;
use crate::studio::names::{FolderId, ThreadId};
use crate::studio::settings::{name, within};
use crate::studio::thread::Folder;

pub(super) const PAGES: &[PageFile] = page_files!["folder.mjs", "sidebar.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<crate::studio::thread::Listing>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/library", get(library))
        .route("/folders", post(create_folder))
        .route("/folders/{id}", patch(edit_folder).delete(delete_folder))
        .route("/threads", post(create_thread))
        .route("/threads/{id}", delete(delete_thread))
}

async fn library(State(studio): Shared) -> Answer<Value> {
    let view = |folder: &Folder| {
        let mut view = json!(folder);
        view["doc"] = folder.doc.view();
        view
    };
    Ok(Json(json!({"folders": studio.folders()?.iter().map(view).collect::<Vec<_>>(), "threads": studio.listings()?})))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FolderEdit {
    name: Option<String>,
    system_prompt: Option<String>,
    top_k_folder: Option<usize>,
    top_k_user: Option<usize>,
    doc: Option<Sheet>,
}

impl FolderEdit {
    fn apply(self, mut folder: Folder) -> crate::studio::Result<Folder> {
        self.doc.map(|doc| folder.doc.replace(doc)).transpose()?;
        [self.top_k_folder, self.top_k_user]
            .into_iter()
            .flatten()
            .try_for_each(|top| within("the number of memories", top, 0..=20))?;
        Ok(Folder {
            name: name(&self.name.unwrap_or(folder.name))?,
            system_prompt: self.system_prompt.unwrap_or(folder.system_prompt),
            top_k_folder: self.top_k_folder.unwrap_or(folder.top_k_folder),
            top_k_user: self.top_k_user.unwrap_or(folder.top_k_user),
            ..folder
        })
    }
}

async fn create_folder(State(studio): Shared, Body(edit): Body<FolderEdit>) -> Answer<FolderId> {
    let empty = Folder {
        id: 0,
        name: String::new(),
        system_prompt: String::new(),
        top_k_folder: 5,
        top_k_user: 5,
        doc: Sheet::empty_doc(),
    };
    studio.save_folder(&edit.apply(empty)?).map(Json)
}

async fn edit_folder(
    State(studio): Shared,
    Path(id): Path<FolderId>,
    Body(edit): Body<FolderEdit>,
) -> Answer<FolderId> {
    studio.save_folder(&edit.apply(studio.folder(id)?)?).map(Json)
}

async fn delete_folder(State(studio): Shared, Path(id): Path<FolderId>) -> Answer<()> {
    studio.orphan_memories(id)?;
    studio.delete_folder(id).map(Json)
}

#[derive(Deserialize)]
struct Place {
    folder: Option<FolderId>,
}

async fn create_thread(State(studio): Shared, Body(Place { folder }): Body<Place>) -> Answer<ThreadId> {
    let unified = folder.map(|id| studio.folder(id)).transpose()?.map(|folder| folder.system_prompt);
    let prompt = unified.filter(|prompt| !prompt.trim().is_empty()).unwrap_or(studio.settings()?.system_prompt);
    studio.create_thread(Graph::new(&prompt, folder)).map(Json)
}

async fn delete_thread(State(studio): Shared, Path(id): Path<ThreadId>) -> Answer<()> {
    studio.delete_thread(id).map(Json)
}
