//! A model as a source of messages, in the assistant's role or in another.

use futures_util::Stream;

use super::source::{Wanted, verbatim};
use super::{Agent, AgentError, Context, Event, Llm, Session, Source, Typed};
use crate::model::{Message, Role};

impl Llm {
    /// The assistant's next answer as it arrives. [`Agent::stream`] has an example.
    pub fn stream<V: Typed, A: Typed>(
        &self,
        session: Session<V, A>,
    ) -> impl Stream<Item = Result<Event<V, A>, AgentError>> + Send + Unpin + use<V, A> {
        Agent::typed().assistant(self.clone()).stream(session)
    }

    /// Speaks in another role than the assistant's, without leaving its own turns in the conversation.
    async fn stand_in(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let turned = |message: &Message| {
            let role = if message.role == Role::User { Role::Assistant } else { Role::User };
            Message::new(role, message.text())
        };
        let is_spoken =
            |message: &&Message| matches!(message.role, Role::User | Role::Assistant) && !message.text().is_empty();
        let mut seen = session.clone();
        if wanted.role == Role::User {
            let mut turns: Vec<Message> = session.messages().filter(is_spoken).map(turned).collect();
            turns.extend(wanted.question.iter().map(|question| Message::new(Role::User, question)));
            // Some APIs insist that the user speaks first.
            if turns.first().is_none_or(|first| first.role == Role::Assistant) {
                turns.insert(0, Message::new(Role::User, "Start the conversation."));
            }
            seen = Session::create(session.vars().clone(), turns);
        }
        let mut speaker =
            Self { shuns_suite_tools: true, shuns_suite_schema: true, nudge: Some("Go on."), ..self.clone() };
        // They are expanded from the conversation as it is, and not as the speaker sees it.
        let instructions = self.instructions.as_ref().map(|words| words.text(&session, context)).transpose()?;
        speaker.instructions =
            instructions.or_else(|| (wanted.role == Role::User).then(|| DEFAULT_USER.to_owned())).map(verbatim);
        let rejected =
            wanted.rejected.as_ref().map(|(said, why)| (Message::new(Role::Assistant, said.text()), why.clone()));
        let answered = speaker.answer(seen, rejected.as_ref(), &context.aside()).await;
        let answered = answered.map_err(|error| AgentError::new(error.cause, session.clone()))?;
        let origin = answered.last_message().and_then(|message| message.origin.clone());
        Ok(context.append(&session, Message { origin, ..Message::new(wanted.role, answered.last_text()) }))
    }
}

const DEFAULT_USER: &str = "You are a person who is talking to an assistant. Write only your next message to it.";

#[async_trait::async_trait]
impl Source for Llm {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        match wanted.role {
            Role::Assistant => self.answer(session, wanted.rejected.as_ref(), context).await,
            _ => self.stand_in(session, wanted, context).await,
        }
    }
}
