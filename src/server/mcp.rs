//! Serves a toolbox over MCP, on the standard streams.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use crate::error::Problem;
use crate::model::{ToolCall, ToolSpec};
use crate::tool::Toolbox;

struct Served<T>(T);

impl<T: Toolbox + 'static> ServerHandler for Served<T> {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("promptmgr", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |ToolSpec { name, description, input_schema, .. }: &ToolSpec| {
            Tool::new(name.clone(), description.clone(), input_schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(self.0.catalog().specs().iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = ToolCall::new("", request.name, request.arguments.unwrap_or_default().into());
        // A model can mend a failed call only if it comes back as a result.
        Ok(CallToolResponse::Complete(match self.0.call(&call).await.result {
            Ok(value) => CallToolResult::structured(value),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        }))
    }
}

/// Serves until the input ends.
pub(crate) async fn serve(toolbox: impl Toolbox + 'static) -> Result<(), Problem> {
    let failed = |cause: &dyn std::fmt::Display| Problem::new(format!("the MCP session failed: {cause}"));
    match Served(toolbox).serve(rmcp::transport::stdio()).await {
        Ok(session) => session.waiting().await.map(drop).map_err(|cause| failed(&cause)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(cause) => Err(failed(&cause)),
    }
}
