//! Writes traces to a sink, and reads them back.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::sink::{Both, send_held};
use super::{
    Abort, ArgumentTree, Change, ConsoleSink, Decision, Discussion, Event, FileSink, HttpSink, Input, Page, Policy,
    Prompts, Query, Reasoning, Relation, Seal, Sink, Status, Step, Subject, Trace, TraceError, Validation,
    ValidationStats,
};

/// The way to a [`Sink`]. Clones share it.
///
/// ```
/// use promptmgr::trace::{Client, FileSink, Query, Status, Subject};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("traces.jsonl");
/// let client = Client::with_sink(FileSink::new(path));
/// let trace = client.start_trace(Subject::new("reviewer", "claims", "claim", "C-17")).await?;
/// assert_eq!(client.get_trace(trace.id()).await?.subject.entity_id, "C-17");
/// assert_eq!(client.list_traces(&Query::default().status(Status::Active)).await?.total, 1);
/// assert_eq!(client.get_validation_stats().await?.mean_score, None);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    sink: Arc<dyn Sink>,
}

impl Client {
    /// A client of `promptmgr trace serve`, or of the studio. [`HttpSink`] has more options.
    pub fn new(base_url: &str, api_key: Option<&str>, tenant_id: Option<&str>) -> Self {
        Self::with_sink(HttpSink::new(base_url, api_key, tenant_id))
    }

    /// A client of any sink.
    pub fn with_sink(sink: impl Sink + 'static) -> Self {
        Self { sink: Arc::new(sink) }
    }

    /// Opens a trace.
    pub async fn start_trace(&self, subject: Subject) -> Result<TraceHandle, TraceError> {
        let mut handle = self.draft(subject);
        handle.start().await?;
        Ok(handle)
    }

    /// A trace that the sink has not heard of yet.
    pub(super) fn draft(&self, subject: Subject) -> TraceHandle {
        let id = uuid::Uuid::new_v4().to_string();
        let mut handle = TraceHandle {
            id,
            sink: Arc::clone(&self.sink),
            status: Status::Active,
            events: IndexMap::new(),
            unsent: Vec::new(),
        };
        handle.queue(Change::Started(subject));
        handle
    }

    /// The trace with this id.
    pub async fn get_trace(&self, id: &str) -> Result<Trace, TraceError> {
        self.sink.get(id).await
    }

    /// As [`Trace::validate`], by id.
    pub async fn validate_trace(&self, id: &str) -> Result<Validation, TraceError> {
        Ok(self.get_trace(id).await?.validate())
    }

    /// As [`Trace::transform`], by id.
    pub async fn transform_trace(&self, id: &str) -> Result<ArgumentTree, TraceError> {
        self.get_trace(id).await?.transform()
    }

    /// Some traces, the newest first.
    pub async fn list_traces(&self, query: &Query) -> Result<Page, TraceError> {
        self.sink.list(query).await
    }

    /// How many traces ended in which way.
    pub async fn get_validation_stats(&self) -> Result<ValidationStats, TraceError> {
        self.sink.stats().await
    }

    /// Sends whatever the sink holds back. Call it before the program ends.
    pub async fn close(&self) -> Result<(), TraceError> {
        self.sink.flush().await
    }
}

/// Tracing with no server and no key: to the console, and to `promptmgr-traces.jsonl`.
///
/// ```
/// let client = promptmgr::trace::LocalTracer::new().console(false).file_path("claims.jsonl").client();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LocalTracer {
    console: bool,
    file_path: PathBuf,
}

impl Default for LocalTracer {
    fn default() -> Self {
        Self { console: true, file_path: "promptmgr-traces.jsonl".into() }
    }
}

impl LocalTracer {
    /// One that prints, and writes the default file.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says whether events are printed.
    pub fn console(self, console: bool) -> Self {
        Self { console, ..self }
    }

    /// Writes this file instead.
    pub fn file_path(self, path: impl Into<PathBuf>) -> Self {
        Self { file_path: path.into(), ..self }
    }

    /// Its client.
    pub fn client(self) -> Client {
        let file = FileSink::new(self.file_path);
        if self.console { Client::with_sink(Both(file, ConsoleSink::new())) } else { Client::with_sink(file) }
    }
}

/// A trace that is being written. Where the sink fails, the call's event is kept, and goes with the next call's.
///
/// ```
/// use promptmgr::trace::*;
///
/// # #[tokio::main] async fn main() -> Result<(), TraceError> {
/// let client = Client::with_sink(ConsoleSink::new());
/// let mut trace = client.start_trace(Subject::new("reviewer", "claims", "claim", "C-17")).await?;
/// trace.add_input(Input::new("amount", 120).source("the form")).await?;
/// trace.add_step(Step::new("s1", "Under the limit", "financial_threshold").confidence(0.9)).await?;
/// trace.add_step(Step::new("s2", "A new customer", "risk_assessment")).await?;
/// trace.add_relation(Relation::new("s1", "s2", false)).await?;
/// trace.add_policy(Policy::new("small-claims", PolicyOutcome::Pass)).await?;
/// let sealed = trace.seal(Decision::new("d1", "approve").rationale("The sum is small")).await?;
///
/// assert_eq!((sealed.validation_status, sealed.quality_score), (ValidationStatus::Valid, 0.85));
/// assert!(!trace.transform()?.arguments[1].supports_decision);
/// assert!(matches!(trace.abort(None).await, Err(TraceError::Closed(Status::Sealed))));
/// # Ok(()) }
/// ```
pub struct TraceHandle {
    id: String,
    sink: Arc<dyn Sink>,
    status: Status,
    events: IndexMap<String, Event>,
    unsent: Vec<Event>,
}

impl TraceHandle {
    /// The trace's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether it can still be written.
    pub fn get_status(&self) -> Status {
        self.status
    }

    /// The trace as far as it has been written.
    pub fn trace(&self) -> Trace {
        Trace::from_events(self.events.values())
    }

    /// As [`Trace::validate`].
    pub fn validate(&self) -> Validation {
        self.trace().validate()
    }

    /// As [`Trace::transform`].
    pub fn transform(&self) -> Result<ArgumentTree, TraceError> {
        self.trace().transform()
    }

    /// Adds a fact, in place of any with its key.
    pub async fn add_input(&mut self, input: Input) -> Result<(), TraceError> {
        self.write(Change::Input(input)).await
    }

    /// Adds a reason, in place of any with its id.
    pub async fn add_step(&mut self, step: Step) -> Result<(), TraceError> {
        self.write(Change::Step(step)).await
    }

    /// Adds a relation, in place of any between the same steps.
    pub async fn add_relation(&mut self, relation: Relation) -> Result<(), TraceError> {
        self.write(Change::Relation(relation)).await
    }

    /// Adds a policy's outcome, in place of any earlier one.
    pub async fn add_policy(&mut self, policy: Policy) -> Result<(), TraceError> {
        self.write(Change::Policy(policy)).await
    }

    /// Sets the question.
    pub async fn set_discussion_data(&mut self, discussion: Discussion) -> Result<(), TraceError> {
        self.write(Change::Discussion(discussion)).await
    }

    /// Ends it with a decision, even where it is invalid.
    pub async fn seal(&mut self, decision: Decision) -> Result<Validation, TraceError> {
        self.write(Change::Sealed(Seal { decision, reply: None })).await.map(|()| self.validate())
    }

    /// Ends it without one.
    pub async fn abort(&mut self, reason: Option<&str>) -> Result<(), TraceError> {
        self.write(Change::Aborted(Abort { reason: reason.map(str::to_owned), reply: None })).await
    }

    /// Tells the sink of a draft, and gives the prompts that it wants used.
    pub(super) async fn start(&mut self) -> Result<Prompts, TraceError> {
        let Some(first) = self.events.values().next() else { return Ok(Prompts::default()) };
        let prompts = self.sink.start(first).await?;
        self.unsent.retain(|event| event != first);
        Ok(prompts)
    }

    pub(super) fn check_active(&self) -> Result<(), TraceError> {
        if self.status == Status::Active { Ok(()) } else { Err(TraceError::Closed(self.status)) }
    }

    fn queue(&mut self, change: Change) {
        let event = Event::new(&self.id, &change);
        self.events.insert(event.event_key.clone(), event.clone());
        self.unsent.push(event);
    }

    /// Adds all but the decision, with `prefix` before each step's id. Nothing is sent yet.
    pub(super) fn queue_reasoning(
        &mut self,
        Reasoning { inputs, steps, relations, policies, .. }: Reasoning,
        prefix: &str,
    ) {
        let own = |id: String| format!("{prefix}{id}");
        let steps = steps.into_iter().map(|step| Change::Step(Step { id: own(step.id), ..step }));
        let relations = relations.into_iter().map(|link| {
            Change::Relation(Relation { parent_id: own(link.parent_id), child_id: own(link.child_id), ..link })
        });
        let changes = inputs.into_iter().map(Change::Input).chain(steps).chain(relations);
        changes.chain(policies.into_iter().map(Change::Policy)).for_each(|change| self.queue(change));
    }

    pub(super) async fn send(&mut self) -> Result<(), TraceError> {
        send_held(&*self.sink, &mut self.unsent).await
    }

    pub(super) async fn write(&mut self, change: Change) -> Result<(), TraceError> {
        self.check_active()?;
        let status = match &change {
            Change::Sealed(_) => Status::Sealed,
            Change::Aborted(_) => Status::Aborted,
            _ => Status::Active,
        };
        self.queue(change);
        let sent = self.send().await;
        if sent.is_ok() {
            self.status = status;
        } else {
            // It stays open, so that the caller can end it again.
            self.events.retain(|_, event| !event.closes());
            self.unsent.retain(|event| !event.closes());
        }
        sent
    }

    /// Seals it with a model's decision, or with `completed` where that made none.
    pub(super) async fn conclude(
        &mut self,
        decision: Option<Decision>,
        reply: Option<String>,
    ) -> Result<Trace, TraceError> {
        let decision_id = format!("d_{}", self.trace().subject.entity_id);
        let decision = Decision { decision_id, ..decision.unwrap_or_else(|| Decision::new("", "completed")) };
        self.write(Change::Sealed(Seal { decision, reply })).await?;
        let trace = self.trace();
        trace.transform().err().iter().for_each(TraceError::warn);
        Ok(trace)
    }
}
