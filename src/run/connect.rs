//! Where a target's replies come from, as the options say.

use std::sync::Arc;

use super::{ReplySource, RunOptions};
use crate::error::Problem;
use crate::model::store::{Cache, IgnoredText, Recorder, RecordingError, Replayer, Replies};
use crate::model::{Model, ModelError, Pace, Reply, Request};
use crate::project::{Project, Suite, Target};

impl RunOptions {
    /// The one pace of the target's provider.
    pub(crate) fn pace(&self, target: &Target) -> Arc<Pace> {
        self.paces.of(&target.provider, self.concurrency.map(usize::from), target.rates())
    }

    pub(crate) fn is_budget_spent(&self) -> bool {
        self.budget.exhaustion().is_some()
    }

    /// The model itself, under the budget.
    pub(crate) fn connect(
        &self,
        project: &Project,
        target: &Target,
        pace: &Arc<Pace>,
    ) -> Result<Arc<dyn Model>, Problem> {
        if target.is_for_an_app {
            return Ok(Arc::new(Unreachable("an app makes its own calls to models".to_owned())));
        }
        target.check_price_of(&target.identity.model, &self.budget)?;
        match project.endpoint(target).and_then(|endpoint| endpoint.connect(Arc::clone(pace)).map_err(Problem::new)) {
            // An agent that brings its own models needs no key for the suite's.
            Err(problem) if self.agent.is_some() || self.is_dry => Ok(Arc::new(Unreachable(problem.to_string()))),
            connected => Ok(self.budget.charge(self.notices.collect_from(connected?), target.price())),
        }
    }

    /// The replies of a suite's own model. Without the suite, which has mistakes, only the connection is checked.
    pub(super) fn replies(
        &self,
        project: &Project,
        suite: Option<&Suite>,
        target: &Target,
        pace: &Arc<Pace>,
    ) -> Result<Option<Replies>, Problem> {
        let storing_flag = match self.replies {
            ReplySource::Record => Some("--record"),
            ReplySource::Cache => Some("--cache"),
            ReplySource::Live | ReplySource::Replay => None,
        };
        if let Some(flag) = storing_flag.filter(|_| project.config.privacy.encryption_at_rest) {
            let problem =
                Problem::new(format!("`privacy.encryptionAtRest` turns off `{flag}`, which stores replies unmasked"));
            return Err(problem.in_file(project.config_path()).hint("drop that flag, or that setting"));
        }
        Ok(Some(match (self.replies, suite.map(|suite| project.recording(suite, target))) {
            (ReplySource::Replay, Some(recording)) => {
                let patterns = suite.and_then(|suite| suite.config.app.as_ref()).map_or(&[][..], |app| &app.ignore);
                // The config's own check has reported a pattern that is of no use.
                let ignored = IgnoredText::new(patterns).unwrap_or_default();
                Replies::Replay(Replayer::open(&recording, ignored).map_err(with_remedy)?.into())
            }
            (ReplySource::Replay, None) => return Ok(None),
            (ReplySource::Record, Some(recording)) if !self.is_dry => {
                let model = self.connect(project, target, pace)?;
                Replies::Record(model, Recorder::new(&recording).map_err(with_remedy)?.into())
            }
            _ => self.unrecorded(project, target, pace)?,
        }))
    }

    /// The replies of another model that works for the same suite, and shares its recordings.
    pub(crate) fn replies_beside(
        &self,
        own: &Replies,
        project: &Project,
        target: &Target,
        pace: &Arc<Pace>,
    ) -> Result<Replies, Problem> {
        match own {
            Replies::Replay(_) => Ok(own.clone()),
            Replies::Record(_, recorder) => {
                Ok(Replies::Record(self.connect(project, target, pace)?, Arc::clone(recorder)))
            }
            Replies::Live(_) | Replies::Cache(..) => self.unrecorded(project, target, pace),
        }
    }

    fn unrecorded(&self, project: &Project, target: &Target, pace: &Arc<Pace>) -> Result<Replies, Problem> {
        let model = self.connect(project, target, pace)?;
        if self.replies != ReplySource::Cache {
            return Ok(Replies::Live(model));
        }
        let cache = if self.is_dry {
            // A dry run needs no key and creates no folder.
            Cache::new(project.state_folder("cache"), String::new())
        } else if target.is_for_an_app {
            // Each of the providers that it calls adds its own address.
            Cache::new(project.create_state_folder("cache")?, String::new())
        } else {
            Cache::new(project.create_state_folder("cache")?, project.endpoint(target)?.fingerprint())
        };
        Ok(Replies::Cache(model, cache.into()))
    }
}

fn with_remedy(error: RecordingError) -> Problem {
    match error {
        RecordingError::NoneIn(_) => error.problem().hint("make them with `--record`"),
        RecordingError::DamagedLine { .. } => {
            error.problem().hint("restore the file from git, or delete the line and run with `--record`")
        }
        RecordingError::Other(problem) => problem,
    }
}

/// Stands in for a model that could not be connected, and says why if it is asked after all.
struct Unreachable(String);

#[async_trait::async_trait]
impl Model for Unreachable {
    async fn complete(&self, _: &Request) -> Result<Reply, ModelError> {
        Err(ModelError::Setup(self.0.clone()))
    }
}
