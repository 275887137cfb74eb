//! A prompt under test: its source, and the messages that it becomes for a case.

use std::sync::Arc;

use serde_json::Value;

use crate::check::CaseValues;
use crate::dataset::Case;
use crate::error::Problem;
use crate::model::{Message, Part, Role};
use crate::project::{Opening, Prompt, PromptRenderer, Suite};
use crate::text::estimated_tokens;

#[derive(Clone)]
pub(crate) struct SubjectPrompt {
    /// The file as it is written, whose lines `blame` and `coverage` speak of.
    pub(crate) source: Prompt,
    renderer: Arc<PromptRenderer>,
    /// What goes before the prompt, where the suite asks for a decision trace.
    trace_instructions: Option<&'static str>,
}

impl SubjectPrompt {
    pub(super) fn of(suite: &Suite) -> Result<Self, Problem> {
        let source = suite.prompt()?.clone();
        Ok(Self {
            renderer: PromptRenderer::new(&source, suite.interpolates())?.into(),
            source,
            trace_instructions: suite.config.trace.and_then(|stage| stage.instructions(&[])),
        })
    }

    /// What the prompt itself sends for this input.
    pub(crate) async fn opening(&self, input: &Value) -> Result<Opening, Problem> {
        let opening = self.renderer.render(input).await.map_err(|fault| fault.problem)?;
        Ok(self.with_instructions(opening))
    }

    /// All the messages that the model is to answer for a case.
    pub(super) async fn render(&self, case: &Case) -> Result<Vec<Message>, Problem> {
        let mut messages = followed_by_input(self.opening(&case.input()).await?, case);
        attach_files(&mut messages, case)?;
        Ok(messages)
    }

    /// An estimate of the tokens in those messages, without their files. No code is run for it.
    pub(crate) fn estimated_tokens(&self, case: &Case) -> Result<u64, Problem> {
        if let Some(function) = &self.source.function {
            return Ok(function.mean_tokens);
        }
        let opening = self.renderer.render_written(&case.input()).map_err(|fault| fault.problem)?;
        let messages = followed_by_input(self.with_instructions(opening), case);
        Ok(messages.iter().map(|message| estimated_tokens(&message.text())).sum())
    }

    /// The prompt as one text, for an agent to send.
    pub(super) async fn text_for_agent(&self, input: &Value) -> Result<String, Problem> {
        match self.opening(input).await?.messages.as_slice() {
            [only] if !self.source.form.format.is_list() => Ok(only.text().into()),
            _ => {
                let problem = Problem::new("the prompt makes several messages, and a flow or agent takes one text");
                Err(problem.in_file(&self.source.path).hint("name a text in `promptPath`"))
            }
        }
    }

    /// The same for a flow, which expands `${…}` in it. What a template or a function put there is not read again.
    pub(crate) async fn text_for_flow(&self, input: &Value) -> Result<String, Problem> {
        let text = self.text_for_agent(input).await?;
        Ok(if self.source.is_expanded_by_flows() { text } else { text.replace("${", "$${") })
    }

    /// The system message without any case's values. Reports leave it out of their samples, to hold it only once.
    pub(crate) fn unfilled_system_text(&self) -> String {
        match &self.trace_instructions {
            Some(instructions) => format!("{instructions}\n\n{}", self.source.text),
            None => self.source.text.clone(),
        }
    }

    /// Ends the worker of a prompt that is a function. A later sample starts it again.
    pub(super) async fn shut_down(&self) {
        if let Some(function) = &self.source.function {
            function.code.shut_down().await;
        }
    }

    fn with_instructions(&self, mut opening: Opening) -> Opening {
        let Some(instructions) = self.trace_instructions else { return opening };
        match opening.messages.first_mut() {
            Some(first) if first.role == Role::System => {
                first.parts = vec![Part::Text(format!("{instructions}\n\n{}", first.text()))];
            }
            _ => opening.messages.insert(0, Message::new(Role::System, instructions)),
        }
        opening
    }
}

/// Puts the case's attachments in the user's last message. Earlier ones are examples, or turns that are over.
pub(super) fn attach_files(messages: &mut [Message], case: &Case) -> Result<(), Problem> {
    if let Some(question) = messages.iter_mut().rfind(|message| message.role == Role::User) {
        for attachment in case.attachments() {
            question.parts.push(attachment.read()?);
        }
    }
    Ok(())
}

fn followed_by_input(Opening { mut messages, input_follows }: Opening, case: &Case) -> Vec<Message> {
    if input_follows {
        messages.extend(case.messages());
    }
    messages
}
