//! What went into a decision: inputs, steps, how they bear on each other, and policies.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::constants::OTHER;

/// All that is known of why something was decided. [`extract`](super::extract()) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reasoning {
    /// The facts that were looked at.
    pub inputs: Vec<Input>,
    /// The reasons, in order.
    pub steps: Vec<Step>,
    /// Which reasons support or oppose which.
    pub relations: Vec<Relation>,
    /// The rules that were applied.
    pub policies: Vec<Policy>,
    /// What came of it.
    pub decision: Option<Decision>,
}

impl Reasoning {
    /// The steps' categories, sorted, each once.
    pub fn categories(&self) -> Vec<&str> {
        let distinct: std::collections::BTreeSet<_> = self.steps.iter().map(|step| step.category.as_str()).collect();
        distinct.into_iter().collect()
    }
}

/// A fact that was looked at. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Input {
    /// Its name.
    pub key: String,
    /// Its value.
    pub value: Value,
    /// Where it came from.
    pub source: Option<String>,
}

impl Input {
    /// A fact with no source.
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into(), source: None }
    }

    /// Says where it came from.
    pub fn source(self, source: impl Into<String>) -> Self {
        Self { source: Some(source.into()), ..self }
    }
}

/// One reason. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Step {
    /// Its name in relations.
    #[serde(alias = "temp_id")]
    pub id: String,
    /// The reason in a few words.
    pub title: String,
    /// Its kind, such as one of [`RECOMMENDED_CATEGORIES`](super::RECOMMENDED_CATEGORIES).
    #[serde(default = "other")]
    pub category: String,
    /// The reason in full.
    #[serde(alias = "reasoning")]
    pub text: Option<String>,
    /// From 0 to 1.
    pub confidence: Option<f64>,
    /// What it rests on.
    #[serde(default)]
    pub evidence_refs: Vec<Evidence>,
    /// Its depth as its author saw it. The tree goes by the relations.
    #[serde(default)]
    pub hierarchy_level: u32,
    /// For a step without a parent, whether it speaks for the decision.
    #[serde(default = "yes")]
    pub is_pro: bool,
}

fn other() -> String {
    OTHER.to_owned()
}

fn yes() -> bool {
    true
}

impl Step {
    /// A reason for the decision.
    pub fn new(id: impl Into<String>, title: impl Into<String>, category: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            title: title.into(),
            category: category.into(),
            text: None,
            confidence: None,
            evidence_refs: Vec::new(),
            hierarchy_level: 0,
            is_pro: true,
        }
    }

    /// Gives the reason in full.
    pub fn text(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Says how sure it is, from 0 to 1.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence: Some(confidence), ..self }
    }

    /// Adds something that it rests on.
    pub fn evidence(mut self, kind: EvidenceKind, reference: impl Into<String>) -> Self {
        self.evidence_refs.push(Evidence { kind, reference: reference.into() });
        self
    }

    /// Notes its depth.
    pub fn hierarchy_level(self, hierarchy_level: u32) -> Self {
        Self { hierarchy_level, ..self }
    }

    /// Makes it a reason against the decision.
    pub fn con(self) -> Self {
        Self { is_pro: false, ..self }
    }
}

/// Something that a step rests on. [`Step::evidence`] adds one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// What sort of thing it is.
    pub kind: EvidenceKind,
    /// How to find it.
    #[serde(rename = "ref")]
    pub reference: String,
}

/// The sorts of [`Evidence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EvidenceKind {
    /// A document.
    Document,
    /// A web page.
    Url,
    /// A record in a database.
    Database,
    /// A service's reply.
    Api,
    /// A file.
    File,
}

/// How one step bears on another. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "WrittenRelation")]
#[non_exhaustive]
#[must_use]
pub struct Relation {
    /// The step that is supported or opposed.
    pub parent_id: String,
    /// The step that does so.
    pub child_id: String,
    /// Whether it supports.
    pub is_pro: bool,
    /// `supports` or `opposes`, unless another word was given.
    pub relation_type: String,
    /// 1, unless another was given.
    pub strength: f64,
}

/// A relation as a program or a model gives it, with parts left out.
#[derive(Deserialize)]
pub(super) struct WrittenRelation {
    #[serde(alias = "parent")]
    pub(super) parent_id: String,
    #[serde(alias = "child")]
    pub(super) child_id: String,
    pub(super) is_pro: Option<bool>,
    pub(super) relation_type: Option<String>,
    pub(super) strength: Option<f64>,
}

impl From<WrittenRelation> for Relation {
    fn from(written: WrittenRelation) -> Self {
        let is_pro = written.is_pro.unwrap_or(written.relation_type.as_deref() != Some("opposes"));
        let plain = Self::new(written.parent_id, written.child_id, is_pro);
        Self {
            relation_type: written.relation_type.unwrap_or(plain.relation_type),
            strength: written.strength.unwrap_or(plain.strength),
            ..plain
        }
    }
}

pub(super) fn verb(is_pro: bool) -> &'static str {
    if is_pro { "supports" } else { "opposes" }
}

impl Relation {
    /// The child supports the parent, or without `is_pro`, opposes it.
    pub fn new(parent: impl Into<String>, child: impl Into<String>, is_pro: bool) -> Self {
        let relation_type = verb(is_pro).to_owned();
        Self { parent_id: parent.into(), child_id: child.into(), is_pro, relation_type, strength: 1.0 }
    }

    /// Calls it by another word.
    pub fn relation_type(self, word: impl Into<String>) -> Self {
        Self { relation_type: word.into(), ..self }
    }

    /// Says how much it weighs.
    pub fn strength(self, strength: f64) -> Self {
        Self { strength, ..self }
    }
}

/// A rule that was applied. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Policy {
    /// The rule's name.
    pub policy_id: String,
    /// What it said.
    pub outcome: PolicyOutcome,
    /// The rule's version.
    pub version: Option<String>,
    /// Anything more.
    pub details: Option<Value>,
}

/// What a [`Policy`] said.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PolicyOutcome {
    /// It was met.
    #[serde(alias = "passed")]
    Pass,
    /// It was broken.
    #[serde(alias = "failed")]
    Fail,
    /// It was met, with a caution.
    #[serde(alias = "warning")]
    Warn,
    /// It did not apply.
    #[serde(alias = "skipped")]
    Skip,
}

impl Policy {
    /// A rule, and what it said.
    pub fn new(policy_id: impl Into<String>, outcome: PolicyOutcome) -> Self {
        Self { policy_id: policy_id.into(), outcome, version: None, details: None }
    }

    /// Names the rule's version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// Adds anything more.
    pub fn details(self, details: impl Into<Value>) -> Self {
        Self { details: Some(details.into()), ..self }
    }
}

/// What was decided. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Decision {
    /// Its id, which is empty until it is sealed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub decision_id: String,
    /// What is to be done, such as `approve`.
    pub action: String,
    /// From 0 to 1.
    pub confidence: Option<f64>,
    /// Why, in short.
    pub rationale: Option<String>,
    /// What else was considered.
    #[serde(default, alias = "alternatives_considered")]
    pub alternatives: Vec<String>,
}

impl Decision {
    /// A decision with no rationale yet.
    pub fn new(decision_id: impl Into<String>, action: impl Into<String>) -> Self {
        Self { decision_id: decision_id.into(), action: action.into(), ..Self::default() }
    }

    /// Says how sure it is, from 0 to 1.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence: Some(confidence), ..self }
    }

    /// Says why.
    pub fn rationale(self, rationale: impl Into<String>) -> Self {
        Self { rationale: Some(rationale.into()), ..self }
    }

    /// Adds something else that was considered.
    pub fn alternative(mut self, alternative: impl Into<String>) -> Self {
        self.alternatives.push(alternative.into());
        self
    }
}
