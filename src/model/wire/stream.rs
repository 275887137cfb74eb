//! Each API's events, put together into the body that it would have sent at once.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::fields::{Body, arguments, content_text, items_of, text_of};
use super::reasoning::AnswerStream;

pub(in crate::model) trait Assembly: Send {
    /// Takes an event, and passes any of its text on to `answer`. Says whether it was the last.
    fn add(&mut self, event: Value, answer: &mut AnswerStream) -> bool;

    /// Takes the line `[DONE]`, which ends a stream of Chat Completions.
    fn mark_done(&mut self) {}

    /// The whole body, unless the stream ended too soon.
    fn finish(self: Box<Self>) -> Option<Value>;
}

fn append(fields: &mut Body, key: &str, more: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(fields.insert(key.to_owned(), more.into())),
    }
}

/// The fields of an object that say something.
fn fields_of(value: &Value) -> impl Iterator<Item = (String, Value)> {
    let fields = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(key, value)| (key.clone(), value.clone()))
}

#[derive(Default)]
pub(super) struct Chat {
    body: Body,
    choice: Body,
    message: Body,
    /// Each call's index, its own fields, and those of its function.
    calls: Vec<(Option<u64>, Body, Body)>,
    is_marked_done: bool,
}

impl Chat {
    fn add_call(&mut self, piece: &Value) {
        let (index, id) = (piece["index"].as_u64(), text_of(&piece["id"]));
        // Some servers give every call the same index or none, and only a new id tells them apart.
        let is_same = |(known, call, _): &(Option<u64>, Body, _)| {
            *known == index && (id.is_empty() || call.get("id").is_none_or(|known| known == id))
        };
        let at = self.calls.iter().rposition(is_same).unwrap_or_else(|| {
            self.calls.push((index, Map::new(), Map::new()));
            self.calls.len() - 1
        });
        let (_, call, function) = &mut self.calls[at];
        call.extend(fields_of(piece).filter(|(key, value)| key != "index" && value != ""));
        for (key, value) in fields_of(&piece["function"]) {
            match value.as_str() {
                Some(more) if key == "arguments" => append(function, &key, more),
                Some("") => {}
                _ => drop(function.insert(key, value)),
            }
        }
    }
}

impl Assembly for Chat {
    fn add(&mut self, event: Value, answer: &mut AnswerStream) -> bool {
        let choice = &event["choices"][0];
        self.body.extend(fields_of(&event).filter(|(key, _)| key != "choices"));
        self.choice.extend(fields_of(choice).filter(|(key, value)| key != "delta" && value != ""));
        for (key, value) in fields_of(&choice["delta"]) {
            match (key.as_str(), value, self.message.get_mut(&key)) {
                ("role", ..) => {}
                ("tool_calls", pieces, _) => items_of(&pieces).iter().for_each(|piece| self.add_call(piece)),
                ("content", parts @ Value::Array(_), _) => append(&mut self.message, "content", &content_text(&parts)),
                (_, Value::String(more), _) => append(&mut self.message, &key, &more),
                (_, Value::Array(more), Some(Value::Array(items))) => items.extend(more),
                (_, value, _) => drop(self.message.insert(key, value)),
            }
        }
        answer.push(&content_text(&choice["delta"]["content"]));
        // The usage follows the finish reason.
        false
    }

    fn mark_done(&mut self) {
        self.is_marked_done = true;
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let Self { mut body, mut choice, mut message, calls, is_marked_done } = *self;
        let has_begun = !message.is_empty() || !calls.is_empty();
        // Some servers never name a reason, and then only `[DONE]` tells the end from a break.
        let has_ended = choice.contains_key("finish_reason") || (is_marked_done && has_begun);
        if !has_ended {
            return None;
        }
        message.insert("role".to_owned(), "assistant".into());
        message.entry("content").or_insert(Value::Null);
        let call = |(_, mut call, function): (_, Body, Body)| {
            call.extend([("type".to_owned(), "function".into()), ("function".to_owned(), function.into())]);
            call
        };
        if !calls.is_empty() {
            message.insert("tool_calls".to_owned(), calls.into_iter().map(call).collect());
        }
        choice.insert("message".to_owned(), message.into());
        body.insert("choices".to_owned(), json!([choice]));
        Some(body.into())
    }
}

#[derive(Default)]
pub(super) struct Responses {
    /// The items that are the model's remarks on its work, and no part of the answer.
    commentary: Vec<Value>,
    items: Vec<Value>,
    response: Option<Value>,
}

impl Assembly for Responses {
    fn add(&mut self, mut event: Value, answer: &mut AnswerStream) -> bool {
        match text_of(&event["type"]) {
            "response.output_item.added" if event["item"]["phase"] == "commentary" => {
                self.commentary.push(event["output_index"].clone());
            }
            "response.output_text.delta" if !self.commentary.contains(&event["output_index"]) => {
                answer.push(text_of(&event["delta"]));
            }
            "response.output_item.done" => self.items.push(event["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.response = Some(event["response"].take()).filter(Value::is_object);
                return true;
            }
            _ => {}
        }
        false
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let mut response = self.response?;
        if items_of(&response["output"]).is_empty() {
            response["output"] = self.items.into();
        }
        Some(response)
    }
}

#[derive(Default)]
pub(super) struct Anthropic {
    message: Body,
    usage: Body,
    blocks: BTreeMap<u64, Body>,
    has_stopped: bool,
}

impl Assembly for Anthropic {
    fn add(&mut self, event: Value, answer: &mut AnswerStream) -> bool {
        let (index, delta) = (event["index"].as_u64().unwrap_or_default(), &event["delta"]);
        match text_of(&event["type"]) {
            "message_start" => {
                self.message.extend(fields_of(&event["message"]));
                self.usage.extend(fields_of(&event["message"]["usage"]));
            }
            "content_block_start" => {
                answer.push(text_of(&event["content_block"]["text"]));
                self.blocks.insert(index, fields_of(&event["content_block"]).collect());
            }
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_default();
                for key in ["text", "thinking", "signature", "partial_json"] {
                    delta[key].as_str().into_iter().for_each(|more| append(block, key, more));
                }
                answer.push(text_of(&delta["text"]));
            }
            "message_delta" => {
                self.message.extend(fields_of(delta));
                // These counts are totals, not additions.
                self.usage.extend(fields_of(&event["usage"]));
            }
            "message_stop" => self.has_stopped = true,
            _ => {}
        }
        self.has_stopped
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let Self { mut message, usage, blocks, has_stopped } = *self;
        let block = |mut block: Body| {
            if let Some(text) = block.shift_remove("partial_json") {
                block.insert("input".to_owned(), arguments(&text));
            }
            block
        };
        message.insert("content".to_owned(), blocks.into_values().map(block).collect());
        message.insert("usage".to_owned(), usage.into());
        has_stopped.then(|| message.into())
    }
}

#[derive(Default)]
pub(super) struct Gemini {
    body: Body,
    candidate: Body,
    parts: Vec<Body>,
}

impl Assembly for Gemini {
    fn add(&mut self, event: Value, answer: &mut AnswerStream) -> bool {
        let candidate = &event["candidates"][0];
        self.body.extend(fields_of(&event));
        self.candidate.extend(fields_of(candidate));
        for part in items_of(&candidate["content"]["parts"]).iter().filter_map(Value::as_object) {
            let text = part.get("text").map(text_of).unwrap_or_default();
            if part.get("thought").is_none_or(|is_thought| is_thought != true) {
                answer.push(text);
            }
            // A part with a signature has to go back as it came.
            let is_plain = |part: &Body| part.len() == 1 && part.contains_key("text");
            match self.parts.last_mut().filter(|last| is_plain(last) && is_plain(part)) {
                Some(last) => append(last, "text", text),
                None if is_plain(part) && text.is_empty() => {}
                None => self.parts.push(part.clone()),
            }
        }
        false
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let Self { mut body, mut candidate, parts } = *self;
        candidate
            .get("finishReason")
            .or(body.get("promptFeedback").and_then(|feedback| feedback.get("blockReason")))?;
        candidate.insert("content".to_owned(), json!({"role": "model", "parts": parts}));
        body.insert("candidates".to_owned(), json!([candidate]));
        Some(body.into())
    }
}
