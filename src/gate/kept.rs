//! Keeps a base's first pass, so that later gates on the same base need not pay for it again.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::Problem;
use crate::git::Base;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Report;
use crate::run::{Finished, Plan};
use crate::{files, json};

const FOLDER: &str = "base";
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// The place of one pass. Its name is a hash of all that the pass depends on.
pub(super) struct Kept(PathBuf);

impl Kept {
    /// There is none for a recorded or replayed gate, which has to ask the same questions every time.
    pub(super) fn of(plan: &Plan, today: &Project, then: &Project, base: &Base) -> Option<Self> {
        let Replies::Live(_) = plan.sampler.replies else { return None };
        let (suite, target) = (&plan.sampler.suite, &plan.sampler.target);
        // A tool may import any file.
        let tools = suite.config.has_tools().then(|| (base.tree.to_string(), today.borrowed_by_tools()));
        let parts = serde_json::json!([
            env!("CARGO_PKG_VERSION"),
            then.setup_of(&suite.config, target),
            then.endpoint(target).ok()?.base_url.as_str(),
            [&suite.prompt.version, &suite.prompt.text],
            suite.dataset.fingerprint(&Default::default()),
            suite.selected,
            suite.flow.as_ref().map(|flow| &flow.stored),
            suite.checks_hash,
            tools,
            [today.config.privacy.redacts(), today.config.reporting.include_tool_trace],
        ]);
        Some(Self(today.state_folder(FOLDER).join(format!("{:016x}.json", json::digest(&parts.to_string())))))
    }

    /// The pass, if it is whole and from the last day. Its own time counts, since a CI cache resets a file's.
    pub(super) fn open(&self) -> Option<Report> {
        let report = Report::open(&self.0).ok()?;
        let age = jiff::Timestamp::now().duration_since(report.head.ended_at.parse().ok()?);
        (age.unsigned_abs() < KEPT_FOR && !report.head.partial).then_some(report)
    }

    pub(super) fn write(&self, project: &Project, pass: &Finished) -> Result<(), Problem> {
        // A day's margin keeps a pass from vanishing under a gate that is still reading it.
        files::remove_older_than(&project.create_state_folder(FOLDER)?, 2 * KEPT_FOR);
        files::write_with(&self.0, |out| pass.write_report(out))
    }
}
