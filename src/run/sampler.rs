//! Draws one sample: a case goes through the engine, and its answer through the checks.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value};

use super::grading::{Grading, Ungraded};
use crate::check::{CaseValues, Finding, FindingKind, Grade, Output, Template};
use crate::dataset::{Case, CaseKey};
use crate::engine::source::verbatim;
use crate::engine::{
    Agent, AgentError, Cause, Console, Context, Limits, Llm, Logged, OnToolError, Session, Setting, SuiteModel,
};
use crate::error::Problem;
use crate::model::store::{Asking, Draw, Replies};
use crate::model::{Bill, Budget, ModelError, Pace, Stop};
use crate::project::{Project, Suite, Target};
use crate::report::Side;
use crate::report::{Graded, Outcome, Paid, Sample, StoredMessage};
use crate::tool::{CaseContext, CaseTools, ToolSet};

/// What one sample may take.
const LIMITS: Limits = Limits { steps: 10_000, calls: 200, tool_calls: 8, bytes: 64 << 20 };

/// One suite, with one version of its prompt, at one model.
#[derive(Clone)]
pub(crate) struct Sampler {
    pub(crate) suite: Suite,
    pub(crate) target: Target,
    pub(crate) side: Side,
    pub(super) tools: Option<Arc<ToolSet>>,
    pub(crate) replies: Replies,
    pub(super) pace: Arc<Pace>,
    /// The other models that its flow names.
    pub(super) others: Vec<(Target, Replies)>,
    pub(super) judge: Option<(Target, Replies)>,
    pub(super) embedder: Option<(Target, Replies)>,
    pub(crate) budget: Arc<Budget>,
    /// The prompt, where the suite expands it.
    pub(super) template: Option<Template>,
    /// A library user's, in place of the flow.
    pub(crate) agent: Option<Agent>,
    /// Names the experiment that it serves.
    pub(super) trial: Option<String>,
    /// Hears each sample's conversation as it happens.
    pub(super) follower: Option<Arc<dyn Fn(crate::engine::Event) + Send + Sync>>,
    pub(super) max_tool_calls: Option<usize>,
    pub(super) on_tool_error: OnToolError,
}

pub(super) struct Drawn {
    pub(super) graded: Graded,
    pub(super) paid: Paid,
    /// Why neither it nor any other can be graded. Its answer is paid for, and worth keeping.
    pub(super) fatal: Option<Problem>,
}

impl Sampler {
    pub(super) fn new(
        project: &Project,
        suite: Suite,
        target: Target,
        tools: Option<Arc<ToolSet>>,
        replies: Replies,
        pace: Arc<Pace>,
        side: Side,
    ) -> Self {
        let runner = &project.config.tool_runner;
        Self {
            trial: None,
            follower: None,
            max_tool_calls: runner.max_tool_calls_per_case,
            on_tool_error: runner.on_error.unwrap_or(OnToolError::Fail),
            others: Vec::new(),
            judge: None,
            embedder: None,
            budget: Arc::default(),
            template: None,
            agent: None,
            suite,
            target,
            side,
            tools,
            replies,
            pace,
        }
    }

    /// The models whose answers are tested.
    pub(super) fn tested_targets(&self) -> impl Iterator<Item = &Target> {
        [&self.target].into_iter().chain(self.others.iter().map(|(target, _)| target))
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = &Target> {
        self.tested_targets().chain(self.judge.iter().chain(&self.embedder).map(|(target, _)| target))
    }

    /// How many samples may be under way at once.
    pub(crate) fn limit(&self) -> usize {
        self.pace.limit().min(self.budget.room())
    }

    pub(super) fn prompt_for(&self, case: &dyn CaseValues) -> Result<Cow<'_, str>, Problem> {
        let Some(template) = &self.template else { return Ok(self.suite.instructed(&self.suite.prompt.text)) };
        let filled = template.fill(case).map(|text| self.suite.instructed(text));
        filled.map_err(|path| Problem::new(format!("the prompt uses `{path}`, which the input lacks")))
    }

    fn opening(&self, case: &Case) -> Result<(Agent, Session), Problem> {
        let prompt = &*self.prompt_for(case)?;
        Ok(match (&self.agent, &self.suite.flow) {
            (Some(agent), _) => {
                (agent.clone(), Session::empty().with_vars([("input", case.input()), ("prompt", prompt.into())]))
            }
            (None, Some(flow)) => (flow.file.for_case(prompt, Some(case.input())), Session::empty()),
            (None, None) => (
                Agent::new().system(verbatim(prompt)).user(verbatim(&case.input)).assistant(Llm::default()),
                Session::empty(),
            ),
        })
    }

    /// Runs a case for the `number`th time, from 0, or only grades the `earlier` answer to it.
    ///
    /// An error means that no case can run.
    pub(super) async fn draw(&self, case: Case, number: u32, earlier: Option<Graded>) -> Result<Drawn, Problem> {
        let (asking, tools) = (self.asking(&case.id, number), self.tools_for(&case.id, case.tool_results.clone()));
        let (mut sample, mut output, paid) = match earlier {
            Some(earlier) => self.ungraded(earlier),
            None => self.converse(&case, &asking, tools.clone()).await?,
        };
        sample.trace = self.suite.config.trace.and(output.as_ref()).map(|_| sample.reasoning());
        // A table's cell is text, so it has no other way to expect the reply `42`.
        if let (Some(Value::String(text)), Some(Output { value, .. })) = (&case.expected, &output)
            && (value.is_number() || value.is_boolean())
            && sample.value_at("text", "").is_some_and(|reply| reply == **text)
        {
            output = Some(Output::of(text.as_str().into()));
        }
        let (is_answered, mut fatal) = (output.is_some() && sample.findings.is_empty(), None);
        let mut grade = Grade::default();
        if let Some(output) = &output {
            let grading = Grading { sampler: self, case: &case, output, asking: &asking, tools: tools.as_deref() };
            let graded = match self.suite.grader.is_unreviewed(&case) {
                true => Err(Ungraded::Sample(
                    Finding::new(FindingKind::Unreviewed, "the case has no `expected` yet").into(),
                )),
                false => grading.grade(&mut sample).await,
            };
            let findings = match graded {
                Ok(graded) => {
                    grade = graded;
                    std::mem::take(&mut grade.findings)
                }
                Err(Ungraded::Sample(finding)) => vec![*finding],
                Err(Ungraded::Suite(problem)) => {
                    vec![Finding::new(FindingKind::Outage, &fatal.insert(problem).message)]
                }
            };
            // A flow that went on without a source may have failed for the lack of it.
            let excuse = sample
                .findings
                .pop()
                .filter(|_| findings.iter().any(|finding| finding.kind != FindingKind::Unreviewed));
            sample.findings = excuse.map_or(findings, |outage| vec![outage]);
        }
        sample.outcome = match sample.findings.first().map(|finding| finding.kind) {
            None => Outcome::Pass,
            Some(FindingKind::Outage) => Outcome::NoEvidence,
            Some(FindingKind::Unreviewed) => Outcome::Unreviewed,
            Some(FindingKind::Error | FindingKind::NoVerdict) => Outcome::Error,
            Some(_) if output.is_none() => Outcome::Error,
            Some(_) => Outcome::Fail,
        };
        if sample.outcome != Outcome::NoEvidence {
            self.replies.end_sample(&asking);
        }
        let of_grading = asking.settle();
        sample.grading = of_grading.all;
        let (key, input_hash, expected_hash) = (case.key(), case.input_hash(), case.expected_hash());
        let Case { id, line, expected, tags, known_failure, .. } = case;
        let graded = Graded {
            key,
            input_hash,
            expected_hash,
            id,
            line,
            expected: expected.unwrap_or_default(),
            tags,
            known_failure,
            output: output.map(|output| output.value).unwrap_or_default(),
            is_answered,
            schema_valid: grade.schema_valid,
            assertions: grade.assertions,
            sample,
        };
        Ok(Drawn { graded, paid: Paid { model: paid, grading: of_grading.paid }, fatal })
    }

    /// What [`Self::converse`] gave for an earlier sample, which costs nothing now.
    fn ungraded(&self, Graded { output, sample, .. }: Graded) -> (Sample, Option<Output>, Bill) {
        let output = match output {
            Value::String(text) if sample.value_at("text", "").is_some_and(|reply| reply == text) => {
                Output::read(&text, self.suite.config.unwrap_json)
            }
            value => Output::of(value),
        };
        (Sample { findings: Vec::new(), verdicts: Vec::new(), ..sample }, Some(output), Bill::default())
    }

    /// A sample that is not graded yet, its output, and what was paid for it. Its finding is an outage, or why it has no output.
    pub(super) async fn converse(
        &self,
        case: &Case,
        asking: &Arc<Asking>,
        tools: Option<Arc<CaseTools>>,
    ) -> Result<(Sample, Option<Output>, Bill), Problem> {
        let (agent, start) = self.opening(case)?;
        let attachments = case.attachments().iter().map(|file| file.read()).collect::<Result<_, _>>()?;
        let tool_calls = self.max_tool_calls.unwrap_or(LIMITS.tool_calls);
        let limits = Some(Limits { tool_calls, calls: LIMITS.calls.max(tool_calls.saturating_add(1)), ..LIMITS });
        let context = Context::new(Setting { limits, attachments, ..self.setting(asking, tools) }).with_log();
        let context = self.follower.clone().into_iter().fold(context, Context::with_sink);
        let began = Instant::now();
        let ended = context.execute(&agent, start).await;
        let (account, spending) = (asking.settle(), context.spending());
        let latency_ms = (began.elapsed() + account.time_saved).as_millis() as u64;
        let (session, output) = match ended {
            Ok(session) => (session.clone(), self.output(&session, &context)),
            Err(AgentError { cause, session }) => (session, Err(cause)),
        };
        let (output, finding) = match output {
            Ok(output) => (Some(output), None),
            Err(cause) => (None, Some(self.explain(cause, &session)?)),
        };
        let outage = spending.outage.map(|cause| Finding::new(FindingKind::Outage, cause));
        let prompt = self.suite.instructed(&self.suite.prompt.text);
        let said = |logged: Logged| StoredMessage {
            note: logged.note.map(str::to_owned),
            ..StoredMessage::new(&logged.message, &prompt)
        };
        let sample = Sample {
            findings: outage.or(finding).into_iter().collect(),
            warnings: session.warnings().to_vec(),
            latency_ms,
            calls: spending.replies,
            usage: spending.usage,
            // An agent may have asked a model of its own, whose price nobody knows.
            cost_usd: account.all.cost_usd.filter(|_| account.all.calls == u64::from(spending.replies)),
            model_version: spending.model_version,
            messages: context.take_log().into_iter().map(said).collect(),
            ..Sample::new(Outcome::Error)
        };
        let paid = if account.paid == account.all { sample.bill() } else { account.paid };
        Ok((sample, output, paid))
    }

    pub(super) fn tools_for(&self, case_id: &str, stubs: Option<Arc<Map<String, Value>>>) -> Option<Arc<CaseTools>> {
        let tools = self.tools.as_ref()?;
        let context = CaseContext {
            suite_id: self.suite.config.id.clone(),
            hashed_case_id: CaseKey::of(case_id).into(),
            raw_case_id: case_id.to_owned(),
            provider: self.target.provider.clone(),
            model: self.target.identity.model.clone(),
        };
        Some(tools.for_case(context, stubs).into())
    }

    pub(super) fn asking(&self, case_id: &str, number: u32) -> Arc<Asking> {
        let draw = |side: Side| Draw {
            case: case_id.to_owned(),
            series: side.name().to_owned(),
            sample: number,
            trial: self.trial.clone(),
        };
        // A base's first pass is what a plain run recorded when that base was the candidate.
        let stand_in = (self.side == Side::Baseline && number == 0).then(|| draw(Side::Candidate));
        Asking::new(draw(self.side), stand_in)
    }

    /// The models, the tools and the rules that one sample's agent finds around it.
    pub(super) fn setting(&self, asking: &Arc<Asking>, tools: Option<Arc<CaseTools>>) -> Setting {
        let model = |(target, replies): (&Target, &Replies)| SuiteModel {
            model: replies.for_draw(&target.identity, target.price(), asking),
            params: Arc::clone(&target.params),
            tool_choice: target.settings.tool_choice,
            parallel_tool_calls: target.settings.parallel_tool_calls,
        };
        let others = self.others.iter().map(|(target, replies)| (target, replies));
        let schema = self.suite.grader.schema.as_ref().filter(|_| self.suite.config.structured_output);
        Setting {
            models: [(&self.target, &self.replies)].into_iter().chain(others).map(model).collect(),
            tools: tools.map(|tools| tools as _),
            attachments: Vec::new(),
            output_schema: schema.map(|schema| Arc::clone(&schema.source)),
            max_tool_calls: self.max_tool_calls,
            on_tool_error: Some(self.on_tool_error),
            unwrap_json: self.suite.config.unwrap_json,
            seed: Some(CaseKey::of(&asking.draw.case).0),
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

    /// Why this sample has no answer, or as an error, why no other would have one either.
    pub(super) fn explain(&self, cause: Cause, session: &Session) -> Result<Finding, Problem> {
        let providers: indexmap::IndexSet<_> = self.tested_targets().map(|target| target.provider.as_str()).collect();
        let (message, provider) = (cause.to_string(), providers.into_iter().collect::<Vec<_>>().join("` or `"));
        let kind = match &cause {
            Cause::Setup(_) => return Err(Problem::new(message).hint("correct the agent")),
            Cause::Model(ModelError::Unavailable { .. }) => FindingKind::Outage,
            Cause::Model(error) => fatal(error, &provider).map_or(Ok(FindingKind::Rejected), Err)?,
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

/// A fault that every other request to this provider would meet too.
pub(super) fn fatal(error: &ModelError, provider: &str) -> Option<Problem> {
    Some(Problem::new(error.to_string()).hint(match error {
        ModelError::KeyRefused(_) => format!("check the key for `{provider}`"),
        ModelError::QuotaSpent(_) => format!("check the plan and billing at `{provider}`"),
        ModelError::Setup(_) => format!("check the model and `baseUrl` of `{provider}`"),
        ModelError::NotRecorded(_) => "run with `--record` to ask the model".to_owned(),
        ModelError::Rejected(_) | ModelError::Unavailable { .. } => return None,
    }))
}

struct Nobody;

#[async_trait::async_trait]
impl Console for Nobody {
    async fn ask(&self, _: Option<&str>, _: &str, _: &Session) -> Result<Option<String>, Cause> {
        Err(Cause::Setup("a `cli` source needs a person at a terminal, and a suite has none".to_owned()))
    }
}
