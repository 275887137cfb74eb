//! One case, whatever format it was read from.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::attachment::Attachment;
use super::row::Row;
use super::turns::read_turns;
use crate::check::{CaseValues, Check, CheckSpec, ScoreBar};
use crate::error::Problem;
use crate::json;
use crate::model::{Message, Role};
use crate::text::nearest;

/// The first 64 bits of a SHA-256, written as 16 hex digits. It stands for a case's id in reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(type = "string"))]
#[serde(into = "String", try_from = "String")]
pub(crate) struct CaseKey(pub(crate) u64);

impl CaseKey {
    pub(crate) fn of(text: &str) -> Self {
        Self(json::digest(text))
    }
}

impl From<CaseKey> for String {
    fn from(key: CaseKey) -> Self {
        format!("{:016x}", key.0)
    }
}

impl TryFrom<String> for CaseKey {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&hex, 16).ok().filter(|_| hex.len() == 16).map(Self).ok_or("a hash is not 16 hex digits")
    }
}

type Turns = Arc<[Message]>;

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) id: String,
    /// Its line in the dataset, or its row in a sheet.
    pub(crate) line: usize,
    /// The user's message, or the JSON of its `messages`.
    pub(crate) input: String,
    /// Whether that is JSON which the dataset has as a value, and not as a string.
    is_input_json: bool,
    /// The conversation so far, where the case has `messages` in place of `input`.
    turns: Option<Turns>,
    pub(crate) expected: Option<Value>,
    pub(crate) tags: Vec<String>,
    /// Why the team has accepted that it fails.
    pub(crate) known_failure: Option<String>,
    /// The checks, and how they are written.
    checks: Option<Arc<(Vec<Check>, Value)>>,
    attachments: Vec<Attachment>,
    /// What stands in for each of these tools' results.
    pub(crate) tool_results: Option<Arc<Map<String, Value>>>,
    /// No dataset has this. It is for an experiment, in which it takes the place of the checks.
    pub(crate) score_bar: Option<Arc<ScoreBar>>,
}

impl Case {
    pub(super) fn new(Row { line, mut fields }: Row, root: &Path) -> Result<Self, Problem> {
        let id = match take(&mut fields, "caseId")? {
            Value::String(id) if !id.trim().is_empty() => id,
            Value::Number(id) => id.to_string(),
            _ => {
                return Err(
                    Problem::new("`caseId` is empty, or is not a string").hint("give each case a name of its own")
                );
            }
        };
        let (input, turns) = take_input(&mut fields)?;
        let (input, is_input_json) = match input {
            Value::String(text) => (text, false),
            other => (other.to_string(), true),
        };
        let expected = fields.remove("expected");
        let mut optional = |key: &str| fields.remove(key).filter(|value| !value.is_null());
        let strings = |key: &str, value: Option<Value>, example: &str| {
            let read = value.map(Vec::<String>::deserialize).transpose();
            read.map(Option::unwrap_or_default).map_err(|_| {
                Problem::new(format!("`{key}` is not a list of strings"))
                    .hint(format!(r#"write it as in "{key}": ["{example}"]"#))
            })
        };
        let tags = strings("tags", optional("tags"), "smoke")?;
        let known_failure = match optional("knownFailure") {
            None | Some(Value::Bool(false)) => None,
            Some(Value::String(reason)) if !reason.trim().is_empty() => Some(reason),
            _ => {
                let hint = r#"say why it may fail, as in "knownFailure": "dates are US style from now on""#;
                return Err(Problem::new("`knownFailure` gives no reason").hint(hint));
            }
        };
        let checks =
            optional("checks").map(|written| Ok::<_, Problem>(Arc::new((compile(&written)?, written)))).transpose()?;
        let names = strings("attachments", optional("attachments"), "evals/receipt.png")?;
        let attachments = names.into_iter().map(|name| Attachment::new(name, root)).collect();
        let tool_results = match optional("toolResults") {
            None => None,
            Some(Value::Object(results)) => Some(results.into()),
            Some(_) => {
                let hint =
                    r#"give a result for each tool's name, as in "toolResults": {"find_fare": {"type": "FLEX"}}"#;
                return Err(Problem::new("`toolResults` is not an object").hint(hint));
            }
        };
        Ok(Self {
            id,
            line,
            input,
            is_input_json,
            turns,
            expected,
            tags,
            known_failure,
            checks,
            attachments,
            tool_results,
            score_bar: None,
        })
    }

    pub(crate) fn key(&self) -> CaseKey {
        CaseKey::of(&self.id)
    }

    /// Whether it has neither an `expected` nor checks of its own.
    pub(crate) fn expects_nothing(&self) -> bool {
        self.expected.is_none() && self.checks().is_empty()
    }

    /// The same case with another `expected`.
    pub(crate) fn expecting(&self, expected: Value) -> Self {
        Self { expected: Some(expected), ..self.clone() }
    }

    /// The same case with another input. In place of `messages`, that is read as messages if it can be.
    pub(crate) fn asking(&self, input: String) -> Self {
        let turns = self.turns.as_ref().and_then(|_| read_turns(&json::parse(&input).ok()?).ok());
        Self { input, turns: turns.map(Arc::from), ..self.clone() }
    }

    /// What follows a prompt: its `messages`, or else its input as the user's.
    pub(crate) fn messages(&self) -> Vec<Message> {
        match &self.turns {
            Some(turns) => turns.to_vec(),
            None => vec![Message::new(Role::User, &self.input)],
        }
    }

    /// Its `messages`, if it has those in place of `input`.
    pub(crate) fn turns(&self) -> Option<&[Message]> {
        self.turns.as_deref()
    }

    pub(crate) fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// A hash of all that the case gives to the model.
    pub(crate) fn input_hash(&self) -> CaseKey {
        // The same list is another request as `input`, where it is sent as one message.
        let input = if self.turns.is_some() { &format!("messages {}", self.input) } else { &self.input };
        if self.attachments.is_empty() && self.tool_results.is_none() {
            return CaseKey::of(input);
        }
        let files: Vec<_> = self.attachments.iter().map(Attachment::digest).collect();
        CaseKey::of(&json::canonical(json!([input, files, self.tool_results])))
    }

    /// A hash of all that it asks of the answer.
    pub(crate) fn expected_hash(&self) -> CaseKey {
        let text = |value: Option<&Value>| value.cloned().map(json::canonical).unwrap_or_default();
        CaseKey::of(&(text(self.expected.as_ref()) + &text(self.checks.as_ref().map(|checks| &checks.1))))
    }

    /// Whether the two differ in nothing but where and how they are written.
    pub(super) fn says_the_same(&self, other: &Self) -> bool {
        let rest = |case: &Self| {
            let files: Vec<_> = case.attachments.iter().map(|file| &file.name).collect();
            let checks = case.checks.as_ref().map(|checks| &checks.1);
            json!([case.id, case.expected.as_slice(), case.tags, case.known_failure, checks, files, case.tool_results])
        };
        (self.input == other.input || json::equal(&self.input(), &other.input()))
            && json::equal(&rest(self), &rest(other))
    }
}

impl CaseValues for Case {
    /// The input as the dataset has it.
    fn input(&self) -> Value {
        let parsed = self.is_input_json.then(|| json::parse(&self.input).ok()).flatten();
        parsed.unwrap_or_else(|| self.input.as_str().into())
    }

    fn expected(&self) -> Option<&Value> {
        self.expected.as_ref()
    }

    fn checks(&self) -> &[Check] {
        self.checks.as_ref().map_or(&[], |checks| &checks.0)
    }
}

fn compile(written: &Value) -> Result<Vec<Check>, Problem> {
    let hint = r#"write it as in "checks": [{"path": "output.total", "op": "equals", "value": 5}]"#;
    let specs = written.as_array().ok_or_else(|| Problem::new("`checks` is not a list").hint(hint))?;
    let check = |(index, spec): (usize, &Value)| {
        let check = CheckSpec::deserialize(spec).map_err(|cause| cause.to_string()).and_then(|spec| Check::new(&spec));
        check.map_err(|cause| {
            Problem::new(format!("check {}: {}", index + 1, crate::text::clip(&cause, 400))).hint(hint)
        })
    };
    specs.iter().enumerate().map(check).collect()
}

/// The `input`, or without one, the `messages` both as they are written and as turns.
fn take_input(fields: &mut Map<String, Value>) -> Result<(Value, Option<Turns>), Problem> {
    let written = fields.remove("messages").filter(|messages| !messages.is_null() && !fields.contains_key("input"));
    let Some(written) = written else { return Ok((take(fields, "input")?, None)) };
    // A table's cell holds the list as text.
    let list = written.as_str().and_then(|text| json::parse(text).ok()).unwrap_or(written);
    let turns = read_turns(&list)
        .map_err(|mistake| Problem::new(format!("in `messages`, {}", mistake.message)).hint(mistake.hint))?;
    Ok((list, Some(turns.into())))
}

fn take(fields: &mut Map<String, Value>, key: &str) -> Result<Value, Problem> {
    fields.remove(key).ok_or_else(|| {
        let slip = nearest(key, fields.keys().map(String::as_str));
        let hint = slip.map_or("every case needs a `caseId` and an `input`".to_owned(), |slip| {
            format!("rename `{slip}` to `{key}`")
        });
        Problem::new(format!("the case has no `{key}`")).hint(hint)
    })
}
