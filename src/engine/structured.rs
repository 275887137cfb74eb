//! A reply that is a value.

use std::sync::Arc;

use schemars::JsonSchema;
use serde_json::Value;

use super::error::InSession;
use super::source::Wanted;
use super::tool_loop::Turn;
use super::{AgentError, Context, Llm, Session, Source, Step, Validated, Validator, validate};
use crate::check::{Output, unwrapped_schema};
use crate::json;
use crate::model::{Message, Request, Role, ToolChoice, ToolSpec};

pub(super) const DEFAULT_FUNCTION: &str = "generateStructuredOutput";

/// A model's reply that has to fit a JSON Schema. It is a source, and a step that appends the assistant's message.
///
/// A reply that does not fit is rejected as by a validator. The message gets the value in `structured`.
///
/// ```
/// use promptmgr::engine::{Agent, Llm, Structured};
/// use promptmgr::model::ScriptedModel;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct City { name: String }
///
/// # #[tokio::main] async fn main() -> Result<(), promptmgr::BoxError> {
/// let model = ScriptedModel::new().say(r#"{"name": 1}"#).say(r#"{"name": "Oslo"}"#);
/// let city = Structured::of::<City>(Llm::new(model)).max_attempts(2);
/// let session = Agent::new().user("Name a city.").assistant(city).run().await?;
/// assert_eq!(session.structured::<City>()?.name, "Oslo");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Structured {
    reply: StructuredReply,
    pub(super) validated: Validated,
}

impl Structured {
    /// A reply in the shape of `T`, through the provider's JSON Schema mode.
    pub fn of<T: JsonSchema>(llm: Llm) -> Self {
        Self::new(json::schema_of::<T>(), llm)
    }

    /// A reply that fits this schema, through the provider's JSON Schema mode.
    pub fn new(schema: Value, llm: Llm) -> Self {
        let reply = StructuredReply { llm, schema: schema.clone().into(), function: None };
        Self { validated: Validated::new(Arc::new(reply.clone())).validate(validate::json_schema(schema)), reply }
    }

    /// Has the model give the value as the arguments of a forced call to `generateStructuredOutput`.
    pub fn through_tool(self) -> Self {
        self.function_name(DEFAULT_FUNCTION)
    }

    /// As [`through_tool`](Self::through_tool), with another name for the function.
    pub fn function_name(mut self, name: impl Into<String>) -> Self {
        self.reply.function = Some(name.into());
        self.validated.source = Arc::new(self.reply.clone());
        self
    }

    /// Adds a validator to the schema.
    pub fn validate(self, validator: impl Into<Validator>) -> Self {
        Self { validated: self.validated.validate(validator), ..self }
    }

    /// As [`Validated::max_attempts`].
    pub fn max_attempts(self, limit: usize) -> Self {
        Self { validated: self.validated.max_attempts(limit), ..self }
    }

    /// As [`Validated::raise_error`]. A value that does not fit is then not put in `structured`.
    pub fn raise_error(self, raises: bool) -> Self {
        Self { validated: self.validated.raise_error(raises), ..self }
    }
}

#[async_trait::async_trait]
impl Source for Structured {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let (session, is_valid) = self.validated.try_for_valid(session, wanted, context).await?;
        let value = Output::read(&session.last_text(), context.setting.unwrap_json).into_json();
        Ok(session.with_last_changed(|message| message.structured = value.filter(|_| is_valid)))
    }
}

#[async_trait::async_trait]
impl Step for Structured {
    async fn apply(&self, session: Session, context: &Context) -> Result<Session, AgentError> {
        self.supply(session, &Role::Assistant.into(), context).await
    }
}

#[derive(Clone)]
struct StructuredReply {
    llm: Llm,
    schema: Arc<Value>,
    function: Option<String>,
}

#[async_trait::async_trait]
impl Source for StructuredReply {
    async fn supply(&self, session: Session, wanted: &Wanted, context: &Context) -> Result<Session, AgentError> {
        let Some(function) = &self.function else {
            let llm = Llm { output_schema: Some(unwrapped_schema(&self.schema).clone().into()), ..self.llm.clone() };
            return llm.supply(session, wanted, context).await;
        };
        let feedback = wanted.rejected.as_ref().map(|pair| (session.messages().len(), pair));
        let request = Request {
            tools: [ToolSpec::new(function, "Gives the answer.", Value::clone(&self.schema))].into(),
            tool_choice: ToolChoice::Required,
            output_schema: None,
            listener: None,
            ..self.llm.request(&session, Turn { feedback, ..Turn::default() }, context)?
        };
        let reply = self.llm.ask(request, context).await.in_session(&session)?;
        // The call itself is not kept: every API would want a result for it.
        let call = reply.message.tool_calls.iter().find(|call| call.name == *function);
        let text = call.map_or_else(|| reply.message.text().into(), |call| json::to_text(&call.arguments));
        context.emit(|| super::Event::Text(text.clone()));
        let session =
            context.append(&session, Message { origin: reply.message.origin, ..Message::new(wanted.role, text) });
        reply.stop.map_or(Ok(()), Err).in_session(&session).map(|()| session)
    }
}
