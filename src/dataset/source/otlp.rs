//! Reads the spans in a file of OTLP JSON: one request, or several after each other, as a collector writes them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::dataset::format::start_of;
use crate::error::Problem;
use crate::files::{SAVE_AS_UTF8, TextFile};
use crate::json;

/// The file's text is held in memory, beside one request's spans.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) type Attributes = BTreeMap<String, Value>;

pub(super) struct Span {
    /// The line on which its request starts.
    pub(super) line: usize,
    pub(super) trace_id: String,
    pub(super) span_id: String,
    /// In nanoseconds.
    pub(super) started_at: u64,
    /// With those of its events, where the span has none of that name.
    pub(super) attributes: Attributes,
}

// The protocol asks for camel case. The aliases are what Protobuf's own libraries can write instead.

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    #[serde(rename = "resourceSpans", alias = "resource_spans")]
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    #[serde(rename = "scopeSpans", alias = "scope_spans")]
    scopes: Vec<Scope>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scope {
    spans: Vec<WrittenSpan>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSpan {
    #[serde(alias = "trace_id")]
    trace_id: String,
    #[serde(alias = "span_id")]
    span_id: String,
    /// A number, or one in a string.
    #[serde(alias = "start_time_unix_nano")]
    start_time_unix_nano: Value,
    attributes: Vec<KeyValue>,
    events: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    attributes: Vec<KeyValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KeyValue {
    key: String,
    value: Value,
}

/// Whether a file starts as OTLP JSON does. A pipe is never looked into, since that would use up its start.
pub(super) fn is_otlp(path: &Path) -> Result<bool, Problem> {
    static START: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?i)^\{\s*"resource_?(spans|logs|metrics)"\s*:"#).ok());
    let Some(start) = START.as_ref().filter(|_| path.is_file()) else { return Ok(false) };
    Ok(start.is_match(&start_of(path)?))
}

pub(super) fn visit_spans(path: &Path, visit: impl FnMut(Span)) -> Result<(), Problem> {
    visit_spans_in(&TextFile::read_up_to(path, MAX_FILE_BYTES, SAVE_AS_UTF8)?, visit)
}

fn visit_spans_in(file: &TextFile, mut visit: impl FnMut(Span)) -> Result<(), Problem> {
    let text = file.text.as_bytes();
    let mut requests = serde_json::Deserializer::from_slice(text).into_iter::<Request>();
    let mut line = 1;
    let mut counted_up_to = 0;
    loop {
        let start = text.len() - text[requests.byte_offset()..].trim_ascii_start().len();
        line += memchr::memchr_iter(b'\n', &text[counted_up_to..start]).count();
        counted_up_to = start;
        let Some(request) = requests.next() else { return Ok(()) };
        let request = request.map_err(|cause| unreadable(&cause).at(&file.path, cause.line()))?;
        let scopes = request.resources.into_iter().flat_map(|resource| resource.scopes);
        for written in scopes.flat_map(|scope| scope.spans) {
            visit(written.into_span(line));
        }
    }
}

fn unreadable(cause: &serde_json::Error) -> Problem {
    let hint = if cause.is_eof() {
        "the file is cut off; copy it again once it is written, or delete its last line"
    } else {
        "export the spans again as OTLP JSON, as a collector's `file` exporter does"
    };
    let cause = json::without_position(cause);
    Problem::new(format!("this is not valid OTLP JSON: {}", crate::text::clip(&cause, 200))).hint(hint)
}

impl WrittenSpan {
    fn into_span(self, line: usize) -> Span {
        let of_events = self.events.into_iter().flat_map(|event| event.attributes);
        let attributes = of_events.chain(self.attributes).map(|KeyValue { key, value }| (key, plain_value(&value)));
        Span {
            line,
            trace_id: self.trace_id,
            span_id: self.span_id,
            started_at: json::to_text(&self.start_time_unix_nano).parse().unwrap_or_default(),
            attributes: attributes.collect(),
        }
    }
}

/// OTLP wraps each value in an object whose one key names its type.
fn plain_value(wrapped: &Value) -> Value {
    let Some((kind, inner)) = wrapped.as_object().and_then(|fields| fields.iter().next()) else { return Value::Null };
    let items = || inner["values"].as_array().into_iter().flatten();
    match kind.as_str() {
        "arrayValue" | "array_value" => items().map(plain_value).collect(),
        "kvlistValue" | "kvlist_value" => {
            items().map(|item| (json::to_text(&item["key"]), plain_value(&item["value"]))).collect()
        }
        "intValue" | "int_value" => json::to_text(inner).parse::<i64>().map_or(Value::Null, Value::from),
        _ => inner.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn spans_in(text: &str) -> Result<Vec<Span>, Problem> {
        let mut spans = Vec::new();
        visit_spans_in(&TextFile::new(Path::new("spans.json"), text.to_owned()), |span| spans.push(span))?;
        Ok(spans)
    }

    fn request(text: &str, number: i64) -> Value {
        let list = json!({"values": [{"stringValue": text}, {"intValue": number.to_string()}]});
        let value = json!({"kvlistValue": {"values": [{"key": "list", "value": {"arrayValue": list}}]}});
        json!({"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": [{"key": "a", "value": value}]}]}]}]})
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn written_values_read_back_with_their_lines(text in ".*", number: i64, blank_lines in 0..3_usize) {
            let request = request(&text, number);
            let spans = spans_in(&format!("{request}\r\n{}{request:#}", "\n".repeat(blank_lines))).unwrap();
            prop_assert_eq!([spans[0].line, spans[1].line], [1, 2 + blank_lines]);
            prop_assert_eq!(&spans[1].attributes["a"], &json!({"list": [text, number]}));
        }

        #[test]
        fn a_file_that_is_cut_off_says_so(cut in 1..150_usize) {
            let problem = spans_in(&request("text", 1).to_string()[..cut]).err().unwrap();
            prop_assert!(problem.hint.unwrap().contains("cut off"));
        }
    }
}
