//! One line of a recording, or one file of the cache.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Draw;
use super::exchange::Exchange;
use crate::error::Problem;
use crate::files::Extent;
use crate::json;
use crate::model::ModelError;

const FORMAT: u32 = 1;
/// Goes up when a release asks for other samples than the one before, so that a replay can ask as the recording did.
const EDITION: u32 = 2;

/// What a reply is kept under.
pub(super) struct Key<'a> {
    pub(super) draw: &'a Draw,
    /// How often the sample had made this very request before.
    pub(super) occurrence: u32,
    pub(super) request: Value,
    /// The [`digest`] of the request.
    pub(super) digest: u64,
}

pub(super) fn digest(request: &Value) -> u64 {
    // Older recordings hold an output's schema in the vendor's wrapper that its file had. They answer the same request.
    let written = &request["outputSchema"];
    let schema = crate::check::unwrapped_schema(written);
    if schema == written {
        return json::digest(&request.to_string());
    }
    let mut unwrapped = request.clone();
    unwrapped["outputSchema"] = schema.clone();
    json::digest(&unwrapped.to_string())
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Response<R> {
    Reply(R),
    Rejected(String),
    Unavailable(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    format: u32,
    /// The first release wrote none.
    #[serde(default)]
    edition: u32,
    pub(super) draw: Draw,
    pub(super) occurrence: u32,
    #[serde(default, rename = "latencyMs")]
    pub(super) latency_ms: u64,
    /// A [`Response`], which is read only when it is asked for.
    response: Box<RawValue>,
    pub(super) request: Value,
}

impl Entry {
    /// The entry for a result, unless it is a fault that says nothing about the request.
    pub(super) fn new<E: Exchange>(
        key: Key,
        request: &E,
        result: &Result<E::Reply, ModelError>,
        latency: Duration,
    ) -> serde_json::Result<Option<Self>> {
        let response = match result {
            Ok(reply) => Response::Reply(reply),
            Err(ModelError::Rejected(cause)) => Response::Rejected(cause.clone()),
            Err(ModelError::Unavailable { message, .. }) if request.outlives_an_outage() => {
                Response::Unavailable(message.clone())
            }
            Err(_) => return Ok(None),
        };
        Ok(Some(Self {
            format: FORMAT,
            edition: EDITION,
            draw: key.draw.clone(),
            occurrence: key.occurrence,
            latency_ms: latency.as_millis() as u64,
            response: serde_json::value::to_raw_value(&response)?,
            request: key.request,
        }))
    }

    pub(super) fn is_current(&self) -> bool {
        self.format == FORMAT
    }

    pub(super) fn is_of_the_first_edition(&self) -> bool {
        self.edition == 0
    }

    pub(super) fn has_a_reply(&self) -> bool {
        matches!(self.result::<IgnoredAny>(), Ok(Ok(_)))
    }

    pub(super) fn model(&self) -> &str {
        self.request["model"].as_str().unwrap_or_default()
    }

    /// What the model gave at the time. The outer error says that the entry is damaged.
    pub(super) fn result<R: DeserializeOwned>(&self) -> serde_json::Result<Result<R, ModelError>> {
        Ok(match serde_json::from_str(self.response.get())? {
            Response::Reply(reply) => Ok(reply),
            Response::Rejected(cause) => Err(ModelError::Rejected(cause)),
            Response::Unavailable(cause) => Err(ModelError::unavailable(cause)),
        })
    }
}

/// Why recordings cannot be used. Where the remedy is to record, the caller knows how that is asked for.
#[derive(Debug)]
pub(crate) enum RecordingError {
    NoneIn(PathBuf),
    DamagedLine { path: PathBuf, line: usize },
    Other(Problem),
}

impl RecordingError {
    /// What is wrong and where.
    pub(crate) fn problem(&self) -> Problem {
        match self {
            Self::NoneIn(folder) => Problem::new("there are no recordings to replay").in_file(folder),
            Self::DamagedLine { path, line } => Problem::new("this line is not a recorded reply").at(path, *line),
            Self::Other(problem) => problem.clone(),
        }
    }
}

impl From<Problem> for RecordingError {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

/// Calls `each` on every entry of a file, with its place and its bytes. A last line that a kill cut off is passed over.
pub(super) fn scan(path: &Path, mut each: impl FnMut(Entry, Extent, &[u8])) -> Result<(), RecordingError> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let unreadable = |cause: std::io::Error| Problem::io("read", path, &cause);
    let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
    let (mut line, mut offset) = (Vec::new(), 0);
    for number in 1.. {
        line.clear();
        let length = reader.read_until(b'\n', &mut line).map_err(unreadable)?;
        if length == 0 {
            break;
        }
        match serde_json::from_slice::<Entry>(&line) {
            Ok(entry) if entry.is_current() => each(entry, Extent { offset, length }, &line),
            Err(cause) if line.trim_ascii().is_empty() || (cause.is_eof() && !line.ends_with(b"\n")) => {}
            _ if serde_json::from_slice::<Versioned>(&line).is_ok_and(|line| line.format > FORMAT) => {
                let problem = Problem::new("this recording has a newer format").at(path, number);
                return Err(problem.hint("upgrade promptmgr").into());
            }
            _ => return Err(RecordingError::DamagedLine { path: path.to_owned(), line: number }),
        }
        offset += length as u64;
    }
    Ok(())
}
