//! A conversation that is driven by goals instead of by steps.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::error::InSession;
use super::scope::Scope;
use super::source::{Literal, Wanted, cli, literal};
use super::tool_loop::{SessionTools, Turn};
use super::{Agent, AgentError, Cause, Context, Llm, Session, Source, Step, Typed};
use crate::model::{Message, Role, ToolCall, ToolSpec};
use crate::tool::Catalog;

pub(super) type Satisfaction = Arc<dyn Fn(Scope, &str) -> Result<bool, Cause> + Send + Sync>;

/// Gives a model goals, one after another, and lets it work until it says that each is met.
///
/// Each goal appends `{goal, satisfied, attempts}` to the variable `goals`.
///
/// ```
/// use promptmgr::engine::source::list;
/// use promptmgr::engine::{Goal, Llm, Scenario};
/// use promptmgr::model::ScriptedModel;
/// use serde_json::json;
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::engine::AgentError> {
/// let model = ScriptedModel::new()
///     .call("ask_user", json!({"prompt": "Which topic?"}))
///     .call("check_goal", json!({"reasoning": "I know enough.", "is_satisfied": true}));
/// let scenario = Scenario::system("You are a researcher.")
///     .llm(Llm::new(model))
///     .user_source(list(["Tides"]))
///     .step(Goal::new("Learn the topic.").allow_interaction())
///     .step("Find three facts.");
/// let goals = scenario.run().await?.get_var("goals").cloned().unwrap();
/// assert_eq!(goals[1], json!({"goal": "Find three facts.", "satisfied": true, "attempts": 1}));
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Scenario {
    pub(super) prompt: Literal,
    llm: Llm,
    user: Arc<dyn Source>,
    goals: Vec<Goal>,
}

/// One goal of a [`Scenario`]. A string is one with the defaults.
///
/// ```
/// use promptmgr::engine::{Goal, Session};
///
/// let goal = Goal::new("Say goodbye.").max_attempts(3).is_satisfied(|session: &Session, _| session.last_text().contains("bye"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Goal {
    pub(super) text: Literal,
    is_interactive: bool,
    max_attempts: usize,
    pub(super) satisfaction: Option<Satisfaction>,
}

impl Goal {
    /// A goal in these words, which are expanded like a [`literal`].
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { text: literal(text), is_interactive: false, max_attempts: 10, satisfaction: None }
    }

    /// Offers `ask_user` in place of the scenario's tools. An answer then meets the goal.
    pub fn allow_interaction(self) -> Self {
        Self { is_interactive: true, ..self }
    }

    /// After this many model calls the scenario warns and moves on. The default is 10.
    pub fn max_attempts(self, limit: usize) -> Self {
        Self { max_attempts: limit, ..self }
    }

    /// This alone decides, after each attempt, from the session and the goal's words.
    pub fn is_satisfied<V: Typed, A: Typed>(
        self,
        decide: impl Fn(&Session<V, A>, &str) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { satisfaction: Some(Arc::new(move |scope, goal| Ok(decide(&scope.session.cast()?, goal)))), ..self }
    }
}

impl From<&str> for Goal {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Goal {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl Scenario {
    /// A scenario with this system prompt, the default [`Llm`], and the terminal as its user.
    pub fn system(prompt: impl AsRef<str>) -> Self {
        Self { prompt: literal(prompt), llm: Llm::default(), user: Arc::new(cli("> ")), goals: Vec::new() }
    }

    /// Uses this model, whose tools are the scenario's.
    pub fn llm(self, llm: Llm) -> Self {
        Self { llm, ..self }
    }

    /// Has this source answer `ask_user`.
    pub fn user_source(self, source: impl Source + 'static) -> Self {
        Self { user: Arc::new(source), ..self }
    }

    /// Adds a goal.
    pub fn step(mut self, goal: impl Into<Goal>) -> Self {
        self.goals.push(goal.into());
        self
    }

    /// Runs it on an empty session. As a step of an [`Agent`] it takes any other, and can be streamed.
    pub async fn run(&self) -> Result<Session, AgentError> {
        Agent::new().add(self.clone()).run().await
    }

    async fn pursue(
        &self,
        goal: &Goal,
        text: &str,
        mut session: Session,
        context: &Context,
    ) -> Result<Session, AgentError> {
        let tools = GoalTools::new(goal, text, self.user.as_ref()).in_session(&session)?;
        let mut llm = Llm { nudge: Some(NUDGE), shuns_suite_schema: true, ..self.llm.clone() };
        if goal.is_interactive {
            llm.only = Some(Vec::new());
        }
        let (mut attempts, mut satisfied) = (0, false);
        while !satisfied && attempts < goal.max_attempts {
            attempts += 1;
            (session, _) = llm.turn(session, Turn { session_tools: Some(&tools), ..Turn::default() }, context).await?;
            satisfied = match &goal.satisfaction {
                Some(decide) => decide(Scope::new(&session, context), text).in_session(&session)?,
                None => tools.is_met.load(Ordering::Relaxed),
            };
        }
        if !satisfied {
            context.warn(format!("a goal was not met in {}: {text}", crate::text::count(attempts, "attempt")));
        }
        let mut goals = session.get_var("goals").and_then(Value::as_array).cloned().unwrap_or_default();
        goals.push(json!({"goal": text, "satisfied": satisfied, "attempts": attempts}));
        Ok(session.with_var("goals", goals))
    }
}

const NEW_GOAL: &str = "New goal: ";
const NUDGE: &str = "Work toward the current goal. Call check_goal when it is met.";

#[async_trait::async_trait]
impl Step for Scenario {
    async fn apply(&self, mut session: Session, context: &Context) -> Result<Session, AgentError> {
        let mut prompt = Some(self.prompt.text(&session, context)?);
        for goal in &self.goals {
            let text = goal.text.text(&session, context)?;
            let opening = match prompt.take() {
                Some(prompt) => Message::new(Role::System, format!("{prompt}\n\nCurrent goal: {text}")),
                None => Message::new(Role::User, format!("{NEW_GOAL}{text}")),
            };
            session = self.pursue(goal, &text, context.append(&session, opening), context).await?;
        }
        Ok(prompt.map_or(session.clone(), |prompt| context.append(&session, Message::new(Role::System, prompt))))
    }
}

/// The conversation without the goals and the tools, and with each `ask_user` as the exchange that it was.
fn as_the_user_sees(session: &Session) -> Session {
    let spoken = |message: &Message| match &message.tool_result {
        Some(done) => {
            match (done.call.name.as_str(), done.call.arguments["prompt"].as_str(), done.value["answer"].as_str()) {
                ("ask_user", Some(question), Some(answer)) => {
                    vec![Message::new(Role::Assistant, question), Message::new(Role::User, answer)]
                }
                _ => Vec::new(),
            }
        }
        None if message.text().is_empty() || (message.role == Role::User && message.text().starts_with(NEW_GOAL)) => {
            Vec::new()
        }
        None => vec![Message::new(message.role, message.text())],
    };
    Session::create(session.vars().clone(), session.messages().flat_map(spoken))
}

struct GoalTools<'a> {
    catalog: Catalog,
    goal: &'a Goal,
    text: &'a str,
    user: &'a dyn Source,
    is_met: AtomicBool,
}

impl<'a> GoalTools<'a> {
    fn new(goal: &'a Goal, text: &'a str, user: &'a dyn Source) -> Result<Self, Cause> {
        let spec = |name: &str, description: &str, properties: Value| {
            let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
            let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
            ToolSpec::new(name, description, schema)
        };
        let verdict = json!({"reasoning": {"type": "string"}, "is_satisfied": {"type": "boolean"}});
        let mut specs = vec![spec("check_goal", "Says whether the current goal is met, and why.", verdict)];
        specs.extend(
            goal.is_interactive
                .then(|| spec("ask_user", "Asks the user a question.", json!({"prompt": {"type": "string"}}))),
        );
        let catalog = Catalog::new(specs).map_err(|mistakes| Cause::Setup(mistakes.join("; ")))?;
        Ok(Self { catalog, goal, text, user, is_met: AtomicBool::new(false) })
    }
}

#[async_trait::async_trait]
impl SessionTools for GoalTools<'_> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn call(&self, call: &ToolCall, session: &Session, context: &Context) -> Result<Value, Cause> {
        if let Some(question) = call.arguments["prompt"].as_str() {
            let wanted = Wanted { question: Some(question.to_owned()), ..Role::User.into() };
            let answered = self
                .user
                .supply(as_the_user_sees(session), &wanted, &context.aside())
                .await
                .map_err(|error| error.cause)?;
            let answer = answered.last_text();
            self.is_met.fetch_or(!answer.trim().is_empty(), Ordering::Relaxed);
            return Ok(json!({ "answer": answer }));
        }
        let is_satisfied = match &self.goal.satisfaction {
            Some(decide) => decide(Scope::new(session, context), self.text)?,
            None => call.arguments["is_satisfied"] == true,
        };
        self.is_met.fetch_or(is_satisfied, Ordering::Relaxed);
        Ok(json!({ "is_satisfied": is_satisfied }))
    }
}
