//! How far the run that is under way has come.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::dataset::CaseKey;
use crate::report::{Outcome, Report};
use crate::studio::names::ModelName;

/// When a file was written, and how long it is.
pub(super) type Stamp = (SystemTime, u64);

#[derive(Default)]
pub(in crate::studio) struct Runs {
    /// What each file turned out to be, since a large report is slow to open.
    pub(super) opened: HashMap<PathBuf, (Stamp, Option<Arc<Report>>)>,
    pub(super) latest: Option<Started>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Started {
    pub(super) suite: String,
    pub(super) total: usize,
    /// Known once the suite is checked.
    pub(super) version: Option<String>,
    pub(super) model: Option<ModelName>,
    /// Each finished case's id, its outcome, and the first thing that is wrong with it.
    pub(super) done: Vec<(String, Outcome, Option<String>)>,
    /// Of the samples whose price is known.
    pub(super) cost_usd: f64,
    pub(super) is_running: bool,
    pub(super) error: Option<String>,
    /// The id of its report.
    pub(super) run: Option<CaseKey>,
    #[serde(skip)]
    pub(super) stop: CancellationToken,
}
