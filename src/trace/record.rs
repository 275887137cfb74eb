//! A trace: the fold of its events.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::event::{FORMAT, first_format};
use super::{
    Abort, ArgumentTree, Change, Discussion, Event, Reasoning, Seal, Status, Subject, TraceError, Validation,
    ValidationStatus,
};

/// The record of one decision. [`Client`](super::Client) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trace {
    #[serde(default = "first_format")]
    format: u32,
    /// Its id.
    pub trace_id: String,
    /// What it is about.
    #[serde(flatten)]
    pub subject: Subject,
    /// Whether it is still being written.
    pub status: Status,
    /// The time of its first event, in UTC.
    pub started_at: String,
    /// When it was sealed or aborted.
    pub ended_at: Option<String>,
    /// How sound it was found when it was sealed.
    pub validation_status: Option<ValidationStatus>,
    /// Its [`Reasoning::score`], once it is sealed.
    pub quality_score: Option<f64>,
    /// Why it was aborted.
    pub abort_reason: Option<String>,
    /// The question, where one was set.
    pub discussion: Option<Discussion>,
    /// The decision and its reasons.
    #[serde(flatten)]
    pub reasoning: Reasoning,
    /// The last reply of the model that it was drawn from.
    pub reply: Option<String>,
    /// The events that are no part of the reasoning, such as approvals.
    #[serde(default)]
    pub other_events: Vec<Event>,
}

/// The size of a trace. [`TracedAgent`](super::TracedAgent) has an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The words of the last reply.
    pub word_count: usize,
    /// The steps.
    pub step_count: usize,
    /// The relations.
    pub relation_count: usize,
    /// The inputs.
    pub input_count: usize,
    /// As [`Reasoning::categories`].
    pub categories: Vec<String>,
    /// Whether anything was decided.
    pub has_decision: bool,
}

impl Trace {
    /// Folds one trace's events. A repeated key replaces the earlier event, in its place. Events that make no sense
    /// are passed over, and so are changes to the reasoning after the end.
    pub fn from_events<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let (mut latest, mut has_ended) = (IndexMap::new(), false);
        let mut trace = Self { format: FORMAT, ..Self::default() };
        for (event, change) in events.into_iter().filter_map(|event| Some((event, event.change().ok()?))) {
            if latest.is_empty() {
                (trace.trace_id, trace.started_at) = (event.trace_id.clone(), event.timestamp.clone());
            }
            if !has_ended || change.is_none() {
                latest.insert(&event.event_key, (event, change));
            }
            has_ended |= event.closes();
        }
        latest.into_values().for_each(|(event, change)| trace.apply(event, change));
        trace
    }

    fn apply(&mut self, event: &Event, change: Option<Change>) {
        match change {
            Some(Change::Started(subject)) => self.subject = subject,
            Some(Change::Input(input)) => self.reasoning.inputs.push(input),
            Some(Change::Step(step)) => self.reasoning.steps.push(step),
            Some(Change::Relation(relation)) => self.reasoning.relations.push(relation),
            Some(Change::Policy(policy)) => self.reasoning.policies.push(policy),
            Some(Change::Discussion(discussion)) => self.discussion = Some(discussion),
            Some(Change::Sealed(Seal { decision, reply })) => {
                (self.status, self.reasoning.decision, self.reply) = (Status::Sealed, Some(decision), reply);
                let Validation { validation_status, quality_score, .. } = self.validate();
                (self.validation_status, self.quality_score) = (Some(validation_status), Some(quality_score));
            }
            Some(Change::Aborted(Abort { reason, reply })) => {
                (self.status, self.abort_reason, self.reply) = (Status::Aborted, reason, reply);
            }
            None => self.other_events.push(event.clone()),
        }
        if event.closes() {
            self.ended_at = Some(event.timestamp.clone());
        }
    }

    /// A trace of one reply, which no sink has.
    pub(crate) fn of_reply(reply: &str) -> Self {
        let mut trace = Self { format: FORMAT, reasoning: super::extract(reply), ..Self::default() };
        let Validation { validation_status, quality_score, .. } = trace.validate();
        (trace.validation_status, trace.quality_score) = (Some(validation_status), Some(quality_score));
        Self { status: Status::Sealed, reply: Some(reply.to_owned()), ..trace }
    }

    /// What is wrong with it or missing from it, as it stands.
    pub fn validate(&self) -> Validation {
        self.reasoning.validate()
    }

    /// Its reasons as a tree. It has to be sealed, and not invalid.
    pub fn transform(&self) -> Result<ArgumentTree, TraceError> {
        let refuse = |why: &str| TraceError::Invalid(format!("the trace cannot be made a tree: {why}"));
        let decision = self.reasoning.decision.clone().filter(|_| self.status == Status::Sealed);
        let decision = decision.ok_or_else(|| refuse(&format!("it is {}, not sealed", self.status.name())))?;
        let Validation { validation_status, findings, .. } = self.validate();
        if validation_status == ValidationStatus::Invalid {
            return Err(refuse(&findings.join("; ")));
        }
        let discussion = self.discussion.clone().unwrap_or_else(|| Discussion::new(self.name()));
        Ok(ArgumentTree { discussion, decision, arguments: self.reasoning.arguments() })
    }

    /// Its title, or else its entity.
    pub(crate) fn name(&self) -> String {
        let Subject { title, entity_type, entity_id, .. } = &self.subject;
        title.clone().unwrap_or_else(|| format!("{entity_type} {entity_id}").trim().to_owned())
    }

    /// Its size.
    pub fn stats(&self) -> Stats {
        let Reasoning { inputs, steps, relations, decision, .. } = &self.reasoning;
        Stats {
            word_count: self.reply.as_deref().unwrap_or_default().split_whitespace().count(),
            step_count: steps.len(),
            relation_count: relations.len(),
            input_count: inputs.len(),
            categories: self.reasoning.categories().into_iter().map(str::to_owned).collect(),
            has_decision: decision.is_some(),
        }
    }
}
