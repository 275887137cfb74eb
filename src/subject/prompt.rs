//! A prompt under test: its source, and the messages that it becomes for a case.

use crate::check::{CaseValues, Template};
use crate::dataset::Case;
use crate::engine::Agent;
use crate::engine::source::verbatim;
use crate::error::Problem;
use crate::model::Role;
use crate::project::{Prompt, Suite};

#[derive(Clone)]
pub(crate) struct SubjectPrompt {
    /// The file as it is written, whose lines `blame` and `coverage` speak of.
    pub(crate) source: Prompt,
    /// Where the suite puts each case's values into the prompt.
    template: Option<Template>,
    /// What goes before the prompt, where the suite asks for a decision trace.
    trace_instructions: Option<&'static str>,
}

/// A message that is sent exactly as it is.
pub(crate) struct RenderedMessage {
    pub(crate) role: Role,
    pub(crate) text: String,
}

impl SubjectPrompt {
    pub(super) fn of(suite: &Suite) -> Result<Self, Problem> {
        Ok(Self {
            source: suite.prompt()?.clone(),
            template: suite.template()?,
            trace_instructions: suite.config.trace.and_then(|stage| stage.instructions(&[])),
        })
    }

    /// The messages that open a case's exchange.
    pub(crate) fn render(&self, case: &Case) -> Result<Vec<RenderedMessage>, Problem> {
        Ok(vec![
            RenderedMessage { role: Role::System, text: self.system_text(case)? },
            RenderedMessage { role: Role::User, text: case.input.clone() },
        ])
    }

    /// The system message, with the case's values in it where the suite asks for that.
    pub(super) fn system_text(&self, case: &dyn CaseValues) -> Result<String, Problem> {
        let Some(template) = &self.template else { return Ok(self.unfilled_system_text()) };
        match template.fill(case) {
            Ok(filled) => Ok(self.after_instructions(&filled)),
            Err(path) => Err(Problem::new(format!("the prompt uses `{path}`, which the input lacks"))),
        }
    }

    /// The system message without any case's values. Reports leave it out of their samples, to hold it only once.
    pub(crate) fn unfilled_system_text(&self) -> String {
        self.after_instructions(&self.source.text)
    }

    fn after_instructions(&self, text: &str) -> String {
        match &self.trace_instructions {
            Some(instructions) => format!("{instructions}\n\n{text}"),
            None => text.to_owned(),
        }
    }
}

impl RenderedMessage {
    /// The agent with one more step, which says this.
    pub(super) fn said_by(self, agent: Agent) -> Agent {
        match self.role {
            Role::User => agent.user(verbatim(self.text)),
            Role::Assistant => agent.assistant(verbatim(self.text)),
            _ => agent.system(verbatim(self.text)),
        }
    }
}
