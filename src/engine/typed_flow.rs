//! One typed step at a time: a value goes in, and the parser's comes out.

use std::fmt::Debug;
use std::sync::Arc;

use super::Cause;
use crate::model::{Message, Model, Part, Reply, Request, Role, Usage};

/// What a [`Flow`] works on.
///
/// [`Flow`] has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct State<T> {
    /// Your own value.
    pub value: T,
    /// The history that is sent.
    pub messages: Vec<Message>,
    /// The tokens of the latest reply, unless your parser counts otherwise.
    pub usage: Usage,
}

impl<T> State<T> {
    /// A value with no history.
    pub fn new(value: T) -> Self {
        Self { value, messages: Vec::new(), usage: Usage::default() }
    }
}

/// A model, a prompt that is made from a value, and a parser that makes the next state from the reply.
///
/// ```
/// use promptmgr::engine::{Flow, State};
/// use promptmgr::model::ScriptedModel;
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::Cause> {
/// let double = Flow::new(ScriptedModel::new().say("42"))
///     .with_prompt(|number: &u32| vec![format!("Double {number}.").into()])
///     .with_parser(|mut state, reply| {
///         state.value = reply.message.parse().unwrap_or(state.value);
///         state
///     });
/// assert_eq!(double.invoke(State::new(21)).await?.value, 42);
/// # Ok(()) }
/// ```
#[must_use]
pub struct Flow<T> {
    model: Arc<dyn Model>,
    prompt: Arc<Prompt<T>>,
    parser: Arc<Parser<T>>,
}

type Prompt<T> = dyn Fn(&T) -> Vec<Part> + Send + Sync;
type Parser<T> = dyn Fn(State<T>, Reply) -> State<T> + Send + Sync;

impl<T: Debug> Flow<T> {
    /// A flow whose prompt is the value's `Debug` form, and whose parser appends the reply and stores its usage.
    pub fn new(model: impl Model + 'static) -> Self {
        let parser = |mut state: State<T>, reply: Reply| {
            state.usage = reply.message.origin.as_ref().map(|origin| origin.usage).unwrap_or_default();
            state.messages.push(reply.message);
            state
        };
        Self {
            model: Arc::new(model),
            prompt: Arc::new(|value| vec![format!("{value:?}").into()]),
            parser: Arc::new(parser),
        }
    }
}

impl<T> Flow<T> {
    /// Replaces the model.
    pub fn with_model(self, model: impl Model + 'static) -> Self {
        Self { model: Arc::new(model), ..self }
    }

    /// Replaces the prompt.
    pub fn with_prompt(self, prompt: impl Fn(&T) -> Vec<Part> + Send + Sync + 'static) -> Self {
        Self { prompt: Arc::new(prompt), ..self }
    }

    /// Replaces the parser.
    pub fn with_parser(self, parser: impl Fn(State<T>, Reply) -> State<T> + Send + Sync + 'static) -> Self {
        Self { parser: Arc::new(parser), ..self }
    }

    /// Appends the prompt as the user's message, sends the history, and gives what the parser makes of the reply.
    /// The parser does not run after an error, or on a reply that was cut off or refused.
    pub async fn invoke(&self, mut state: State<T>) -> Result<State<T>, Cause> {
        state.messages.push(Message::of_parts(Role::User, (self.prompt)(&state.value)));
        let reply = self.model.complete(&Request::new(state.messages.clone())).await?;
        match reply.stop {
            Some(stop) => Err(stop.into()),
            None => Ok((self.parser)(state, reply)),
        }
    }
}

impl<T> Clone for Flow<T> {
    fn clone(&self) -> Self {
        Self { model: Arc::clone(&self.model), prompt: Arc::clone(&self.prompt), parser: Arc::clone(&self.parser) }
    }
}
