//! What a caller may choose about a run.

use std::collections::{HashMap, HashSet};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::dataset::{CaseKey, Selection};
use crate::engine::{Agent, Step};
use crate::model::{Budget, Notices, Paces};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ReplySource {
    #[default]
    Live,
    Record,
    Replay,
    Cache,
}

/// How [`run_suite`](super::run_suite) runs. Most methods stand for the flag of the same name.
///
/// [`run_suite`](super::run_suite) has an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) config: Option<PathBuf>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) prompt_version: Option<String>,
    pub(crate) selection: Selection,
    /// For each suite's id, the cases that had one of the selected tags on a gate's baseline.
    pub(crate) formerly_tagged: HashMap<String, Arc<HashSet<CaseKey>>>,
    pub(crate) repeat: Option<NonZeroU32>,
    pub(crate) concurrency: Option<NonZeroUsize>,
    pub(crate) replies: ReplySource,
    pub(crate) out: Option<PathBuf>,
    pub(crate) agent: Option<Agent>,
    /// Shared by all the runs of one command.
    pub(crate) budget: Arc<Budget>,
    /// How requests were changed to suit a provider. The runs of one command share them, so each is said once.
    pub(crate) notices: Notices,
    /// Shared by all that one command, or one studio, asks.
    pub(crate) paces: Paces,
    /// The id that the journals of one command share. Its first plan sets it.
    pub(crate) attempt: Arc<OnceLock<String>>,
    pub(crate) resumes: bool,
    /// First passes go through the provider's batch API.
    pub(crate) batches: bool,
    /// Nothing will be asked, so no key is needed and nothing is written.
    pub(crate) is_dry: bool,
    /// Its plans serve experiments, which write no report.
    pub(crate) is_experiment: bool,
    /// The suite is run at other models or versions too.
    pub(crate) is_one_of_many: bool,
}

impl RunOptions {
    /// A live run of every case, once, with the config found from the working directory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this config file.
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Some(path.into()), ..self }
    }

    /// Uses this provider instead of the default one.
    pub fn provider(self, id: impl Into<String>) -> Self {
        Self { provider: Some(id.into()), ..self }
    }

    /// Uses this model instead of the suite's.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Uses this version of the prompt instead of the current one.
    pub fn prompt_version(self, version: impl Into<String>) -> Self {
        Self { prompt_version: Some(version.into()), ..self }
    }

    /// Runs only cases with this tag, or with another that was given.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.selection.tags.push(tag.into());
        self
    }

    /// Runs only this case, and others that were given.
    pub fn case(mut self, id: impl Into<String>) -> Self {
        self.selection.ids.push(id.into());
        self
    }

    /// Runs each case this many times, and at least once.
    pub fn repeat(self, times: u32) -> Self {
        Self { repeat: NonZeroU32::new(times), ..self }
    }

    /// Runs this many samples at once. With 0, the level adapts to the provider, as it does by default.
    pub fn concurrency(self, samples: usize) -> Self {
        Self { concurrency: NonZeroUsize::new(samples), ..self }
    }

    /// Keeps the model's replies beside the suite.
    pub fn record(self) -> Self {
        Self { replies: ReplySource::Record, ..self }
    }

    /// Takes the model's replies from recordings, with no key and no network.
    pub fn replay(self) -> Self {
        Self { replies: ReplySource::Replay, ..self }
    }

    /// Runs each case through this agent, or any other step, in place of the suite's one exchange or its flow.
    ///
    /// It starts with the variables `prompt` and `input`, and the assistant's last answer is checked. An
    /// [`Llm::default`](crate::engine::Llm) in it has the suite's model and tools. A model of its own is asked
    /// directly, and is neither recorded nor replayed.
    pub fn agent(self, agent: impl Step + 'static) -> Self {
        Self { agent: Some(Agent::new().add(agent)), ..self }
    }

    /// Writes the report here instead of in the config's `outDir`.
    pub fn out(self, path: impl Into<PathBuf>) -> Self {
        Self { out: Some(path.into()), ..self }
    }
}
