//! Tools that a model can call: a [`Tool`] in Rust, the [`Toolbox`] trait, and what runs a project's tools:
//! sandboxed subprocesses and MCP servers.

mod export;
mod function;
mod logs;
mod mcp;
mod mcp_fault;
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

pub(crate) use export::Export;
pub use function::Tool;
pub(crate) use logs::Logs;
pub(crate) use mcp::{Address, McpServer};
pub(crate) use module::{Isolation, ToolModule};
pub(crate) use process::{Launch, Piped, Program};
pub(crate) use set::{CaseContext, CaseTools, ToolSet};
pub(crate) use snippet::{ScriptRun, run_python};
pub use toolbox::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};
pub(crate) use web_search::{SearchDepth, SearchService, WebSearch};
pub(crate) use worker::{LOAD_TIMEOUT, MAX_RESULT_BYTES, time_limit};
