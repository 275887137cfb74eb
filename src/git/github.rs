//! What GitHub Actions says about the change that a job runs for.

use serde::Deserialize;

use super::open::open_without_files;
use super::repository::Repository;
use crate::config::environment::Environment;
use crate::error::Problem;
use crate::project::Project;

/// The parts of an event that name commits. Each kind of event has only its own.
#[derive(Default, Deserialize)]
pub(super) struct Event {
    /// The tip of the branch before a push, and after it.
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) merge_group: Option<MergeGroup>,
    pull_request: Option<PullRequest>,
}

#[derive(Deserialize)]
pub(super) struct MergeGroup {
    /// The commit that the queue put the change on top of.
    pub(super) base_sha: String,
}

#[derive(Deserialize)]
struct PullRequest {
    head: Option<Tip>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct Tip {
    sha: Option<String>,
}

impl Event {
    /// Outside GitHub Actions the event is empty. So is one that cannot be read, as in a container that was given the
    /// variables but not the file. Where the gate cannot do without it, it says so.
    pub(super) fn read(environment: &Environment) -> Self {
        let bytes = environment.get("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub(super) fn is_named(name: &str, environment: &Environment) -> bool {
        environment.text("GITHUB_EVENT_NAME").as_deref() == Some(name)
    }
}

impl PullRequest {
    fn is_checked_out(&self, repository: &dyn Repository) -> Result<bool, Problem> {
        let Some(head) = repository.commit_of("HEAD")? else { return Ok(false) };
        if self.merge_commit_sha.as_ref() == Some(&head.0) {
            return Ok(true);
        }
        let Some(name) = self.head.as_ref().and_then(|tip| tip.sha.as_ref()) else { return Ok(false) };
        let Some(tip) = repository.commit_of(name)? else { return Ok(false) };
        Ok(repository.merge_base(&tip, &head)? == Some(tip))
    }
}

impl Project {
    /// Refuses a job that speaks for a pull request which it does not have. `pull_request_target` checks out the
    /// branch that is merged into, and a gate on that would pass whatever the pull request does.
    pub(crate) fn check_change_is_checked_out(&self) -> Result<(), Problem> {
        if !Event::is_named("pull_request_target", &self.environment) {
            return Ok(());
        }
        if let Some(pull_request) = Event::read(&self.environment).pull_request
            && let Some(repository) = open_without_files(&self.root)?
            && pull_request.is_checked_out(&*repository)?
        {
            return Ok(());
        }
        Err(Problem::new("under `pull_request_target` the pull request is not checked out, so it cannot be tested").hint(
            "run on `pull_request` instead; do not check it out here, where a stranger's code would get your secrets",
        ))
    }
}
