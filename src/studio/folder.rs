//! What is stored of a folder of threads.

use serde::{Deserialize, Serialize};

use super::memory::Sheet;
use super::names::FolderId;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Folder {
    pub(super) id: FolderId,
    pub(super) name: String,
    /// The root of its new threads, unless it is empty.
    pub(super) system_prompt: String,
    pub(super) top_k_folder: usize,
    pub(super) top_k_user: usize,
    pub(super) doc: Sheet,
}

impl Folder {
    /// It has the id 0 until it is stored.
    pub(super) fn new(name: String) -> Self {
        Self { id: 0, name, system_prompt: String::new(), top_k_folder: 5, top_k_user: 5, doc: Sheet::empty_doc() }
    }
}
