//! Turns a prompt and a case's input into the messages that open a conversation.

use serde_json::Value;

use super::Prompt;
use super::includes::included_names;
use super::jinja::{JinjaMistake, JinjaSource, JinjaTemplates};
use super::prompt_code::PromptCode;
use crate::check::{Template, TemplateValues, ValuePath};
use crate::config::PromptRole;
use crate::config::document::{Document, Node, Shape};
use crate::dataset::{TurnMistake, read_turns};
use crate::error::Problem;
use crate::files::line_of;
use crate::model::{Message, Role};

/// What a prompt sends for one input.
pub(crate) struct Opening {
    pub(crate) messages: Vec<Message>,
    /// Whether the case's own message or turns come after them.
    pub(crate) input_follows: bool,
}

/// Why a prompt gives no messages for an input.
pub(crate) struct RenderFault {
    pub(crate) problem: Problem,
    /// Whether finding it took so long that it should not be looked for in every case.
    pub(super) is_slow: bool,
}

impl From<Problem> for RenderFault {
    fn from(problem: Problem) -> Self {
        Self { problem, is_slow: false }
    }
}

/// A prompt that is parsed, and ready for any input.
pub(crate) struct PromptRenderer {
    prompt: Prompt,
    /// Where the prompt is a list of messages.
    list: Option<Document>,
    /// Its texts in which a case's values are put.
    slots: Vec<Slot>,
    filling: Filling,
}

/// The whole of a text prompt, or one string in a list of messages.
struct Slot {
    text: String,
    /// The keys that lead to it in the list.
    steps: Vec<String>,
    /// Where it starts in the prompt's text.
    offset: usize,
}

enum Filling {
    None,
    /// `${input.name}`, with one template for each slot.
    Interpolation(Vec<Template>),
    Jinja(Box<JinjaTemplates>),
}

impl PromptRenderer {
    pub(crate) fn new(prompt: &Prompt, interpolates: bool) -> Result<Self, Problem> {
        let list = prompt.list()?;
        let markers: &[&str] = match (prompt.form.template, interpolates) {
            (Some(_), _) => &["{{", "{%", "{#"],
            (None, true) => &["${"],
            (None, false) => &[],
        };
        let mut slots = Vec::new();
        match &list {
            Some(list) => collect_slots(&list.root, &mut Vec::new(), markers, &mut slots),
            None if markers.is_empty() => {}
            None => slots.push(Slot { text: prompt.text.clone(), steps: Vec::new(), offset: 0 }),
        }
        let mut renderer = Self { prompt: prompt.clone(), list, slots, filling: Filling::None };
        if prompt.form.template.is_some() {
            renderer.filling = renderer.compile_jinja()?;
        } else if interpolates {
            renderer.filling = renderer.compile_interpolation()?;
        }
        // Where values are put into a list, only they can make its tool calls' arguments whole.
        if renderer.list.is_some() && renderer.slots.is_empty() {
            renderer.render_written(&Value::Null).map_err(|fault| fault.problem)?;
        }
        Ok(renderer)
    }

    fn compile_jinja(&self) -> Result<Filling, Problem> {
        let texts: Vec<&str> = self.slots.iter().map(|slot| slot.text.as_str()).collect();
        let includes = &self.prompt.form.includes;
        let all_texts = includes.values().chain([&self.prompt.text]);
        let named = all_texts.flat_map(|text| included_names(text)).map(str::to_owned).collect();
        let templates = JinjaTemplates::compile(&texts, includes, named).map_err(|it| self.jinja_fault(it).problem)?;
        Ok(Filling::Jinja(templates.into()))
    }

    fn compile_interpolation(&self) -> Result<Filling, Problem> {
        let compile = |slot: &Slot| {
            Template::of_case(&slot.text, &["input"]).map_err(|(offset, message)| {
                self.problem_in(slot, line_of(&slot.text, offset), message)
                    .hint("correct it, or turn off `interpolate`")
            })
        };
        Ok(Filling::Interpolation(self.slots.iter().map(compile).collect::<Result<_, _>>()?))
    }

    pub(crate) async fn render(&self, input: &Value) -> Result<Opening, RenderFault> {
        match &self.prompt.function {
            Some(function) => self.call(&function.code, input).await,
            None => self.render_written(input),
        }
    }

    /// The same without waiting, for a prompt that is no function.
    pub(crate) fn render_written(&self, input: &Value) -> Result<Opening, RenderFault> {
        let Some(list) = &self.list else {
            let text = if self.slots.is_empty() { self.prompt.text.clone() } else { self.fill(0, input)? };
            return Ok(self.opening_of_text(text));
        };
        let mut root = list.root.clone();
        for (position, slot) in self.slots.iter().enumerate() {
            if let Some(node) = root.descend(&slot.steps) {
                node.shape = Shape::Scalar(self.fill(position, input)?.into());
            }
        }
        let messages = read_turns(&root.value().unwrap_or_default()).map_err(|mistake| {
            let TurnMistake { position, message, hint } = mistake;
            let node = position.and_then(|position| list.root.child(&position.to_string())).unwrap_or(&list.root);
            self.prompt.problem_at(node.span.start, message).hint(hint)
        })?;
        // A list that ends with the assistant is either examples, which wait for the input, or the start of an answer.
        let puts_input_in_a_turn = self.slots.iter().any(|slot| {
            let position = slot.steps.first().and_then(|step| step.parse::<usize>().ok());
            position.and_then(|position| messages.get(position)).is_some_and(|message| message.role == Role::User)
        });
        let input_follows = match messages.last().map(|message| message.role) {
            Some(Role::Assistant) => !puts_input_in_a_turn,
            _ => has_only_instructions(&messages),
        };
        Ok(Opening { messages, input_follows })
    }

    async fn call(&self, code: &PromptCode, input: &Value) -> Result<Opening, RenderFault> {
        let began = std::time::Instant::now();
        let evaluated = code.evaluate(input).await;
        let value = evaluated.map_err(|problem| RenderFault { problem, is_slow: began.elapsed().as_secs() > 0 })?;
        if let Value::String(text) = value {
            return Ok(self.opening_of_text(text));
        }
        let messages = read_turns(&value).map_err(|mistake| {
            let message = format!("`{}` gives neither a text nor usable messages: {}", code.name, mistake.message);
            Problem::new(message).in_file(code.module()).hint(mistake.hint)
        })?;
        Ok(Opening { input_follows: has_only_instructions(&messages), messages })
    }

    fn opening_of_text(&self, text: String) -> Opening {
        let is_users = self.prompt.form.role == Some(PromptRole::User);
        let role = if is_users { Role::User } else { Role::System };
        Opening { messages: vec![Message::new(role, text)], input_follows: !is_users }
    }

    fn fill(&self, position: usize, input: &Value) -> Result<String, RenderFault> {
        let slot = &self.slots[position];
        match &self.filling {
            Filling::None => Ok(slot.text.clone()),
            Filling::Jinja(templates) => templates.render(position, input).map_err(|it| self.jinja_fault(it)),
            Filling::Interpolation(templates) => templates[position].fill(&InputOnly(input)).map_err(|path| {
                let line = line_of(&slot.text, slot.text.find(&path.to_string()).unwrap_or_default());
                let problem = self.problem_in(slot, line, format!("the prompt uses `{path}`, which the input lacks"));
                problem.hint("add it to the case's `input`").into()
            }),
        }
    }

    fn jinja_fault(&self, JinjaMistake { source, line, message, hint, is_runaway }: JinjaMistake) -> RenderFault {
        let problem = match source {
            JinjaSource::Own(position) => self.problem_in(&self.slots[position], line, message),
            JinjaSource::Included(name) => {
                let path = self.prompt.included_paths.get(&name).cloned().unwrap_or_else(|| name.into());
                Problem::new(message).at(&path, line)
            }
        };
        RenderFault { problem: problem.hint(hint), is_slow: is_runaway }
    }

    /// A problem at a line of a slot. A list may spell that line in another way, and then the slot's start is named.
    fn problem_in(&self, slot: &Slot, line: usize, message: String) -> Problem {
        let mut lines = slot.text.split_inclusive('\n');
        let length_before: usize = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        if self.list.is_none() {
            return self.prompt.problem_at(length_before, message);
        }
        let wanted = lines.next().unwrap_or_default().trim();
        let distance = self.prompt.text.get(slot.offset..).and_then(|rest| rest.find(wanted));
        self.prompt.problem_at(slot.offset + distance.unwrap_or(0), message)
    }
}

fn has_only_instructions(messages: &[Message]) -> bool {
    messages.iter().all(|message| message.role == Role::System)
}

fn collect_slots(node: &Node, steps: &mut Vec<String>, markers: &[&str], slots: &mut Vec<Slot>) {
    let children: Vec<(String, &Node)> = match &node.shape {
        Shape::Scalar(Value::String(text)) if markers.iter().any(|marker| text.contains(marker)) => {
            return slots.push(Slot { text: text.clone(), steps: steps.clone(), offset: node.span.start });
        }
        Shape::List(items) => items.iter().enumerate().map(|(position, item)| (position.to_string(), item)).collect(),
        Shape::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), field)).collect(),
        Shape::Scalar(_) | Shape::Computed => return,
    };
    for (step, child) in children {
        steps.push(step);
        collect_slots(child, steps, markers, slots);
        steps.pop();
    }
}

struct InputOnly<'a>(&'a Value);

impl TemplateValues for InputOnly<'_> {
    fn value_for(&self, path: &ValuePath) -> Option<Value> {
        let (_, inside_input) = path.split_first()?;
        inside_input.find(self.0).cloned()
    }
}
