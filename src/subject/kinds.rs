//! The kinds of subject. Whatever draws, grades or gates a sample treats them all alike.

use std::sync::Arc;

use super::harness::ConversationStart;
use super::{App, Harness, SampleScope, SubjectPrompt, Transcript};
use crate::check::{CaseValues, Output};
use crate::dataset::Case;
use crate::engine::{Agent, Cause, Context, Session};
use crate::error::Problem;
use crate::model::store::Account;
use crate::project::{Suite, SuiteFlow, lacks_a_prompt};

/// What is under test, with all that it needs to answer a case.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) kind: SubjectKind,
    pub(crate) harness: Harness,
}

#[derive(Clone)]
pub(crate) enum SubjectKind {
    /// One exchange: the prompt's messages, and the model's answer to them.
    Prompt(SubjectPrompt),
    /// The conversation that a flow file makes of the prompt and the input.
    Flow(SubjectPrompt, Arc<SuiteFlow>),
    /// A library user's agent, which gets the prompt and the input as variables.
    Agent(SubjectPrompt, Agent),
    /// The user's own program, which gets the input and makes its own calls.
    App(Arc<App>),
}

impl SubjectKind {
    /// An agent of the caller's takes the place of the suite's flow.
    pub(crate) fn of(suite: &Suite, agent: Option<&Agent>) -> Result<Self, Problem> {
        let prompt = SubjectPrompt::of(suite)?;
        Ok(match (agent, &suite.flow) {
            (Some(agent), _) => Self::Agent(prompt, agent.clone()),
            (None, Some(flow)) => Self::Flow(prompt, Arc::clone(flow)),
            (None, None) => Self::Prompt(prompt),
        })
    }
}

impl Subject {
    /// Answers one case. An error means that no other case could be answered either.
    pub(crate) async fn answer(&self, case: &Case, scope: &SampleScope) -> Result<Transcript, Problem> {
        let mut session = Session::empty();
        let agent = match &self.kind {
            SubjectKind::Prompt(prompt) => {
                return match prompt.render(case).await {
                    Ok(messages) => self.harness.answer_messages(messages, self.known_prompt(), case, scope).await,
                    Err(problem) => prompt.unanswered(problem),
                };
            }
            SubjectKind::Flow(prompt, flow) => match prompt.text_for_flow(&case.input()).await {
                Ok(text) => flow.file.for_case(&text, Some(case.input())),
                Err(problem) => return prompt.unanswered(problem),
            },
            SubjectKind::Agent(prompt, agent) => {
                let text = prompt.text_for_agent(&case.input()).await?;
                session = session.with_vars([("input", case.input()), ("prompt", text.into())]);
                agent.clone()
            }
            SubjectKind::App(app) => return app.answer(case, scope, &self.harness).await,
        };
        let opening = ConversationStart { agent, session, known_prompt: self.known_prompt() };
        self.harness.converse(opening, case, scope, |session, context| self.output(session, context)).await
    }

    /// What is checked: the value at the flow's `output`, else the assistant's last answer.
    pub(crate) fn output(&self, session: &Session, context: &Context) -> Result<Output, Cause> {
        if let SubjectKind::Flow(_, flow) = &self.kind
            && let Some(value) = flow.file.output(session, context)
        {
            return value.map(Output::of);
        }
        self.harness.last_answer(session)
    }

    /// The error is for a command that works on a prompt's text, and was given an app.
    pub(crate) fn prompt(&self) -> Result<&SubjectPrompt, Problem> {
        match &self.kind {
            SubjectKind::Prompt(prompt) | SubjectKind::Flow(prompt, _) | SubjectKind::Agent(prompt, _) => Ok(prompt),
            SubjectKind::App(app) => Err(lacks_a_prompt(app.suite_id())),
        }
    }

    pub(crate) fn app(&self) -> Option<&App> {
        match &self.kind {
            SubjectKind::App(app) => Some(app),
            SubjectKind::Prompt(_) | SubjectKind::Flow(..) | SubjectKind::Agent(..) => None,
        }
    }

    /// What the calls that belong to no sample have taken since this was last called.
    pub(crate) fn settle_start_ups(&self) -> Account {
        self.app().map(App::settle_start_ups).unwrap_or_default()
    }

    /// The system message that its samples leave out, since their report holds it once.
    pub(crate) fn known_prompt(&self) -> String {
        self.prompt().map(SubjectPrompt::unfilled_system_text).unwrap_or_default()
    }

    /// The library user's agent, if that is what is under test.
    pub(crate) fn own_agent(&self) -> Option<&Agent> {
        match &self.kind {
            SubjectKind::Agent(_, agent) => Some(agent),
            SubjectKind::Prompt(_) | SubjectKind::Flow(..) | SubjectKind::App(_) => None,
        }
    }

    /// Whether a sample can take more than one call to a model.
    pub(crate) fn may_take_several_turns(&self) -> bool {
        match &self.kind {
            SubjectKind::Prompt(_) => self.harness.tools.is_some(),
            SubjectKind::Flow(..) | SubjectKind::Agent(..) | SubjectKind::App(_) => true,
        }
    }

    /// Ends its processes, and waits until they are gone. A later sample starts them again.
    pub(crate) async fn shut_down(&self) {
        if let Some(tools) = &self.harness.tools {
            tools.shut_down().await;
        }
        if let Some(app) = self.app() {
            app.shut_down().await;
        }
        if let Ok(prompt) = self.prompt() {
            prompt.shut_down().await;
        }
    }
}
