//! A suite's prompt, model and tools, set up to talk to a person.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::assembly::SamplerParts;
use super::paced_model::PacedModel;
use super::{RunOptions, Sampler, release};
use crate::config::SuiteConfig;
use crate::engine::source::cli;
use crate::engine::{Agent, AgentError, Cause, Console, Context, Event, Llm, OnToolError, Session, Setting, Step};
use crate::error::{Diagnostics, Problem};
use crate::model::Role;
use crate::model::store::Replies;
use crate::project::{Project, Suite, SuiteFlow, Target};
use crate::report::Side;
use crate::scaffold::add_case::NewCase;
use crate::subject::{ConnectedModel, Scene};

const INPUT_HINT: &str = "give one with `--input`";

pub(crate) struct Chat {
    pub(crate) suite: Suite,
    sampler: Sampler,
    /// A flow file that leads the conversation, and asks the person where it says so.
    leading_flow: Option<Arc<SuiteFlow>>,
}

impl Chat {
    pub(crate) async fn open(
        project: &Project,
        config: &SuiteConfig,
        options: &RunOptions,
        flow_path: Option<&Path>,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let suite = project.load_suite_without_cases(config, options.prompt_version.as_deref(), found);
        let leading_flow = flow_path.and_then(|path| SuiteFlow::read(path, true, found)).map(Arc::new);
        let tools = project.load_tools(config, found).await?.map(Arc::new);
        let target = found.take(project.target(config, options.provider.as_deref(), options.model.as_deref()))?;
        let pace = options.pace(&target);
        let replies = Replies::Live(found.take(options.connect(project, &target, &pace))?);
        let mut suite = suite?;
        let prompt = found.take(suite.prompt())?;
        if flow_path.is_some() {
            let flow = leading_flow.clone()?;
            flow.check_expansion(prompt, found);
            suite.flow = Some(flow);
        }
        let model = PacedModel { model: ConnectedModel { target, replies }, pace };
        let sampler =
            SamplerParts { project, options, suite: &suite, model, tools, side: Side::Candidate }.assemble(found)?;
        Some(Self { suite, sampler, leading_flow })
    }

    pub(crate) fn target(&self) -> &Target {
        &self.sampler.model().target
    }

    fn setting(&self) -> Setting {
        self.sampler.subject.harness.setting(&self.sampler.scope_for("chat", 0, None))
    }

    /// How the talk starts, and who leads it.
    pub(crate) async fn scene_for(&self, input: Option<Value>) -> Result<Scene, Problem> {
        let lacks_input = input.is_none();
        let subject = &self.sampler.subject;
        let scene = async {
            let Some(flow) = &self.leading_flow else {
                let Scene { session, steps } = subject.scene_for(input).await?;
                return Ok(Scene { session, steps: steps.loop_forever(Exchange) });
            };
            let text = subject.prompt()?.text_for_flow(input.as_ref().unwrap_or(&Value::Null)).await?;
            Ok(Scene { session: Session::empty(), steps: flow.file.for_case(&text, input) })
        };
        scene.await.map_err(|problem: Problem| if lacks_input { problem.hint(INPUT_HINT) } else { problem })
    }

    /// Talks until the input ends. Outside a flow, a turn that fails is dropped with a warning, and the talk goes on.
    pub(crate) async fn talk(
        &self,
        scene: Scene,
        console: Arc<dyn Console>,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Session, AgentError> {
        let setting = Setting {
            console: Some(console),
            seed: None,
            on_tool_error: Some(OnToolError::TellModel),
            ..self.setting()
        };
        let context = Context::new(setting).with_sink(Arc::new(listener));
        context.execute(&scene.steps, scene.session).await
    }

    /// Why the talk ended early, and what to do about it.
    pub(crate) fn explain(&self, AgentError { cause, session }: AgentError) -> Problem {
        let lacks_input = matches!(&cause, Cause::MissingVar(path) if path.split('.').next() == Some("input"));
        match self.sampler.subject.harness.finding_for(cause, &session) {
            Ok(finding) if lacks_input => Problem::new(finding.message).hint(INPUT_HINT),
            Ok(finding) => Problem::new(finding.message),
            Err(problem) => problem,
        }
    }

    /// The talk so far as a case, and what the case fails to capture. `typed` is what the person said.
    pub(crate) fn as_case(
        &self,
        session: &Session,
        typed: &[String],
        id: Option<String>,
    ) -> Result<(NewCase, Option<Problem>), Problem> {
        let subject = &self.sampler.subject;
        if let (None, Some(input)) = (&self.suite.flow, session.get_var("input")) {
            return self.input_as_case(input, session, typed, id).map(|case| (case, None));
        }
        let last_answer_at = session.messages().rposition(|message| message.role == Role::Assistant).unwrap_or(0);
        let answered = session.messages().take(last_answer_at).filter(|message| message.role == Role::User);
        let turns: Vec<String> =
            answered.map(|message| message.text().into()).filter(|text| typed.contains(text)).collect();
        let (Ok(answer), Some(last_turn)) = (subject.harness.last_answer(session), turns.last()) else {
            return Err(Problem::new("there is nothing to save yet").hint("say something first"));
        };
        let expected = subject.output(session, &Context::new(self.setting())).unwrap_or(answer).value;
        let new_case =
            |input: Value| NewCase { id, input, is_conversation: false, expected: Some(expected), tags: Vec::new() };

        if self.suite.config.flow_path.is_none() {
            let caveat = Problem::new("a case of this suite is one exchange, so the earlier ones are left out")
                .hint("a suite with a `flowPath` can hold a whole conversation");
            return Ok((new_case(last_turn.as_str().into()), (turns.len() > 1).then_some(caveat)));
        }
        let mut input = session.get_var("input").and_then(Value::as_object).cloned().unwrap_or_default();
        input.insert("turns".to_owned(), json!(turns));
        let caveat = Problem::new("the suite's flow may check another value than this chat's last answer")
            .hint("`promptmgr run --case` shows what it checks; edit `expected` to fit");
        Ok((new_case(input.into()), Some(caveat)))
    }

    /// Where the prompt has the input in its own messages, a case is that input with the first answer.
    fn input_as_case(
        &self,
        input: &Value,
        session: &Session,
        typed: &[String],
        id: Option<String>,
    ) -> Result<NewCase, Problem> {
        let answer = self.sampler.subject.harness.last_answer(session).ok().filter(|_| typed.is_empty());
        let Some(answer) = answer else {
            let problem = Problem::new("a case of this suite is an input to its prompt, and holds no later turns");
            return Err(problem.hint("start again with `--input`, and save the first answer"));
        };
        Ok(NewCase { id, input: input.clone(), is_conversation: false, expected: Some(answer.value), tags: Vec::new() })
    }

    pub(crate) async fn close(&self) {
        release(&[&self.sampler]).await;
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
