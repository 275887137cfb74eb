//! A sample: one case, run once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Outcome;
use super::outcome::is_zero;
use crate::check::{Finding, Label, Output};
use crate::model::{Bill, Message, Part, Role, Savings, ToolCall, ToolResult, Usage};
use crate::trace::{Reasoning, extract, submitted};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sample {
    pub(crate) outcome: Outcome,
    /// Why it did not pass.
    #[serde(default)]
    pub(crate) findings: Vec<Finding>,
    /// What its flow warned of, such as a loop that reached its bound.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    #[serde(default)]
    pub(crate) latency_ms: u64,
    /// The replies that models gave.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(crate) calls: u32,
    #[serde(default)]
    pub(crate) usage: Usage,
    /// Of those replies, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Savings::is_nothing")]
    pub(crate) saved: Savings,
    /// Whether a reply came in a batch, so that its latency lacks the model's time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) batched: bool,
    /// What its judge and its embedding model took.
    #[serde(default, skip_serializing_if = "Bill::is_empty")]
    pub(crate) grading: Bill,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) verdicts: Vec<Judged>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) scores: BTreeMap<String, f64>,
    /// The scores that it lacks through no fault of its own, each with the cause.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unscored: BTreeMap<String, String>,
    /// The scores that are the worst because the answer has nothing to measure, each with what is amiss.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unreadable: BTreeMap<String, String>,
    /// Whether each check that has a name holds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) named_checks: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model_version: Option<String>,
    /// The reasoning in its answer, where the suite has a `trace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trace: Option<Reasoning>,
    #[serde(default)]
    pub(crate) messages: Vec<StoredMessage>,
    /// Where the subject is an app. The messages are then those of its calls to models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) app: Option<Box<AppRecord>>,
}

/// What went into an app, and what came out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(default)]
pub(crate) struct AppRecord {
    pub(crate) input: String,
    /// The output as text. Missing where there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) text: Option<String>,
    /// The whole answer, where `outputPath` takes a part of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) response: Option<Value>,
    /// What it printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) logs: String,
}

/// One of an app's calls to a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CallHeading {
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) usage: Usage,
    pub(crate) latency_ms: u64,
}

/// What the judge said.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Judged {
    pub(crate) rubric: String,
    /// It has one of these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pass: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) points: Option<Points>,
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Points {
    pub(crate) given: f64,
    pub(crate) of: u32,
}

impl Judged {
    /// As in `yes`, or `4 of 5`.
    pub(crate) fn word(&self) -> String {
        match (self.points, self.pass) {
            (Some(Points { given, of }), _) => format!("{given} of {of}"),
            (None, Some(true)) => "yes".to_owned(),
            (None, _) => "no".to_owned(),
        }
    }
}

impl Sample {
    pub(crate) fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            findings: Vec::new(),
            warnings: Vec::new(),
            latency_ms: 0,
            calls: 0,
            usage: Usage::default(),
            cost_usd: None,
            saved: Savings::default(),
            batched: false,
            grading: Bill::default(),
            verdicts: Vec::new(),
            scores: BTreeMap::new(),
            unscored: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            named_checks: BTreeMap::new(),
            label: None,
            model_version: None,
            trace: None,
            messages: Vec::new(),
            app: None,
        }
    }

    /// The same answer, without all that grading has added to it.
    pub(crate) fn ungraded(self) -> Self {
        let Self {
            outcome,
            warnings,
            latency_ms,
            calls,
            usage,
            cost_usd,
            saved,
            batched,
            model_version,
            messages,
            app,
            ..
        } = self;
        Self {
            warnings,
            latency_ms,
            calls,
            usage,
            cost_usd,
            saved,
            batched,
            model_version,
            messages,
            app,
            ..Self::new(outcome)
        }
    }

    pub(crate) fn bill(&self) -> Bill {
        Bill { calls: self.calls.into(), usage: self.usage, cost_usd: self.cost_usd, saved: self.saved }
    }

    /// What its last `submit_decision` call says, or else its answer.
    pub(crate) fn reasoning(&self) -> Reasoning {
        let kept = self.messages.iter().filter(|said| said.note.is_none() && !said.scripted);
        let answer = || self.value_at("text", "").map(|text| crate::json::to_text(&text));
        let said = submitted(kept.flat_map(|said| &said.tool_calls)).or_else(answer);
        said.map(|said| extract(&said)).unwrap_or_default()
    }

    /// What a check's path finds under this name.
    pub(crate) fn value_at(&self, root: &str, prompt: &str) -> Option<Value> {
        let kept = || self.messages.iter().filter(|said| said.note.is_none());
        let message = |said: &StoredMessage| {
            let result = said.tool.as_ref().map(|tool| crate::json::to_text(&tool.result));
            json!({"role": said.role, "content": result.as_deref().or(said.content.as_deref()).unwrap_or(prompt)})
        };
        let call = |tool: &ToolRecord| json!({"name": tool.name, "args": tool.args, "result": tool.result, "error": tool.error_code});
        let is_answer = |said: &&StoredMessage| said.role == Role::Assistant && said.tool_calls.is_empty();
        // An app may well give something else than its model's last words.
        let text = || match &self.app {
            Some(app) => app.text.clone(),
            None => kept().filter(|said| !said.scripted).rfind(is_answer)?.content.clone(),
        };
        Some(match root {
            "text" => text()?.into(),
            "response" => match self.app.as_ref()?.response.clone() {
                Some(whole) => whole,
                None => Output::read(&text()?, false).value,
            },
            // A call counts even where a flow went on without its result, since it has run.
            "toolCalls" => self.messages.iter().filter_map(|said| said.tool.as_ref()).map(call).collect(),
            "messages" => kept().map(message).collect(),
            "latencyMs" => self.latency_ms.into(),
            "usage" if self.usage.total_tokens > 0 => {
                let mut usage = json!({"cached_input_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0});
                usage.as_object_mut()?.extend(json!(self.usage).as_object()?.clone());
                usage
            }
            "trace" => {
                let (trace, mut value) = self.trace.as_ref().map(|trace| (trace, json!(trace)))?;
                (value["categories"], value["score"]) = (trace.categories().into(), trace.score().into());
                value["validation"] = json!(trace.validate().validation_status);
                // A decision that was not made is missing, and so is no `null` that `not` could pass.
                value.as_object_mut()?.retain(|_, part| !part.is_null());
                value
            }
            "costUsd" => self.saved.without_a_batch(self.cost_usd)?.into(),
            _ => return None,
        })
    }
}

/// A message as reports keep it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredMessage {
    pub(crate) role: Role,
    /// Missing from a system message that is the report's `prompt.text`, and from a tool's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<String>,
    /// The names of the files that went with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) attachments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<ToolRecord>,
    /// Why the conversation went on without it, as in `rejected`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
    /// The call of an app that this is the first new message of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<CallHeading>,
    /// Whether it was written in a list of messages, and so is nothing that the model said or did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) scripted: bool,
}

/// A tool call and what came of it, in PromptManager's shape.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ToolRecord {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) args: Value,
    pub(crate) result: Value,
    pub(crate) latency_ms: u64,
    pub(crate) status: ToolStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) error_message: Option<String>,
    /// What the handler printed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) logs: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolStatus {
    #[default]
    Ok,
    Error,
}

impl ToolRecord {
    pub(crate) fn to_result(&self) -> ToolResult {
        ToolResult {
            call: ToolCall::new(&self.id, &self.name, self.args.clone()),
            value: self.error_message.as_ref().map_or_else(|| self.result.clone(), |error| json!({ "error": error })),
            error_code: self.error_code.clone(),
            logs: self.logs.clone(),
            latency: std::time::Duration::from_millis(self.latency_ms),
        }
    }
}

impl StoredMessage {
    /// Without its files, which are not stored. Its note becomes its `attrs`.
    pub(crate) fn to_message(&self) -> Message {
        let message = match &self.tool {
            Some(tool) => Message::from_tool(tool.to_result()),
            None => Message::new(self.role, self.content.clone().unwrap_or_default()),
        };
        Message { tool_calls: self.tool_calls.clone(), attrs: self.note.clone().map(Value::from), ..message }
    }

    pub(crate) fn text(role: Role, content: Option<String>) -> Self {
        Self {
            role,
            content,
            attachments: Vec::new(),
            tool_calls: Vec::new(),
            tool: None,
            note: None,
            call: None,
            scripted: false,
        }
    }

    /// A message that the prompt or the case gave. A tool's result is only a text then, since no tool has run.
    pub(crate) fn scripted(message: &Message, prompt: &str) -> Self {
        let stored = match message.tool_result {
            Some(_) => Self::text(message.role, Some(message.text().into())),
            None => Self::new(message, prompt),
        };
        Self { scripted: true, ..stored }
    }

    pub(crate) fn new(message: &Message, prompt: &str) -> Self {
        let Some(result) = &message.tool_result else {
            let content = Some(message.text()).filter(|text| message.role != Role::System || text != prompt);
            let name = |part: &Part| if let Part::File { name, .. } = part { Some(name.clone()) } else { None };
            return Self {
                attachments: message.parts.iter().filter_map(name).collect(),
                tool_calls: message.tool_calls.clone(),
                ..Self::text(message.role, content.map(Into::into))
            };
        };
        let failed = result.error_code.is_some();
        let tool = ToolRecord {
            id: result.call.id.clone(),
            name: result.call.name.clone(),
            args: result.call.arguments.clone(),
            result: if failed { Value::Null } else { result.value.clone() },
            latency_ms: result.latency.as_millis() as u64,
            status: if failed { ToolStatus::Error } else { ToolStatus::Ok },
            error_code: result.error_code.clone(),
            error_message: result.value["error"].as_str().filter(|_| failed).map(str::to_owned),
            logs: result.logs.clone(),
        };
        Self { tool: Some(tool), ..Self::text(message.role, None) }
    }
}
