//! The only tool loop: ask the model, run what it calls, ask again.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::{Value, json};

use super::error::InSession;
use super::{AgentError, Cause, Context, Event, Llm, OnToolError, Session, SuiteModel};
use crate::json;
use crate::model::{
    Listener, Message, Model, Provider, Reply, Request, Role, ToolCall, ToolChoice, ToolResult, ToolSpec,
};
use crate::tool::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};

static DEFAULT_MODEL: LazyLock<Provider> = LazyLock::new(Provider::openai);
const DEFAULT_MAX_TOOL_CALLS: usize = 8;

/// Tools of the engine's own, which see the session and may end the step.
#[async_trait::async_trait]
pub(super) trait SessionTools: Send + Sync {
    fn catalog(&self) -> &Catalog;

    async fn call(&self, call: &ToolCall, session: &Session, context: &Context) -> Result<Value, Cause>;
}

/// How one turn differs from the others of its step.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn<'a> {
    /// These count against the limit.
    pub(super) calls_so_far: usize,
    /// A rejected reply and the instruction, and the position in the session where they belong.
    pub(super) feedback: Option<(usize, &'a (Message, String))>,
    pub(super) session_tools: Option<&'a dyn SessionTools>,
}

impl<'a> Turn<'a> {
    fn own(self, call: &ToolCall) -> Option<&'a dyn SessionTools> {
        self.session_tools.filter(|tools| tools.catalog().specs().iter().any(|spec| spec.name == call.name))
    }
}

impl Llm {
    /// Runs turns until the model calls no tool.
    pub(super) async fn answer(
        &self,
        mut session: Session,
        rejected: Option<&(Message, String)>,
        context: &Context,
    ) -> Result<Session, AgentError> {
        let mut turn = Turn { feedback: rejected.map(|pair| (session.messages().len(), pair)), ..Turn::default() };
        let rounds = self.max_rounds.unwrap_or(usize::MAX);
        for _ in 0..rounds {
            let calls;
            (session, calls) = self.turn(session, turn, context).await?;
            if calls == 0 {
                return Ok(session);
            }
            turn.calls_so_far += calls;
        }
        Err(AgentError::new(Cause::Limit(format!("the model still called tools after {rounds} rounds")), session))
    }

    /// One model call, then the tools that it asks for. Gives how many those were.
    pub(super) async fn turn(
        &self,
        session: Session,
        turn: Turn<'_>,
        context: &Context,
    ) -> Result<(Session, usize), AgentError> {
        let setting = &context.setting;
        let reply = self.ask(self.request(&session, turn, context)?, context).await.in_session(&session)?;
        let calls = reply.message.tool_calls.clone();
        let mut session = context.append(&session, reply.message);
        reply.stop.map_or(Ok(()), Err).in_session(&session)?;
        let limit = self.max_tool_calls.or(setting.max_tool_calls).unwrap_or(DEFAULT_MAX_TOOL_CALLS);
        let outside_calls: Vec<ToolCall> = calls.iter().filter(|call| turn.own(call).is_none()).cloned().collect();
        let is_last_turn = setting.stops_at_tool_call && !outside_calls.is_empty();
        // Calls that are not run cost nothing, so the limits are not for them.
        if !is_last_turn {
            if turn.calls_so_far.saturating_add(calls.len()) > limit {
                return Err(AgentError::new(Cause::TooManyToolCalls(limit), session));
            }
            context.admit_tool_calls(outside_calls.len()).in_session(&session)?;
        }
        let policy = self.on_tool_error.or(setting.on_tool_error).unwrap_or(OnToolError::TellModel);
        // One at a time, so that handlers with state see the calls in the model's order.
        let mut ended: Option<Cause> = None;
        for call in &calls {
            context.emit(|| Event::ToolCall(call.clone()));
            let began = Instant::now();
            let ran = match &ended {
                Some(cause) => Err(cause.clone()),
                None => self.run_tool(call, &session, turn, context).await,
            };
            // A loop may go on from here, and every API wants a result for each call.
            let ToolOutput { result, logs } = ran.unwrap_or_else(|cause| {
                Err(ToolError::new(ToolErrorKind::Execution, ended.insert(cause).to_string())).into()
            });
            let value = result.clone().unwrap_or_else(|error| json!({ "error": error.message }));
            let error_code = result.as_ref().err().map(|error| error.kind.code().to_owned());
            let done = ToolResult { call: call.clone(), value, error_code, logs, latency: began.elapsed() };
            session = context.append(&session, Message::from_tool(done));
            if let (Err(error), OnToolError::Fail, None) = (result, policy, &ended) {
                return Err(AgentError::new(error, session));
            }
        }
        if is_last_turn {
            return Err(AgentError::new(context.stop_at(outside_calls), session));
        }
        ended.map_or(Ok(()), Err).in_session(&session).map(|()| (session, calls.len()))
    }

    fn suite_model<'a>(&self, context: &'a Context) -> Option<&'a SuiteModel> {
        context.setting.models.get(self.slot).filter(|_| self.model.is_none())
    }

    /// Each tool on offer, with its toolbox. Of two with one name, the later counts.
    fn offered<'a>(&'a self, context: &'a Context) -> Vec<(&'a ToolSpec, &'a dyn Toolbox)> {
        let of_suite = context.setting.tools.iter().filter(|_| self.model.is_none() && !self.shuns_suite_tools);
        let mut offered: Vec<(&ToolSpec, &dyn Toolbox)> = Vec::new();
        for toolbox in of_suite.chain(&self.toolboxes) {
            for spec in toolbox.catalog().specs().iter() {
                offered.retain(|(earlier, _)| earlier.name != spec.name);
                offered.push((spec, toolbox.as_ref()));
            }
        }
        offered.retain(|(spec, _)| self.only.as_ref().is_none_or(|names| names.contains(&spec.name)));
        offered
    }

    pub(super) fn request(&self, session: &Session, turn: Turn, context: &Context) -> Result<Request, AgentError> {
        self.mistake.clone().map_or(Ok(()), |mistake| Err(Cause::Setup(mistake))).in_session(session)?;
        let mut messages: Vec<Arc<Message>> = session.since(0).cloned().collect();
        if let Some((position, (rejected, instruction))) = turn.feedback {
            messages
                .splice(position..position, [rejected.clone(), Message::new(Role::User, instruction)].map(Arc::new));
        }
        if let Some(instructions) = &self.instructions {
            let position = messages.iter().take_while(|message| message.role == Role::System).count();
            messages.insert(position, Message::new(Role::System, instructions.text(session, context)?).into());
        }
        let last_turn = messages.iter().rfind(|message| message.role != Role::System);
        if let Some(nudge) = self.nudge.filter(|_| last_turn.is_none_or(|last| last.role == Role::Assistant)) {
            messages.push(Message::new(Role::User, nudge).into());
        }

        let suite = self.suite_model(context);
        let mut params = Arc::clone(suite.map_or(&self.params, |suite| &suite.params));
        if suite.is_some() && !(self.params.is_empty() && self.sampling.is_unset()) {
            self.sampling.remove_from(Arc::make_mut(&mut params));
            json::merge(Arc::make_mut(&mut params), &self.params);
        }
        let tool_choice = match self.tool_choice.or(suite.map(|suite| suite.tool_choice)).unwrap_or_default() {
            ToolChoice::Required if turn.calls_so_far > 0 || turn.feedback.is_some() => ToolChoice::Auto,
            choice => choice,
        };
        let own_tools = turn.session_tools.iter().flat_map(|tools| tools.catalog().specs().iter());
        let of_suite = || context.setting.output_schema.clone().filter(|_| suite.is_some() && !self.shuns_suite_schema);
        Ok(Request {
            messages,
            tools: self.offered(context).into_iter().map(|(spec, _)| spec).chain(own_tools).cloned().collect(),
            tool_choice,
            parallel_tool_calls: self.parallel_tool_calls.or(suite.and_then(|suite| suite.parallel_tool_calls)),
            output_schema: self.output_schema.clone().or_else(of_suite),
            params,
            sampling: self.sampling,
            listener: context.sink().map(|sink| Listener::new(move |text| sink(Event::Text(text.to_owned())))),
            branch: context.branch.clone(),
            ..Request::default()
        })
    }

    /// One model call, which is counted.
    pub(super) async fn ask(&self, request: Request, context: &Context) -> Result<Reply, Cause> {
        context.admit_call()?;
        let model: &dyn Model = match (&self.model, self.suite_model(context)) {
            (Some(model), _) | (None, Some(SuiteModel { model, .. })) => model,
            (None, None) => &*DEFAULT_MODEL,
        };
        let result = model.complete(&request).await;
        for notice in request.notices.take() {
            context.warn(notice.message);
        }
        let reply = result.inspect_err(|fault| context.count_fault(fault))?;
        context.count_reply(&reply);
        if !request.has_emitted() {
            request.emit(&reply.message.text());
        }
        Ok(reply)
    }

    async fn run_tool(
        &self,
        call: &ToolCall,
        session: &Session,
        turn: Turn<'_>,
        context: &Context,
    ) -> Result<ToolOutput, Cause> {
        if let Some(tools) = turn.own(call) {
            return Ok(match tools.catalog().admit(call) {
                Ok(()) => Ok(tools.call(call, session, context).await?).into(),
                Err(error) => Err(error).into(),
            });
        }
        let toolbox =
            self.offered(context).into_iter().find(|(spec, _)| spec.name == call.name).map(|(_, toolbox)| toolbox);
        let toolbox = toolbox.ok_or_else(|| ToolError::not_found(&call.name));
        Ok(match toolbox.and_then(|toolbox| toolbox.catalog().admit(call).map(|()| toolbox)) {
            Ok(_) if context.setting.stops_at_tool_call => {
                ToolOutput { result: Ok(Value::Null), logs: "[not run, because of `stopAtToolCall`]".to_owned() }
            }
            Ok(toolbox) => toolbox.call(call).await,
            Err(error) => Err(error).into(),
        })
    }
}
