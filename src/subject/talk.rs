//! A subject's prompt in a conversation that a person takes further than a case does.

use serde_json::Value;

use super::harness::ConversationStart;
use super::{SampleScope, Subject, SubjectKind, Transcript};
use crate::check::CaseValues;
use crate::dataset::Case;
use crate::engine::{Agent, Llm, Session, Vars};
use crate::error::Problem;
use crate::model::{Message, Role};
use crate::project::Opening;

/// All that happens before a person's first line.
pub(crate) struct Scene {
    pub(crate) session: Session,
    pub(crate) steps: Agent,
}

impl Subject {
    /// Where the prompt has the input in its own messages, the model answers those first, and the session's `input`
    /// is set.
    pub(crate) async fn scene_for(&self, input: Option<Value>) -> Result<Scene, Problem> {
        let prompt = self.prompt()?;
        let given_input = input.as_ref().unwrap_or(&Value::Null);
        if let SubjectKind::Flow(_, flow) = &self.kind {
            let text = prompt.text_for_flow(given_input).await?;
            return Ok(Scene { session: Session::empty(), steps: flow.file.for_chat(&text, input) });
        }
        let Opening { messages, input_follows } = prompt.opening(given_input).await?;
        let session = Session::create(Vars::default(), messages);
        if input_follows {
            return Ok(Scene { session, steps: Agent::new() });
        }
        let session = match input {
            Some(input) => session.with_var("input", input),
            None if prompt.source.function.is_some() => {
                return Err(Problem::new("the prompt is a function of an input").in_file(&prompt.source.path));
            }
            None => session,
        };
        Ok(Scene { session, steps: Agent::new().assistant(Llm::default()) })
    }

    /// The next answer after these turns, of which the user's first stands for the case's input.
    pub(crate) async fn answer_after(
        &self,
        case: &Case,
        mut turns: Vec<Message>,
        scope: &SampleScope,
    ) -> Result<Transcript, Problem> {
        if matches!(self.kind, SubjectKind::Flow(..)) {
            return self.answer_after_flows_scene(case, turns, scope).await;
        }
        let prompt = self.prompt()?;
        let Opening { mut messages, input_follows } = prompt.opening(&case.input()).await?;
        if let Some(position) = turns.iter().position(|turn| turn.role == Role::User) {
            let in_its_place = if input_follows { case.messages() } else { Vec::new() };
            let later_turns = turns.split_off(position + 1);
            turns.pop();
            messages.extend(turns.into_iter().chain(in_its_place));
            super::prompt::attach_files(&mut messages, case)?;
            turns = later_turns;
        }
        messages.extend(turns);
        self.harness.answer_messages(messages, self.known_prompt(), case, scope).await
    }

    async fn answer_after_flows_scene(
        &self,
        case: &Case,
        turns: Vec<Message>,
        scope: &SampleScope,
    ) -> Result<Transcript, Problem> {
        let Scene { session, steps } = self.scene_for(Some(case.input())).await?;
        let add_turns =
            move |scene| turns.iter().cloned().fold(scene, |session: Session, turn| session.add_message(turn));
        let agent = steps.transform(add_turns).assistant(Llm::default());
        let start = ConversationStart { agent, session, known_prompt: self.known_prompt() };
        self.harness.converse(start, case, scope, |session, _| self.harness.last_answer(session)).await
    }
}
