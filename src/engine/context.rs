//! What one run of an agent carries from step to step, beside its session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::event::Sink;
use super::{Cause, Event, Limits, Session, Setting};
use crate::lock::lock;
use crate::model::{Message, ModelError, Reply, Role, ToolCall, Usage};

/// One run of an agent. Your own [`Step`](super::Step) or [`Source`](super::Source) passes it on to those that it calls.
///
/// [`Step`](super::Step) has an example.
#[derive(Clone)]
pub struct Context {
    pub(super) setting: Arc<Setting>,
    state: Arc<Mutex<State>>,
    sink: Option<Sink>,
    /// Every message in order, also those that the session did not keep. Only a suite asks for it.
    log: Option<Arc<Mutex<Vec<Logged>>>>,
    /// Of the innermost loop, from 0.
    pub(super) iteration: usize,
    /// Which source this is, of each parallel step that it is inside.
    pub(super) branch: Vec<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Spending {
    /// The replies that models gave.
    pub(crate) replies: u32,
    pub(crate) usage: Usage,
    pub(crate) model_version: Option<String>,
    /// Why a model gave no reply, if one was down.
    pub(crate) outage: Option<String>,
}

pub(crate) struct Logged {
    pub(crate) message: Arc<Message>,
    /// Why the conversation went on without it.
    pub(crate) note: Option<&'static str>,
}

#[derive(Default)]
struct State {
    spending: Spending,
    warnings: Vec<String>,
    steps: usize,
    calls: usize,
    tool_calls: usize,
    bytes: usize,
    /// How often each `list` or `random` source has been drawn from.
    draws: HashMap<u64, usize>,
    /// The calls that the run has stopped at, where its setting asks for that.
    stopped_at: Option<Vec<ToolCall>>,
}

impl Context {
    pub(crate) fn new(setting: Setting) -> Self {
        Self { setting: setting.into(), state: Arc::default(), sink: None, log: None, iteration: 0, branch: Vec::new() }
    }

    pub(crate) fn with_log(self) -> Self {
        Self { log: Some(Arc::default()), ..self }
    }

    pub(crate) fn with_sink(self, sink: Sink) -> Self {
        Self { sink: Some(sink), ..self }
    }

    /// The session at the end of this run, with what the run took and warned of.
    pub(super) fn settle(&self, start: &Session, end: &Session) -> Session {
        let state = lock(&self.state);
        end.after_run(start, state.spending.usage, state.warnings.clone())
    }

    /// Adds a message to a session, and tells whoever follows the run.
    #[must_use]
    pub fn append(&self, session: &Session, mut message: Message) -> Session {
        let files = &self.setting.attachments;
        let is_first = || session.messages().all(|earlier| earlier.role != Role::User);
        if !files.is_empty() && message.role == Role::User && is_first() && !message.parts.ends_with(files) {
            message.parts.extend_from_slice(files);
        }
        let longer = session.add_message(message);
        self.announce(&longer, session.messages().len());
        longer
    }

    /// Notes something that does not stop the run. It ends up in [`Session::warnings`].
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        self.emit(|| Event::Warning(warning.clone()));
        let warnings = &mut lock(&self.state).warnings;
        // An endless loop must not fill memory with them.
        if warnings.len() < 100 {
            warnings.push(warning);
        }
    }

    pub(super) fn announce(&self, session: &Session, from: usize) {
        for message in session.since(from) {
            self.emit(|| Event::Message(Arc::clone(message)));
            self.note(Arc::clone(message), None);
        }
    }

    pub(super) fn emit(&self, event: impl FnOnce() -> Event) {
        if let Some(sink) = &self.sink {
            sink(event());
        }
    }

    pub(super) fn sink(&self) -> Option<Sink> {
        self.sink.clone()
    }

    /// The same run, unheard and with a log of its own.
    pub(super) fn aside(&self) -> Self {
        Self { sink: None, log: self.log.as_ref().map(|_| Arc::default()), ..self.clone() }
    }

    pub(super) fn note(&self, message: Arc<Message>, note: Option<&'static str>) {
        self.log.iter().for_each(|log| lock(log).push(Logged { message: Arc::clone(&message), note }));
    }

    pub(super) fn log_length(&self) -> usize {
        self.log.as_ref().map_or(0, |log| lock(log).len())
    }

    pub(super) fn mark_since(&self, position: usize, note: &'static str) {
        if let Some(log) = &self.log {
            lock(log).iter_mut().skip(position).for_each(|logged| logged.note = logged.note.or(Some(note)));
        }
    }

    pub(crate) fn take_log(&self) -> Vec<Logged> {
        self.log.as_ref().map(|log| std::mem::take(&mut *lock(log))).unwrap_or_default()
    }

    pub(crate) fn spending(&self) -> Spending {
        lock(&self.state).spending.clone()
    }

    /// Ends the run. The cause leads out of the steps, and a flow that catches it is admitted to no further one.
    pub(super) fn stop_at(&self, calls: Vec<ToolCall>) -> Cause {
        lock(&self.state).stopped_at.get_or_insert(calls);
        stopped()
    }

    pub(crate) fn calls_stopped_at(&self) -> Option<Vec<ToolCall>> {
        lock(&self.state).stopped_at.clone()
    }

    pub(super) fn count_reply(&self, reply: &Reply) {
        let spending = &mut lock(&self.state).spending;
        spending.replies = spending.replies.saturating_add(1);
        if let Some(origin) = &reply.message.origin {
            spending.usage += origin.usage;
            spending.model_version = origin.model.clone().or(spending.model_version.take());
        }
    }

    pub(super) fn count_fault(&self, fault: &ModelError) {
        if let ModelError::Unavailable { .. } = fault {
            lock(&self.state).spending.outage = Some(fault.to_string());
        }
    }

    /// How often this source was drawn from before.
    pub(super) fn next_draw(&self, source: u64) -> usize {
        *lock(&self.state).draws.entry(source).and_modify(|times| *times += 1).or_default()
    }

    pub(super) fn admit_step(&self) -> Result<(), Cause> {
        self.admit(1, "steps", |state, limits| (&mut state.steps, limits.steps))
    }

    pub(super) fn admit_call(&self) -> Result<(), Cause> {
        self.admit(1, "model calls", |state, limits| (&mut state.calls, limits.calls))
    }

    pub(super) fn admit_tool_calls(&self, calls: usize) -> Result<(), Cause> {
        let admitted = self.admit(calls, "tool calls", |state, limits| (&mut state.tool_calls, limits.tool_calls));
        admitted.map_err(|_| Cause::TooManyToolCalls(self.setting.limits.map_or(0, |limits| limits.tool_calls)))
    }

    pub(super) fn admit_bytes(&self, bytes: usize) -> Result<(), Cause> {
        self.admit(bytes, "bytes of expanded text", |state, limits| (&mut state.bytes, limits.bytes))
    }

    fn admit(
        &self,
        more: usize,
        what: &str,
        meter: fn(&mut State, Limits) -> (&mut usize, usize),
    ) -> Result<(), Cause> {
        let Some(limits) = self.setting.limits else { return Ok(()) };
        let mut state = lock(&self.state);
        if state.stopped_at.is_some() {
            return Err(stopped());
        }
        let (used, limit) = meter(&mut state, limits);
        *used = used.saturating_add(more);
        if *used > limit {
            Err(Cause::Limit(format!("the case needs more than the limit of {limit} {what}")))
        } else {
            Ok(())
        }
    }
}

fn stopped() -> Cause {
    Cause::Limit("the sample ends at the model's first tool calls".to_owned())
}
