//! Where threads meet the tests: a case opens as a thread, and a branch or a prompt goes back into the project.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::graph::Graph;
use super::names::{ModelName, ROOT, ThreadId};
use super::runs::{past_case, why_no_thread};
use super::thread::{Answered, CaseLink, Kind, Node, ReplyFacts};
use super::{Result, Studio};
use crate::dataset::CaseKey;
use crate::error::Diagnostics;
use crate::model::Role;
use crate::project::{Part, Project, Prompt, version_of};
use crate::report::Sample;
use crate::run::past_runs::PastCase;
use crate::scaffold::add_case::{NewCase, parse_value};
use crate::server::Refusal;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TypedCase {
    suite: String,
    case_id: String,
    input: String,
    expected: String,
    tags: Vec<String>,
}

/// How many of a sample's first messages are only the prompt and the input, which have their own nodes.
pub(super) fn opening_of(sample: &Sample, input: &str) -> usize {
    let scripted = sample.messages.iter().take_while(|said| said.scripted).count();
    if scripted > 0 {
        return scripted;
    }
    let prompts = sample.messages.iter().take_while(|said| said.role == Role::System).count();
    let is_input = |text: &str| text == input || text == crate::redact::text(input);
    prompts
        + usize::from(sample.messages.get(prompts).is_some_and(|said| said.content.as_deref().is_some_and(is_input)))
}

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
            let facts = ReplyFacts { model: model.clone(), ..ReplyFacts::default() };
            let mut reply = Node { reply: Some(facts.into()), ..Node::new(Kind::Assistant, "") };
            reply.take_sample(
                sample.clone(),
                opening_of(sample, &case.input),
                Some(Answered { label, text: prompt.clone() }),
            );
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

    /// As `add-case`. Gives where it went, and the warnings.
    pub(super) fn save_case(&self, typed: TypedCase) -> Result<Value> {
        let (project, mut found) = (self.project()?, Diagnostics::default());
        if crate::redact::has_mask(&typed.expected) && !crate::redact::has_mask(&typed.input) {
            return Err(Refusal::because("a part of the expected output is redacted; put the real value in"));
        }
        // Any other message has to reach the model as it did here.
        let input = parse_value(&typed.input, "input").ok().filter(|value| value.is_object() || value.is_array());
        let new = NewCase {
            id: Some(typed.case_id.trim().to_owned()).filter(|id| !id.is_empty()),
            input: input.unwrap_or_else(|| typed.input.into()),
            expected: (!typed.expected.trim().is_empty()).then(|| {
                crate::check::Output::read(
                    &typed.expected,
                    project.suite(&typed.suite).is_ok_and(|suite| suite.unwrap_json),
                )
                .value
            }),
            tags: typed.tags,
        };
        let case = project.add_case(&typed.suite, new, &mut found)?;
        let place = format!("{}:{}", project.suite(&typed.suite)?.dataset_path, case.line);
        Ok(
            json!({"caseId": case.id, "place": place, "warnings": found.warnings.iter().map(|it| &it.message).collect::<Vec<_>>()}),
        )
    }

    /// Writes the thread's prompt into the file in `promptPath` that it was opened from.
    pub(super) fn save_prompt_file(&self, thread: ThreadId) -> Result<Value> {
        let graph = self.graph(thread)?;
        let link = graph.thread.case.as_ref().ok_or_else(|| Refusal::because("this thread is of no case"))?;
        let project = self.project_of(link)?;
        let prompt_file = project.suite(&link.suite)?.prompt_file();
        let (file, name) = prompt_file.ok_or_else(|| Refusal::because("the suite has no `promptPath`"))?;
        let opened = Prompt {
            path: project.resolve(file),
            text: link.prompt.clone(),
            name_in_code: name.map(str::to_owned),
            ..Prompt::default()
        };
        let text = &graph.node(ROOT)?.content;
        opened.replace_in_file(text)?;
        self.change(thread, |graph| {
            if let Some(link) = &mut graph.thread.case {
                link.prompt.clone_from(text);
            }
            Ok(())
        })?;
        Ok(json!({"path": project.relative(&opened.path)}))
    }

    /// As `prompt bump`, with the thread's system prompt as the new version's text.
    pub(super) fn save_prompt(&self, thread: ThreadId, prompt_id: &str, part: Part) -> Result<Value> {
        let graph = self.graph(thread)?;
        let project = graph.thread.case.as_ref().map_or_else(|| self.project(), |case| self.project_of(case))?;
        let text = &graph.node(ROOT)?.content;
        let folder = project.prompt_folder(prompt_id, &mut Diagnostics::default())?;
        let latest = folder.read(folder.versions.last().map(ToString::to_string).as_deref())?;
        // A text area knows only one kind of line break.
        let saved = text.replace("\r\n", "\n").replace('\n', if latest.text.contains("\r\n") { "\r\n" } else { "\n" });
        if saved == latest.text {
            return Err(Refusal::because(format!("v{} says the same already", latest.version)));
        }
        let (_, path) = folder.bump(part, Some(&saved))?;
        let version = path.file_name().and_then(|name| version_of(name.to_str()?));
        let version = version.map(|version| version.to_string()).unwrap_or_default();
        self.change(thread, |graph| {
            if let Some(case) = graph.thread.case.as_mut().filter(|case| case.prompt_id == prompt_id) {
                (case.version, case.prompt) = (version.clone(), text.clone());
            }
            Ok(())
        })?;
        Ok(json!({"version": version, "path": project.relative(&path)}))
    }
}
