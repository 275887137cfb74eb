//! Puts a sampler together from a suite, and connects the models that it asks.

use std::sync::Arc;

use super::app_assembly::{assemble_app, instances_of};
use super::grading::{Grading, GradingModels};
use super::limits::SamplingLimits;
use super::paced_model::PacedModel;
use super::{RunOptions, Sampler};
use crate::check::{Leaf, Score};
use crate::error::{Diagnostics, Problem};
use crate::project::{Project, Suite, Target};
use crate::report::Side;
use crate::subject::{ConnectedModel, Harness, Subject, SubjectKind};
use crate::tool::ToolSet;

/// What a sampler is made of.
pub(super) struct SamplerParts<'a> {
    pub(super) project: &'a Project,
    pub(super) options: &'a RunOptions,
    pub(super) suite: &'a Suite,
    pub(super) model: PacedModel,
    pub(super) tools: Option<Arc<ToolSet>>,
    pub(super) side: Side,
}

impl SamplerParts<'_> {
    /// Notes every problem in `found`. The sampler may be used only if there is none.
    pub(super) fn assemble(self, found: &mut Diagnostics) -> Option<Sampler> {
        let Self { project, options, suite, .. } = self;
        let kind = match (&suite.config.app, &options.agent) {
            (Some(_), None) => assemble_app(project, suite, options, &self.model, self.side, found)
                .map(|app| SubjectKind::App(app.into())),
            (_, agent) => found.take(SubjectKind::of(suite, agent.as_ref())),
        };
        let [judge, embedder] = project.helpers(&suite.config, &suite.needs, found);
        let grading_models = GradingModels {
            judge: judge.and_then(|target| self.connect(target, found)),
            embedder: embedder.and_then(|target| self.connect(target, found)),
        };
        let flow_models = self.connect_flow_models(found);
        let harness = Harness::new(project, suite, self.model.model, flow_models, self.tools);
        let mut leaves_of_scores = suite.grader.scoring.scores.iter().flat_map(Score::leaves);
        let grading = Grading {
            grader: Arc::clone(&suite.grader),
            of_checks: grading_models.clone(),
            of_scores: grading_models,
            score_functions: leaves_of_scores.find_map(Leaf::function).map(|_| harness.clone().into()),
        };
        if suite.needs.reads_cost
            && suite.config.app.is_none()
            && let Some(unpriced) = harness.models().find(|model| model.target.price().is_none())
        {
            let message =
                format!("a check or score reads `costUsd`, and the price of `{}` is not known", unpriced.target.name());
            found.error(Problem::new(message).in_file(project.config_path()).hint("add it to the provider's `prices`"));
        }
        Some(Sampler {
            subject: Subject { kind: kind?, harness },
            grading,
            limits: SamplingLimits {
                pace: self.model.pace,
                budget: Arc::clone(&options.budget),
                instances: instances_of(suite, options),
            },
            notices: options.notices.clone(),
            side: self.side,
            trial: None,
            extracts_trace: suite.config.trace.is_some(),
        })
    }

    fn connect(&self, target: Target, found: &mut Diagnostics) -> Option<ConnectedModel> {
        found.take(self.model.beside(target, self.project, self.options)).map(|paced| paced.model)
    }

    fn connect_flow_models(&self, found: &mut Diagnostics) -> Vec<ConnectedModel> {
        // An agent of the caller's takes the flow's place.
        let (Some(flow), None) = (&self.suite.flow, &self.options.agent) else { return Vec::new() };
        flow.check_tools(self.tools.as_deref(), found);
        let targets = found.take(flow.targets(self.project, &self.suite.config, &self.model.model.target));
        targets.unwrap_or_default().into_iter().filter_map(|target| self.connect(target, found)).collect()
    }
}

impl Sampler {
    /// This one for an edited copy of its suite: with that copy's prompt, flow and rules for the output.
    pub(super) fn adapted_to(mut self, suite: &Suite) -> Result<Self, Problem> {
        if self.subject.app().is_none() {
            self.subject.kind = SubjectKind::of(suite, self.subject.own_agent())?;
        }
        self.subject.harness = self.subject.harness.with_output_rules_of(suite);
        self.extracts_trace = suite.config.trace.is_some();
        Ok(self)
    }
}
