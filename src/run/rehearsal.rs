//! One sample of one case, with another prompt, model or conversation, for a person to look at.

use std::sync::Arc;

use super::{RunOptions, Sampler};
use crate::check::CaseValues;
use crate::dataset::{Case, Selection};
use crate::engine::source::verbatim;
use crate::engine::{Agent, Event, Llm};
use crate::error::{Diagnostics, Problem, Result};
use crate::model::store::Replies;
use crate::model::{Model, Role};
use crate::project::{Project, Target};
use crate::report::Side;
use crate::report::{Outcome, Sample};

pub(crate) struct Rehearsal {
    pub(crate) suite_id: String,
    pub(crate) case_id: String,
    pub(crate) prompt: String,
    /// In place of the case's own.
    pub(crate) input: String,
    /// A whole conversation that has gone on from the case. Its next turn is free of the schema, and is not graded.
    pub(crate) follow_up: Option<Vec<(Role, String)>>,
    pub(crate) target: Target,
    pub(crate) model: Arc<dyn Model>,
}

impl Project {
    pub(crate) fn case(&self, suite_id: &str, is_it: impl Fn(&Case) -> bool) -> Result<Case, Problem> {
        let dataset = self.dataset(self.suite(suite_id)?);
        let gone = || Problem::new("the dataset no longer has this case").in_file(&dataset.path);
        dataset.cases()?.flatten().find(is_it).ok_or_else(gone)
    }
}

impl Rehearsal {
    /// Runs with the suite's tools and parameters, and is graded by its checks. Nothing is journalled.
    pub(crate) async fn run(
        mut self,
        project: &Project,
        follow: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Sample> {
        let (config, mut found, options) = (project.suite(&self.suite_id)?, Diagnostics::default(), RunOptions::new());
        let case = project.case(&self.suite_id, |case| case.id == self.case_id)?.asking(self.input);
        let suite = project.load_suite(
            config,
            None,
            &Selection { ids: vec![self.case_id], ..Selection::default() },
            &mut found,
        );
        let loaded = suite.zip(project.load_tools(config, &mut found).await);
        let (mut suite, tools) = found.finish(loaded)?;
        suite.prompt.text = self.prompt;
        suite.config.structured_output &= self.follow_up.is_none();
        crate::json::merge(Arc::make_mut(&mut self.target.params), &config.params);
        let (pace, replies) = (options.pace(&self.target), Replies::Live(self.model));
        let mut sampler =
            Sampler::new(project, suite, self.target, tools.map(Arc::new), replies, pace, Side::Candidate);
        sampler.link(project, &options, &mut found);
        found.finish(Some(()))?;
        sampler.follower = Some(Arc::new(follow));
        let sample = match self.follow_up {
            Some(turns) => sampler.go_on(&case, turns).await,
            None => sampler.draw(case, 0, None).await.map(|drawn| drawn.graded.sample),
        };
        if let Some(tools) = &sampler.tools {
            tools.shut_down().await;
        }
        Ok(sample?)
    }
}

impl Sampler {
    async fn go_on(&mut self, case: &Case, turns: Vec<(Role, String)>) -> Result<Sample, Problem> {
        let prompt = self.prompt_for(case)?.into_owned();
        let opening = match &self.suite.flow {
            Some(flow) => flow.file.for_chat(&prompt, Some(case.input())),
            None => Agent::new().system(verbatim(prompt)),
        };
        let say = |agent: Agent, (role, text): (Role, String)| match role {
            Role::User => agent.user(verbatim(text)),
            Role::Assistant => agent.assistant(verbatim(text)),
            _ => agent.system(verbatim(text)),
        };
        self.agent = Some(turns.into_iter().fold(opening, say).assistant(Llm::default()));
        let (sample, ..) =
            self.converse(case, &self.asking(&case.id, 0), self.tools_for(&case.id, case.tool_results.clone())).await?;
        Ok(Sample { outcome: if sample.findings.is_empty() { Outcome::Unreviewed } else { Outcome::Error }, ..sample })
    }
}
