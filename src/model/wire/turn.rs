//! A response once it has been read, in a form that belongs to no API.

use serde_json::Value;

use crate::model::{Api, Message, Origin, RawTurn, Reply, Role, Stop, ToolCall, Usage};

/// What one response held.
#[derive(Debug, Default)]
pub(in crate::model) struct Turn {
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) raw: Vec<Value>,
    pub(super) stop: Option<Stop>,
    pub(super) model: Option<String>,
    pub(super) usage: Usage,
    /// Set where the provider paused, with whatever it wants back in order to go on.
    pub(super) continuation: Option<Value>,
    /// Set where the provider itself advises asking again.
    pub(in crate::model) worth_another_try: bool,
}

impl Turn {
    pub(in crate::model) fn stopped(stop: Stop) -> Self {
        Self { stop: Some(stop), ..Self::default() }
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

    pub(in crate::model) fn into_reply(self, api: Api) -> Reply {
        let is_empty = self.calls.is_empty() && self.text.trim().is_empty();
        let stop = self.stop.or_else(|| is_empty.then(|| Stop::NoAnswer("it is empty".to_owned())));
        let message = Message {
            tool_calls: self.calls,
            raw: Some(RawTurn { api, items: self.raw }),
            origin: Some(Origin { model: self.model, usage: self.usage }),
            ..Message::new(Role::Assistant, self.text)
        };
        Reply { message, stop }
    }
}
