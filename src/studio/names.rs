//! The ids and names by which the parts of the studio refer to things.

use serde::{Deserialize, Serialize};

pub(super) type FolderId = i64;
pub(super) type MemoryId = i64;
pub(super) type ThreadId = i64;
/// Counted within a thread.
pub(super) type NodeId = u32;

pub(super) const ROOT: NodeId = 0;

/// As a model calls them.
pub(super) const MEMORY_TOOL: &str = "search_memory";
pub(super) const PYTHON_TOOL: &str = "exec_python";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct ModelName {
    pub(super) provider: String,
    pub(super) model: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub(super) enum ToolName {
    SearchMemory,
    WebSearch,
    Mcp,
    ExecPython,
}
