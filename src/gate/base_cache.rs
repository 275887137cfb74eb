//! Keeps a base's whole first pass, with the scores and conversations that the history lacks, for later gates on it.

use std::path::{Path, PathBuf};

use crate::config::SuiteConfig;
use crate::dataset::Selection;
use crate::error::Problem;
use crate::git::{Base, well_known_lockfiles};
use crate::history::{KEPT_FOR, SetupKey, Surroundings};
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Report;
use crate::run::{Finished, Plan};
use crate::{files, json};

const FOLDER: &str = "base";

/// The place of one pass. Its name is a hash of all that the pass depends on.
pub(super) struct BaseCache {
    path: PathBuf,
}

impl BaseCache {
    /// There is none for a recorded or replayed gate, which has to ask the same questions every time.
    pub(super) fn of(
        plan: &Plan,
        key: Option<SetupKey>,
        today: &Project,
        base_project: &Project,
    ) -> Result<Option<Self>, Problem> {
        if !matches!(plan.sampler.model().replies, Replies::Live(_)) {
            return Ok(None);
        }
        // A judge compares whole answers, which a kept pass may have only masked.
        if plan.setup.measures.preferences().next().is_some() {
            return Ok(None);
        }
        let (Some(key), Ok(endpoint)) = (key, base_project.endpoint(plan.target())) else { return Ok(None) };
        let parts = serde_json::json!({
            "setup": key,
            "address": endpoint.base_url.as_str(),
            "price": plan.target().price(),
            "dataset": plan.suite.dataset.fingerprint(&Selection::default())?,
            "selected": plan.suite.selected,
            "masked": today.config.privacy.redacts(),
            "toolTrace": today.config.reporting.include_tool_trace,
        });
        let name = format!("{:016x}.json", json::digest(&parts.to_string()));
        Ok(Some(Self { path: today.state_folder(FOLDER).join(name) }))
    }

    /// The pass, if it is whole and from the last day. Its own time counts, since a CI cache resets a file's.
    pub(super) fn open(&self) -> Option<Report> {
        // A pass that cannot be read is simply drawn again.
        let report = Report::open(&self.path).ok()?;
        let age = jiff::Timestamp::now().duration_since(report.head.ended_at.parse().ok()?);
        (age.abs() < KEPT_FOR && !report.head.partial).then_some(report)
    }

    pub(super) fn write(&self, pass: &Finished, project: &Project) -> Result<(), Problem> {
        project.create_state_folder(FOLDER)?;
        files::write_with(&self.path, |out| pass.write_report(out))
    }

    pub(super) fn remove_expired(project: &Project) {
        // A day's margin keeps a pass from vanishing under a gate that is still reading it.
        files::remove_older_than(&project.state_folder(FOLDER), 2 * KEPT_FOR.unsigned_abs());
    }
}

/// What tells that two bases are the very same.
pub(super) fn key_of(plan: &Plan, today: &Project, base: &Base) -> Option<SetupKey> {
    // Nothing tells when a deployment has been replaced.
    if plan.suite.config.app.as_ref().is_some_and(|app| app.is_deployment()) {
        return None;
    }
    // Another commit with the same setup is the same base, unless code may have read its other files.
    let mut surroundings = Surroundings::Nothing;
    if plan.setup.dependencies.runs_code {
        let borrowed = borrowed_from(today, base, &plan.suite.config);
        let copy = serde_json::json!([base.tree.to_string(), borrowed, today.config.base_setup]);
        surroundings = Surroundings::BaseCopy(json::digest(&copy.to_string()));
    }
    Some(SetupKey::new(&plan.setup, &surroundings))
}

/// A hash of what a base's code borrows from today: variables, and installed dependencies.
fn borrowed_from(today: &Project, base: &Base, suite: &SuiteConfig) -> u64 {
    let variables = today.config.tool_runner.env_allowlist.iter().filter_map(|name| today.environment.text(name));
    let lockfiles = today.root.ancestors().flat_map(|folder| well_known_lockfiles().map(|name| folder.join(name)));
    let lockfiles = lockfiles.chain(base.changed_lockfiles(today, suite).into_iter().map(Path::to_owned));
    let contents = lockfiles.filter_map(|path| std::fs::read(path).ok());
    let texts: Vec<String> = variables.chain(contents.map(|bytes| String::from_utf8_lossy(&bytes).into())).collect();
    json::digest(&texts.join("\0"))
}
