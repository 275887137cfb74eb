//! Prints events as they happen.

use std::io::Write;

use super::Sink;
use crate::text::{clip, one_line};
use crate::trace::reasoning::verb;
use crate::trace::{Change, Event, TraceError};

/// Prints a line for each event to standard output. [`TraceHandle`](crate::trace::TraceHandle) has an example.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConsoleSink;

impl ConsoleSink {
    /// A sink that prints.
    pub fn new() -> Self {
        Self
    }
}

fn describe(event: &Event) -> (&str, String) {
    match event.change() {
        Ok(Some(Change::Started(it))) => {
            ("started", format!("{}: {} {}", it.workflow_id, it.entity_type, it.entity_id))
        }
        Ok(Some(Change::Input(input))) => ("input", input.line()),
        Ok(Some(Change::Step(step))) => ("step", format!("{}: {} ({})", step.id, step.title, step.category)),
        Ok(Some(Change::Relation(it))) => ("relation", format!("{} {} {}", it.child_id, verb(it.is_pro), it.parent_id)),
        Ok(Some(Change::Policy(policy))) => ("policy", policy.line()),
        Ok(Some(Change::Discussion(discussion))) => ("question", discussion.title),
        Ok(Some(Change::Sealed(seal))) => ("sealed", seal.decision.line()),
        Ok(Some(Change::Aborted(abort))) => ("aborted", abort.reason.unwrap_or_default()),
        Ok(None) | Err(_) => (&event.kind, event.payload.to_string()),
    }
}

#[async_trait::async_trait]
impl Sink for ConsoleSink {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        let mut out = std::io::stdout().lock();
        let print = |event: &Event| {
            let (id, (what, words)) = (event.trace_id.chars().take(8).collect::<String>(), describe(event));
            writeln!(out, "trace {}  {:8}  {}", one_line(&id), one_line(what), clip(&one_line(&words), 300))
        };
        events.iter().try_for_each(print).map_err(|cause| TraceError::Sink(format!("cannot print: {cause}")))
    }
}
