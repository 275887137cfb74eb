//! One change to a trace, as sinks carry it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Decision, Discussion, EVENT_TYPES, Input, Policy, Relation, Step, Subject, TraceError};
use crate::json;
use crate::text::{choose_from, clip, timestamp};

/// The version of events and of traces as JSON. It rises when an older reader would misread them.
pub(super) const FORMAT: u32 = 1;
const MAX_ID_BYTES: usize = 200;

/// One change to a trace. [`Sink`](super::Sink) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    #[serde(default = "first_format")]
    format: u32,
    /// The trace that it belongs to.
    pub trace_id: String,
    /// One of [`EVENT_TYPES`].
    #[serde(rename = "type")]
    pub kind: String,
    /// What it says, in the shape that its type has.
    #[serde(default)]
    pub payload: Value,
    /// Its type and its item's id. An event replaces an earlier one with the same key.
    #[serde(default)]
    pub event_key: String,
    /// When it happened, in UTC.
    #[serde(default)]
    pub timestamp: String,
}

pub(super) fn first_format() -> u32 {
    1
}

/// What an event means.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub(crate) enum Change {
    Started(Subject),
    Input(Input),
    Step(Step),
    Relation(Relation),
    Policy(Policy),
    Discussion(Discussion),
    Sealed(Seal),
    Aborted(Abort),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Seal {
    #[serde(flatten)]
    pub(super) decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reply: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Abort {
    pub(super) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reply: Option<String>,
}

impl Change {
    /// Its type, and its item's id where a trace can have several.
    fn identity(&self) -> (&'static str, Option<String>) {
        match self {
            Self::Started(_) => ("trace.started", None),
            Self::Input(input) => ("input.snapshot", Some(input.key.clone())),
            Self::Step(step) => ("deliberation.step", Some(step.id.clone())),
            Self::Relation(Relation { parent_id, child_id, .. }) => {
                ("deliberation.relation", Some(json!([parent_id, child_id]).to_string()))
            }
            Self::Policy(policy) => ("policy.evaluated", Some(policy.policy_id.clone())),
            Self::Discussion(_) => ("discussion.data", None),
            Self::Sealed(_) => ("decision.sealed", None),
            Self::Aborted(_) => ("trace.aborted", None),
        }
    }
}

impl Event {
    pub(crate) fn new(trace_id: &str, change: &Change) -> Self {
        let (kind, item) = change.identity();
        let event_key = item.map_or(kind.to_owned(), |item| format!("{kind}:{item}"));
        Self { event_key, ..Self::of_type(trace_id, kind, json!(change)) }
    }

    /// One that is not checked yet.
    pub(crate) fn of_type(trace_id: &str, kind: &str, payload: Value) -> Self {
        let (trace_id, kind) = (trace_id.to_owned(), kind.to_owned());
        Self { format: FORMAT, trace_id, kind, payload, event_key: String::new(), timestamp: timestamp() }
    }

    pub(crate) fn is_of_a_newer_format(&self) -> bool {
        self.format > FORMAT
    }

    /// Whether it ends its trace.
    pub(crate) fn closes(&self) -> bool {
        matches!(&*self.kind, "decision.sealed" | "trace.aborted")
    }

    /// Whether it is no part of the reasoning, as an approval is, and so may come after the end.
    pub(crate) fn is_beside(&self) -> bool {
        matches!(self.change(), Ok(None))
    }

    /// `None` for a type that is kept as it is.
    pub(super) fn change(&self) -> Result<Option<Change>, TraceError> {
        Ok(Some(match &*self.kind {
            "trace.started" => Change::Started(self.read()?),
            "input.snapshot" => Change::Input(self.read()?),
            "deliberation.step" => Change::Step(self.read()?),
            "deliberation.relation" | "relation.defined" => Change::Relation(self.read()?),
            "policy.evaluated" => Change::Policy(self.read()?),
            "discussion.data" => Change::Discussion(self.read()?),
            "decision.sealed" => Change::Sealed(self.read()?),
            "trace.aborted" => Change::Aborted(self.read::<Option<Abort>>()?.unwrap_or_default()),
            _ => return Ok(None),
        }))
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, TraceError> {
        serde_path_to_error::deserialize(&self.payload).map_err(|cause| {
            let cause = cause.to_string();
            TraceError::Invalid(format!("this is no `{}`: {}", self.kind, clip(cause.trim_start_matches(".: "), 300)))
        })
    }

    /// An event from outside, with the key that it should have, unless it makes no sense.
    pub(crate) fn checked(mut self) -> Result<Self, TraceError> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_:.".contains(c);
        let given_time = self.timestamp.clone();
        let (id, time) =
            (&self.trace_id, if given_time.is_empty() { Ok(jiff::Timestamp::now()) } else { given_time.parse() });
        let refuse = |message: String| Err(TraceError::Invalid(message));
        if self.is_of_a_newer_format() {
            return refuse("the event has a newer format; upgrade promptmgr".to_owned());
        }
        // The other words are routes.
        if id.len() > MAX_ID_BYTES || !id.chars().all(is_plain) || matches!(&**id, "" | "." | ".." | "events" | "stats")
        {
            return refuse(format!(
                "a `trace_id` is 1 to {MAX_ID_BYTES} letters, digits and `-_:.`, and no route's name"
            ));
        }
        if !EVENT_TYPES.contains(&&*self.kind) {
            let hint = choose_from(&self.kind, EVENT_TYPES.iter().copied());
            return refuse(format!("there is no event type `{}`; {hint}", clip(&self.kind, 60)));
        }
        if json::depth(&self.payload) > json::MAX_DEPTH {
            return refuse(format!("the payload nests deeper than the limit of {} levels", json::MAX_DEPTH));
        }
        let has_links = |key: &&str| self.payload.get(key).is_some_and(|links| !links.is_null() && *links != json!([]));
        if let Some(key) = ["supports", "opposes", "parent_id"]
            .into_iter()
            .find(has_links)
            .filter(|_| self.kind == "deliberation.step")
        {
            return refuse(format!("a step has no `{key}`; send that as a relation"));
        }
        let Ok(time) = time else { return refuse("a `timestamp` is written as in `2026-01-31T09:30:00Z`".to_owned()) };
        self.timestamp = format!("{time:.3}");
        self.event_key = match self.change()? {
            Some(change) => Self::new(id, &change).event_key,
            None if self.event_key.starts_with(&self.kind) => self.event_key,
            None if !self.event_key.is_empty() => format!("{}:{}", self.kind, self.event_key),
            None => {
                let digest = || format!("{:016x}", json::digest(&json::canonical(json!([self.payload, given_time]))));
                format!("{}:{}", self.kind, self.payload.get("id").map_or_else(digest, json::to_text))
            }
        };
        Ok(self)
    }
}
