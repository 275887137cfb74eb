//! Keeps stale thinking blocks out of a request to Anthropic.
//!
//! The newest Claude models sign a block together with the system prompt, the tools and the messages before it, and
//! answer 400 when it comes back after anything else. A turn therefore keeps a hash of what was sent before it.

use serde_json::{Value, json};

use super::fields::{Body, grouped_turns, items_of};
use crate::json::digest;
use crate::model::Request;

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// Drops the blocks that were made after something else than now precedes them. Gives the hash of all that is left.
pub(super) fn drop_stale(body: &mut Body, request: &Request) -> String {
    let hash = |text: String| format!("{:016x}", digest(&text));
    let mut prefix = hash(json!([body.get("system"), body.get("tools")]).to_string());
    let Some(Value::Array(messages)) = body.get_mut("messages") else { return prefix };
    let mut turns = grouped_turns(request).into_iter();
    messages.retain_mut(|message| {
        let raw = turns.next().and_then(|group| group.first().copied()?.raw.as_ref());
        // A turn that an earlier release stored has no hash, and only the provider can tell whether it is stale.
        let is_stale = raw.and_then(|raw| raw.bound_to.as_ref()).is_some_and(|bound_to| *bound_to != prefix);
        if is_stale && let Some(Value::Array(blocks)) = message.get_mut("content") {
            blocks.retain(|block| !is_thinking(block));
        }
        // The API refuses a turn of which nothing is left.
        if raw.is_some() && message["role"] == "assistant" && items_of(&message["content"]).is_empty() {
            return false;
        }
        prefix = hash(format!("{prefix}{message}"));
        true
    });
    prefix
}
