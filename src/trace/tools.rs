//! Tools with which a model writes a trace itself.

use serde_json::{Value, json};

use super::{Client, Decision, RECOMMENDED_CATEGORIES, Subject, TraceError, TraceHandle, extract};
use crate::model::{ToolCall, ToolSpec};
use crate::tool::{Catalog, ToolError, ToolErrorKind, ToolOutput, Toolbox};

const SUBMIT_DECISION: &str = "submit_decision";
const SUBMIT_DESCRIPTION: &str = "Gives your decision, with the facts and the reasons that led to it.";

/// The arguments of the last call of `submit_decision`. Where there is one, it speaks for the reply in place of its text.
pub(crate) fn submitted<'a>(calls: impl DoubleEndedIterator<Item = &'a ToolCall>) -> Option<String> {
    calls.rev().find(|call| call.name == SUBMIT_DECISION).map(|call| crate::json::to_text(&call.arguments))
}

fn text(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn confidence() -> Value {
    json!({"type": "number", "minimum": 0, "maximum": 1})
}

fn input() -> Value {
    let value = json!({"description": "Its value"});
    object(
        json!({"key": text("The fact's name"), "value": value, "source": text("Where it came from")}),
        &["key", "value"],
    )
}

fn step() -> Value {
    let properties = json!({
        "id": text("A short name, such as s1"),
        "title": text("The reason in a few words"),
        "reasoning": text("The reason in full"),
        "category": text(&format!("Its kind, best one of {}", RECOMMENDED_CATEGORIES.join(", "))),
        "confidence": confidence(),
        "supports": list(text("The id of a step that this one strengthens")),
        "opposes": list(text("The id of a step that this one weakens")),
    });
    object(properties, &["id", "title", "reasoning"])
}

fn decision() -> Value {
    let properties = json!({
        "action": text("What is to be done"),
        "rationale": text("Why, in a sentence"),
        "confidence": confidence(),
        "alternatives_considered": list(text("Another action that was weighed")),
    });
    object(properties, &["action", "rationale"])
}

fn decision_shape() -> Value {
    let outcome = json!({"type": "string", "enum": ["pass", "fail", "warn", "skip"]});
    let policy = object(json!({"policy_id": text("The rule's name"), "outcome": outcome}), &["policy_id", "outcome"]);
    let properties = json!({
        "inputs_considered": list(input()),
        "reasoning_steps": list(step()),
        "policies_evaluated": list(policy),
        "decision": decision(),
    });
    object(properties, &["reasoning_steps", "decision"])
}

/// The function `submit_decision` as OpenAI's APIs define one. [`extract`](super::extract()) reads its arguments.
///
/// ```
/// assert_eq!(promptmgr::trace::openai_function_schema()["parameters"]["required"][1], "decision");
/// ```
pub fn openai_function_schema() -> Value {
    json!({"name": SUBMIT_DECISION, "description": SUBMIT_DESCRIPTION, "parameters": decision_shape()})
}

/// The same as [`openai_function_schema`], as Anthropic's API defines a tool.
pub fn anthropic_tool_schema() -> Value {
    json!({"name": SUBMIT_DECISION, "description": SUBMIT_DESCRIPTION, "input_schema": decision_shape()})
}

/// The four tools that [`TraceTools`] runs, and that `promptmgr trace mcp` serves.
pub fn mcp_tools() -> Vec<ToolSpec> {
    let subject = json!({
        "entity_type": text("What sort of thing is decided on, such as claim"),
        "entity_id": text("Which one"),
        "title": text("A name for people"),
    });
    let tools = [
        (
            "trace_start",
            "Opens the record of a decision. Call it first.",
            object(subject, &["entity_type", "entity_id"]),
        ),
        ("trace_add_input", "Records a fact that the decision rests on.", input()),
        ("trace_add_reasoning_step", "Records one reason, for or against.", step()),
        ("trace_seal_decision", "Records the decision, and closes the record. Call it last.", decision()),
    ];
    tools.map(|(name, purpose, schema)| ToolSpec { strict: false, ..ToolSpec::new(name, purpose, schema) }).into()
}

/// Runs the [`mcp_tools`], on one trace at a time.
///
/// ```
/// use promptmgr::engine::Llm;
/// use promptmgr::trace::{LocalTracer, TraceTools};
///
/// let tools = TraceTools::new(LocalTracer::new().client(), "reviewer", "claims");
/// let llm = Llm::default().tools(std::sync::Arc::new(tools));
/// ```
pub struct TraceTools {
    client: Client,
    subject: Subject,
    catalog: Catalog,
    current: tokio::sync::Mutex<Option<TraceHandle>>,
}

impl TraceTools {
    /// Tools whose traces belong to this agent and workflow.
    pub fn new(client: Client, agent_id: impl Into<String>, workflow_id: impl Into<String>) -> Self {
        let catalog = Catalog::new(mcp_tools()).unwrap_or_else(|_| Catalog::empty());
        Self { client, subject: Subject::new(agent_id, workflow_id, "", ""), catalog, current: None.into() }
    }

    async fn run(&self, ToolCall { name, arguments, .. }: &ToolCall) -> Result<Value, TraceError> {
        let mut current = self.current.lock().await;
        if name == "trace_start" {
            let given = |key: &str| arguments[key].as_str().map(str::to_owned);
            let subject = Subject {
                entity_type: given("entity_type").unwrap_or_default(),
                entity_id: given("entity_id").unwrap_or_default(),
                title: given("title"),
                ..self.subject.clone()
            };
            return Ok(json!({"trace_id": current.insert(self.client.start_trace(subject).await?).id()}));
        }
        let trace = current.as_mut().ok_or_else(|| TraceError::Invalid("call `trace_start` first".to_owned()))?;
        trace.check_active()?;
        let found = match &**name {
            "trace_add_input" => extract(&json!({"inputs": [arguments]}).to_string()),
            "trace_add_reasoning_step" => extract(&json!({"steps": [arguments]}).to_string()),
            _ => {
                let decision = extract(&json!({"decision": arguments}).to_string()).decision.unwrap_or_default();
                let decision_id = format!("d_{}", trace.trace().subject.entity_id);
                let mut result = json!(trace.seal(Decision { decision_id, ..decision }).await?);
                result["trace_id"] = trace.id().into();
                return Ok(result);
            }
        };
        if found.inputs.is_empty() && found.steps.is_empty() {
            return Err(TraceError::Invalid("an input needs a `key`".to_owned()));
        }
        // A relation cannot be taken back, so a wrong one is refused while the model can still mend it.
        let known = trace.trace().reasoning;
        if let Some(link) = found
            .relations
            .iter()
            .find(|link| link.parent_id == link.child_id || !known.positions().contains_key(&*link.parent_id))
        {
            return Err(TraceError::Invalid(format!(
                "no earlier step has the id `{}`, so nothing was recorded",
                link.parent_id
            )));
        }
        trace.queue_reasoning(found, "");
        trace.send().await.map(|()| json!({"trace_id": trace.id(), "recorded": true}))
    }
}

#[async_trait::async_trait]
impl Toolbox for TraceTools {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn call(&self, call: &ToolCall) -> ToolOutput {
        if let Err(error) = self.catalog.admit(call) {
            return Err(error).into();
        }
        self.run(call).await.map_err(|error| ToolError::new(ToolErrorKind::Execution, error.to_string())).into()
    }
}
