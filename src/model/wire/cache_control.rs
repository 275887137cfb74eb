//! Writes a request's cache marks into a body for Anthropic.

use serde_json::{Value, json};

use super::fields::{Body, grouped_turns};
use crate::model::Request;
use crate::model::cache_marks::{Boundary, CacheMarks, PromptCache};

pub(super) fn add_marks(body: &mut Body, request: &Request) {
    let CacheMarks { boundaries, cache } = &request.cache_marks;
    // Whoever sets these has taken the cache in hand, or has replaced what the marks were chosen for.
    let is_overridden =
        ["cache_control", "system", "tools", "messages"].iter().any(|key| request.params.contains_key(*key));
    if is_overridden {
        return;
    }
    let control = match cache {
        PromptCache::FiveMinutes => json!({"type": "ephemeral"}),
        PromptCache::OneHour => json!({"type": "ephemeral", "ttl": "1h"}),
        PromptCache::Off => return,
    };
    for boundary in boundaries {
        let last_block = blocks_before(*boundary, body, request).and_then(|blocks| blocks.as_array_mut()?.last_mut());
        if let Some(Value::Object(block)) = last_block {
            block.insert("cache_control".to_owned(), control.clone());
        }
    }
}

fn blocks_before<'a>(boundary: Boundary, body: &'a mut Body, request: &Request) -> Option<&'a mut Value> {
    match boundary {
        Boundary::Tools => body.get_mut("tools"),
        Boundary::System => {
            let system = body.get_mut("system")?;
            *system = json!([{"type": "text", "text": system.take()}]);
            Some(system)
        }
        Boundary::Examples(count) => {
            // The results of one round of calls share a turn on the wire.
            let mut messages_so_far = 0;
            let position = grouped_turns(request).iter().position(|group| {
                messages_so_far += group.len();
                messages_so_far >= count
            })?;
            body.get_mut("messages")?.get_mut(position)?.get_mut("content")
        }
    }
}
