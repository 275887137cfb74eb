//! What is stored of how a reply came about.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::names::{ModelName, NodeId};
use super::presence::StudioId;
use crate::check::Finding;
use crate::model::{Message, Role, ToolCall, ToolResult, Usage};
use crate::report::{Outcome, Sample, StoredMessage, ToolRecord};
use crate::trace::Reasoning;

pub(super) const UNFINISHED_CALL: &str = "the reply ended before this call did, so it may have run in part";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ReplyFacts {
    pub(super) model: ModelName,
    pub(super) is_streaming: bool,
    /// The one that is writing it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) studio: Option<StudioId>,
    /// Whether its words will come all at once, as they do with tools as JSON.
    #[serde(skip)]
    pub(super) comes_whole: bool,
    pub(super) error: Option<String>,
    /// All that came before its answer: calls, their results, and a flow's turns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) turns: Vec<Message>,
    /// The first release kept those turns as these two lists. A newer reply leaves them empty.
    pub(super) tool_logs: Vec<ToolRecord>,
    pub(super) transcript: Vec<StoredMessage>,
    pub(super) usage: Usage,
    pub(super) cost_usd: Option<f64>,
    pub(super) latency_ms: u64,
    pub(super) grade: Option<Grade>,
    /// The messages that it was asked with, where those were not simply the ones above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) asked_with: Option<Vec<NodeId>>,
    /// In a case's thread, the prompt and the question that it answered, once those have been edited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) earlier_prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) earlier_question: Option<String>,
    /// Whether it answered an earlier prompt or question whose words the user has erased.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_prompt_erased: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_question_erased: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grade {
    pub(super) outcome: Outcome,
    pub(super) findings: Vec<Finding>,
    /// Which prompt it answered, as in `v1.2.0, edited`.
    pub(super) prompt: String,
    /// That prompt's words, which outlast an edit of the root.
    #[serde(default, rename = "promptText", skip_serializing_if = "Option::is_none")]
    pub(super) prompt_text: Option<String>,
    pub(super) trace: Option<Reasoning>,
}

/// What a sample was asked.
#[derive(Clone)]
pub(super) enum Question {
    /// A case's input, which has a grade. `label` names the prompt.
    Input {
        input: String,
        label: String,
        prompt: String,
    },
    FollowUp,
}

impl Question {
    /// A sample's messages without the prompt and the question, which have nodes of their own.
    fn reply_in<'a>(&self, messages: &'a [StoredMessage]) -> &'a [StoredMessage] {
        let after_last =
            |is_given: fn(&StoredMessage) -> bool| Some(&messages[messages.iter().rposition(is_given)? + 1..]);
        let Self::Input { input, .. } = self else {
            return after_last(|said| said.scripted || said.role == Role::User).unwrap_or(messages);
        };
        // Only a flow goes on from a first message that is not the input, and that is a part of its reply.
        let is_the_input = |text: &str| text == input || text == crate::redact::text(input);
        let prompts = messages.iter().take_while(|said| said.role == Role::System).count();
        after_last(|said| said.scripted).unwrap_or(match &messages[prompts..] {
            [first, rest @ ..] if first.content.as_deref().is_some_and(is_the_input) => rest,
            all => all,
        })
    }
}

/// Takes the last answer out of a reply's turns, and gives its words.
pub(super) fn take_answer(turns: &mut Vec<Message>) -> String {
    let position = turns.iter().rposition(|turn| turn.is_an_answer() && !turn.text().is_empty());
    position.map(|position| turns.remove(position).text().into()).unwrap_or_default()
}

impl ReplyFacts {
    pub(super) fn turns(&self) -> Cow<'_, [Message]> {
        if self.tool_logs.is_empty() && self.transcript.is_empty() {
            return Cow::Borrowed(&self.turns);
        }
        let spoken = self.transcript.iter().map(|said| Message { tool_calls: Vec::new(), ..said.to_message() });
        let call_and_result = |log: &ToolRecord| {
            let result = log.to_result();
            [
                Message { tool_calls: vec![result.call.clone()], ..Message::new(Role::Assistant, "") },
                Message::from_tool(result),
            ]
        };
        spoken.chain(self.tool_logs.iter().flat_map(call_and_result)).collect()
    }

    /// Whether a flow spoke in its turns. What a flow says may be made of any part of the input.
    pub(super) fn has_turns_of_a_flow(&self) -> bool {
        self.turns().iter().any(|turn| turn.attrs.is_none() && matches!(turn.role, Role::User | Role::System))
    }

    /// Whether it answered other words than these, which are its question's now.
    pub(super) fn is_outdated_by(&self, question: &str) -> bool {
        self.is_question_erased || self.earlier_question.as_ref().is_some_and(|earlier| earlier != question)
    }

    /// The words of the prompt that it answered, where they are kept.
    pub(super) fn answered_prompt(&self) -> Option<&str> {
        let graded_under = self.grade.as_ref().and_then(|grade| grade.prompt_text.as_deref());
        graded_under.or(self.earlier_prompt.as_deref())
    }

    /// Keeps only that it answered another prompt or question than these, and not their words.
    pub(super) fn erase_earlier_words(&mut self, prompt: &str, question: &str) {
        if self.answered_prompt().is_some_and(|answered| answered != prompt) {
            self.is_prompt_erased = true;
            if let Some(grade) = &mut self.grade {
                grade.prompt_text = None;
            }
        }
        self.is_question_erased = self.is_outdated_by(question);
        if self.is_question_erased && self.has_turns_of_a_flow() {
            self.turns.clear();
            self.transcript.clear();
            self.tool_logs.clear();
        }
        self.earlier_prompt = None;
        self.earlier_question = None;
    }

    /// Changes the value that each call of this tool gave.
    pub(super) fn edit_results_of(&mut self, tool: &str, edit: impl Fn(&mut serde_json::Value)) {
        for log in self.tool_logs.iter_mut().filter(|log| log.name == tool) {
            edit(&mut log.result);
        }
        for turn in &mut self.turns {
            if let Some(mut result) = turn.tool_result.take_if(|result| result.call.name == tool) {
                edit(&mut result.value);
                *turn = Message::from_tool(result);
            }
        }
    }

    /// Its turns as any API takes them: each call has a result, and an id that no other node's has.
    pub(super) fn turns_to_send(&self, node: NodeId) -> Vec<Message> {
        let unfinished = |call: ToolCall| {
            let value = json!({ "error": UNFINISHED_CALL });
            let error_code = Some("TOOL_EXECUTION_ERROR".to_owned());
            Message::from_tool(ToolResult { call, value, error_code, logs: String::new(), latency: Default::default() })
        };
        let mut sent = Vec::new();
        let mut open_calls: VecDeque<ToolCall> = VecDeque::new();
        let mut calls = 0;
        // A turn with a note is one that the conversation went on without.
        for turn in self.turns().iter().filter(|turn| turn.attrs.is_none()) {
            if let Some(result) = &turn.tool_result {
                sent.extend(
                    open_calls.pop_front().map(|call| Message::from_tool(ToolResult { call, ..result.clone() })),
                );
                continue;
            }
            sent.extend(open_calls.drain(..).map(unfinished));
            let mut turn = turn.clone();
            for call in &mut turn.tool_calls {
                calls += 1;
                // Mistral takes only nine letters and digits.
                call.id = format!("c{node:05}{calls:03}");
            }
            open_calls.extend(turn.tool_calls.iter().cloned());
            sent.push(turn);
        }
        sent.extend(open_calls.into_iter().map(unfinished));
        sent
    }

    /// Takes a sample's turns, its bill and its grade, and gives its answer.
    pub(super) fn take_sample(&mut self, sample: Sample, question: Question) -> String {
        self.turns = question.reply_in(&sample.messages).iter().map(StoredMessage::to_message).collect();
        let has_failed = matches!(sample.outcome, Outcome::Error | Outcome::NoEvidence);
        self.error = sample.findings.first().filter(|_| has_failed).map(|finding| finding.message.clone());
        self.usage = sample.usage;
        self.cost_usd = sample.cost_usd;
        self.latency_ms = sample.latency_ms;
        if let Question::Input { label, prompt, .. } = question {
            let Sample { outcome, findings, trace, .. } = sample;
            self.grade = Some(Grade { outcome, findings, prompt: label, prompt_text: Some(prompt), trace });
        }
        take_answer(&mut self.turns)
    }
}
