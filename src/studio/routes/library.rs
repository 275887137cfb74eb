//! Folders, and the list of threads.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::{delete, get, patch, post, put};
use serde::{Deserialize, Serialize};

use super::pages::{PageFile, page_files};
use super::types::{Routes, Shared};
use crate::server::{Answer, Body};
use crate::studio::folder::Folder;
use crate::studio::graph::Graph;
use crate::studio::memory::{Offspring, Sheet, SheetView};
use crate::studio::names::{FolderId, ThreadId};
use crate::studio::settings::{name, within};
use crate::studio::thread::Listing;

pub(super) const PAGES: &[PageFile] = page_files!["folder.mjs", "sidebar.mjs"];

#[cfg(test)]
pub(super) fn declare(types: &mut crate::studio::declarations::Declarations) {
    types.add::<Library>();
}

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/library", get(library))
        .route("/folders", post(create_folder))
        .route("/folders/{id}", patch(edit_folder).delete(delete_folder))
        .route("/folders/{id}/doc", put(edit_doc))
        .route("/threads", post(create_thread))
        .route("/threads/{id}", delete(delete_thread))
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Library {
    folders: Vec<FolderView>,
    threads: Vec<Listing>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Folder"))]
#[serde(rename_all = "camelCase")]
struct FolderView {
    id: FolderId,
    name: String,
    system_prompt: String,
    top_k_folder: usize,
    top_k_user: usize,
    doc: SheetView,
}

async fn library(State(studio): Shared) -> Answer<Library> {
    let view = |Folder { id, name, system_prompt, top_k_folder, top_k_user, doc }| FolderView {
        id,
        name,
        system_prompt,
        top_k_folder,
        top_k_user,
        doc: doc.view(),
    };
    Ok(Json(Library { folders: studio.folders()?.into_iter().map(view).collect(), threads: studio.listings()? }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FolderEdit {
    name: Option<String>,
    system_prompt: Option<String>,
    top_k_folder: Option<usize>,
    top_k_user: Option<usize>,
}

impl FolderEdit {
    fn apply(self, folder: Folder) -> crate::studio::Result<Folder> {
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
    studio.save_folder(&edit.apply(Folder::new(String::new()))?).map(Json)
}

async fn edit_folder(
    State(studio): Shared,
    Path(id): Path<FolderId>,
    Body(edit): Body<FolderEdit>,
) -> Answer<FolderId> {
    studio.save_folder(&edit.apply(studio.folder(id)?)?).map(Json)
}

async fn edit_doc(State(studio): Shared, Path(id): Path<FolderId>, Body(doc): Body<Sheet>) -> Answer<Vec<Offspring>> {
    studio.edit_sheet(Some(id), doc).map(Json)
}

async fn delete_folder(State(studio): Shared, Path(id): Path<FolderId>) -> Answer<()> {
    studio.orphan_memories(id)?;
    studio.delete_folder(id)?;
    studio.wipe_deleted_text().map(Json)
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
