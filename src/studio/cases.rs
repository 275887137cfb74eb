//! Opens a case of a run as a thread.

use std::sync::Arc;

use super::graph::Graph;
use super::names::{ModelName, ROOT};
use super::reply_facts::{Question, ReplyFacts};
use super::runs::{past_case, why_no_thread};
use super::thread::{CaseLink, Kind, Node};
use super::{Result, Studio};
use crate::dataset::CaseKey;
use crate::project::Project;
use crate::run::past_runs::PastCase;
use crate::server::Refusal;

impl Studio {
    pub(super) fn project_of(&self, case: &CaseLink) -> Result<Arc<Project>> {
        let elsewhere = || {
            Refusal::because(format!(
                "this case is of the project in `{}`; start the studio there",
                case.project.display()
            ))
        };
        let project = if self.config.is_some() { self.project()? } else { return Err(elsewhere()) };
        if crate::files::is_same(&project.root, &case.project) { Ok(project) } else { Err(elsewhere()) }
    }

    /// A thread of the run's prompt, the case's input, and the sample that shows best what went wrong.
    pub(super) fn thread_of_case(&self, run: CaseKey, key: CaseKey) -> Result<Graph> {
        let project = self.project()?;
        let PastCase { head, case: past, .. } = past_case(&project, &*self.report(&project, run)?, key)?;
        let case = project.case(&head.suite_id, |case| case.key() == key)?;
        if let Some(reason) = why_no_thread(&project, &head) {
            return Err(Refusal::because(reason));
        }
        let label = head.prompt.label();
        let prompt = head
            .prompt
            .text
            .ok_or_else(|| Refusal::because("this report does not hold its prompt; run the suite again"))?;
        let (mut graph, model) = (Graph::new(&prompt, None), ModelName { provider: head.provider, model: head.model });
        let mut last = graph.add(ROOT, Node::new(Kind::User, &case.input))?;
        // An answer to an earlier input would mislead.
        if let Some(sample) =
            past.telling_sample().filter(|_| past.input_hash.is_none_or(|then| then == case.input_hash()))
        {
            let mut facts = ReplyFacts { model: model.clone(), ..ReplyFacts::default() };
            let question = Question::Input { input: case.input.clone(), label, prompt: prompt.clone() };
            let answer = facts.take_sample(sample.clone(), question);
            let reply = Node { reply: Some(facts.into()), ..Node::new(Kind::Assistant, answer) };
            last = graph.add(last, reply)?;
        }
        graph.activate(last)?;
        graph.listing.title = super::settings::name(&format!("{} · {}", case.id, head.suite_id))?;
        (graph.thread.models, graph.thread.tools) = (vec![model], Vec::new());
        graph.thread.case = Some(CaseLink {
            project: crate::files::real(&project.root),
            suite: head.suite_id,
            case_id: case.id,
            input: case.input,
            prompt_id: head.prompt.prompt_id,
            path: head.prompt.path.filter(|_| head.prompt.version.is_empty()),
            version: head.prompt.version,
            prompt,
        });
        Ok(graph)
    }
}
