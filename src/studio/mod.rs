//! The workbench: conversations that branch, their memory, and the project's runs.
//!
//! Its state changes on the server's one thread, with no wait between reading and writing, and every change is
//! told to all open pages. Slow work with files goes through [`aside`].

mod assemble;
mod blocks;
mod cases;
mod compress;
mod graph;
mod memory;
mod models;
mod reply;
mod routes;
mod runs;
mod secret;
mod send;
mod settings;
mod store;
mod thread;
mod tools;
mod transfer;
mod view;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::Value;
use tokio::sync::broadcast;

use crate::config;
use crate::error::{Diagnostics, Problem};
use crate::lock::lock;
use crate::project::Project;
use crate::server::{Database, Refusal, new_secret};
use crate::tool::McpServer;
use thread::{NodeId, ThreadId};

type Result<T, E = Refusal> = std::result::Result<T, E>;

/// When the config and `.env` were last changed.
type Stamp = [Option<SystemTime>; 2];

pub(crate) struct Studio {
    pub(crate) database: Database,
    pub(crate) token: String,
    /// Stands for the token, once.
    ticket: Mutex<Option<String>>,
    config: Option<PathBuf>,
    project: Mutex<Option<(Stamp, Arc<Project>)>>,
    news: broadcast::Sender<String>,
    /// The replies that are coming in.
    live: Mutex<HashMap<(ThreadId, NodeId), reply::Live>>,
    bank: Mutex<memory::Bank>,
    /// Held by the memory job whose turn it is.
    writer: tokio::sync::Mutex<()>,
    /// Each by its name, with the settings that it was started with.
    mcp: Mutex<HashMap<String, (Value, Arc<McpServer>)>>,
    runs: Mutex<runs::Runs>,
}

/// In milliseconds since 1970.
fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Runs work that blocks on a thread of its own, so that replies go on streaming.
async fn aside<T: Send + 'static>(work: impl AsyncFnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let runtime = tokio::runtime::Handle::current();
    let done = tokio::task::spawn_blocking(move || runtime.block_on(work())).await;
    done.map_err(|cause| Refusal::because(cause.to_string()))?
}

impl Studio {
    /// Without a config at or above the working directory, it has no project.
    pub(crate) fn open(config: Option<&Path>) -> Result<Arc<Self>, Problem> {
        let config = config::locate(config).map(Some).or_else(|problem| config.map_or(Ok(None), |_| Err(problem)))?;
        let database = Database::open("studio.db", store::MIGRATIONS)?;
        let token = store::token(&database).map_err(|cause| Problem::io("write", &database.path, &cause))?;
        let studio = Arc::new(Self {
            database,
            token,
            ticket: Mutex::default(),
            config,
            project: Mutex::default(),
            news: broadcast::channel(256).0,
            live: Mutex::default(),
            bank: Mutex::default(),
            writer: tokio::sync::Mutex::default(),
            mcp: Mutex::default(),
            runs: Mutex::default(),
        });
        // Read now, so that the first message does not wait for it. A search reports what is wrong with it.
        drop(studio.bank());
        Ok(studio)
    }

    pub(crate) fn new_ticket(&self) -> String {
        lock(&self.ticket).insert(new_secret()).clone()
    }

    /// Stores the replies as far as they have come, and lets a run write its report.
    pub(crate) async fn close(&self) {
        lock(&self.live).values().for_each(|live| live.stop.cancel());
        self.stop_run();
        for _ in 0..250 {
            if lock(&self.live).is_empty() && !self.is_running() {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    }

    /// Tells the open pages, if there are any.
    fn tell(&self, news: &Value) {
        let _ = self.news.send(news.to_string());
    }

    /// Tells them to fetch something again.
    fn tell_changed(&self, what: &str) {
        self.tell(&serde_json::json!({"type": what}));
    }

    /// The project as its config has it now.
    fn project(&self) -> Result<Arc<Project>> {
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
