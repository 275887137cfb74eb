//! All of a suite's tools: those of its module or its JSON file, and those of its MCP servers.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::module::CaseModule;
use super::worker::Group;
use super::{Catalog, Isolation, McpServer, ToolError, ToolErrorKind, ToolModule, ToolOutput, Toolbox};
use crate::model::{ToolCall, ToolSpec};

pub(crate) struct ToolSet {
    pub(crate) catalog: Catalog,
    /// The tools that have no handlers.
    declared: Arc<[ToolSpec]>,
    module: Option<Arc<ToolModule>>,
    servers: Arc<[McpServer]>,
}

/// A handler's second argument.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CaseContext {
    pub(crate) suite_id: String,
    pub(crate) hashed_case_id: String,
    pub(crate) raw_case_id: String,
    pub(crate) provider: String,
    pub(crate) model: String,
}

/// The tools as one sample sees them.
pub(crate) struct CaseTools {
    set: Arc<ToolSet>,
    module: Option<CaseModule>,
    context: CaseContext,
    /// The results that stand in for some of the tools.
    stubs: Option<Arc<Map<String, Value>>>,
}

impl ToolSet {
    /// The error has a sentence for each tool that cannot be offered.
    pub(crate) fn new(
        declared: Vec<ToolSpec>,
        module: Option<ToolModule>,
        servers: Vec<McpServer>,
    ) -> Result<Self, Vec<String>> {
        let specs = declared
            .iter()
            .chain(module.iter().flat_map(|module| &module.specs))
            .chain(servers.iter().flat_map(|server| &server.specs));
        Ok(Self {
            catalog: Catalog::new(specs.cloned().collect())?,
            declared: declared.into(),
            module: module.map(Arc::new),
            servers: servers.into(),
        })
    }

    pub(crate) fn holds_a_worker_for_each_case(&self) -> bool {
        self.module.as_ref().is_some_and(|module| module.isolation == Isolation::Case)
    }

    /// The same handlers, described in other words.
    pub(crate) fn described(&self, description: impl Fn(&ToolSpec) -> String) -> Result<Self, Vec<String>> {
        let specs = self.catalog.specs().iter().map(|spec| ToolSpec { description: description(spec), ..spec.clone() });
        Ok(Self {
            catalog: Catalog::new(specs.collect())?,
            declared: self.declared.clone(),
            module: self.module.clone(),
            servers: self.servers.clone(),
        })
    }

    pub(crate) fn declared(&self) -> &[ToolSpec] {
        &self.declared
    }

    /// The names of the module's custom checks.
    pub(crate) fn checks(&self) -> &[String] {
        self.module.as_ref().map_or(&[], |module| &module.checks)
    }

    pub(crate) fn for_case(
        self: &Arc<Self>,
        context: CaseContext,
        stubs: Option<Arc<Map<String, Value>>>,
    ) -> CaseTools {
        CaseTools { set: Arc::clone(self), module: self.module.as_ref().map(ToolModule::for_case), context, stubs }
    }

    /// Ends the workers and the servers, and waits until they are gone. A later call starts them again.
    pub(crate) async fn shut_down(&self) {
        if let Some(module) = &self.module {
            module.shut_down().await;
        }
        futures_util::future::join_all(self.servers.iter().map(McpServer::shut_down)).await;
    }
}

impl CaseTools {
    /// Runs a custom check on a value. Its second argument has `more` beside what a handler's has.
    pub(crate) async fn check(&self, name: &str, value: &Value, mut more: Map<String, Value>) -> ToolOutput {
        let Some(module) = &self.module else { return Err(ToolError::not_found(name)).into() };
        more.extend(serde_json::json!(self.context).as_object().cloned().unwrap_or_default());
        module.call(Group::Checks, name, value, &more).await
    }
}

#[async_trait::async_trait]
impl Toolbox for CaseTools {
    fn catalog(&self) -> &Catalog {
        &self.set.catalog
    }

    async fn call(&self, call: &ToolCall) -> ToolOutput {
        if let Some(result) = self.stubs.as_ref().and_then(|stubs| stubs.get(&call.name)) {
            return ToolOutput {
                result: Ok(result.clone()),
                logs: "[the result is from the case's `toolResults`]".to_owned(),
            };
        }
        let server = self.set.servers.iter().find(|server| server.specs.iter().any(|spec| spec.name == call.name));
        match (server, &self.module) {
            (Some(server), _) => server.call(call).await,
            (None, Some(module)) => module.call(Group::Handlers, &call.name, &call.arguments, &self.context).await,
            (None, None) => {
                let message = format!("the model called `{}`, which has no handler and no `toolResults`", call.name);
                Err(ToolError::new(ToolErrorKind::NotFound, message)).into()
            }
        }
    }
}
