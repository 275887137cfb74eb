//! One line of a recording.
//!
//! Requests are kept in a form that belongs to no API, so that a recording outlives changes to how
//! they are put on the wire.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Problem;
use crate::files::Extent;
use crate::json;
use crate::model::{
    Api, Message, ModelError, Origin, Part, RawTurn, Reply, Request, Role, Sampling, Stop, ToolCall, ToolChoice,
    ToolMode, ToolSpec,
};

const FORMAT: u32 = 1;

/// Which sample a reply belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Draw {
    pub(crate) case: String,
    /// Names one of several series of samples that the caller draws of the same case.
    #[serde(rename = "side")]
    pub(crate) series: String,
    pub(crate) sample: u32,
    /// Sets an experiment's samples apart from a run's, and from each other's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) trial: Option<String>,
}

/// The order of a recording's lines. Released recordings have their series in descending order, and keeping to
/// that keeps a new recording's diff small.
impl Ord for Draw {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_case = self.case.cmp(&other.case);
        let by_series = other.series.cmp(&self.series);
        by_case.then(by_series).then(self.sample.cmp(&other.sample)).then(self.trial.cmp(&other.trial))
    }
}

impl PartialOrd for Draw {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// What tells one model from another, short of its address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ModelIdentity {
    pub(crate) api: Api,
    pub(crate) model: String,
    pub(crate) tool_mode: ToolMode,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RecordedMessage {
    pub(super) role: Role,
    pub(super) content: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tool_calls: Vec<ToolCall>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredRequest {
    #[serde(flatten)]
    pub(super) identity: ModelIdentity,
    pub(super) messages: Vec<RecordedMessage>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(super) tools: Arc<[ToolSpec]>,
    pub(super) tool_choice: ToolChoice,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parallel_tool_calls: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) output_schema: Option<Arc<Value>>,
    pub(super) params: Arc<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Sampling::is_unset")]
    pub(super) sampling: Sampling,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    branch: Vec<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    embeds: bool,
}

impl StoredRequest {
    pub(super) fn new(identity: &ModelIdentity, request: &Request) -> Self {
        // Git rewrites line endings on Windows, which must not make a prompt a different one.
        let part = |part: &Part| match part {
            Part::Text(text) => Part::Text(text.replace("\r\n", "\n")),
            // A hash tells files apart as well, and keeps a recording readable.
            Part::File { name, media_type, base64 } => Part::File {
                name: name.clone(),
                media_type: media_type.clone(),
                base64: format!("hash:{:016x}", json::digest(base64)),
            },
        };
        let message = |message: &Arc<Message>| RecordedMessage {
            role: message.role,
            content: message.parts.iter().map(part).collect(),
            tool_calls: message.tool_calls.clone(),
        };
        let mut params = Map::clone(&request.params);
        params.sort_keys();
        Self {
            identity: identity.clone(),
            messages: request.messages.iter().map(message).collect(),
            tools: Arc::clone(&request.tools),
            tool_choice: request.tool_choice,
            parallel_tool_calls: request.parallel_tool_calls,
            output_schema: request.output_schema.clone(),
            params: Arc::new(params),
            sampling: request.sampling,
            branch: request.branch.clone(),
            embeds: request.embeds,
        }
    }

    pub(super) fn digest(&self) -> u64 {
        json::digest(&serde_json::to_string(self).unwrap_or_default())
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Response {
    Reply(StoredReply),
    Rejected(String),
    /// Kept only of a parallel source, which its sample goes on without.
    Unavailable(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredReply {
    content: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stop: Option<Stop>,
    origin: Option<Origin>,
    raw: Option<RawTurn>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    format: u32,
    pub(super) draw: Draw,
    /// How often the sample had made this very request before.
    pub(super) occurrence: u32,
    #[serde(default, rename = "latencyMs")]
    pub(super) latency_ms: u64,
    response: Response,
    pub(super) request: StoredRequest,
}

impl Entry {
    /// The entry for a result, unless it is a fault that says nothing about the request.
    pub(super) fn new(
        draw: &Draw,
        occurrence: u32,
        request: StoredRequest,
        result: &Result<Reply, ModelError>,
        latency: Duration,
    ) -> Option<Self> {
        let response = match result.clone() {
            Ok(Reply { message: Message { parts, tool_calls, origin, raw, .. }, stop }) => {
                Response::Reply(StoredReply { content: parts, tool_calls, stop, origin, raw })
            }
            Err(ModelError::Rejected(cause)) => Response::Rejected(cause),
            Err(ModelError::Unavailable { message, .. }) if !request.branch.is_empty() => {
                Response::Unavailable(message)
            }
            Err(_) => return None,
        };
        Some(Self {
            format: FORMAT,
            draw: draw.clone(),
            occurrence,
            latency_ms: latency.as_millis() as u64,
            response,
            request,
        })
    }

    pub(super) fn is_current(&self) -> bool {
        self.format == FORMAT
    }

    pub(super) fn into_result(self) -> Result<Reply, ModelError> {
        match self.response {
            Response::Rejected(cause) => Err(ModelError::Rejected(cause)),
            Response::Unavailable(cause) => Err(ModelError::unavailable(cause)),
            Response::Reply(StoredReply { content, tool_calls, stop, origin, raw }) => {
                let message = Message { tool_calls, raw, origin, ..Message::of_parts(Role::Assistant, content) };
                Ok(Reply { message, stop })
            }
        }
    }
}

/// Calls `each` on every entry of a file. A last line that a kill cut off is passed over.
pub(super) fn scan(path: &Path, mut each: impl FnMut(Entry, Extent)) -> Result<(), Problem> {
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
            Ok(entry) if entry.is_current() => each(entry, Extent { offset, length }),
            Err(cause) if line.trim_ascii().is_empty() || (cause.is_eof() && !line.ends_with(b"\n")) => {}
            _ if serde_json::from_slice::<Versioned>(&line).is_ok_and(|line| line.format > FORMAT) => {
                return Err(Problem::new("this recording has a newer format")
                    .at(path, number)
                    .hint("upgrade promptmgr"));
            }
            _ => {
                let remedy = "restore the file from git, or delete the line and run with `--record`";
                return Err(Problem::new("this line is not a recorded reply").at(path, number).hint(remedy));
            }
        }
        offset += length as u64;
    }
    Ok(())
}
