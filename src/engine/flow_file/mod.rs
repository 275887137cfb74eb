//! An agent that is described by data. Does no I/O: `project` reads the file and finds the lines.

mod compiler;
mod conditions;
mod sources;
mod spec;
mod steps;

use std::collections::BTreeSet;

use compiler::Compiler;
pub(crate) use compiler::{Mistake, ModelChoice, Placed, Surroundings};
use serde_json::Value;
pub(crate) use spec::FlowSpec;

use super::control::Transform;
use super::scope::{ROOTS, Scope};
use super::template::Template;
use super::{Agent, Cause, Context, Session, Vars};
use crate::check::ValuePath;
use crate::text::choose_from;

/// A flow that is ready to run.
pub(crate) struct FlowFile {
    agent: Agent,
    /// How many of its first steps only set the scene, where one of them is a system message.
    preamble: Option<usize>,
    vars: Vars,
    output: Option<ValuePath>,
    /// The models that it names besides the suite's. Their slots start at 1.
    pub(crate) models: Vec<Placed<ModelChoice>>,
    /// The tools that it names, which only the tools module can vouch for.
    pub(crate) tools: Vec<Placed<String>>,
    /// Every name that a `${…}` may start with.
    names: BTreeSet<String>,
    pub(crate) uses_prompt: bool,
    pub(crate) asks_a_model: bool,
    pub(crate) asks_the_suites_model: bool,
}

impl FlowSpec {
    /// The flow, which may be run only if there is no mistake.
    pub(crate) fn compile(&self, surroundings: Surroundings) -> (FlowFile, Vec<Placed<Mistake>>) {
        let given = ["input", "prompt"].into_iter().chain(ROOTS).map(str::to_owned);
        let mut compiler = Compiler {
            surroundings,
            at: Vec::new(),
            mistakes: Vec::new(),
            models: Vec::new(),
            tools: Vec::new(),
            defined: given.chain(self.vars.keys().cloned()).collect(),
            own: self.vars.keys().cloned().collect(),
            used: Vec::new(),
            lotteries: Vec::new(),
            asks_a_model: false,
            asks_the_suites_model: false,
        };
        for name in ["input", "prompt"].into_iter().filter(|name| self.vars.contains_key(*name)) {
            let message = format!("each case has its own `{name}`, which would replace this one");
            compiler.under("vars", |this| this.under(name, |this| this.refuse(message, "give it another name")));
        }
        let agent = compiler.steps("steps", &self.steps);
        let output = self.output.as_ref().map(|path| compiler.under("output", |this| this.single_path(path)));
        let Compiler {
            mut mistakes,
            models,
            tools,
            defined,
            used,
            asks_a_model,
            asks_the_suites_model,
            surroundings,
            ..
        } = compiler;
        let uses_prompt = used.iter().any(|name| name.item == "prompt");
        for Placed { at, item } in
            used.into_iter().filter(|name| !defined.contains(&name.item) && !surroundings.is_damaged)
        {
            mistakes.push(Placed { at, item: unknown_name(&item, &defined) });
        }
        let scene = || self.steps.iter().take_while(|step| step.system.is_some() || step.set.is_some());
        let preamble = scene().any(|step| step.system.is_some()).then(|| scene().count());
        let vars = self.vars.clone().into_iter().collect();
        (
            FlowFile {
                agent,
                preamble,
                vars,
                output,
                models,
                tools,
                names: defined,
                uses_prompt,
                asks_a_model,
                asks_the_suites_model,
            },
            mistakes,
        )
    }
}

impl FlowFile {
    /// The offset of the first mistake in a prompt that this flow is to expand.
    pub(crate) fn check_prompt(&self, text: &str) -> Option<(usize, Mistake)> {
        let template = match Template::parse(text) {
            Ok(template) => template,
            Err((offset, message)) => {
                return Some((offset, Mistake { message, hint: "a flow expands its prompt".to_owned() }));
            }
        };
        let is_known = |name: &&str| *name == "input" || self.vars.get(name).is_some();
        let name = template.paths().filter_map(ValuePath::first).find(|name| !is_known(name))?;
        let known = self.names.iter().filter(|name| is_known(&name.as_str())).cloned().collect();
        Some((text.find(&format!("${{{name}")).unwrap_or_default(), unknown_name(name, &known)))
    }

    /// The whole of one case: its variables are set, and the steps run.
    pub(crate) fn for_case(&self, prompt: &str, input: Option<Value>) -> Agent {
        self.opening(prompt, input).add(self.agent.clone())
    }

    /// Its variables and its system messages, for a person to take it from there.
    pub(crate) fn for_chat(&self, prompt: &str, input: Option<Value>) -> Agent {
        let scene = self.preamble.map_or_else(|| Agent::new().system("${prompt}"), |steps| self.agent.first(steps));
        self.opening(prompt, input).add(scene)
    }

    /// Sets the variables that a case starts with.
    fn opening(&self, prompt: &str, input: Option<Value>) -> Agent {
        let vars = input.map_or(self.vars.clone(), |input| self.vars.with("input", input));
        let prompt = Template::parse(prompt).map_err(|(_, mistake)| mistake);
        let opening = Transform::new(move |scope| {
            let session = scope.session.replace_vars(vars.clone());
            let prompt = prompt.clone().map_err(Cause::Setup)?.text(Scope::new(&session, scope.context))?;
            Ok(session.with_var("prompt", prompt))
        });
        Agent::new().add(opening)
    }

    /// The value at its `output`, if it has one.
    pub(crate) fn output(&self, session: &Session, context: &Context) -> Option<Result<Value, Cause>> {
        Some(Scope::new(session, context).find(self.output.as_ref()?))
    }
}

fn unknown_name(name: &str, known: &BTreeSet<String>) -> Mistake {
    Mistake {
        message: format!("there is no variable `{name}`"),
        hint: choose_from(name, known.iter().map(String::as_str)),
    }
}
