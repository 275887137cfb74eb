//! What the server tells the open pages. One without data says to fetch that part again.

use serde::Serialize;

use super::view::{LiveReply, ThreadChanges};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub(super) enum News {
    /// Anything may have changed.
    Hello,
    Library,
    Settings,
    Profile,
    Memories,
    Runs,
    /// The run that is under way has got further.
    Progress,
    Thread(Box<ThreadChanges>),
    Live(LiveReply),
    Trouble {
        message: String,
    },
}
