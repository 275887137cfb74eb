//! What is said of a trace as a whole: what it is about, and whether it has ended.

use serde::{Deserialize, Serialize};

use super::Significance;

/// What a trace is about.
///
/// ```
/// use promptmgr::trace::{Significance, Subject};
///
/// let subject = Subject::new("reviewer", "claims", "claim", "C-17").title("A broken window").significance(Significance::Exception);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Subject {
    /// Who decides.
    pub agent_id: String,
    /// The process that the decision is a part of.
    pub workflow_id: String,
    /// What sort of thing is decided on.
    pub entity_type: String,
    /// Which one.
    pub entity_id: String,
    /// A name for people.
    pub title: Option<String>,
    /// How much it matters.
    #[serde(default)]
    pub significance: Significance,
}

impl Subject {
    /// A routine decision with no title.
    pub fn new(
        agent_id: impl Into<String>,
        workflow_id: impl Into<String>,
        entity_type: impl Into<String>,
        entity_id: impl Into<String>,
    ) -> Self {
        Self {
            agent_id: agent_id.into(),
            workflow_id: workflow_id.into(),
            entity_type: entity_type.into(),
            entity_id: entity_id.into(),
            ..Self::default()
        }
    }

    /// Names it for people.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Says how much it matters.
    pub fn significance(self, significance: Significance) -> Self {
        Self { significance, ..self }
    }
}

/// The question that an [`ArgumentTree`](super::ArgumentTree) answers.
///
/// ```
/// let mut discussion = promptmgr::trace::Discussion::new("Pay for the window?");
/// discussion.tags.push("glass".to_owned());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Discussion {
    /// The question in short.
    pub title: String,
    /// The question in full.
    pub description: Option<String>,
    /// What it is about.
    pub topic: Option<String>,
    /// Its kind.
    pub category: Option<String>,
    /// Words to find it by.
    #[serde(default)]
    pub tags: Vec<String>,
}

impl Discussion {
    /// One with only a title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }
}

/// Whether a trace is still being written. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It is.
    #[default]
    Active,
    /// It has its decision.
    Sealed,
    /// It was given up.
    Aborted,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Sealed => "sealed",
            Self::Aborted => "aborted",
        }
    }
}
