//! Draws one sample: a case goes through the engine, and its answer through the checks.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::check::{Finding, FindingKind, Grade, Output};
use crate::engine::{Agent, AgentError, Cause, Literal, Llm, OnToolError, Session};
use crate::error::Problem;
use crate::model::store::{Draw, Replies, Side};
use crate::model::{ModelError, Pace, Stop};
use crate::project::{Case, CaseKey, Project, Suite, Target};
use crate::report::{Graded, Outcome, Said, Sample};
use crate::tool::{CaseContext, ToolModule};

/// One suite, with one version of its prompt, at one model.
#[derive(Clone)]
pub(crate) struct Sampler {
    pub(crate) suite: Suite,
    pub(crate) target: Target,
    pub(crate) side: Side,
    pub(super) tools: Option<Arc<ToolModule>>,
    pub(crate) replies: Replies,
    pub(crate) pace: Arc<Pace>,
    output_schema: Option<Arc<Value>>,
    max_tool_calls: usize,
    on_tool_error: OnToolError,
}

impl Sampler {
    pub(super) fn new(
        project: &Project,
        suite: Suite,
        target: Target,
        tools: Option<Arc<ToolModule>>,
        replies: Replies,
        pace: Arc<Pace>,
        side: Side,
    ) -> Self {
        let runner = &project.config.tool_runner;
        let schema = suite.grader.schema.as_ref().filter(|_| suite.config.structured_output);
        Self {
            output_schema: schema.map(|schema| schema.source.clone().into()),
            max_tool_calls: runner.max_tool_calls_per_case.unwrap_or(8),
            on_tool_error: runner.on_error.unwrap_or(OnToolError::Fail),
            suite,
            target,
            side,
            tools,
            replies,
            pace,
        }
    }

    /// Runs a case for the `number`th time, from 0. An error means that no case can run.
    pub(super) async fn draw(&self, case: Case, number: u32) -> Result<Graded, Problem> {
        let (key, prompt, began) = (case.key(), &self.suite.prompt.text, Instant::now());
        let agent = Agent::new()
            .system(Literal::new(prompt))
            .user(Literal::new(&case.input))
            .assistant(self.llm(&case, key, number));
        let (session, failure) = match agent.execute(Session::empty()).await {
            Ok(session) => (session, None),
            Err(AgentError { cause, session }) => {
                let failure = self.explain(cause, &session)?;
                (session, Some(failure))
            }
        };
        let latency_ms = began.elapsed().as_millis() as u64;
        let (outcome, output, grade) = match failure {
            None => self.grade(&session, &case.expected),
            Some(finding) => {
                let outcome = if finding.kind == FindingKind::Outage { Outcome::NoEvidence } else { Outcome::Error };
                (outcome, Value::Null, Grade { findings: vec![finding], ..Grade::default() })
            }
        };
        let sample = Sample {
            outcome,
            findings: grade.findings,
            latency_ms,
            usage: session.usage(),
            model_version: session.messages().rev().find_map(|message| message.origin.as_ref()?.model.clone()),
            messages: session.messages().map(|message| Said::new(message, prompt)).collect(),
        };
        let (input_hash, expected_hash) = (case.input_hash(), case.expected_hash());
        let Case { id, line, expected, tags, known_failure, .. } = case;
        let (schema_valid, assertions) = (grade.schema_valid, grade.assertions);
        Ok(Graded {
            key,
            input_hash,
            expected_hash,
            id,
            line,
            expected,
            tags,
            known_failure,
            output,
            schema_valid,
            assertions,
            sample,
        })
    }

    fn llm(&self, case: &Case, key: CaseKey, number: u32) -> Llm {
        let Target { provider, identity, params, settings } = &self.target;
        let model = self.replies.for_draw(identity, Draw { case: case.id.clone(), side: self.side, sample: number });
        let mut llm = Llm::new(model)
            .params(Arc::clone(params))
            .tool_choice(settings.tool_choice)
            .max_tool_calls(self.max_tool_calls)
            .on_tool_error(self.on_tool_error);
        if let Some(allowed) = settings.parallel_tool_calls {
            llm = llm.parallel_tool_calls(allowed);
        }
        if let Some(schema) = &self.output_schema {
            llm = llm.output_schema(Arc::clone(schema));
        }
        if let Some(tools) = &self.tools {
            llm = llm.tools(Arc::new(tools.for_case(CaseContext {
                suite_id: self.suite.config.id.clone(),
                hashed_case_id: key.into(),
                raw_case_id: case.id.clone(),
                provider: provider.clone(),
                model: identity.model.clone(),
            })));
        }
        llm
    }

    fn grade(&self, session: &Session, expected: &Value) -> (Outcome, Value, Grade) {
        let reply = session.last_message().map(|message| message.text()).unwrap_or_default();
        let output = Output::read(&reply, self.suite.config.unwrap_json);
        match self.suite.grader.grade(&output, expected) {
            Ok(grade) => (if grade.findings.is_empty() { Outcome::Pass } else { Outcome::Fail }, output.value, grade),
            Err(cause) => {
                let findings = vec![Finding::new(FindingKind::Error, cause)];
                (Outcome::Error, output.value, Grade { findings, ..Grade::default() })
            }
        }
    }

    /// Why this sample has no answer, or as an error, why no other would have one either.
    fn explain(&self, cause: Cause, session: &Session) -> Result<Finding, Problem> {
        let (message, provider) = (cause.to_string(), &self.target.provider);
        let fatal = |hint: String| Err(Problem::new(&message).hint(hint));
        let kind = match &cause {
            Cause::Model(ModelError::KeyRefused(_)) => return fatal(format!("check the key for `{provider}`")),
            Cause::Model(ModelError::QuotaSpent(_)) => {
                return fatal(format!("check the plan and billing at `{provider}`"));
            }
            Cause::Model(ModelError::Setup(_)) => {
                return fatal(format!("check the model and `baseUrl` of `{provider}`"));
            }
            Cause::Model(ModelError::NotRecorded(_)) => {
                return fatal("run with `--record` to ask the model".to_owned());
            }
            Cause::Model(ModelError::Rejected(_)) => FindingKind::Rejected,
            Cause::Model(ModelError::Unavailable { .. }) => FindingKind::Outage,
            Cause::Stopped(Stop::CutOff(_)) => FindingKind::CutOff,
            Cause::Stopped(Stop::Refused(_)) => FindingKind::Refusal,
            Cause::Stopped(Stop::NoAnswer(_)) => FindingKind::NoAnswer,
            Cause::TooManyToolCalls(_) => FindingKind::TooManyCalls,
            Cause::Tool(error) => {
                let result = session.last_message().and_then(|message| message.tool_result.as_ref());
                let finding = Finding::new(FindingKind::Tool, format!("{}: {message}", error.kind.code()));
                return Ok(finding.at(result.map_or("", |result| &result.call.name)));
            }
        };
        Ok(Finding::new(kind, message))
    }
}
