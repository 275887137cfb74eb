//! A conversation, as an immutable value.

use std::sync::Arc;

use crate::model::{Message, Role, Usage};

/// The messages so far. Every change gives a new session, which shares its history with the old.
#[derive(Clone, Debug, Default)]
pub struct Session {
    messages: rpds::VectorSync<Arc<Message>>,
}

impl Session {
    /// A session with no messages.
    pub fn empty() -> Self {
        Self::default()
    }

    /// This session with one more message.
    #[must_use]
    pub fn add_message(&self, message: Message) -> Self {
        Self { messages: self.messages.push_back(Arc::new(message)) }
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.iter().map(Arc::as_ref)
    }

    /// The messages of one role, oldest first.
    pub fn messages_by_role(&self, role: Role) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages().filter(move |message| message.role == role)
    }

    /// The newest message.
    pub fn last_message(&self) -> Option<&Message> {
        self.messages.last().map(Arc::as_ref)
    }

    /// The tokens that all of the model's turns took.
    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.messages().filter_map(|message| message.origin.as_ref()).for_each(|origin| total += origin.usage);
        total
    }

    pub(super) fn shared_messages(&self) -> Vec<Arc<Message>> {
        self.messages.iter().cloned().collect()
    }
}
