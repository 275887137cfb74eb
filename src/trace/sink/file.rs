//! Events as JSON Lines.

use std::io::BufRead;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::Sink;
use crate::error::Problem;
use crate::files;
use crate::trace::{Event, Page, Query, Trace, TraceError, ValidationStats};

/// Appends events to a file, and replays it to read. A line that a kill cut off is passed over.
///
/// [`Client`](crate::trace::Client) has an example.
#[derive(Clone, Debug)]
pub struct FileSink {
    path: PathBuf,
}

impl FileSink {
    /// A sink at this path. The file is made with the first event.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The wanted traces in the order in which they began, and the numbers of the lines that are no events.
    pub(crate) fn replay(&self, is_wanted: impl Fn(&str) -> bool) -> Result<(Vec<Trace>, Vec<usize>), TraceError> {
        let (mut events, mut skipped) = (IndexMap::<String, Vec<Event>>::new(), Vec::new());
        let file = self.path.exists().then(|| files::open_text(&self.path)).transpose()?;
        for (number, line) in (1..).zip(file.into_iter().flat_map(|file| file.split(b'\n'))) {
            let line = line.map_err(|cause| Problem::io("read", &self.path, &cause))?;
            match serde_json::from_slice::<Event>(&line) {
                Ok(event) if event.is_of_a_newer_format() => {
                    return Err(Problem::new("this has a newer format; upgrade promptmgr")
                        .at(&self.path, number)
                        .into());
                }
                Ok(event) if !is_wanted(&event.trace_id) => {}
                Ok(event) => match event.checked() {
                    Ok(event) => events.entry(event.trace_id.clone()).or_default().push(event),
                    Err(_) => skipped.push(number),
                },
                Err(_) => skipped.extend((!line.trim_ascii().is_empty()).then_some(number)),
            }
        }
        Ok((events.into_values().map(|events| Trace::from_events(&events)).collect(), skipped))
    }
}

#[async_trait::async_trait]
impl Sink for FileSink {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        // What could not be read back is refused now, and the other events are still written.
        let mut lines = String::new();
        let mut outcome = Ok(());
        for event in events {
            match event.clone().checked() {
                Ok(event) => lines += &format!("{}\n", serde_json::json!(event)),
                Err(refusal) => outcome = outcome.and(Err(refusal)),
            }
        }
        files::append_lines(&self.path, &lines)?;
        outcome
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        self.replay(|other| other == id)?.0.pop().ok_or_else(|| TraceError::NotFound(id.to_owned()))
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        Ok(query.select(self.replay(|_| true)?.0))
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        Ok(ValidationStats::of_traces(&self.replay(|_| true)?.0))
    }
}
