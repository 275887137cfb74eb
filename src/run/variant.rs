//! Plans and samplers that differ from a suite's own in some respects, for gates and experiments.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::assembly::SamplerParts;
use super::paced_model::PacedModel;
use super::plan::setup_of;
use super::{Plan, RunOptions, Sampler};
use crate::dataset::{Case, CaseKey};
use crate::error::{Diagnostics, Problem};
use crate::json;
use crate::project::{Project, Prompt, PromptForm, PromptFormat, Suite, SuiteFlow};
use crate::report::Side;
use crate::setup::{Aspect, PromptRecord, Setup};
use crate::trace::Stage;

/// Something besides the prompt's text that differs between two plans, and that an experiment can take back.
pub(crate) struct RevertibleChange {
    aspect: Aspect,
    pub(crate) name: String,
    /// Both are empty where the change cannot be put in a line.
    pub(crate) before: String,
    pub(crate) now: String,
}

impl Plan {
    /// Today's cases, checks and tools, with the prompt, flow, model and parameters of a stored setup.
    pub(crate) fn as_stored(&self, project: &Project, stored: &Setup, options: &RunOptions) -> Result<Self, Problem> {
        if stored.app_hash.is_some() || self.setup.app_hash.is_some() {
            return Err(Problem::new("a file does not hold an app's code"));
        }
        if stored.prompt.form.format == PromptFormat::Function {
            return Err(Problem::new("its prompt is a function, which a report cannot hold"));
        }
        let (Some(text), Some(settings)) = (&stored.prompt.text, &stored.settings) else {
            return Err(Problem::new("it does not hold the prompt's text"));
        };
        if stored.own_agent != self.setup.own_agent {
            return Err(Problem::new("only one of the two sides has an agent that is written in Rust"));
        }
        let mut target = project.target_at(&stored.provider, &stored.model)?;
        target.identity.api = settings.api;
        target.identity.tool_mode = settings.tool_mode;
        target.params = settings.params.clone().into();
        target.settings.tool_choice = settings.tool_choice;
        target.settings.parallel_tool_calls = settings.parallel_tool_calls;

        let mut suite = self.suite.clone();
        let prompt = suite.prompt_mut()?;
        prompt.text.clone_from(text);
        prompt.version.clone_from(&stored.prompt.version);
        prompt.form.clone_from(&stored.prompt.form);
        prompt.function = None;
        suite.flow = stored.flow.as_ref().map(SuiteFlow::restore).transpose()?.map(Arc::new);
        suite.config.structured_output = settings.structured_output;
        suite.config.interpolate = settings.interpolate;
        // Today's checks may read a trace, which the passive stage gives without changing the prompt.
        suite.config.trace = settings.trace.or(suite.config.trace.and(Some(Stage::Passive)));

        let model = PacedModel::of(&self.sampler).beside(target, project, options)?;
        let tools = self.sampler.subject.harness.tools.clone();
        let mut found = Diagnostics::default();
        let sampler =
            SamplerParts { project, options, suite: &suite, model, tools, side: Side::Baseline }.assemble(&mut found);
        let sampler = found.finish(sampler).map_err(|error| error.first_problem())?;
        let setup = setup_of(project, &suite, &sampler)?;
        Ok(self.aside("baseline", suite, setup, sampler))
    }

    /// This plan's subject, on these cases of the other plan and under its checks.
    pub(crate) fn on_cases_of(&self, other: &Self, selected: Vec<CaseKey>, lane: &str) -> Result<Self, Problem> {
        let mut suite = Suite {
            dataset: other.suite.dataset.clone(),
            grader: Arc::clone(&other.suite.grader),
            checks_hash: other.suite.checks_hash,
            selected,
            ..self.suite.clone()
        };
        suite.config.unwrap_json = other.suite.config.unwrap_json;
        let sampler = Sampler { grading: other.sampler.grading.clone(), ..self.sampler.clone() }.adapted_to(&suite)?;
        let measures = other.setup.measures.clone();
        let setup = Setup { checks_hash: other.setup.checks_hash, measures, ..self.setup.clone() };
        Ok(self.aside(lane, suite, setup, sampler))
    }

    /// A base's plan with today's scores and label, and today's judge and functions for them. An edit to any of
    /// those would otherwise look like a change in the answers, and a new score would have nothing to be held against.
    pub(super) fn measured_like(mut self, today: &Self) -> Self {
        self.suite.grader = self.suite.grader.scoring_like(&today.suite.grader).into();
        self.setup.measures = today.setup.measures.clone();
        self.suite.needs.judge_calls = self.suite.needs.judge_calls.max(today.suite.needs.judge_calls);
        let grading = &mut self.sampler.grading;
        grading.grader = Arc::clone(&self.suite.grader);
        grading.of_scores = today.sampler.grading.of_scores.clone();
        grading.score_functions.clone_from(&today.sampler.grading.score_functions);
        self.sampler.extracts_trace |= today.sampler.extracts_trace && today.sampler.grading.has_scores();

        // A corrected price is no change in cost, and the base may be from before there were any.
        if today.suite.config.gate.max_cost_increase.is_some() {
            let harness = &mut self.sampler.subject.harness;
            for model in std::iter::once(&mut harness.model).chain(&mut harness.flow_models) {
                let same_provider = today.sampler.models().find(|other| other.target.provider == model.target.provider);
                model
                    .target
                    .settings
                    .prices
                    .extend(same_provider.into_iter().flat_map(|it| it.target.settings.prices.clone()));
            }
        }
        self
    }

    /// This plan in a lane of its own, whose replies are stored apart from those of every other.
    pub(crate) fn in_own_lane(&self, lane: &str) -> Self {
        let sampler = Sampler { trial: Some(lane.to_owned()), ..self.sampler.clone() };
        self.aside(lane, self.suite.clone(), self.setup.clone(), sampler)
    }

    /// This plan with another version of its prompt.
    pub(crate) fn with_prompt(&self, mut prompt: Prompt, project: &Project) -> Result<Self, Problem> {
        let own_form = &self.suite.prompt()?.form;
        prompt.form = PromptForm { includes: BTreeMap::new(), ..own_form.clone() };
        project.read_includes(&mut prompt).map_err(|error| error.first_problem())?;
        let mut plan = self.clone();
        plan.setup.prompt = PromptRecord::of(&prompt, project);
        plan.suite.prompt = Some(prompt);
        plan.sampler = plan.sampler.adapted_to(&plan.suite)?;
        Ok(plan)
    }

    /// One side of a gate between two texts of the prompt. It draws samples of its own, and leaves no report.
    pub(crate) fn trial_side(&self, text: &str, trial: &str, side: Side, project: &Project) -> Result<Self, Problem> {
        let edited = self.with_prompt(Prompt { text: text.to_owned(), ..self.suite.prompt()?.clone() }, project)?;
        let sampler = Sampler { side, trial: Some(trial.to_owned()), ..edited.sampler };
        Ok(self.aside(&format!("{trial}-{}", side.name()), edited.suite, edited.setup, sampler))
    }

    /// A sampler with another text of the prompt, which draws samples of its own under the name `trial`.
    pub(crate) fn trial(&self, text: String, trial: String) -> Result<Sampler, Problem> {
        self.trial_with_reverted(text, trial, self, &[])
    }

    /// The same, with some changes taken back to what `old` has. The cases and the checks stay this plan's.
    pub(crate) fn trial_with_reverted(
        &self,
        text: String,
        trial: String,
        old: &Self,
        changes: &[&RevertibleChange],
    ) -> Result<Sampler, Problem> {
        let mut suite = self.suite.clone();
        let prompt = suite.prompt_mut()?;
        prompt.text = text;
        // A line of the old text may include a file that the new one does not.
        for (name, included) in &old.setup.prompt.form.includes {
            prompt.form.includes.entry(name.clone()).or_insert_with(|| included.clone());
        }
        let mut sampler = Sampler { trial: Some(trial), side: Side::Candidate, ..self.sampler.clone() };
        for change in changes {
            self.revert(&change.aspect, old, &mut suite, &mut sampler);
        }
        if let Some(tools) = sampler.subject.harness.tools.as_mut().filter(|_| !changes.is_empty()) {
            // Each description is a change of its own, whichever side the handlers come from.
            let described = tools.described(|spec| {
                let aspect = Aspect::ToolDescription(spec.name.clone());
                let side = if changes.iter().any(|change| change.aspect == aspect) { old } else { self };
                side.setup.tool_descriptions.get(&spec.name).unwrap_or(&spec.description).clone()
            });
            *tools = described.map_err(|mistakes| Problem::new(mistakes.join("; ")))?.into();
        }
        sampler.adapted_to(&suite)
    }

    fn revert_prompt(aspect: &Aspect, old: &PromptForm, form: &mut PromptForm) {
        match aspect {
            Aspect::PromptRole => form.role = old.role,
            Aspect::PromptTemplate => form.template = old.template,
            Aspect::IncludedFile(name) => {
                form.includes.extend(old.includes.get(name).map(|text| (name.clone(), text.clone())));
            }
            _ => {}
        }
    }

    fn revert(&self, aspect: &Aspect, old: &Self, suite: &mut Suite, sampler: &mut Sampler) {
        if let Some(prompt) = &mut suite.prompt {
            Self::revert_prompt(aspect, &old.setup.prompt.form, &mut prompt.form);
        }
        let old_harness = &old.sampler.subject.harness;
        let old_target = old.target();
        let harness = &mut sampler.subject.harness;
        let target = &mut harness.model.target;
        match aspect {
            Aspect::Model => {
                target.provider.clone_from(&old_target.provider);
                target.identity.clone_from(&old_target.identity);
                target.settings.prices.clone_from(&old_target.settings.prices);
                if !self.shares_provider_with(old) {
                    target.params = Arc::clone(&old_target.params);
                }
                harness.model.replies = old_harness.model.replies.clone();
                sampler.limits = old.sampler.limits.clone();
            }
            Aspect::Parameter(key) => {
                let params = Arc::make_mut(&mut target.params);
                params.shift_remove(key);
                if let Some(value) = old_target.params.get(key) {
                    params.insert(key.clone(), value.clone());
                }
            }
            Aspect::ToolChoice => {
                target.settings.tool_choice = old_target.settings.tool_choice;
                target.settings.parallel_tool_calls = old_target.settings.parallel_tool_calls;
            }
            Aspect::StructuredOutput => suite.config.structured_output = old.suite.config.structured_output,
            Aspect::Interpolate => suite.config.interpolate = old.suite.config.interpolate,
            Aspect::Trace => suite.config.trace = old.suite.config.trace.or(Some(Stage::Passive)),
            Aspect::Flow => {
                suite.flow.clone_from(&old.suite.flow);
                harness.flow_models.clone_from(&old_harness.flow_models);
            }
            Aspect::Tools => harness.tools.clone_from(&old_harness.tools),
            // Descriptions are set once the handlers are chosen, and `changes_since` gives none of the others.
            _ => {}
        }
    }

    fn shares_provider_with(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.target(), other.target());
        ours.provider == theirs.provider && ours.identity.api == theirs.identity.api
    }

    /// What differs from `old` besides the prompt's text. The order never changes, since recordings of `blame` name
    /// a trial by the positions of its changes.
    pub(crate) fn changes_since(&self, old: &Self) -> Vec<RevertibleChange> {
        let aspects = self.setup.differences(&old.setup).into_iter();
        let mut changes: Vec<_> = aspects.filter_map(|aspect| self.revertible(aspect, old)).collect();
        // Tools may read any file, so those of another commit are a suspect even where their own files are the same.
        let tools = |plan: &Self| plan.sampler.subject.harness.tools.as_ref().map(Arc::as_ptr);
        if tools(self) != tools(old) {
            changes.push(RevertibleChange::without_values(Aspect::Tools, "the tools' code or schemas"));
        }
        changes
    }

    fn revertible(&self, aspect: Aspect, old: &Self) -> Option<RevertibleChange> {
        let with_values = |name: &str, value_in: &dyn Fn(&Self) -> Value| {
            let shown = |value: Value| if value.is_null() { String::new() } else { json::to_text(&value) };
            let (before, now) = (value_in(old), value_in(self));
            (before != now).then(|| RevertibleChange {
                aspect: aspect.clone(),
                name: name.to_owned(),
                before: shown(before),
                now: shown(now),
            })
        };
        match &aspect {
            Aspect::Model => {
                let mode = |plan: &Self| json!([plan.target().identity.api, plan.target().identity.tool_mode]);
                let has_other_mode = mode(self) != mode(old);
                with_values("the model", &|plan| {
                    let name = plan.target().name();
                    if has_other_mode { format!("{name} {}", mode(plan)).into() } else { name.into() }
                })
            }
            // Each provider spells its parameters in its own way, so they go along with its model.
            Aspect::Parameter(_) if !self.shares_provider_with(old) => None,
            Aspect::Parameter(key) => {
                with_values(&format!("the parameter `{key}`"), &|plan| json!(plan.target().params.get(key)))
            }
            Aspect::ToolChoice => with_values("`toolChoice` and `parallelToolCalls`", &|plan| {
                json!([plan.target().settings.tool_choice, plan.target().settings.parallel_tool_calls])
            }),
            Aspect::StructuredOutput => {
                with_values("`structuredOutput`", &|plan| plan.suite.config.structured_output.into())
            }
            Aspect::Interpolate => with_values("`interpolate`", &|plan| plan.suite.config.interpolate.into()),
            // The passive stage adds nothing to the prompt, and so is the same as none.
            Aspect::Trace => {
                with_values("`trace`", &|plan| json!(plan.suite.config.trace.filter(|stage| *stage != Stage::Passive)))
            }
            Aspect::ToolDescription(tool) => with_values(&format!("the description of `{tool}`"), &|plan| {
                json!(plan.setup.tool_descriptions.get(tool))
            }),
            Aspect::PromptRole => with_values("`promptRole`", &|plan| json!(plan.setup.prompt.form.role)),
            Aspect::PromptTemplate => with_values("`template`", &|plan| json!(plan.setup.prompt.form.template)),
            Aspect::IncludedFile(name) => {
                // A file that only one side includes comes and goes with the line that names it.
                let is_in = |plan: &Self| plan.setup.prompt.form.includes.contains_key(name);
                let text_in = |plan: &Self| plan.setup.prompt.form.includes.get(name).cloned().unwrap_or_default();
                (is_in(old) && is_in(self)).then(|| RevertibleChange {
                    aspect: aspect.clone(),
                    name: format!("the included file `{name}`"),
                    before: lines_only_in(&text_in(old), &text_in(self)),
                    now: lines_only_in(&text_in(self), &text_in(old)),
                })
            }
            Aspect::Flow => Some(RevertibleChange::without_values(Aspect::Flow, "the flow")),
            // The caller takes the prompt apart line by line, and tools are told apart by where they were loaded.
            Aspect::PromptText | Aspect::PromptName | Aspect::Tools | Aspect::Commit => None,
            Aspect::ToolSettings | Aspect::DeclaredFiles | Aspect::App => None,
            // A replay does not know addresses, and has to come to the same trials as the run that it replays.
            Aspect::Endpoint => None,
            // These are the same in every trial.
            Aspect::Suite | Aspect::Agent | Aspect::Checks | Aspect::Replay | Aspect::OtherSettings => None,
        }
    }
}

impl Sampler {
    /// Why its prompt cannot be made for this case, as where a trial has only a part of a template's change.
    pub(crate) fn fault_in_prompt_for(&self, case: &Case) -> Option<Problem> {
        self.subject.prompt().ok()?.estimated_tokens(case).err()
    }
}

fn lines_only_in(text: &str, other: &str) -> String {
    let others: HashSet<&str> = other.lines().collect();
    text.lines().filter(|line| !others.contains(line)).collect::<Vec<_>>().join("\n")
}

impl RevertibleChange {
    fn without_values(aspect: Aspect, name: &str) -> Self {
        Self { aspect, name: name.to_owned(), before: String::new(), now: String::new() }
    }
}
