//! A suite's prompt, model and tools, set up to talk to a person.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::RunOptions;
use super::sampler::Sampler;
use crate::check::{CaseValues, Check};
use crate::config::SuiteConfig;
use crate::engine::source::{cli, verbatim};
use crate::engine::{Agent, AgentError, Cause, Console, Context, Event, Llm, OnToolError, Session, Setting, Step};
use crate::error::{Diagnostics, Problem};
use crate::model::Role;
use crate::model::store::Replies;
use crate::project::{Project, SuiteFlow};
use crate::report::Side;
use crate::scaffold::add_case::NewCase;

pub(crate) struct Chat {
    pub(crate) sampler: Sampler,
    /// Whether a flow file leads the conversation.
    is_led: bool,
}

impl Chat {
    pub(crate) async fn open(
        project: &Project,
        config: &SuiteConfig,
        options: &RunOptions,
        flow: Option<&Path>,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let suite = project.load_suite_without_cases(config, options.prompt_version.as_deref(), found);
        let leader = flow.map(|path| SuiteFlow::read(path, true, found));
        let tools = project.load_tools(config, found).await?.map(Arc::new);
        let target = found.take(project.target(config, options.provider.as_deref(), options.model.as_deref()))?;
        let pace = options.pace(&target);
        let (model, mut suite) = (found.take(options.connect(project, &target, &pace))?, suite?);
        if let Some(leader) = leader {
            let leader = leader?;
            leader.check_expansion(&suite.prompt, found);
            suite.flow = Some(leader.into());
        }
        let mut sampler = Sampler::new(project, suite, target, tools, Replies::Live(model), pace, Side::Candidate);
        sampler.link(project, options, found);
        Some(Self { sampler, is_led: flow.is_some() })
    }

    /// Talks until the input ends. Outside a flow, a turn that fails is dropped with a warning, and the talk goes on.
    pub(crate) async fn talk(
        &self,
        input: Option<Value>,
        console: Arc<dyn Console>,
        follow: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Session, AgentError> {
        let setting = Setting {
            console: Some(console),
            seed: None,
            on_tool_error: Some(OnToolError::TellModel),
            ..self.sampler.setting(&self.sampler.asking("chat", 0), self.sampler.tools_for("chat", None))
        };
        let context = Context::new(setting).with_sink(Arc::new(follow));
        let (prompt, flow) =
            (&self.sampler.suite.instructed(&self.sampler.suite.prompt.text), self.sampler.suite.flow.as_ref());
        let agent = match flow {
            Some(flow) if self.is_led => flow.file.for_case(prompt, input),
            Some(flow) => flow.file.for_chat(prompt, input).loop_forever(Exchange),
            None => {
                let prompt = self
                    .sampler
                    .prompt_for(&Given(input))
                    .map_err(|_| AgentError::new(Cause::MissingVar("input".to_owned()), Session::empty()))?;
                Agent::new().system(verbatim(prompt)).loop_forever(Exchange)
            }
        };
        context.execute(&agent, Session::empty()).await
    }

    /// Why the talk ended early, and what to do about it.
    pub(crate) fn explain(&self, AgentError { cause, session }: AgentError) -> Problem {
        let hint = matches!(&cause, Cause::MissingVar(path) if path.split('.').next() == Some("input"))
            .then(|| "give one with `--input`".to_owned());
        self.sampler
            .explain(cause, &session)
            .map_or_else(|fatal| fatal, |finding| Problem { hint, ..Problem::new(finding.message) })
    }

    /// The talk so far as a case, and what the case fails to capture. `typed` is what the person said.
    pub(crate) fn as_case(
        &self,
        session: &Session,
        typed: &[String],
        id: Option<String>,
    ) -> Result<(NewCase, Option<Problem>), Problem> {
        let answered = session.messages().rposition(|message| message.role == Role::Assistant).unwrap_or(0);
        let said = session.messages().take(answered).filter(|message| message.role == Role::User);
        let turns: Vec<String> =
            said.map(|message| message.text().into()).filter(|text| typed.contains(text)).collect();
        let context = Context::new(self.sampler.setting(&self.sampler.asking("chat", 0), None));
        let last = self.sampler.last_answer(session).ok().zip(turns.last());
        let (answer, last) =
            last.ok_or_else(|| Problem::new("there is nothing to save yet").hint("say something first"))?;
        let expected = self.sampler.output(session, &context).unwrap_or(answer).value;
        let is_multi_turn = self.sampler.suite.config.flow_path.is_some();
        let input = match (is_multi_turn, session.get_var("input")) {
            (false, _) => last.as_str().into(),
            (true, Some(Value::Object(given))) => {
                given.clone().into_iter().chain([("turns".to_owned(), json!(turns))]).collect()
            }
            (true, _) => json!({ "turns": turns }),
        };
        let caveat = match is_multi_turn {
            true => Some(
                Problem::new("the suite's flow may check another value than this chat's last answer")
                    .hint("`promptmgr run --case` shows what it checks; edit `expected` to fit"),
            ),
            false => (turns.len() > 1).then(|| {
                Problem::new("a case of this suite is one exchange, so the earlier ones are left out")
                    .hint("a suite with a `flowPath` can hold a whole conversation")
            }),
        };
        Ok((NewCase { id, input, expected: Some(expected), tags: Vec::new() }, caveat))
    }

    pub(crate) async fn close(&self) {
        if let Some(tools) = &self.sampler.tools {
            tools.shut_down().await;
        }
    }
}

/// What `--input` gives a prompt that is expanded.
struct Given(Option<Value>);

impl CaseValues for Given {
    fn input(&self) -> Value {
        self.0.clone().unwrap_or_default()
    }

    fn expected(&self) -> Option<&Value> {
        None
    }

    fn checks(&self) -> &[Check] {
        &[]
    }
}

/// A person's line, and the answer to it.
struct Exchange;

#[async_trait::async_trait]
impl Step for Exchange {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        use crate::model::ModelError::{Rejected, Unavailable};
        let asked = Agent::new().user(cli("> ")).apply(session.clone(), context).await?;
        if asked.last_text().is_empty() {
            return Ok(session);
        }
        Agent::new().assistant(Llm::default()).apply(asked, context).await.or_else(|error| match error.cause {
            Cause::Model(Rejected(_) | Unavailable { .. }) | Cause::Stopped(_) | Cause::TooManyToolCalls(_) => {
                context.warn(format!("{error}; this exchange is forgotten"));
                Ok(session)
            }
            _ => Err(error),
        })
    }
}
