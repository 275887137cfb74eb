//! How far a reply has come.

use tokio_util::sync::CancellationToken;

use crate::model::Usage;
use crate::report::ToolRecord;

/// A reply that is still coming in.
#[derive(Default)]
pub(super) struct Live {
    pub(super) text: String,
    pub(super) tool_logs: Vec<ToolRecord>,
    pub(super) stop: CancellationToken,
    pub(super) usage: Usage,
    /// The next words begin another turn.
    pub(super) has_ended_turn: bool,
    pub(super) has_news: bool,
}
