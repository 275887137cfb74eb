//! The values of a run that a path can start at.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Cause, Context, Session};
use crate::check::{Output, ValuePath};
use crate::model::Message;

pub(super) const ROOTS: [&str; 5] = ["vars", "last", "messages", "toolCalls", "iteration"];

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(super) session: &'a Session,
    pub(super) context: &'a Context,
    /// What `last` is, where not the latest reply: the message that is being validated.
    pub(super) last: Option<&'a Message>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(session: &'a Session, context: &'a Context) -> Self {
        Self { session, context, last: None }
    }

    /// The value that a path starts at, and the rest of the path. Only that much is built.
    pub(super) fn root(self, path: &ValuePath) -> (Option<Cow<'a, Value>>, ValuePath) {
        let Some((root, rest)) = path.split_first() else { return (None, ValuePath::default()) };
        let messages = self.session.messages();
        let value = match (root, rest.split_first()) {
            ("vars", Some((name, rest))) => return (self.session.get_var(name).map(Cow::Borrowed), rest),
            ("vars", None) => json!(self.session.vars()),
            ("last", _) => {
                let last = self.last.or_else(|| self.session.last_answer());
                last.map_or(json!({"content": ""}), |message| self.describe(message))
            }
            ("messages", _) => messages.map(|message| self.describe(message)).collect(),
            ("toolCalls", _) => {
                let results = messages.filter_map(|message| message.tool_result.as_ref());
                results
                    .map(|done| json!({"name": done.call.name, "args": done.call.arguments, "result": done.value}))
                    .collect()
            }
            ("iteration", _) => self.context.iteration.into(),
            _ => return (None, rest),
        };
        (Some(Cow::Owned(value)), rest)
    }

    pub(crate) fn find(self, path: &ValuePath) -> Result<Value, Cause> {
        let (root, rest) = self.root(path);
        root.and_then(|root| rest.find(&root).cloned()).ok_or_else(|| Cause::MissingVar(path.to_string()))
    }

    /// Counts a value that is about to be copied, since one that is set from itself can double in each pass.
    pub(super) fn admit(self, value: Value) -> Result<Value, Cause> {
        if self.context.setting.limits.is_some() {
            self.context.admit_bytes(crate::json::weight(&value))?;
        }
        match crate::json::depth(&value) > crate::json::MAX_DEPTH {
            true => Err(Cause::Limit(format!("a variable cannot be used: {}", crate::json::ParseError::TooDeep))),
            false => Ok(value),
        }
    }

    fn describe(self, message: &Message) -> Value {
        let content = message.text();
        let mut fields = json!({"role": message.role, "content": content});
        let parsed = || Output::read(&content, self.context.setting.unwrap_json).into_json();
        if let Some(value) = message.structured.clone().or_else(parsed) {
            fields["json"] = value;
        }
        fields
    }
}
