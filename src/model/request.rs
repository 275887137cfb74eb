//! What a model is asked, and what it replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::batch::Ticket;
use super::cache_marks::CacheMarks;
use super::{Message, Notices, Role, Usage};
use crate::text::estimated_tokens;

/// A tool as the model is told of it.
///
/// [`Request`] has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that the model calls it by.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// Whether the provider should enforce the schema, where it is able to.
    pub strict: bool,
}

impl ToolSpec {
    /// A strict tool.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), input_schema, strict: true }
    }
}

/// Whether the model has to call a tool.
///
/// [`Request`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It must call one before it answers.
    Required,
    /// It must not call any.
    None,
}

/// A conversation so far, and how the next turn is wanted.
///
/// ```
/// use promptmgr::model::{Message, Request, Role, ToolChoice, ToolSpec};
///
/// let mut request = Request::new([Message::new(Role::User, "What time is it?")]);
/// request.tools = [ToolSpec::new("clock", "Gives the time.", serde_json::json!({"type": "object"}))].into();
/// request.tool_choice = ToolChoice::Required;
/// request.sampling.max_tokens = Some(500);
/// assert!(!request.is_streamed());
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The turns, oldest first.
    pub messages: Vec<Arc<Message>>,
    /// The tools on offer.
    pub tools: Arc<[ToolSpec]>,
    /// Whether one has to be called.
    pub tool_choice: ToolChoice,
    /// Whether one turn may hold several calls. Unset leaves it to the provider.
    pub parallel_tool_calls: Option<bool>,
    /// The JSON Schema that the answer should fit.
    pub output_schema: Option<Arc<Value>>,
    /// Merged into the body as the API has it. A `null` removes a top-level key.
    pub params: Arc<Map<String, Value>>,
    /// Sent under each API's own names. `params` win over them.
    pub sampling: Sampling,
    pub(crate) listener: Option<Listener>,
    /// Which of several parallel sources asks, so that a recording gives each its own replies.
    pub(crate) branch: Vec<usize>,
    /// It asks for a vector for each message, and not for the next turn.
    pub(crate) embeds: bool,
    /// Where the model says how it had to change the request.
    pub(crate) notices: Notices,
    pub(crate) cache_marks: CacheMarks,
    /// Present where it is to go in a batch.
    pub(crate) ticket: Option<Ticket>,
}

/// How a model picks its tokens. What is unset is not sent, since current models refuse most of these.
///
/// [`Request`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sampling {
    /// Higher is more varied.
    pub temperature: Option<f64>,
    /// The longest reply, reasoning included.
    pub max_tokens: Option<u32>,
    /// The share of likely tokens to choose from.
    pub top_p: Option<f64>,
    /// The number of likely tokens to choose from. OpenAI has no such option.
    pub top_k: Option<u32>,
}

impl Sampling {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Takes out the parameters that would win over those of these that are set.
    pub(crate) fn remove_from(self, params: &mut Map<String, Value>) {
        let spellings = [
            ["temperature", "max_tokens", "top_p", "top_k"],
            ["temperature", "max_completion_tokens", "top_p", "top_k"],
            ["temperature", "max_output_tokens", "top_p", "top_k"],
            ["temperature", "maxOutputTokens", "topP", "topK"],
        ];
        for (name, _) in spellings.into_iter().flat_map(|names| self.named(names)) {
            params.shift_remove(&name);
            if let Some(Value::Object(config)) = params.get_mut("generationConfig") {
                config.shift_remove(&name);
            }
        }
    }

    /// Those that are set, under these names, in the order of the fields.
    pub(super) fn named(self, names: [&str; 4]) -> Map<String, Value> {
        let values: [Value; 4] =
            [self.temperature.into(), self.max_tokens.into(), self.top_p.into(), self.top_k.into()];
        names.into_iter().map(str::to_owned).zip(values).filter(|(_, value)| !value.is_null()).collect()
    }
}

/// Takes a reply's text as it arrives.
#[derive(Clone)]
pub(crate) struct Listener {
    take: Arc<dyn Fn(&str) + Send + Sync>,
    has_heard: Arc<AtomicBool>,
}

impl Listener {
    pub(crate) fn new(take: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { take: Arc::new(take), has_heard: Arc::default() }
    }
}

impl std::fmt::Debug for Listener {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Listener")
    }
}

impl Request {
    /// A request for the turn after these messages.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: messages.into_iter().map(Arc::new).collect(), ..Self::default() }
    }

    /// Whether the caller wants the reply's text as it arrives.
    pub fn is_streamed(&self) -> bool {
        self.listener.is_some()
    }

    /// Passes more of the reply's text to the caller. A model that never does gives all of it at the end.
    pub fn emit(&self, text: &str) {
        if let Some(listener) = self.listener.as_ref().filter(|_| !text.is_empty()) {
            listener.has_heard.store(true, Ordering::Relaxed);
            (listener.take)(text);
        }
    }

    pub(crate) fn has_emitted(&self) -> bool {
        self.listener.as_ref().is_some_and(|listener| listener.has_heard.load(Ordering::Relaxed))
    }

    /// About how many tokens its text and its tools take.
    pub(super) fn estimated_tokens(&self) -> u64 {
        let of_messages: u64 = self.messages.iter().map(|message| estimated_tokens(&message.text())).sum();
        of_messages + estimated_tokens(&serde_json::json!(self.tools).to_string())
    }

    /// The system messages as one text, for APIs that keep them apart from the turns.
    pub(super) fn instructions(&self) -> Option<String> {
        let system = self.messages.iter().filter(|message| message.role == Role::System);
        let texts: Vec<_> = system.map(|message| message.text()).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// Every message but the system ones.
    pub(super) fn turns(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().map(Arc::as_ref).filter(|message| message.role != Role::System)
    }
}

/// Why a reply is no answer.
///
/// [`Reply`] has an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Stop {
    /// It reached a limit on tokens.
    #[error("the reply was cut off ({0})")]
    CutOff(String),
    /// The model or a filter declined.
    #[error("the model refused ({0})")]
    Refused(String),
    /// It is empty or unreadable, or ended for a reason that is not known to be good.
    #[error("the reply is no answer ({0})")]
    NoAnswer(String),
}

/// A model's turn.
///
/// ```
/// use promptmgr::engine::{Agent, Cause, Llm};
/// use promptmgr::model::{Message, Reply, Role, ScriptedModel, Stop};
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let mut reply = Reply::from(Message::new(Role::Assistant, "The answer is"));
/// reply.stop = Some(Stop::CutOff("length".to_owned()));
/// let agent = Agent::new().assistant(Llm::new(ScriptedModel::new().reply(Ok(reply))));
/// assert!(matches!(agent.run().await.unwrap_err().cause, Cause::Stopped(Stop::CutOff(_))));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said or asked for, as far as it got.
    pub message: Message,
    /// Set where the turn must be neither graded nor acted on.
    pub stop: Option<Stop>,
    pub(crate) journey: Journey,
}

/// How a reply came, as far as that bears on its latency and its cost. None of it is stored with the reply.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Journey {
    /// How long its request waited for its turn, which says nothing about the model or the prompt.
    pub(crate) held_back: Duration,
    pub(crate) is_batched: bool,
}

impl Reply {
    pub(super) fn after_waiting(mut self, held_back: Duration) -> Self {
        self.journey.held_back += held_back;
        self
    }

    pub(crate) fn usage(&self) -> Usage {
        self.message.origin.as_ref().map(|origin| origin.usage).unwrap_or_default()
    }
}

impl From<Message> for Reply {
    fn from(message: Message) -> Self {
        Self { message, stop: None, journey: Journey::default() }
    }
}
