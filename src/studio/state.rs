//! What a running studio holds. The files above this one add their methods to it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tokio::sync::broadcast;

use super::Result;
use super::memory::Bank;
use super::names::{NodeId, ThreadId};
use super::news::News;
use super::presence::Presence;
use super::progress::Live;
use super::runs::progress::Runs;
use super::settings::McpSettings;
use crate::error::Diagnostics;
use crate::lock::lock;
use crate::model::Paces;
use crate::project::Project;
use crate::server::{Database, Refusal};
use crate::tool::McpServer;

/// When the config and `.env` were last changed.
type Stamp = [Option<SystemTime>; 2];

pub(crate) struct Studio {
    pub(crate) database: Database,
    pub(crate) token: String,
    /// A secret for the link that opens the browser. It works once, since other users can see a command line.
    pub(super) ticket: Mutex<Option<String>>,
    pub(super) config: Option<PathBuf>,
    pub(super) project: Mutex<Option<(Stamp, Arc<Project>)>>,
    pub(super) news: broadcast::Sender<String>,
    /// The replies that are coming in.
    pub(super) live: Mutex<HashMap<(ThreadId, NodeId), Live>>,
    pub(super) presence: Presence,
    /// The keys that the settings have had since the start, by their masks, so that a removal can be undone.
    pub(super) known_keys: Mutex<HashMap<String, String>>,
    pub(super) bank: Mutex<Bank>,
    /// Held by the memory job whose turn it is.
    pub(super) writer: tokio::sync::Mutex<()>,
    /// Each by its name, with the settings that it was started with.
    pub(super) mcp: Mutex<HashMap<String, (McpSettings, Arc<McpServer>)>>,
    pub(super) runs: Mutex<Runs>,
    /// Shared by its chats, its helpers and its runs.
    pub(super) paces: Paces,
}

impl Studio {
    /// Tells the open pages, if there are any.
    pub(super) fn tell(&self, news: &News) {
        if let Ok(text) = serde_json::to_string(news) {
            let _ = self.news.send(text);
        }
    }

    pub(super) fn tell_trouble(&self, what: &str, refusal: &Refusal) {
        self.tell(&News::Trouble { message: format!("{what}: {}", refusal.message) });
    }

    /// The project as its config has it now.
    pub(super) fn project(&self) -> Result<Arc<Project>> {
        let path = self.config.as_ref().ok_or_else(|| Refusal::because("the studio was started outside a project"))?;
        let stamp = [path.clone(), path.with_file_name(".env")].map(|path| path.metadata().ok()?.modified().ok());
        let mut kept = lock(&self.project);
        if let Some((_, project)) = kept.as_ref().filter(|(then, _)| *then == stamp) {
            return Ok(Arc::clone(project));
        }
        let mut found = Diagnostics::default();
        let project = Project::load(Some(path), &mut found);
        Ok(Arc::clone(&kept.insert((stamp, found.finish(project)?.into())).1))
    }
}
