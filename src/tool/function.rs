//! A tool that is a Rust function, in this process.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};
use crate::error::BoxError;
use crate::json;
use crate::model::{ToolCall, ToolSpec};

type Handler = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync>;

/// A function that a model can call. An error or a panic in it fails that call alone.
///
/// ```
/// use promptmgr::engine::Llm;
/// use promptmgr::tool::Tool;
/// use serde_json::{Value, json};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Sum {
///     /// The numbers to add.
///     terms: Vec<f64>,
/// }
///
/// let sum = Tool::new("sum", "Adds numbers.", async |Sum { terms }| Ok(terms.iter().sum::<f64>()));
/// let echo = Tool::with_schema("echo", "Repeats.", json!({"type": "object"}), async |any: Value| Ok(any));
/// let llm = Llm::default().add_tool(sum).add_tool(echo);
/// ```
#[derive(Clone)]
pub struct Tool {
    spec: ToolSpec,
    handler: Handler,
}

impl Tool {
    /// A tool whose arguments are a struct, from which its schema is derived.
    pub fn new<Args, Out, Work>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(Args) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema + Send,
        Out: Serialize,
        Work: Future<Output = Result<Out, BoxError>> + Send,
    {
        Self::with_schema(name, description, json::schema_of::<Args>(), handler)
    }

    /// A tool whose arguments have to fit this JSON Schema.
    pub fn with_schema<Args, Out, Work>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        handler: impl Fn(Args) -> Work + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + Send,
        Out: Serialize,
        Work: Future<Output = Result<Out, BoxError>> + Send,
    {
        let handler = Arc::new(handler);
        let failed = |kind, cause: &dyn std::fmt::Display| ToolError::new(kind, cause.to_string());
        let run = move |arguments: Value| {
            let handler = Arc::clone(&handler);
            let work = async move {
                let arguments =
                    serde_json::from_value(arguments).map_err(|cause| failed(ToolErrorKind::BadArguments, &cause))?;
                let result = handler(arguments).await.map_err(|cause| failed(ToolErrorKind::Execution, &cause))?;
                serde_json::to_value(result).map_err(|cause| failed(ToolErrorKind::InvalidResponse, &cause))
            };
            let caught = AssertUnwindSafe(work).catch_unwind();
            caught
                .map(move |result| {
                    result.unwrap_or_else(|_| Err(failed(ToolErrorKind::Execution, &"the handler panicked")))
                })
                .boxed()
        };
        Self { spec: ToolSpec::new(name, description, schema), handler: Arc::new(run) }
    }

    /// An error says what is wrong with its name or its schema.
    pub(crate) fn into_toolbox(self) -> Result<Arc<dyn Toolbox>, String> {
        let catalog = Catalog::new(vec![self.spec]).map_err(|mistakes| mistakes.join("; "))?;
        Ok(Arc::new(OneTool { catalog, handler: self.handler }))
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.spec.fmt(out)
    }
}

struct OneTool {
    catalog: Catalog,
    handler: Handler,
}

#[async_trait::async_trait]
impl Toolbox for OneTool {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn call(&self, call: &ToolCall) -> ToolOutput {
        (self.handler)(call.arguments.clone()).await.into()
    }
}
