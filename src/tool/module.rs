//! A project's tools module, run in a pool of workers.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::pool::{Lease, Pool};
use super::worker::{Exports, Group, Health, StartFailure, Worker};
use super::{Catalog, Launch, ToolError, ToolErrorKind, ToolOutput};
use crate::error::{Diagnostics, Problem};
use crate::model::ToolSpec;
use crate::text::clip;

/// How long a handler's state lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Isolation {
    /// The module is evaluated afresh for each call, while its imports stay loaded.
    #[default]
    Call,
    /// The module's state lasts for one case.
    Case,
    /// Each call gets a new process.
    Process,
}

/// An item of the module's `tools`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Declaration {
    name: String,
    description: Option<String>,
    strict: Option<bool>,
    input_schema: Option<Value>,
    /// OpenAI's and Anthropic's names for the schema, which are easy to write by habit.
    #[serde(alias = "input_schema")]
    parameters: Option<Value>,
    /// Why the worker left out a schema that is an object of a library such as Zod.
    schema_fault: Option<String>,
}

pub(crate) struct ToolModule {
    pub(super) specs: Vec<ToolSpec>,
    pub(super) checks: Vec<String>,
    pool: Pool,
    pub(super) isolation: Isolation,
    timeout: Duration,
}

impl ToolModule {
    /// Loads the module in a first worker, and checks what it exports.
    pub(crate) async fn load(
        launch: Launch,
        isolation: Isolation,
        timeout: Duration,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let launch = launch.with_typescript_loader();
        let (worker, exports) =
            found.take(Worker::for_tools(&launch).await.map_err(|failure| load_failure(&launch, &failure)))?;
        let checks = exports.checks.clone();
        match specs(exports, &launch.module, found) {
            Some(specs) => Some(Self { specs, checks, pool: Pool::new(launch, worker), isolation, timeout }),
            None => {
                worker.end().await;
                None
            }
        }
    }

    pub(super) fn for_case(self: &Arc<Self>) -> CaseModule {
        CaseModule { module: Arc::clone(self), held: Mutex::default() }
    }

    pub(super) async fn shut_down(&self) {
        self.pool.drain().await;
    }
}

fn load_failure(launch: &Launch, failure: &StartFailure) -> Problem {
    let message = format!("the tools module does not load: {}", failure.error);
    Problem::new(message).in_file(&launch.module).hint(failure.remedy(launch))
}

fn specs(exports: Exports, module: &Path, found: &mut Diagnostics) -> Option<Vec<ToolSpec>> {
    if exports.tools.is_null() && exports.handlers.is_empty() && !exports.checks.is_empty() {
        return Some(Vec::new());
    }
    let shape =
        "export `tools`, a list of `{name, description, inputSchema}`, and `handlers`, a function for each name";
    let mistake = |message: String| Problem::new(message).in_file(module).hint(shape);
    let declared = Vec::<Declaration>::deserialize(exports.tools)
        .map_err(|cause| mistake(format!("the export `tools` is missing or malformed: {cause}")));
    let mut specs = Vec::new();
    for Declaration { name, description, strict, input_schema, parameters, schema_fault } in found.take(declared)? {
        if !exports.handlers.contains(&name) {
            found.warn(mistake(format!("the tool `{name}` has no handler, so a call to it will fail")));
        }
        if let Some(fault) = schema_fault {
            let message = format!(
                "the model is not told the arguments of `{name}`, because its `inputSchema` cannot be turned into JSON Schema: {}",
                clip(&fault, 200)
            );
            let hint =
                "give JSON Schema, as `zodToJsonSchema(schema)` does for Zod 3; most Zod 4 schemas work as they are";
            found.warn(Problem::new(message).in_file(module).hint(hint));
        } else if parameters.is_some() && input_schema.is_none() {
            found.warn(mistake(format!("the schema of `{name}` is ignored, because its key is not `inputSchema`")));
        }
        let strict = input_schema.is_some() && strict.unwrap_or(true);
        let input_schema =
            input_schema.unwrap_or_else(|| json!({"type": "object", "properties": {}, "additionalProperties": true}));
        specs.push(ToolSpec { name, description: description.unwrap_or_default(), input_schema, strict });
    }
    let checked = Catalog::new(specs.clone());
    checked
        .map_err(|mistakes| mistakes.into_iter().for_each(|message| found.error(mistake(message))))
        .ok()
        .map(|_| specs)
}

/// The module as one sample sees it.
pub(super) struct CaseModule {
    module: Arc<ToolModule>,
    /// The worker that holds this case's state.
    held: Mutex<Option<Lease>>,
}

impl CaseModule {
    pub(super) async fn call(
        &self,
        group: Group,
        name: &str,
        args: &Value,
        context: &(impl Serialize + Sync),
    ) -> ToolOutput {
        let ToolModule { pool, isolation, timeout, .. } = &*self.module;
        let mut held = self.held.lock().await;
        let (mut lease, fresh) = match held.take() {
            Some(lease) => (lease, false),
            None => match pool.lease().await {
                Ok(lease) => (lease, true),
                Err(error) => return Err(ToolError::new(ToolErrorKind::Process, error.message)).into(),
            },
        };
        let output = lease.worker.call((group, name), args, context, fresh, *timeout).await;
        match (isolation, lease.worker.health) {
            (Isolation::Call, Health::Fit) => pool.give_back(lease),
            (Isolation::Case, Health::Fit | Health::Spent) => *held = Some(lease),
            _ => lease.worker.end().await,
        }
        output
    }
}

impl Drop for CaseModule {
    fn drop(&mut self) {
        if let Some(lease) = self.held.get_mut().take() {
            self.module.pool.give_back(lease);
        }
    }
}
