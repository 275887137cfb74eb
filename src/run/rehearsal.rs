//! One sample of one case, with another prompt, model or conversation, for a person to look at.

use std::sync::Arc;

use super::{RunOptions, Sampler};
use crate::engine::source::verbatim;
use crate::engine::{Agent, Event, Llm};
use crate::error::{Diagnostics, Problem, Result};
use crate::model::store::{Replies, Side};
use crate::model::{Model, Role};
use crate::project::{Case, Project, Selection, Target};
use crate::report::Graded;

pub(crate) struct Rehearsal {
    pub(crate) suite_id: String,
    pub(crate) case_id: String,
    pub(crate) prompt: String,
    /// What is said in place of the case's input. `None` stands for the prompt. Without any, the case runs as ever.
    pub(crate) turns: Option<Vec<Option<(Role, String)>>>,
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
    ) -> Result<Graded> {
        let (config, mut found, options) = (project.suite(&self.suite_id)?, Diagnostics::default(), RunOptions::new());
        let case = project.case(&self.suite_id, |case| case.id == self.case_id)?;
        let suite = project.load_suite(
            config,
            None,
            &Selection { ids: vec![self.case_id], ..Selection::default() },
            &mut found,
        );
        let loaded = suite.zip(project.load_tools(config, &mut found).await);
        let (mut suite, tools) = found.finish(loaded)?;
        suite.prompt.text = self.prompt;
        crate::json::merge(Arc::make_mut(&mut self.target.params), &config.params);
        let (pace, replies) = (options.pace(&self.target), Replies::Live(self.model));
        let mut sampler =
            Sampler::new(project, suite, self.target, tools.map(Arc::new), replies, pace, Side::Candidate);
        sampler.link(project, &options, &mut found);
        found.finish(Some(()))?;
        let prompt = sampler.prompt_for(&case)?.into_owned();
        let say = |agent: Agent, turn: Option<(Role, String)>| match turn {
            None => agent.system(verbatim(&prompt)),
            Some((Role::User, text)) => agent.user(verbatim(text)),
            Some((Role::Assistant, text)) => agent.assistant(verbatim(text)),
            Some((_, text)) => agent.system(verbatim(text)),
        };
        sampler.agent = self.turns.map(|turns| turns.into_iter().fold(Agent::new(), say).assistant(Llm::default()));
        sampler.follower = Some(Arc::new(follow));
        let drawn = sampler.draw(case, 0, None).await;
        if let Some(tools) = &sampler.tools {
            tools.shut_down().await;
        }
        Ok(drawn?.graded)
    }
}
