//! One exchange: messages that are given, and the model's answer to them.

use super::harness::ConversationStart;
use super::{Harness, SampleScope, SubjectPrompt, Transcript};
use crate::check::{Finding, FindingKind};
use crate::dataset::Case;
use crate::engine::{Agent, Llm, Session, Vars};
use crate::error::Problem;
use crate::model::{Bill, Message, Role};
use crate::report::{Outcome, Sample, StoredMessage};

impl Harness {
    /// `known_prompt` is the system message that the transcript leaves out.
    pub(super) async fn answer_messages(
        &self,
        messages: Vec<Message>,
        known_prompt: String,
        case: &Case,
        scope: &SampleScope,
    ) -> Result<Transcript, Problem> {
        // A system message and a question need no mark, since nobody could take them for the model's.
        let is_plain = messages.iter().map(|message| message.role).eq([Role::System, Role::User]);
        let store = if is_plain { StoredMessage::new } else { StoredMessage::scripted };
        let given: Vec<_> = messages.iter().map(|message| store(message, &known_prompt)).collect();
        let given_count = given.len();

        let session = Session::create(Vars::default(), messages);
        let start = ConversationStart { agent: Agent::new().assistant(Llm::default()), session, known_prompt };
        let read_output = |session: &Session, _: &_| {
            // An answer among the given messages must not be taken for the model's.
            self.last_answer(&Session::create(Vars::default(), session.messages().skip(given_count).cloned()))
        };
        let mut transcript = self.converse(start, case, scope, read_output).await?;
        transcript.sample.messages.splice(0..0, given);
        Ok(transcript)
    }
}

impl SubjectPrompt {
    /// What comes of a case that the prompt could not be made for, so that no model was asked.
    ///
    /// A suite's own cases were checked before the run. But a gate also asks the other side's cases, which may lack a
    /// name, and a function may fail only now and then. Neither is a reason to stop.
    pub(super) fn unanswered(&self, problem: Problem) -> Result<Transcript, Problem> {
        if self.source.form.is_plain() {
            return Err(problem);
        }
        let findings = vec![Finding::new(FindingKind::Error, problem.headline())];
        let sample = Sample { findings, ..Sample::new(Outcome::Error) };
        Ok(Transcript { sample, output: None, paid: Bill::default() })
    }
}
