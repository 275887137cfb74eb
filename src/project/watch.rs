//! Waits until a file that a run reads is saved.
//!
//! It looks at the few files themselves, since events get lost on mounted folders, and come for reports too.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

const INTERVAL: Duration = Duration::from_millis(150);

pub(crate) struct Watch {
    paths: Vec<PathBuf>,
    seen: Vec<Option<(SystemTime, u64)>>,
}

impl Watch {
    /// Whatever is saved from now on counts, also during the run.
    pub(crate) fn new(paths: Vec<PathBuf>) -> Self {
        let this = Self { paths, seen: Vec::new() };
        Self { seen: this.look(), ..this }
    }

    fn look(&self) -> Vec<Option<(SystemTime, u64)>> {
        let stamp = |path: &PathBuf| path.metadata().ok().and_then(|found| Some((found.modified().ok()?, found.len())));
        self.paths.iter().map(stamp).collect()
    }

    /// Ends when something has changed and then come to rest, since an editor saves in several steps.
    pub(crate) async fn changed(&self) {
        let mut before = self.seen.clone();
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = self.look();
            if now != self.seen && now == before {
                return;
            }
            before = now;
        }
    }
}
