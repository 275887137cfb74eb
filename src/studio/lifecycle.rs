//! Starting the studio, and stopping it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::broadcast;

use super::news::News;
use super::presence::Presence;
use super::{Studio, store};
use crate::config;
use crate::error::Problem;
use crate::lock::lock;
use crate::model::Paces;
use crate::server::{Database, new_secret};

const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Studio {
    /// Without a config at or above the working directory, it has no project.
    pub(crate) fn open(config: Option<&Path>) -> Result<Arc<Self>, Problem> {
        let config = config::locate(config).map(Some).or_else(|problem| config.map_or(Ok(None), |_| Err(problem)))?;
        let database = Database::open("studio.db", store::MIGRATIONS)?;
        let token = store::token(&database).map_err(|cause| Problem::io("write", &database.path, &cause))?;
        let studio = Arc::new(Self {
            presence: Presence::announce(&database.path)?,
            known_keys: Mutex::default(),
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
            paces: Paces::default(),
            runs: Mutex::default(),
        });
        // Read now, so that the first message does not wait for it. A search reports what is wrong with it.
        drop(studio.bank());
        tokio::spawn(Arc::clone(&studio).follow_other_studios());
        Ok(studio)
    }

    /// Another studio's changes reach this one's pages only through the database.
    async fn follow_other_studios(self: Arc<Self>) {
        let mut seen = self.commits_of_others().ok();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let latest = self.commits_of_others().ok();
            if latest != seen {
                self.tell(&News::Hello);
            }
            seen = latest;
        }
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
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
