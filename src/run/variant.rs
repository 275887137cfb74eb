//! Samplers that differ from a suite's in one respect or another, for experiments.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Plan, Purpose, Sampler};
use crate::error::Problem;
use crate::json;
use crate::report::Side;
use crate::trace::Stage;

/// Something besides the prompt in which two sides can differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Aspect {
    Model,
    Parameter(String),
    ToolChoice,
    StructuredOutput,
    Interpolate,
    Trace,
    Flow,
    Description(String),
    Tools,
}

pub(crate) struct Alteration {
    pub(crate) aspect: Aspect,
    /// Both are empty where the change cannot be put in a line.
    pub(crate) before: String,
    pub(crate) now: String,
}

impl Aspect {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Model => "the model".to_owned(),
            Self::Parameter(key) => format!("the parameter `{key}`"),
            Self::ToolChoice => "`toolChoice` and `parallelToolCalls`".to_owned(),
            Self::StructuredOutput => "`structuredOutput`".to_owned(),
            Self::Interpolate => "`interpolate`".to_owned(),
            Self::Trace => "`trace`".to_owned(),
            Self::Flow => "the flow".to_owned(),
            Self::Description(tool) => format!("the description of `{tool}`"),
            Self::Tools => "the tools' code or schemas".to_owned(),
        }
    }
}

impl Sampler {
    /// This one with another prompt, drawing samples of its own under the name `trial`.
    pub(crate) fn with_prompt(&self, text: String, trial: String) -> Result<Self, Problem> {
        let mut this = Self { trial: Some(trial), side: Side::Candidate, ..self.clone() };
        this.suite.prompt.text = text;
        this.template = this.suite.template()?;
        Ok(this)
    }

    fn description(&self, tool: &str) -> Option<&str> {
        self.tools.as_ref()?.catalog.specs().iter().find(|spec| spec.name == tool).map(|spec| &*spec.description)
    }

    fn shares_provider(&self, other: &Self) -> bool {
        (&self.target.provider, self.target.identity.api) == (&other.target.provider, other.target.identity.api)
    }

    pub(crate) fn alterations_since(&self, old: &Self) -> Vec<Alteration> {
        let mut all = Vec::new();
        let mut compare = |aspect: Aspect, of: &dyn Fn(&Self) -> Value| {
            let shown = |value: Value| if value.is_null() { String::new() } else { json::to_text(&value) };
            if !json::equal(&of(old), &of(self)) {
                all.push(Alteration { aspect, before: shown(of(old)), now: shown(of(self)) });
            }
        };
        let (before, now) = (&old.target, &self.target);
        let has_other_mode =
            (before.identity.api, before.identity.tool_mode) != (now.identity.api, now.identity.tool_mode);
        compare(Aspect::Model, &|Self { target, .. }| match has_other_mode {
            true => format!("{} {}", target.name(), json!([target.identity.api, target.identity.tool_mode])).into(),
            false => target.name().into(),
        });
        // Each provider spells its parameters in its own way, so they go along with its model.
        let keys = before.params.keys().chain(now.params.keys()).filter(|_| self.shares_provider(old));
        for key in keys.collect::<BTreeSet<_>>() {
            compare(Aspect::Parameter(key.clone()), &|side| json!(side.target.params.get(key)));
        }
        compare(Aspect::ToolChoice, &|Self { target, .. }| {
            json!([target.settings.tool_choice, target.settings.parallel_tool_calls])
        });
        compare(Aspect::StructuredOutput, &|side| side.suite.config.structured_output.into());
        compare(Aspect::Interpolate, &|side| side.suite.config.interpolate.into());
        compare(Aspect::Trace, &|side| json!(side.suite.config.trace.filter(|stage| *stage != Stage::Passive)));
        let tools = self.tools.iter().flat_map(|tools| tools.catalog.specs().iter());
        for name in tools.map(|spec| &spec.name).filter(|name| old.description(name).is_some()) {
            compare(Aspect::Description(name.clone()), &|side| side.description(name).into());
        }
        let flow = |side: &Self| side.suite.flow.as_ref().map(|flow| flow.stored.clone());
        // Tools may read any file, so those of another commit are always a suspect.
        let tools = |side: &Self| side.tools.as_ref().map(Arc::as_ptr);
        let unseen = [(Aspect::Flow, flow(old) != flow(self)), (Aspect::Tools, tools(old) != tools(self))];
        let unseen = unseen.into_iter().filter(|(_, differs)| *differs);
        all.extend(unseen.map(|(aspect, _)| Alteration { aspect, before: String::new(), now: String::new() }));
        all
    }

    /// This one with some aspects as `old` has them. Its cases and checks stay.
    pub(crate) fn reverted(&self, old: &Self, aspects: &[&Aspect]) -> Result<Self, Problem> {
        let mut this = self.clone();
        for aspect in aspects {
            match aspect {
                Aspect::Model => {
                    let Self { target, replies, pace, .. } = old.clone();
                    (this.target.provider, this.target.identity) = (target.provider, target.identity);
                    (this.replies, this.pace, this.target.settings.prices) = (replies, pace, target.settings.prices);
                    if !self.shares_provider(old) {
                        this.target.params = target.params;
                    }
                }
                Aspect::Parameter(key) => {
                    let params = Arc::make_mut(&mut this.target.params);
                    params.shift_remove(key);
                    params.extend(old.target.params.get(key).map(|value| (key.clone(), value.clone())));
                }
                Aspect::ToolChoice => {
                    this.target.settings.tool_choice = old.target.settings.tool_choice;
                    this.target.settings.parallel_tool_calls = old.target.settings.parallel_tool_calls;
                }
                Aspect::StructuredOutput => this.suite.config.structured_output = old.suite.config.structured_output,
                Aspect::Interpolate => this.suite.config.interpolate = old.suite.config.interpolate,
                Aspect::Trace => this.suite.config.trace = old.suite.config.trace.or(Some(Stage::Passive)),
                Aspect::Flow => (this.suite.flow, this.others) = (old.suite.flow.clone(), old.others.clone()),
                Aspect::Tools => this.tools.clone_from(&old.tools),
                Aspect::Description(_) => {}
            }
        }
        let described = this.tools.as_ref().map(|tools| {
            tools.described(|spec| {
                let is_reverted = aspects.contains(&&Aspect::Description(spec.name.clone()));
                let side = if is_reverted { old } else { self };
                side.description(&spec.name).unwrap_or(&spec.description).to_owned()
            })
        });
        this.tools = described.transpose().map_err(|mistakes| Problem::new(mistakes.join("; ")))?.map(Arc::new);
        Ok(this)
    }
}

impl Plan {
    /// The two sides of a gate between an edit of the prompt and the prompt as it is. Neither leaves a report.
    pub(crate) fn against_itself(&self, edited: String, trial: &str) -> Result<(Self, Self), Problem> {
        let side = |text: String, side: Side| {
            let sampler = Sampler { side, ..self.sampler.with_prompt(text, trial.to_owned())? };
            Ok::<_, Problem>(Self {
                sampler,
                lane: format!("{trial}-{}", json!(side)),
                purpose: Purpose::Aside,
                ..self.clone()
            })
        };
        Ok((side(edited, Side::Candidate)?, side(self.sampler.suite.prompt.text.clone(), Side::Baseline)?))
    }
}
