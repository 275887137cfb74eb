//! Draws one sample: a case goes through the engine, and its answer through the checks.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use crate::check::{Finding, FindingKind, Grade, Output};
use crate::engine::source::verbatim;
use crate::engine::{
    Agent, AgentError, Cause, Console, Context, Limits, Llm, OnToolError, Session, Setting, SuiteModel,
};
use crate::error::Problem;
use crate::model::store::{Asking, Draw, Replies, Side};
use crate::model::{ModelError, Pace, Stop};
use crate::project::{Case, CaseKey, Project, Suite, Target};
use crate::report::{Graded, Outcome, Said, Sample};
use crate::tool::{CaseContext, ToolModule};

/// What one sample may take.
const LIMITS: Limits = Limits { steps: 10_000, calls: 200, tool_calls: 8, bytes: 64 << 20 };

/// One suite, with one version of its prompt, at one model.
#[derive(Clone)]
pub(crate) struct Sampler {
    pub(crate) suite: Suite,
    pub(crate) target: Target,
    pub(crate) side: Side,
    pub(super) tools: Option<Arc<ToolModule>>,
    pub(crate) replies: Replies,
    pub(crate) pace: Arc<Pace>,
    /// The other models that its flow names.
    pub(super) others: Vec<(Target, Replies)>,
    /// A library user's, in place of the flow.
    pub(crate) agent: Option<Agent>,
    output_schema: Option<Arc<Value>>,
    max_tool_calls: Option<usize>,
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
            max_tool_calls: runner.max_tool_calls_per_case,
            on_tool_error: runner.on_error.unwrap_or(OnToolError::Fail),
            others: Vec::new(),
            agent: None,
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
        let (prompt, began) = (&self.suite.prompt.text, Instant::now());
        let (agent, start) = match (&self.agent, &self.suite.flow) {
            (Some(agent), _) => {
                let vars = [("input", case.input_value()), ("prompt", prompt.as_str().into())];
                (agent.clone(), Session::empty().with_vars(vars))
            }
            (None, Some(flow)) => (flow.file.for_case(prompt, Some(case.input_value())), Session::empty()),
            (None, None) => {
                let agent = Agent::new().system(verbatim(prompt)).user(verbatim(&case.input)).assistant(Llm::default());
                (agent, Session::empty())
            }
        };
        let asking = self.asking(&case.id, number);
        let tool_calls = self.max_tool_calls.unwrap_or(LIMITS.tool_calls);
        let limits = Some(Limits { tool_calls, calls: LIMITS.calls.max(tool_calls.saturating_add(1)), ..LIMITS });
        let context = Context::new(Setting { limits, ..self.setting(&asking) }).with_log();
        let ended = context.execute(&agent, start).await;
        let latency_ms = began.elapsed().as_millis() as u64;
        let (session, output) = match ended {
            Ok(session) => (session.clone(), self.output(&session, &context)),
            Err(AgentError { cause, session }) => (session, Err(cause)),
        };
        let (mut outcome, output, mut grade) = match output {
            Ok(output) => self.grade(output, &case.expected),
            Err(cause) => {
                let finding = self.explain(cause, &session)?;
                let outcome = if finding.kind == FindingKind::Outage { Outcome::NoEvidence } else { Outcome::Error };
                (outcome, Value::Null, Grade { findings: vec![finding], ..Grade::default() })
            }
        };
        let spending = context.spending();
        // A flow that went on without a source may have failed for the lack of it.
        if let (Some(outage), Outcome::Fail | Outcome::Error) = (spending.outage, outcome) {
            (outcome, grade.findings) = (Outcome::NoEvidence, vec![Finding::new(FindingKind::Outage, outage)]);
        }
        if outcome != Outcome::NoEvidence {
            self.replies.end_sample(&asking);
        }
        let said = |logged: crate::engine::Logged| Said {
            note: logged.note.map(str::to_owned),
            ..Said::new(&logged.message, prompt)
        };
        let sample = Sample {
            outcome,
            findings: grade.findings,
            warnings: session.warnings().to_vec(),
            latency_ms,
            calls: spending.replies,
            usage: spending.usage,
            model_version: spending.model_version,
            messages: context.take_log().into_iter().map(said).collect(),
        };
        let (key, input_hash, expected_hash) = (case.key(), case.input_hash(), case.expected_hash());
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

    pub(super) fn asking(&self, case_id: &str, number: u32) -> Arc<Asking> {
        Asking::new(Draw { case: case_id.to_owned(), side: self.side, sample: number })
    }

    /// The models, the tools and the rules that one sample's agent finds around it.
    pub(super) fn setting(&self, asking: &Arc<Asking>) -> Setting {
        let case_id = &asking.draw.case;
        let model = |(Target { identity, params, settings, .. }, replies): (&Target, &Replies)| SuiteModel {
            model: replies.for_draw(identity, asking),
            params: Arc::clone(params),
            tool_choice: settings.tool_choice,
            parallel_tool_calls: settings.parallel_tool_calls,
        };
        let others = self.others.iter().map(|(target, replies)| (target, replies));
        let key = CaseKey::of(case_id);
        let for_case = |tools: &Arc<ToolModule>| {
            Arc::new(tools.for_case(CaseContext {
                suite_id: self.suite.config.id.clone(),
                hashed_case_id: key.into(),
                raw_case_id: case_id.to_owned(),
                provider: self.target.provider.clone(),
                model: self.target.identity.model.clone(),
            })) as _
        };
        Setting {
            models: [(&self.target, &self.replies)].into_iter().chain(others).map(model).collect(),
            tools: self.tools.as_ref().map(for_case),
            output_schema: self.output_schema.clone(),
            max_tool_calls: self.max_tool_calls,
            on_tool_error: Some(self.on_tool_error),
            unwrap_json: self.suite.config.unwrap_json,
            seed: Some(key.0),
            limits: None,
            console: Some(Arc::new(Nobody)),
        }
    }

    /// What is checked: the value at the flow's `output`, else the assistant's last answer.
    pub(super) fn output(&self, session: &Session, context: &Context) -> Result<Output, Cause> {
        let flow = self.suite.flow.as_ref().filter(|_| self.agent.is_none());
        if let Some(value) = flow.and_then(|flow| flow.file.output(session, context)) {
            return value.map(Output::of);
        }
        self.last_answer(session)
    }

    pub(super) fn last_answer(&self, session: &Session) -> Result<Output, Cause> {
        let last = session.last_answer();
        let last = last.ok_or_else(|| Stop::NoAnswer("the assistant never spoke".to_owned()))?;
        Ok(last
            .structured
            .clone()
            .map_or_else(|| Output::read(&last.text(), self.suite.config.unwrap_json), Output::of))
    }

    fn grade(&self, output: Output, expected: &Value) -> (Outcome, Value, Grade) {
        match self.suite.grader.grade(&output, expected) {
            Ok(grade) => (if grade.findings.is_empty() { Outcome::Pass } else { Outcome::Fail }, output.value, grade),
            Err(cause) => {
                let findings = vec![Finding::new(FindingKind::Error, cause)];
                (Outcome::Error, output.value, Grade { findings, ..Grade::default() })
            }
        }
    }

    /// Why this sample has no answer, or as an error, why no other would have one either.
    pub(super) fn explain(&self, cause: Cause, session: &Session) -> Result<Finding, Problem> {
        let providers = [&self.target].into_iter().chain(self.others.iter().map(|(target, _)| target));
        let providers: indexmap::IndexSet<_> = providers.map(|target| target.provider.as_str()).collect();
        let (message, provider) = (cause.to_string(), providers.into_iter().collect::<Vec<_>>().join("` or `"));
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
            Cause::Setup(_) => return fatal("correct the agent".to_owned()),
            Cause::Model(ModelError::Rejected(_)) => FindingKind::Rejected,
            Cause::Model(ModelError::Unavailable { .. }) => FindingKind::Outage,
            Cause::Stopped(Stop::CutOff(_)) => FindingKind::CutOff,
            Cause::Stopped(Stop::Refused(_)) => FindingKind::Refusal,
            Cause::Stopped(Stop::NoAnswer(_)) => FindingKind::NoAnswer,
            Cause::TooManyToolCalls(_) => FindingKind::TooManyCalls,
            Cause::Invalid { .. } => FindingKind::Validation,
            Cause::MissingVar(_) | Cause::EndOfInput | Cause::Type(_) | Cause::Limit(_) | Cause::Other(_) => {
                FindingKind::Flow
            }
            Cause::Tool(error) => {
                let result = session.last_message().and_then(|message| message.tool_result.as_ref());
                let finding = Finding::new(FindingKind::Tool, format!("{}: {message}", error.kind.code()));
                return Ok(finding.at(result.map_or("", |result| &result.call.name)));
            }
        };
        Ok(Finding::new(kind, message))
    }
}

struct Nobody;

#[async_trait::async_trait]
impl Console for Nobody {
    async fn ask(&self, _: Option<&str>, _: &str, _: &Session) -> Result<Option<String>, Cause> {
        Err(Cause::Setup("a `cli` source needs a person at a terminal, and a suite has none".to_owned()))
    }
}
