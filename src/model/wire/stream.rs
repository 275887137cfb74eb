//! Each API's events, put together into the body that it would have sent at once.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::fields::{Body, arguments, items_of, text_of};
use crate::model::Request;

pub(in crate::model) trait Assembly: Send {
    /// Takes an event, and passes any of the answer's text on to `request`. Says whether it was the last.
    fn add(&mut self, event: Value, request: &Request) -> bool;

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
    answer: AfterThinking,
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
    fn add(&mut self, event: Value, request: &Request) -> bool {
        let choice = &event["choices"][0];
        self.body.extend(fields_of(&event).filter(|(key, _)| key != "choices"));
        self.choice.extend(fields_of(choice).filter(|(key, value)| key != "delta" && value != ""));
        for (key, value) in fields_of(&choice["delta"]) {
            match (key.as_str(), value, self.message.get_mut(&key)) {
                ("role", ..) => {}
                ("tool_calls", pieces, _) => items_of(&pieces).iter().for_each(|piece| self.add_call(piece)),
                ("content", Value::Array(parts), _) => {
                    let texts = parts.iter().filter(|part| part["type"] == "text");
                    texts.for_each(|part| append(&mut self.message, "content", text_of(&part["text"])));
                }
                (_, Value::String(more), _) => append(&mut self.message, &key, &more),
                (_, Value::Array(more), Some(Value::Array(items))) => items.extend(more),
                (_, value, _) => drop(self.message.insert(key, value)),
            }
        }
        request.emit(self.answer.news(self.message.get("content").map(text_of).unwrap_or_default()));
        // The usage follows the finish reason.
        false
    }

    fn finish(self: Box<Self>) -> Option<Value> {
        let Self { mut body, mut choice, mut message, calls, .. } = *self;
        choice.get("finish_reason").or(choice.get("error"))?;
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

/// Holds back the reasoning that some servers leave at the start of the text.
#[derive(Default)]
struct AfterThinking {
    /// How much of the text has been passed on or passed over.
    done: usize,
    state: Thinking,
}

#[derive(Default, PartialEq)]
enum Thinking {
    #[default]
    Unknown,
    Inside,
    JustEnded,
    Over,
}

impl AfterThinking {
    /// What is new of the answer, given all of the text so far.
    fn news<'a>(&mut self, text: &'a str) -> &'a str {
        const END: &str = "</think>";
        if self.state == Thinking::Unknown {
            match text.trim_start() {
                start if start.starts_with("<think>") => self.state = Thinking::Inside,
                start if "<think>".starts_with(start) => return "",
                _ => self.state = Thinking::Over,
            }
        }
        if self.state == Thinking::Inside {
            let from = text.floor_char_boundary(self.done.saturating_sub(END.len()));
            (self.done, self.state) = match text[from..].find(END) {
                Some(at) => (from + at + END.len(), Thinking::JustEnded),
                None => (text.len(), Thinking::Inside),
            };
        }
        let mut news = text.get(std::mem::replace(&mut self.done, text.len())..).unwrap_or_default();
        if self.state == Thinking::JustEnded {
            news = news.trim_start();
            self.state = if news.is_empty() { Thinking::JustEnded } else { Thinking::Over };
        }
        news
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
    fn add(&mut self, mut event: Value, request: &Request) -> bool {
        match text_of(&event["type"]) {
            "response.output_item.added" if event["item"]["phase"] == "commentary" => {
                self.commentary.push(event["output_index"].clone());
            }
            "response.output_text.delta" if !self.commentary.contains(&event["output_index"]) => {
                request.emit(text_of(&event["delta"]));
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
    fn add(&mut self, event: Value, request: &Request) -> bool {
        let (index, delta) = (event["index"].as_u64().unwrap_or_default(), &event["delta"]);
        match text_of(&event["type"]) {
            "message_start" => {
                self.message.extend(fields_of(&event["message"]));
                self.usage.extend(fields_of(&event["message"]["usage"]));
            }
            "content_block_start" => {
                request.emit(text_of(&event["content_block"]["text"]));
                self.blocks.insert(index, fields_of(&event["content_block"]).collect());
            }
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_default();
                for key in ["text", "thinking", "signature", "partial_json"] {
                    delta[key].as_str().into_iter().for_each(|more| append(block, key, more));
                }
                request.emit(text_of(&delta["text"]));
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
    fn add(&mut self, event: Value, request: &Request) -> bool {
        let candidate = &event["candidates"][0];
        self.body.extend(fields_of(&event));
        self.candidate.extend(fields_of(candidate));
        for part in items_of(&candidate["content"]["parts"]).iter().filter_map(Value::as_object) {
            let text = part.get("text").map(text_of).unwrap_or_default();
            if part.get("thought").is_none_or(|is_thought| is_thought != true) {
                request.emit(text);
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reasoning_is_held_back_wherever_the_text_is_split(
            thought in "( ?<think>[a<é/ ]{0,9}</think>\n{0,2})?",
            answer in "[aé][a<é ]{0,9}",
            step in 1..6_usize,
        ) {
            let (text, mut state) = (format!("{thought}{answer}"), AfterThinking::default());
            let ends = text.char_indices().map(|(at, _)| at).step_by(step).chain([text.len()]);
            prop_assert_eq!(ends.map(|end| state.news(&text[..end])).collect::<String>(), answer);
        }
    }
}
