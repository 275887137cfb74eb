//! How far a reply has come.

use std::borrow::Cow;

use tokio_util::sync::CancellationToken;

use super::reply_facts::take_answer;
use crate::engine::Event;
use crate::model::{Message, Role, Usage};
use crate::redact;

/// A reply that is still coming in.
#[derive(Default)]
pub(super) struct Live {
    /// The model's and the tools' turns that are whole.
    turns: Vec<Message>,
    /// The words of the turn that is not.
    text: String,
    pub(super) comes_whole: bool,
    pub(super) stop: CancellationToken,
    pub(super) usage: Usage,
    pub(super) has_news: bool,
}

impl Live {
    pub(super) fn hear(&mut self, event: &Event) {
        match event {
            Event::Text(words) => {
                self.text.push_str(words);
                // A secret may come in several pieces, so the whole text is searched.
                if let Cow::Owned(masked) = redact::without_secrets(&self.text) {
                    self.text = masked;
                }
            }
            Event::Message(message) if matches!(message.role, Role::Assistant | Role::ToolResult) => {
                self.usage += message.origin.as_ref().map(|origin| origin.usage).unwrap_or_default();
                self.turns.push(fit_to_store(message));
                self.text.clear();
            }
            _ => return,
        }
        self.has_news = true;
    }

    /// The answer so far, and the turns before it.
    pub(super) fn so_far(&self) -> (String, Vec<Message>) {
        let mut turns = self.turns.clone();
        let has_answered = self.text.is_empty() && turns.last().is_some_and(Message::is_an_answer);
        let answer = if has_answered { take_answer(&mut turns) } else { self.text.clone() };
        (answer, turns)
    }
}

/// Without secrets, and without the API's own form, which only the turns of one reply need.
fn fit_to_store(message: &Message) -> Message {
    let message = Message { raw: None, origin: None, attrs: None, ..message.clone() };
    let mut written = serde_json::json!(message);
    if !redact::secrets_in_value(&mut written) {
        return message;
    }
    // A secret that is spelt like one of the keys leaves nothing that can be read back.
    serde_json::from_value(written).unwrap_or_else(|_| Message::new(Role::Assistant, "[KEY]"))
}
