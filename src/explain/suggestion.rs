//! What a caller asks for when it wants suggestions, and what it gets.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How [`generate_suggestions`](super::generate_suggestions) works. Each method stands for the flag of the same name.
///
/// [`generate_suggestions`](super::generate_suggestions) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct SuggestOptions {
    pub(crate) max: usize,
    pub(crate) with_ai: bool,
    pub(crate) config: Option<PathBuf>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
}

impl Default for SuggestOptions {
    fn default() -> Self {
        Self { max: 5, with_ai: false, config: None, provider: None, model: None }
    }
}

impl SuggestOptions {
    /// At most five suggestions, made without a model.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives at most this many.
    pub fn max(self, max: usize) -> Self {
        Self { max, ..self }
    }

    /// Asks a model: by default, the one that the report is of.
    pub fn with_ai(self) -> Self {
        Self { with_ai: true, ..self }
    }

    /// Takes the provider's settings from this config file.
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Some(path.into()), ..self }
    }

    /// Asks at this provider.
    pub fn provider(self, id: impl Into<String>) -> Self {
        Self { provider: Some(id.into()), ..self }
    }

    /// Asks this model.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }
}

/// Advice on one run. It serializes to PromptManager's shape, with more keys.
///
/// [`generate_suggestions`](super::generate_suggestions) has an example.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Suggestions {
    /// When it was made, in UTC.
    pub generated_at: String,
    /// The run's suite.
    pub suite_id: String,
    /// The run's provider.
    pub provider: String,
    /// The run's model.
    pub model: String,
    /// The most useful first. None has been tried out.
    pub suggestions: Vec<Suggestion>,
    /// The model that wrote them, where one did.
    pub written_by: Option<String>,
    /// Why a model that was to be asked wrote none.
    pub warnings: Vec<String>,
}

/// One change to try.
///
/// [`generate_suggestions`](super::generate_suggestions) has an example.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Suggestion {
    /// What to do, in a line.
    pub title: String,
    /// What in the run calls for it.
    pub rationale: String,
    /// Text for the prompt, or a step to take where the prompt is not at fault.
    pub suggested_patch: String,
    /// The fields of the output that it is about.
    #[serde(default)]
    pub impacted_fields: Vec<String>,
}
