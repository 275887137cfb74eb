//! Takes a branch into a suite's dataset.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::graph::Graph;
use super::names::{NodeId, ROOT};
use super::thread::{Kind, Node};
use super::{Result, Studio};
use crate::check::{CaseValues, Output};
use crate::config::SuiteConfig;
use crate::dataset::read_turns;
use crate::error::Diagnostics;
use crate::json;
use crate::project::Project;
use crate::scaffold::add_case::{NewCase, parse_value};
use crate::server::Refusal;

/// The input that stands for a branch in one suite.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct CaseDraft {
    input: String,
    /// If so, the input is a list of messages.
    is_conversation: bool,
    caveat: Option<&'static str>,
    /// Where a message has been edited since the reply, says how that bears on the case.
    edit_warning: Option<&'static str>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct TypedCase {
    suite: String,
    case_id: String,
    input: String,
    #[serde(default)]
    is_conversation: bool,
    expected: String,
    tags: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct SavedCase {
    case_id: String,
    /// The dataset and the line.
    place: String,
    warnings: Vec<String>,
}

impl CaseDraft {
    fn of_text(input: &str, caveat: Option<&'static str>) -> Self {
        Self { input: input.to_owned(), is_conversation: false, caveat, edit_warning: None }
    }

    /// `spoken` are the messages that the reply got. The first may be the input of one of this suite's cases.
    fn new(suite: &SuiteConfig, spoken: &[Node], begins_with_its_input: bool) -> Self {
        let questions: Vec<&str> =
            spoken.iter().filter(|node| node.kind == Kind::User).map(|node| &*node.content).collect();
        let [first, follow_ups @ ..] = questions.as_slice() else { return Self::of_text("", None) };
        let own_input = json::parse(first).ok().filter(|it| begins_with_its_input && (it.is_object() || it.is_array()));
        if suite.flow_path.is_some() {
            let caveat = Some("The suite's flow may check another value than this reply.");
            if begins_with_its_input && follow_ups.is_empty() {
                return Self::of_text(first, caveat);
            }
            let mut input = own_input.unwrap_or_else(|| json!({ "turns": [first] }));
            let Some(turns) = input.get_mut("turns").and_then(Value::as_array_mut) else {
                return Self::of_text(
                    first,
                    Some("This flow's input has no `turns`, so your later messages are left out."),
                );
            };
            turns.extend(follow_ups.iter().map(|text| Value::from(*text)));
            return Self::of_text(&format!("{input:#}"), caveat);
        }
        let own_messages = own_input.as_ref().filter(|input| read_turns(input).is_ok()).and_then(Value::as_array);
        if spoken.len() == 1 && own_messages.is_none() {
            return Self::of_text(first, None);
        }
        if suite.app.is_some() || suite.template.is_some() || (own_input.is_some() && own_messages.is_none()) {
            let caveat = "A case of this suite is one exchange, so the earlier ones are left out.";
            return Self::of_text(follow_ups.last().unwrap_or(first), Some(caveat));
        }
        let later = spoken.iter().skip(usize::from(own_messages.is_some()));
        let later = later.map(|node| json!({"role": node.kind.role(), "content": node.content}));
        let messages: Value = own_messages.into_iter().flatten().cloned().chain(later).collect();
        Self { input: format!("{messages:#}"), is_conversation: true, caveat: None, edit_warning: None }
    }
}

/// The messages that a reply got, in the words that they had then as far as those are kept.
struct AnsweredMessages {
    spoken: Vec<Node>,
    edit_warning: Option<&'static str>,
}

impl AnsweredMessages {
    fn of(graph: &Graph, reply: &Node) -> Self {
        let facts = reply.reply.as_deref();
        let question = graph.question_of(reply.id).map_or(ROOT, |question| question.id);
        let asked_with = facts.and_then(|facts| facts.asked_with.clone());
        let ids = asked_with.unwrap_or_else(|| graph.messages_down_to(question));
        let mut spoken: Vec<Node> = ids.into_iter().filter_map(|id| graph.node(id).ok()).cloned().collect();
        let mut edit_warning = None;
        for message in &mut spoken {
            let earlier_words = facts.and_then(|facts| facts.earlier_question.as_ref());
            match earlier_words.filter(|_| message.id == question) {
                Some(words) if *words != message.content => {
                    message.content.clone_from(words);
                    edit_warning.get_or_insert("This is the input that the reply answered, from before your edit.");
                }
                None if message.updated_at > reply.created_at => {
                    edit_warning = Some("A message was edited after this reply, which may no longer fit it.");
                }
                _ => {}
            }
        }
        spoken.retain(|message| !message.content.is_empty());
        Self { spoken, edit_warning }
    }
}

/// Any text that is no JSON object or list has to reach the model as it did here.
fn read_input(typed: &str) -> Result<Value> {
    refuse_broken_json(typed, "the input")?;
    Ok(match json::parse(typed) {
        Ok(value @ (Value::Object(_) | Value::Array(_))) => value,
        Ok(Value::String(text)) if text.trim_start().starts_with(['{', '[']) => text.into(),
        _ => typed.into(),
    })
}

/// A text may well begin with `[1]`, `[urgent]` or a link, so a bracket alone does not make a list.
fn is_meant_as_a_list(typed: &str) -> bool {
    let Some(rest) = typed.trim().strip_prefix('[') else { return false };
    if rest.trim_start().starts_with(['{', '[', '"']) {
        return true;
    }
    let Some(end) = closing_bracket_in(rest) else { return true };
    let (inside, from_bracket_on) = rest.split_at(end);
    let has_items = inside.contains(',') || inside.trim_start().starts_with('\'');
    has_items && from_bracket_on == "]"
}

/// Where the bracket closes that was opened before this text.
fn closing_bracket_in(text: &str) -> Option<usize> {
    let mut open_inside = 0_usize;
    for (position, character) in text.char_indices() {
        match character {
            '[' => open_inside += 1,
            ']' if open_inside == 0 => return Some(position),
            ']' => open_inside -= 1,
            _ => {}
        }
    }
    None
}

fn refuse_broken_json(typed: &str, what: &str) -> Result<()> {
    let fence = json::Fence::first_in(typed).filter(json::Fence::is_whole_text);
    let typed = fence.map_or(typed, |fence| fence.inside);
    match json::parse(typed) {
        Err(cause) if is_meant_as_a_list(typed) || parse_value(typed, what).is_err() => Err(Refusal::because(format!(
            "{what} is not valid JSON: {cause}; correct it, or if it is meant as text, write it as a JSON string"
        ))),
        _ => Ok(()),
    }
}

/// Two cases with one input either cost twice, or cannot both pass.
fn refuse_known(project: &Project, suite: &SuiteConfig, new: &NewCase) -> Result<()> {
    let mut objection = None;
    project.dataset(suite).visit_if_present(|case| {
        let asks_more = !case.attachments().is_empty() || case.tool_results.is_some();
        let is_same_input =
            json::equal(&case.input(), &new.input) || new.input.as_str().map(str::trim) == Some(case.input.trim());
        if new.id.as_ref() == Some(&case.id) {
            objection = Some(format!("the id `{}` is taken; choose another, or leave it empty", case.id));
        } else if is_same_input && !asks_more && objection.is_none() {
            let differs =
                case.expected.as_ref().zip(new.expected.as_ref()).is_some_and(|(old, new)| !json::equal(old, new));
            let expects = if differs { ", and expects something else" } else { "" };
            let place = format!("{}:{}", suite.dataset_path, case.line);
            objection = Some(format!("the case `{}` has this input already{expects}; edit it at {place}", case.id));
        }
    })?;
    objection.map_or(Ok(()), |objection| Err(Refusal::because(objection)))
}

impl Studio {
    pub(super) fn draft_case(&self, graph: &Graph, reply: NodeId, suite_id: &str) -> Result<CaseDraft> {
        let project = self.project()?;
        let reply = graph.node(reply)?;
        if reply.reply.as_ref().is_some_and(|facts| facts.is_question_erased) {
            let edit_warning = Some("The input that this reply answered has been erased, so write one in.");
            return Ok(CaseDraft { edit_warning, ..CaseDraft::of_text("", None) });
        }
        let AnsweredMessages { spoken, edit_warning } = AnsweredMessages::of(graph, reply);
        let is_of_this_suite = graph.thread.case.as_ref().is_some_and(|case| case.suite == suite_id);
        let begins_with_its_input = is_of_this_suite && spoken.first().is_some_and(|first| first.parent == Some(ROOT));
        Ok(CaseDraft { edit_warning, ..CaseDraft::new(project.suite(suite_id)?, &spoken, begins_with_its_input) })
    }

    /// As `add-case`.
    pub(super) fn save_case(&self, typed: TypedCase) -> Result<SavedCase> {
        let project = self.project()?;
        let suite = project.suite(&typed.suite)?;
        if crate::redact::has_mask(&typed.expected) && !crate::redact::has_mask(&typed.input) {
            return Err(Refusal::because("a part of the expected output is redacted; put the real value in"));
        }
        refuse_broken_json(&typed.expected, "the expected output")?;
        let input = read_input(&typed.input)?;
        let new = NewCase {
            id: Some(typed.case_id.trim().to_owned()).filter(|id| !id.is_empty()),
            is_conversation: typed.is_conversation && input.is_array(),
            input,
            expected: (!typed.expected.trim().is_empty())
                .then(|| Output::read(&typed.expected, suite.unwrap_json).value),
            tags: typed.tags,
        };
        refuse_known(&project, suite, &new)?;
        let mut found = Diagnostics::default();
        let case = project.add_case(&typed.suite, new, &mut found)?;
        Ok(SavedCase {
            place: format!("{}:{}", suite.dataset_path, case.line),
            case_id: case.id,
            warnings: found.warnings.into_iter().map(|warning| warning.message).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_list_is_refused_and_a_text_with_brackets_is_not() {
        for list in ["[1, 2,]", "['a','b']", "['a']", "[FLEX, BASIC]\n", "[1, [2],]", "[1, 2,", "```json\n[1,]\n```"] {
            assert!(read_input(list).is_err(), "{list}");
        }
        for text in ["[urgent] help", "[urgent]", "[1, 2] are cited in [3]", "[Oslo, Bern](trip.md)", "[ü] ja, [nein]"]
        {
            assert_eq!(read_input(text).ok(), Some(json!(text)));
        }
        assert_eq!(read_input(r#""[1, 2,]""#).ok(), Some(json!("[1, 2,]")));
    }
}
