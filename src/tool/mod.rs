//! Tools that a model can call: a [`Tool`] in Rust, the [`Toolbox`] trait, and what runs a project's tools:
//! sandboxed subprocesses and MCP servers.

mod function;
mod logs;
mod mcp;
mod mcp_sse;
mod module;
mod pool;
mod process;
pub(crate) mod sandbox;
mod set;
mod snippet;
mod toolbox;
mod web_search;
mod worker;

pub use function::Tool;
pub(crate) use mcp::{Address, McpServer};
pub(crate) use module::{Isolation, ToolModule};
pub(crate) use process::{Launch, Program};
pub(crate) use set::{CaseContext, CaseTools, ToolSet};
pub(crate) use snippet::run_python;
pub use toolbox::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};
pub(crate) use web_search::{SearchDepth, SearchService, WebSearch};
