//! What every kind of tool has in common: its description, and the outcome of a call.

use std::sync::Arc;

use serde_json::Value;

use crate::check::Schema;
use crate::model::{ToolCall, ToolSpec};

/// A set of tools, and the means to run them.
///
/// ```
/// use std::sync::Arc;
/// use promptmgr::engine::{Agent, Llm};
/// use promptmgr::model::{ScriptedModel, ToolCall, ToolSpec};
/// use promptmgr::tool::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};
/// use serde_json::json;
///
/// struct Offline(Catalog);
///
/// #[promptmgr::async_trait]
/// impl Toolbox for Offline {
///     fn catalog(&self) -> &Catalog {
///         &self.0
///     }
///
///     async fn call(&self, call: &ToolCall) -> ToolOutput {
///         Err(ToolError::new(ToolErrorKind::Execution, format!("`{}` is offline", call.name))).into()
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let catalog = Catalog::new(vec![ToolSpec::new("find", "Finds.", json!({}))]).map_err(|mistakes| mistakes.join("; "))?;
/// let llm = Llm::new(ScriptedModel::new().call("find", json!({})).say("Sorry.")).tools(Arc::new(Offline(catalog)));
/// let session = Agent::new().assistant(llm).run().await?;
/// let result = session.messages().find_map(|message| message.tool_result.as_ref()).unwrap();
/// assert_eq!(result.value, json!({"error": "`find` is offline"}));
/// # Ok(()) }
/// ```
#[async_trait::async_trait]
pub trait Toolbox: Send + Sync {
    /// The tools on offer.
    fn catalog(&self) -> &Catalog;

    /// Runs a call that the catalog has admitted.
    async fn call(&self, call: &ToolCall) -> ToolOutput;
}

/// The descriptions of some tools, with their schemas compiled.
///
/// [`Toolbox`] has an example.
#[derive(Debug)]
pub struct Catalog {
    specs: Arc<[ToolSpec]>,
    schemas: Vec<Schema>,
}

impl Catalog {
    /// Checks the descriptions. The error has a sentence for each mistake.
    pub fn new(specs: Vec<ToolSpec>) -> Result<Self, Vec<String>> {
        let (mut schemas, mut mistakes) = (Vec::new(), Vec::new());
        for (index, ToolSpec { name, input_schema, .. }) in specs.iter().enumerate() {
            if name.is_empty() || name.contains(char::is_whitespace) {
                mistakes.push(format!("the tool name `{name}` is empty or has a space"));
            }
            if specs[..index].iter().any(|earlier| earlier.name == *name) {
                mistakes.push(format!("two tools are named `{name}`"));
            }
            match Schema::new(input_schema.clone()) {
                Ok(schema) => schemas.push(schema),
                Err(invalid) => {
                    mistakes.push(format!("the `inputSchema` of `{name}` is not a JSON Schema: {}", invalid.message))
                }
            }
        }
        if mistakes.is_empty() { Ok(Self { specs: specs.into(), schemas }) } else { Err(mistakes) }
    }

    pub(crate) fn empty() -> Self {
        Self { specs: Arc::default(), schemas: Vec::new() }
    }

    /// The descriptions, as a request carries them.
    pub fn specs(&self) -> &Arc<[ToolSpec]> {
        &self.specs
    }

    /// Whether a call names one of the tools, with arguments that fit its schema.
    pub(crate) fn admit(&self, call: &ToolCall) -> Result<(), ToolError> {
        let name = &call.name;
        let Some((_, schema)) = self.specs.iter().zip(&self.schemas).find(|(spec, _)| spec.name == *name) else {
            return Err(ToolError::not_found(name));
        };
        let complaint = match &call.arguments {
            Value::Object(_) => {
                schema.complaint(&call.arguments).map(|breaches| format!("do not fit its schema: {breaches}"))
            }
            _ => Some("are not a valid JSON object".to_owned()),
        };
        complaint.map_or(Ok(()), |complaint| {
            Err(ToolError::new(ToolErrorKind::BadArguments, format!("the arguments for `{name}` {complaint}")))
        })
    }
}

/// What a handler gave back.
///
/// [`Toolbox`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolOutput {
    /// Its result, or why there is none.
    pub result: Result<Value, ToolError>,
    /// What it printed.
    pub logs: String,
}

impl From<Result<Value, ToolError>> for ToolOutput {
    fn from(result: Result<Value, ToolError>) -> Self {
        Self { result, logs: String::new() }
    }
}

/// A tool call that failed.
///
/// [`Toolbox`] has an example.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ToolError {
    /// The kind of failure.
    pub kind: ToolErrorKind,
    /// What happened.
    pub message: String,
}

impl ToolError {
    /// A failure of this kind.
    pub fn new(kind: ToolErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn not_found(name: &str) -> Self {
        Self::new(ToolErrorKind::NotFound, format!("the model called `{name}`, which is not one of the tools"))
    }
}

/// The ways in which a tool call fails.
///
/// [`Toolbox`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[non_exhaustive]
pub enum ToolErrorKind {
    /// The handler ran out of time.
    Timeout,
    /// There is no such tool, or it has no handler.
    NotFound,
    /// The model's arguments are malformed, or do not fit the tool's schema.
    BadArguments,
    /// The handler threw.
    Execution,
    /// The result is not JSON, or is too large.
    InvalidResponse,
    /// The handler's process ended quietly without a result.
    EmptyResponse,
    /// The handler's process crashed, or did not start.
    Process,
}

impl ToolErrorKind {
    /// The code that stands in reports.
    pub fn code(self) -> &'static str {
        match self {
            Self::Timeout => "TOOL_TIMEOUT",
            Self::NotFound => "TOOL_NOT_FOUND",
            Self::BadArguments => "CASE_ERROR",
            Self::Execution => "TOOL_EXECUTION_ERROR",
            Self::InvalidResponse => "TOOL_INVALID_RESPONSE",
            Self::EmptyResponse => "TOOL_EMPTY_RESPONSE",
            Self::Process => "TOOL_PROCESS_ERROR",
        }
    }
}
