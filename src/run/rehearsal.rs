//! One sample of one case, with another prompt, model or conversation, for a person to look at.

use std::sync::Arc;

use super::assembly::SamplerParts;
use super::executor::Executor;
use super::paced_model::PacedModel;
use super::{Control, Job, RunOptions, Sampler, release};
use crate::dataset::{Case, Selection};
use crate::engine::Event;
use crate::error::{Diagnostics, Problem, Result};
use crate::model::store::Replies;
use crate::model::{Message, Model, ScriptedModel};
use crate::project::{Project, Target};
use crate::report::{Outcome, Sample, Side};
use crate::subject::ConnectedModel;

pub(crate) struct Rehearsal {
    pub(crate) suite_id: String,
    pub(crate) case_id: String,
    pub(crate) prompt: String,
    /// In place of the case's own.
    pub(crate) input: String,
    /// A whole conversation that has gone on from the case. Its next turn is free of the schema, and is not graded.
    pub(crate) follow_up: Option<Vec<Message>>,
    pub(crate) target: Target,
    pub(crate) model: Arc<dyn Model>,
    /// If not, a flow that turns to one of its other models fails there.
    pub(crate) may_ask_other_models: bool,
}

impl Project {
    pub(crate) fn case(&self, suite_id: &str, is_it: impl Fn(&Case) -> bool) -> Result<Case, Problem> {
        let dataset = self.dataset(self.suite(suite_id)?);
        let gone = || Problem::new("the dataset no longer has this case").in_file(&dataset.path);
        dataset.cases_where(is_it)?.next().unwrap_or_else(|| Err(gone()))
    }
}

impl Rehearsal {
    /// Runs with the suite's tools and parameters, and is graded by its checks. Nothing is journalled.
    pub(crate) async fn run(
        self,
        project: &Project,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Sample> {
        let case = project.case(&self.suite_id, |case| case.id == self.case_id)?.asking(self.input.clone());
        let mut sampler = self.sampler(project).await?;
        sampler.subject.harness.listener = Some(Arc::new(listener));
        if !self.may_ask_other_models {
            for other in &mut sampler.subject.harness.flow_models {
                other.replies = Replies::Live(Arc::new(ScriptedModel::new()));
            }
        }
        let sample = match self.follow_up {
            Some(turns) => continue_conversation(&sampler, &case, turns).await,
            None => {
                let executor = Executor::without_journal(&Control::default());
                executor.draw(&sampler, Job::new(case, 0)).await.map(|graded| graded.sample)
            }
        };
        release(&[&sampler]).await;
        sample
    }

    async fn sampler(&self, project: &Project) -> Result<Sampler> {
        let config = project.suite(&self.suite_id)?;
        let mut found = Diagnostics::default();
        let selection = Selection { ids: vec![self.case_id.clone()], ..Selection::default() };
        let suite = project.load_suite(config, None, &selection, &mut found);
        let tools = project.load_tools(config, &mut found).await;
        let (mut suite, tools) = found.finish(suite.zip(tools))?;
        let prompt = suite.prompt_mut()?;
        prompt.require_text("a thread")?;
        prompt.text.clone_from(&self.prompt);
        project.read_includes(prompt)?;
        if self.follow_up.is_some() {
            suite.config.structured_output = false;
        }

        let options = &RunOptions::new();
        let mut target = self.target.clone();
        crate::json::merge(Arc::make_mut(&mut target.params), &config.params);
        let pace = options.pace(&target);
        let model =
            PacedModel { model: ConnectedModel { target, replies: Replies::Live(Arc::clone(&self.model)) }, pace };
        let tools = tools.map(Arc::new);
        let sampler =
            SamplerParts { project, options, suite: &suite, model, tools, side: Side::Candidate }.assemble(&mut found);
        found.finish(sampler)
    }
}

/// The next turn is no sample of the case, so it is only answered.
async fn continue_conversation(sampler: &Sampler, case: &Case, turns: Vec<Message>) -> Result<Sample> {
    let scope = sampler.scope_for(&case.id, 0, Some(case));
    let sample = sampler.subject.answer_after(case, turns, &scope).await?.sample;
    let outcome = if sample.findings.is_empty() { Outcome::Unreviewed } else { Outcome::Error };
    Ok(Sample { outcome, ..sample })
}
