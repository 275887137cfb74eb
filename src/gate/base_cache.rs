//! Keeps a base's first pass, so that later gates on the same base need not pay for it again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::SuiteConfig;
use crate::dataset::Selection;
use crate::error::Problem;
use crate::git::{Base, well_known_lockfiles};
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Report;
use crate::run::{Finished, Plan};
use crate::setup::Setup;
use crate::{files, json};

const FOLDER: &str = "base";
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// The place of one pass. Its name is a hash of all that the pass depends on.
pub(super) struct BaseCache {
    path: PathBuf,
}

impl BaseCache {
    /// There is none for a recorded or replayed gate, which has to ask the same questions every time.
    pub(super) fn of(
        plan: &Plan,
        today: &Project,
        base_project: &Project,
        base: &Base,
    ) -> Result<Option<Self>, Problem> {
        if !matches!(plan.sampler.model().replies, Replies::Live(_)) {
            return Ok(None);
        }
        // A judge compares whole answers, which a kept pass may have only masked.
        if plan.setup.measures.preferences().next().is_some() {
            return Ok(None);
        }
        // Nothing tells when a deployment has been replaced.
        if plan.suite.config.app.as_ref().is_some_and(|app| app.is_deployment()) {
            return Ok(None);
        }
        let Ok(endpoint) = base_project.endpoint(plan.target()) else { return Ok(None) };
        // Another commit with the same setup can use the same pass, unless code may have read its other files.
        let setup = Setup { git_commit: None, ..plan.setup.clone() };
        let code = setup
            .dependencies
            .runs_code
            .then(|| (base.tree.to_string(), borrowed_from(today, base, &plan.suite.config), &today.config.base_setup));
        let parts = serde_json::json!({
            "release": env!("CARGO_PKG_VERSION"),
            "setup": setup,
            "address": endpoint.base_url.as_str(),
            "price": plan.target().price(),
            "code": code,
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
        (age.unsigned_abs() < KEPT_FOR && !report.head.partial).then_some(report)
    }

    pub(super) fn write(&self, pass: &Finished, project: &Project) -> Result<(), Problem> {
        project.create_state_folder(FOLDER)?;
        files::write_with(&self.path, |out| pass.write_report(out))
    }

    pub(super) fn remove_expired(project: &Project) {
        // A day's margin keeps a pass from vanishing under a gate that is still reading it.
        files::remove_older_than(&project.state_folder(FOLDER), 2 * KEPT_FOR);
    }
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
