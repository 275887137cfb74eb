//! A conversation and its variables, as an immutable value.

use std::borrow::Cow;
use std::io::Write;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attrs, Cause, Typed, Vars};
use crate::model::{Message, Role, Usage};

const FORMAT: u32 = 1;

/// The messages so far, and variables. Every change gives a new session, which shares its history with the old.
///
/// `V` types the variables and `A` the messages' attributes. Both start as JSON maps.
///
/// ```
/// use promptmgr::engine::Session;
/// use promptmgr::model::{Message, Role};
///
/// let first = Session::empty().with_var("visits", 1);
/// let second = first.add_message(Message::new(Role::User, "Hi")).with_vars([("visits", 2)]);
/// assert_eq!((first.messages().len(), second.last_text().as_ref()), (0, "Hi"));
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Guest { visits: u32 }
///
/// let typed: Session<Guest> = second.typed()?;
/// let stored = serde_json::to_string(&typed.update(|guest| guest.visits += 1))?;
/// assert_eq!(serde_json::from_str::<Session>(&stored)?.get_var("visits").unwrap(), 3);
/// # Ok::<(), promptmgr::BoxError>(())
/// ```
pub struct Session<V = Vars, A = Attrs> {
    messages: rpds::VectorSync<Arc<Message>>,
    vars: Arc<V>,
    rest: Arc<Rest>,
    attrs: PhantomData<fn() -> A>,
}

#[derive(Clone, Debug, Default)]
struct Rest {
    /// The variables that `V` has no field for, which are kept for other steps.
    untyped: Vars,
    usage: Usage,
    warnings: Vec<String>,
    prints: bool,
}

impl Session {
    /// A session with no messages and no variables.
    pub fn empty() -> Self {
        Self::from_vars(Vars::default())
    }

    /// An empty session that prints each message to standard error as it is added.
    pub fn debug() -> Self {
        Self::empty().with_rest(|rest| rest.prints = true)
    }

    /// An empty session that prints if this one does.
    pub(super) fn blank(&self) -> Self {
        Self::empty().with_rest(|rest| rest.prints = self.rest.prints)
    }

    /// This session after a run, which may have paid for more than the messages that it kept.
    pub(super) fn after_run(&self, start: &Self, spent: Usage, warnings: Vec<String>) -> Self {
        self.with_rest(|rest| {
            rest.usage = start.rest.usage;
            rest.usage += spent;
            rest.warnings = [start.rest.warnings.clone(), warnings].concat();
        })
    }

    /// Its messages from `position` on.
    pub(super) fn since(&self, position: usize) -> impl Iterator<Item = &Arc<Message>> {
        (position..self.messages.len()).filter_map(|index| self.messages.get(index))
    }

    /// This session with messages that have been shown before, in another.
    pub(super) fn followed_by<'a>(&self, messages: impl IntoIterator<Item = &'a Arc<Message>>) -> Self {
        let mut session = self.clone();
        messages.into_iter().for_each(|message| session.messages.push_back_mut(Arc::clone(message)));
        session
    }

    /// The assistant's latest message, passing over those that only call tools.
    pub(crate) fn last_answer(&self) -> Option<&Message> {
        self.messages_by_role(Role::Assistant)
            .rfind(|message| message.tool_calls.is_empty() || !message.text().trim().is_empty())
    }

    pub(super) fn without_last(&self) -> Self {
        Self { messages: self.messages.drop_last().unwrap_or_default(), ..self.clone() }
    }

    pub(super) fn with_last_changed(&self, change: impl FnOnce(&mut Message)) -> Self {
        let Some(mut last) = self.last_message().cloned() else { return self.clone() };
        change(&mut last);
        self.without_last().followed_by([&Arc::new(last)])
    }

    pub(super) fn replace_vars(&self, vars: Vars) -> Self {
        Self { vars: vars.into(), ..self.clone() }
    }
}

impl<V> Session<V> {
    /// A session with these variables and no messages.
    pub fn from_vars(vars: V) -> Self {
        Self::create(vars, [])
    }

    /// A session with these variables and messages.
    pub fn create(vars: V, messages: impl IntoIterator<Item = Message>) -> Self {
        let messages = messages.into_iter().map(Arc::new).collect();
        Self { messages, vars: vars.into(), rest: Arc::default(), attrs: PhantomData }
    }
}

impl<A> Session<Vars, A> {
    /// The variable of this name. `unwrap_or` gives it a default.
    pub fn get_var(&self, name: &str) -> Option<&Value> {
        self.vars.get(name)
    }

    /// This session with a variable set.
    #[must_use]
    pub fn with_var(&self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { vars: self.vars.with(name, value).into(), ..self.clone() }
    }

    /// This session with several variables set. Each replaces the old one of its name as a whole.
    #[must_use]
    pub fn with_vars<K: Into<String>, T: Into<Value>>(&self, vars: impl IntoIterator<Item = (K, T)>) -> Self {
        vars.into_iter().fold(self.clone(), |session, (name, value)| session.with_var(name, value))
    }
}

impl<V, A> Session<V, A> {
    /// The variables.
    pub fn vars(&self) -> &V {
        &self.vars
    }

    /// This session with a changed copy of its variables.
    #[must_use]
    pub fn update(&self, change: impl FnOnce(&mut V)) -> Self
    where
        V: Clone,
    {
        let mut session = self.clone();
        change(Arc::make_mut(&mut session.vars));
        session
    }

    /// This session with one more message.
    #[must_use]
    pub fn add_message(&self, message: Message) -> Self {
        if self.rest.prints {
            let calls = message.tool_calls.iter().map(|call| format!("{}({})", call.name, call.arguments));
            let said = [message.text().into_owned()].into_iter().chain(calls).collect::<Vec<_>>().join(" ");
            // A closed stream is no reason to stop an agent.
            let _ = writeln!(std::io::stderr(), "[{}] {}", message.role.name(), said.trim());
        }
        Self { messages: self.messages.push_back(Arc::new(message)), ..self.clone() }
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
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

    /// The text of the newest message, which is empty where there is none.
    pub fn last_text(&self) -> Cow<'_, str> {
        self.last_message().map(Message::text).unwrap_or_default()
    }

    /// The latest structured reply, read into a type.
    pub fn structured<T: DeserializeOwned>(&self) -> Result<T, Cause> {
        let latest = self.messages().rev().find_map(|message| message.structured.as_ref());
        Ok(T::deserialize(latest.ok_or_else(|| Cause::Type("there is no structured reply".to_owned()))?)?)
    }

    /// The tokens of the runs that led to it, rejected and discarded replies included.
    pub fn usage(&self) -> Usage {
        self.rest.usage
    }

    /// What those runs warned of, such as a loop that reached its bound.
    pub fn warnings(&self) -> &[String] {
        &self.rest.warnings
    }

    fn with_rest(&self, change: impl FnOnce(&mut Rest)) -> Self {
        let mut session = self.clone();
        change(Arc::make_mut(&mut session.rest));
        session
    }
}

impl<V: Typed, A: Typed> Session<V, A> {
    /// This session with one more message, which has these attributes.
    pub fn add_message_with(&self, message: Message, attrs: &A) -> Result<Self, Cause> {
        Ok(self.add_message(Message { attrs: Some(serde_json::to_value(attrs)?), ..message }))
    }

    /// A message's attributes, where it has them.
    pub fn attrs(&self, message: &Message) -> Option<A> {
        A::deserialize(message.attrs.as_ref()?).ok()
    }

    /// This session with other types, unless a variable or a message's attributes do not fit them.
    /// Variables that `W` has no field for are kept aside, and come back with a later conversion.
    pub fn typed<W: Typed, B: Typed>(&self) -> Result<Session<W, B>, Cause> {
        for attrs in self.messages().filter_map(|message| message.attrs.as_ref()) {
            B::deserialize(attrs)?;
        }
        self.cast()
    }

    /// The conversion between the engine and a closure, whose cost does not grow with the history.
    pub(super) fn cast<W: Typed, B>(&self) -> Result<Session<W, B>, Cause> {
        let (vars, untyped) = self.rest.untyped.overwritten_by(&Vars::of(self.vars())?).split::<W>()?;
        let rest = Arc::new(Rest { untyped, ..Rest::clone(&self.rest) });
        Ok(Session { messages: self.messages.clone(), vars: vars.into(), rest, attrs: PhantomData })
    }
}

impl<V, A> Clone for Session<V, A> {
    fn clone(&self) -> Self {
        let Self { messages, vars, rest, attrs } = self;
        Self { messages: messages.clone(), vars: Arc::clone(vars), rest: Arc::clone(rest), attrs: *attrs }
    }
}

impl<V: Default, A> Default for Session<V, A> {
    fn default() -> Self {
        Self { messages: Default::default(), vars: Arc::default(), rest: Arc::default(), attrs: PhantomData }
    }
}

impl<V: std::fmt::Debug, A> std::fmt::Debug for Session<V, A> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let messages: Vec<_> = self.messages().map(|message| (message.role, message.text())).collect();
        out.debug_struct("Session").field("vars", &self.vars).field("messages", &messages).finish()
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    vars: Vars,
    messages: Vec<Arc<Message>>,
    #[serde(default)]
    usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl<V: Typed, A: Typed> Serialize for Session<V, A> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let session: Session = self.cast().map_err(serde::ser::Error::custom)?;
        let (vars, messages) = (session.vars().clone(), session.since(0).cloned().collect());
        Stored { format: FORMAT, vars, messages, usage: self.usage(), warnings: self.warnings().to_vec() }
            .serialize(out)
    }
}

impl<'de, V: Typed, A: Typed> Deserialize<'de> for Session<V, A> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Stored { format, vars, messages, usage, warnings } = Stored::deserialize(from)?;
        if format > FORMAT {
            return Err(serde::de::Error::custom("this session has a newer format; upgrade promptmgr"));
        }
        let session = Session::from_vars(vars).followed_by(&messages);
        session.after_run(&Session::empty(), usage, warnings).typed().map_err(serde::de::Error::custom)
    }
}
