//! Reads an answer that an app has streamed, as server-sent events or as lines of JSON.

use serde_json::Value;

use crate::check::ValuePath;
use crate::json;

/// The lines of a server-sent event that carry none of its data. One that starts with a colon is a comment.
const OTHER_FIELDS: [&str; 4] = ["event:", "id:", "retry:", ":"];

/// The events in a text, unless it is anything but a stream of JSON values.
pub(super) fn events_in(text: &str) -> Option<Vec<Value>> {
    let mut events = Vec::new();
    for line in text.lines().filter(|line| !OTHER_FIELDS.iter().any(|field| line.starts_with(field))) {
        let data = line.strip_prefix("data:").unwrap_or(line).trim();
        if !data.is_empty() && data != "[DONE]" {
            events.push(json::parse(data).ok()?);
        }
    }
    (!events.is_empty()).then_some(events)
}

/// What the events have at a path. Texts are the pieces of one answer, and of other values the last is the final one.
pub(super) fn joined_at(path: &ValuePath, events: &[Value]) -> Option<Value> {
    let pieces: Vec<&Value> =
        events.iter().filter_map(|event| path.find(event)).filter(|piece| !piece.is_null()).collect();
    let last = *pieces.last()?;
    let text: Option<String> = pieces.iter().map(|piece| piece.as_str()).collect();
    Some(text.map_or_else(|| last.clone(), Value::String))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn output(stream: &str) -> Option<Value> {
        joined_at(&ValuePath::parse("delta").unwrap(), &events_in(stream)?)
    }

    #[test]
    fn texts_are_joined_and_of_other_values_the_last_counts() {
        let sent = ": ping\r\nevent: text\r\ndata: {\"delta\": \"a \"}\r\n\r\ndata:{\"delta\": null}\n\ndata: {\"delta\": \"b\"}\n\ndata: [DONE]\n\n";
        assert_eq!(output(sent), Some(json!("a b")));
        assert_eq!(output("{\"delta\": [1]}\n{\"delta\": [1, 2]}\n{\"done\": true}\n"), Some(json!([1, 2])));
    }

    #[test]
    fn prose_a_stream_that_broke_off_and_one_without_the_path_give_nothing() {
        for text in ["", "Sorry.", "data: {\"delta\": \"a\"}\n\ndata: {\"del", "data: {\"error\": \"down\"}\n\n"] {
            assert_eq!(output(text), None, "{text}");
        }
    }
}
