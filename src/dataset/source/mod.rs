//! A file as a source of new cases: a dataset, another tool's export, a chat log, or OpenTelemetry spans.

mod conversation;
mod export;
mod logged_turns;
mod offer;
mod otlp;
mod reading;
mod spans;

pub(crate) use offer::{Destination, OfferedRow, Origin};
