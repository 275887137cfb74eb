//! How far the run that is under way has come.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::dataset::CaseKey;
use crate::report::{Outcome, Report};

/// When a file was written, and how long it is.
pub(super) type Stamp = (SystemTime, u64);

#[derive(Default)]
pub(in crate::studio) struct Runs {
    /// What each file turned out to be, since a large report is slow to open.
    pub(super) opened: HashMap<PathBuf, (Stamp, Option<Arc<Report>>)>,
    pub(super) latest: Option<Started>,
}

#[derive(Default)]
pub(super) struct Started {
    pub(super) state: RunState,
    pub(super) done: Vec<FinishedCase>,
    pub(super) stop: CancellationToken,
    /// Whether it has changed since the pages were last told.
    pub(super) has_news: bool,
}

#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct RunState {
    /// Tells this run from the next.
    pub(super) started_at: String,
    pub(super) suite: String,
    pub(super) total: usize,
    pub(super) finished: usize,
    /// These two are known once the suite is checked.
    pub(super) label: Option<String>,
    pub(super) model: Option<String>,
    /// Of the samples whose price is known.
    pub(super) cost_usd: f64,
    pub(super) is_running: bool,
    pub(super) error: Option<String>,
    /// The id of its report.
    pub(super) run: Option<CaseKey>,
}

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct FinishedCase {
    pub(super) key: CaseKey,
    pub(super) id: String,
    pub(super) outcome: Outcome,
    /// The first thing that is wrong with it.
    pub(super) reason: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct Progress {
    #[serde(flatten)]
    pub(super) state: RunState,
    /// Only those that the page does not have yet.
    pub(super) cases: Vec<FinishedCase>,
}
