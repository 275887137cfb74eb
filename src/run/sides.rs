//! The other runs that a gate makes from a candidate's plan. They share its recordings and its pace.

use std::sync::Arc;

use super::sampler::Sampler;
use super::{Plan, Purpose, RunOptions};
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, Problem};
use crate::model::Pace;
use crate::model::store::Replies;
use crate::project::{Project, Suite, SuiteFlow, Target};
use crate::report::Head;
use crate::report::Side;

impl Plan {
    /// The suite as another commit has it: that commit's prompt, model, tools, cases and checks.
    pub(crate) async fn at_base(
        &self,
        base: &Project,
        config: &SuiteConfig,
        options: &RunOptions,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let suite = base.load_suite(config, None, &self.selection, found)?;
        let tools = base.load_tools(config, found).await?;
        // A provider that this change brings in is held against the one that it replaces.
        let asked_for = base.target(config, options.provider.as_deref(), options.model.as_deref());
        let target = found.take(asked_for.or_else(|_| base.target(config, None, None)))?;
        let (replies, pace) = found.take(self.sampler.reach(base, &target, options))?;
        let mut sampler = Sampler::new(base, suite, target, tools.map(Arc::new), replies, pace, Side::Baseline);
        sampler.link(base, options, found);
        Some(self.aside(sampler, "baseline"))
    }

    /// Today's cases, checks and tools, with the prompt, flow, model and parameters of a stored report.
    pub(crate) fn as_stored(&self, project: &Project, head: &Head, options: &RunOptions) -> Result<Self, Problem> {
        let (Some(text), Some(settings)) = (&head.prompt.text, &head.settings) else {
            return Err(Problem::new("it does not hold the prompt's text"));
        };
        if head.own_agent != options.agent.is_some() {
            return Err(Problem::new("only one of the two sides has an agent that is written in Rust"));
        }
        let mut target = project.target_at(&head.provider, &head.model)?;
        (target.identity.api, target.identity.tool_mode) = (settings.api, settings.tool_mode);
        target.params = settings.params.clone().into();
        target.settings.tool_choice = settings.tool_choice;
        target.settings.parallel_tool_calls = settings.parallel_tool_calls;
        let mut suite = self.sampler.suite.clone();
        (suite.prompt.text, suite.prompt.version) = (text.clone(), head.prompt.version.clone());
        suite.flow = head.flow.as_ref().map(SuiteFlow::restore).transpose()?.map(Arc::new);
        (suite.config.structured_output, suite.config.interpolate) = (settings.structured_output, settings.interpolate);
        suite.config.trace = settings.trace.or(suite.config.trace.and(Some(crate::trace::Stage::Passive)));
        let (replies, pace) = self.sampler.reach(project, &target, options)?;
        let tools = self.sampler.tools.clone();
        let (mut sampler, mut found) =
            (Sampler::new(project, suite, target, tools, replies, pace, Side::Baseline), Diagnostics::default());
        sampler.link(project, options, &mut found);
        found.errors.into_iter().next().map_or_else(|| Ok(self.aside(sampler, "baseline")), Err)
    }

    /// Today's prompt, model and tools, on these cases of the base and under its checks.
    pub(crate) fn on_cases_of(&self, base: &Self, selected: Vec<CaseKey>) -> Self {
        let mut sampler = self.sampler.clone();
        let Suite { dataset, grader, config, .. } = &base.sampler.suite;
        let suite = &mut sampler.suite;
        (suite.dataset, suite.grader, suite.selected) = (dataset.clone(), Arc::clone(grader), selected);
        suite.config.unwrap_json = config.unwrap_json;
        (sampler.judge, sampler.embedder) = (base.sampler.judge.clone(), base.sampler.embedder.clone());
        self.aside(sampler, "removed")
    }

    fn aside(&self, sampler: Sampler, lane: &str) -> Self {
        Self {
            sampler,
            lane: lane.to_owned(),
            repeat: 1,
            purpose: Purpose::Aside,
            warnings: Vec::new(),
            ..self.clone()
        }
    }
}

impl Sampler {
    /// Finishes a new sampler: it gets the caller's agent and budget, and the other models that it asks.
    pub(super) fn link(&mut self, project: &Project, options: &RunOptions, found: &mut Diagnostics) {
        (self.agent, self.budget) = (options.agent.clone(), Arc::clone(&options.budget));
        self.template = found.take(self.suite.template()).flatten();
        [self.judge, self.embedder] = project.helpers(&self.suite, found).map(|target| {
            let (replies, _) = found.take(self.reach(project, target.as_ref()?, options))?;
            Some((target?, replies))
        });
        self.link_flow(project, options, found);
        let unpriced = self.tested_targets().find(|target| target.price().is_none());
        if let Some(target) = unpriced.filter(|_| self.suite.needs.reads_cost) {
            let problem =
                Problem::new(format!("a check reads `costUsd`, and the price of `{}` is not known", target.name()));
            found.error(problem.in_file(project.config_path()).hint("add it to the provider's `prices`"));
        }
    }

    fn link_flow(&mut self, project: &Project, options: &RunOptions, found: &mut Diagnostics) {
        let Some(flow) = self.suite.flow.clone().filter(|_| self.agent.is_none()) else { return };
        flow.check_tools(self.tools.as_deref(), found);
        for target in found.take(flow.targets(project, &self.suite.config, &self.target)).unwrap_or_default() {
            let reached = found.take(self.reach(project, &target, options));
            self.others.extend(reached.map(|(replies, _)| (target, replies)));
        }
    }

    fn reach(&self, project: &Project, target: &Target, options: &RunOptions) -> Result<(Replies, Arc<Pace>), Problem> {
        let pace = if target.provider == self.target.provider { Arc::clone(&self.pace) } else { options.pace(target) };
        Ok((options.replies_beside(&self.replies, project, target, &pace)?, pace))
    }
}
