//! Finds what was asked in spans that follow the GenAI, OpenInference or OpenLLMetry conventions.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::conversation::asked_in;
use super::logged_turns::{UNREADABLE, Unusable};
use super::offer::{Destination, Offer, Origin};
use super::otlp::{self, Attributes, Span};
use crate::error::Problem;
use crate::text::count;
use crate::{json, redact};

/// What OpenInference writes in the place of a value that it was told to hide.
const HIDDEN: &str = "__REDACTED__";

const NO_MESSAGES: Unusable = "whose span holds no messages";
const HIDDEN_BY_THE_TRACER: Unusable = "whose text the tracer hid";
const DROPPED_BY_THE_TRACER: Unusable = "that lost messages to the tracer's limit on the attributes of a span";

/// What one span was asked.
struct Question {
    line: usize,
    span_id: String,
    started_at: u64,
    /// Whether the span is an agent or a chain, and not a call to a model.
    is_around_the_app: bool,
    fields: Result<Map<String, Value>, Unusable>,
}

pub(super) fn offer_spans(destination: Destination, offer: &mut Offer) -> Result<(), Problem> {
    let mut questions_by_trace: IndexMap<String, Vec<Question>> = IndexMap::new();
    let mut spans = 0;
    otlp::visit_spans(offer.path(), |span| {
        spans += 1;
        if let Some(question) = question_in(&span, destination) {
            questions_by_trace.entry(span.trace_id).or_default().push(question);
        }
    })?;
    if questions_by_trace.values().flatten().all(|question| question.fields == Err(NO_MESSAGES)) {
        let message = format!("the file has {}, and none holds a model's messages", count(spans, "span"));
        let hint = "have the tracer keep them, as with `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY`";
        return Err(Problem::new(message).in_file(offer.path()).hint(hint));
    }
    for (_, mut questions) in questions_by_trace {
        // A span is written when it ends, so the outermost comes last in the file.
        questions.sort_by_key(|question| question.started_at);
        let outermost = questions.iter().position(|question| question.is_around_the_app && question.fields.is_ok());
        if let Some(position) = outermost.filter(|_| destination.is_an_app) {
            questions = vec![questions.swap_remove(position)];
        }
        offer_trace(questions, offer);
    }
    Ok(())
}

fn offer_trace(questions: Vec<Question>, offer: &mut Offer) {
    // Each round of a tool loop is a span, and all of them answer the same question.
    let mut offered = HashSet::new();
    for Question { line, span_id, fields, .. } in questions {
        match fields {
            Ok(fields) if offered.insert(json!(fields).to_string()) => {
                let id = (!span_id.is_empty()).then(|| format!("span-{span_id}"));
                offer.add(line, fields, Origin::Log, id);
            }
            Ok(_) => {}
            Err(cause) => offer.leave_out(line, cause),
        }
    }
}

fn question_in(span: &Span, destination: Destination) -> Option<Question> {
    let attributes = &span.attributes;
    let text_of = |key: &str| attributes.get(key).and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let kinds = ["openinference.span.kind", "gen_ai.operation.name", "llm.request.type"].map(text_of);
    if kinds.iter().any(|kind| kind.starts_with("embedding")) {
        return None;
    }
    let is_around_the_app = kinds.iter().any(|kind| matches!(kind.as_str(), "agent" | "chain" | "invoke_agent"));
    let is_a_call_to_a_model = kinds.iter().any(|kind| matches!(kind.as_str(), "llm" | "chat" | "generate_content"));
    let fields = match messages_in(attributes) {
        Some(messages) => messages.and_then(|messages| asked_in(&messages, destination)),
        None if is_around_the_app && destination.is_an_app => input_of_app(attributes, destination)?,
        None if attributes.get("input.value").is_some_and(|input| input == HIDDEN) => Err(HIDDEN_BY_THE_TRACER),
        None if is_a_call_to_a_model => Err(NO_MESSAGES),
        None => return None,
    };
    let is_hidden = fields.as_ref().is_ok_and(|fields| json::strings_in(&json!(fields)).contains(&HIDDEN));
    let fields = if is_hidden { Err(HIDDEN_BY_THE_TRACER) } else { fields };
    let span_id = span.span_id.clone();
    Some(Question { line: span.line, span_id, started_at: span.started_at, is_around_the_app, fields })
}

fn input_of_app(attributes: &Attributes, destination: Destination) -> Option<Result<Map<String, Value>, Unusable>> {
    let text = attributes.get("input.value")?.as_str().filter(|text| !text.trim().is_empty())?;
    let is_json = attributes.get("input.mime_type").is_some_and(|kind| kind == "application/json");
    let parsed = if is_json { json::parse(text).map_err(|_| UNREADABLE) } else { Ok(text.into()) };
    Some(parsed.map(|mut input| {
        if destination.masks {
            redact::value(&mut input);
        }
        Map::from_iter([("input".to_owned(), input)])
    }))
}

/// The messages that a model was sent, where the span has them.
fn messages_in(attributes: &Attributes) -> Option<Result<Value, Unusable>> {
    if let Some(messages) = attributes.get("gen_ai.input.messages") {
        return Some(Ok(messages.clone()));
    }
    let of_open_inference = flattened_list(attributes, "llm.input_messages.");
    if !of_open_inference.is_empty() {
        return Some(without_gaps(&of_open_inference).map(|items| items.map(open_inference_message).collect()));
    }
    let of_open_llmetry = flattened_list(attributes, "gen_ai.prompt.");
    if !of_open_llmetry.is_empty() {
        return Some(without_gaps(&of_open_llmetry).map(|items| items.map(open_llmetry_message).collect()));
    }
    None
}

type FlattenedList = BTreeMap<usize, Attributes>;

/// The items of a list that is written as `prefix.0.key`, each with what follows its number.
fn flattened_list(attributes: &Attributes, prefix: &str) -> FlattenedList {
    let mut items = FlattenedList::new();
    for (key, value) in attributes {
        if let Some((index, rest)) = key.strip_prefix(prefix).and_then(|rest| rest.split_once('.'))
            && let Ok(index) = index.parse()
        {
            items.entry(index).or_default().insert(rest.to_owned(), value.clone());
        }
    }
    items
}

/// For the Responses API, OpenInference keeps the number 0 for the instructions, also where there are none.
fn without_gaps(list: &FlattenedList) -> Result<impl Iterator<Item = &Attributes>, Unusable> {
    let first = usize::from(!list.contains_key(&0));
    let is_whole = list.keys().copied().eq(first..first + list.len());
    if is_whole { Ok(list.values()) } else { Err(DROPPED_BY_THE_TRACER) }
}

fn open_inference_message(item: &Attributes) -> Value {
    let part_of = |part: &Attributes| match part.get("message_content.image.image.url") {
        Some(url) => json!({"type": "image_url", "image_url": {"url": url}}),
        None => {
            let kind = part.get("message_content.type").and_then(Value::as_str).unwrap_or("text");
            json!({"type": kind, "text": part.get("message_content.text")})
        }
    };
    let call_of = |call: &Attributes| {
        let [id, name, arguments] =
            ["id", "function.name", "function.arguments"].map(|key| call.get(&format!("tool_call.{key}")));
        json!({"id": id, "name": name, "arguments": arguments})
    };
    let parts: Vec<Value> = flattened_list(item, "message.contents.").values().map(part_of).collect();
    let calls: Vec<Value> = flattened_list(item, "message.tool_calls.").values().map(call_of).collect();
    json!({
        "role": item.get("message.role"),
        "content": item.get("message.content").cloned().unwrap_or(parts.into()),
        "tool_calls": calls,
        "tool_call_id": item.get("message.tool_call_id"),
    })
}

fn open_llmetry_message(item: &Attributes) -> Value {
    // A content of several parts is written as JSON.
    let content = item.get("content").cloned().unwrap_or_default();
    let parts = content.as_str().and_then(|text| json::parse_rounding(text.as_bytes()).ok());
    let parts = parts.filter(|parts| parts[0]["type"].is_string());
    json!({
        "role": item.get("role").cloned().unwrap_or("user".into()),
        "content": parts.unwrap_or(content),
        "tool_calls": flattened_list(item, "tool_calls.").values().collect::<Vec<_>>(),
        "tool_call_id": item.get("tool_call_id"),
    })
}
