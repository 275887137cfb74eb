//! A response once it has been read, in a form that belongs to no API.

use serde_json::Value;

use super::reasoning::{answer_of, why_no_answer};
use super::thinking::is_thinking;
use crate::model::{Api, Message, Origin, RawTurn, Reply, Request, Role, Stop, ToolCall, Usage};

/// What one response held.
#[derive(Debug, Default)]
pub(in crate::model) struct Turn {
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) raw: Vec<Value>,
    pub(super) stop: Option<Stop>,
    pub(super) model: Option<String>,
    pub(super) usage: Usage,
    /// Set where the server did not say why the turn ended.
    pub(super) lacks_a_reason: bool,
    /// Set where the provider paused, with whatever it wants back in order to go on.
    pub(super) continuation: Option<Value>,
    /// Set where the provider itself advises asking again.
    pub(in crate::model) worth_another_try: bool,
}

impl Turn {
    pub(in crate::model) fn stopped(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
    }

    pub(in crate::model) fn is_paused(&self) -> bool {
        self.continuation.is_some()
    }

    /// This turn in place of one that was thrown away, but paid for.
    pub(in crate::model) fn instead_of(mut self, discarded: Self) -> Self {
        self.usage += discarded.usage;
        self
    }

    /// This turn as the rest of an earlier one.
    pub(in crate::model) fn after(mut self, earlier: Self) -> Self {
        self.text.insert_str(0, &earlier.text);
        self.calls.splice(0..0, earlier.calls);
        self.raw.splice(0..0, earlier.raw);
        self.usage += earlier.usage;
        self
    }

    /// A turn that ends for no stated reason, with all the tokens that it was allowed, was cut off.
    pub(in crate::model) fn held_against(mut self, token_limit: Option<u64>) -> Self {
        let has_reached_it = token_limit.is_some_and(|limit| limit > 0 && self.usage.output_tokens >= limit);
        if self.stop.is_none() && self.lacks_a_reason && has_reached_it {
            self.stop = Some(Stop::CutOff("it took all the tokens that it was allowed".to_owned()));
        }
        self
    }

    /// `prefix` is what [`Wire::bind_thinking`](super::Wire::bind_thinking) gave for the request.
    pub(in crate::model) fn into_reply(mut self, api: Api, request: &Request, prefix: Option<String>) -> Reply {
        let whole_text = std::mem::take(&mut self.text);
        self.text = answer_of(&whole_text, request).to_owned();
        let bound_to = prefix.filter(|_| self.raw.iter().any(is_thinking));
        let is_empty = self.calls.is_empty() && self.text.trim().is_empty();
        let stop =
            self.stop.or_else(|| is_empty.then(|| Stop::NoAnswer(why_no_answer(&whole_text, request).to_owned())));
        let message = Message {
            tool_calls: self.calls,
            raw: Some(RawTurn { api, items: self.raw, bound_to }),
            origin: Some(Origin { model: self.model, usage: self.usage }),
            ..Message::new(Role::Assistant, self.text)
        };
        Reply { stop, ..message.into() }
    }
}
