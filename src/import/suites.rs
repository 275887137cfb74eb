//! Makes a suite of one prompt at one provider, with the files that it needs.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::apps::{AppSource, in_generated_code, is_an_app};
use super::checks::CheckWriter;
use super::code::{self, Code, Maker, Reading};
use super::folders::{FILE_SCHEME, Folders};
use super::graders::Graders;
use super::item::Item;
use super::models::{Endpoints, Model};
use super::names::UniqueNames;
use super::nunjucks::has_tags;
use super::prompts::{Prompt, Shape, Source};
use super::providers::Provider;
use super::remarks::Remarks;
use super::script::Script;
use super::test_cases::TestCase;
use super::variables::Variables;
use crate::error::Problem;
use crate::json;

/// A suite as the new config has it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SuiteEntry {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<Value>,
    dataset_path: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    input_files: bool,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    model_by_provider: IndexMap<String, String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    params: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools_module: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stop_at_tool_call: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    judge: Option<Model>,
    #[serde(skip_serializing_if = "Option::is_none")]
    embeddings: Option<Model>,
}

/// What became of a suite, for the view.
pub(crate) struct SuiteSummary {
    pub(crate) id: String,
    pub(crate) cases: usize,
    /// Those that have a `todo`.
    pub(crate) blocked_cases: usize,
}

/// What is under test, as far as the checks have to know.
#[derive(Default)]
struct Subject {
    entry: SuiteEntry,
    reading: Reading,
    model: Option<Model>,
    /// As `declaredTools` takes them.
    tools: Option<Value>,
}

pub(super) struct SuiteWriter<'a> {
    pub(super) folders: &'a Folders,
    /// What keeps every case from passing.
    pub(super) gaps_of_all: Vec<Problem>,
    pub(super) endpoints: Endpoints,
    pub(super) code: Code,
    pub(super) remarks: Remarks,
    /// The new files, but for the config and the code.
    pub(super) files: IndexMap<PathBuf, String>,
    pub(super) file_names: UniqueNames,
}

impl SuiteWriter<'_> {
    pub(super) fn suite(
        &mut self,
        id: String,
        prompt: &Prompt,
        provider: &Provider,
        tests: &[&TestCase],
    ) -> (SuiteEntry, SuiteSummary) {
        let variables: Vec<&Variables> = tests.iter().map(|test| &test.variables).collect();
        let mut gaps = self.gaps_of_all.clone();
        let source = prompt.source.as_ref().map_err(Problem::clone);
        let source = source.map(|source| (source, code::prompt_argument(prompt, source, provider, self.folders)));
        let subject = source
            .clone()
            .and_then(|(source, argument)| self.subject(prompt, (source, &argument), provider, &variables));
        let Subject { mut entry, reading, model, tools } = subject.unwrap_or_else(|gap| {
            let function = self.code.add(Maker::NotImported, "missing", &[gap.headline().into()], &provider.place);
            gaps.push(gap);
            let entry = SuiteEntry { app: Some(in_generated_code(&function, self.folders)), ..SuiteEntry::default() };
            Subject { entry, ..Subject::default() }
        });

        let (folders, endpoints) = (self.folders, &mut self.endpoints);
        let mut graders = Graders { folders, endpoints, tested: model.as_ref(), judge: None, embeddings: None };
        let mut summary = SuiteSummary { id: id.clone(), cases: tests.len(), blocked_cases: 0 };
        let mut dataset = String::new();
        let mut calls_functions = false;
        for test in tests {
            let mut reading = reading.clone();
            reading.transforms.extend(test.transform.clone());
            let prompt = source.as_ref().ok().map(|(source, argument)| (*source, argument));
            let (code, remarks) = (&mut self.code, &mut self.remarks);
            let checks = CheckWriter { test, reading, prompt, graders: &mut graders, code, remarks }.checks(&gaps);
            summary.blocked_cases += usize::from(checks.iter().any(|check| check.get("todo").is_some()));
            calls_functions |= checks.iter().any(calls_a_function);
            dataset += &format!("{}\n", case_of(test, checks));
        }
        (entry.judge, entry.embeddings) = (graders.judge, graders.embeddings);

        entry.id = id;
        entry.dataset_path = self.add_file("cases", "jsonl", dataset);
        entry.input_files = variables.iter().any(|variables| variables.names_files);
        entry.stop_at_tool_call = tools.is_some();
        entry.tools_module = match tools {
            Some(tools) => Some(self.add_file("tools", "mjs", code::tools_module(&tools, calls_functions))),
            None => calls_functions.then(|| self.module_path()),
        };
        (entry, summary)
    }

    fn subject(
        &mut self,
        prompt: &Prompt,
        (source, prompt_argument): (&Source, &Value),
        provider: &Provider,
        cases: &[&Variables],
    ) -> Result<Subject, Problem> {
        let folders = self.folders;
        let transform = provider.transform.as_ref().map(|code| Script::of(code, folders)).transpose()?;
        let mut subject = Subject::default();
        subject.reading.transforms.extend(transform);
        let texts = cases.iter().flat_map(|case| case.values.values()).filter_map(Value::as_str);
        for template in texts.filter(|text| has_tags(text)) {
            self.code.allow_for_template(template);
        }
        if is_an_app(&provider.id) {
            let app = AppSource { provider, prompt: source, prompt_argument, cases, folders };
            let app = app.app(&mut self.code, &mut self.remarks)?;
            subject.entry.app = Some(app.config);
            subject.reading.response_path = Some(app.response_path);
            return Ok(subject);
        }
        if source.has_only_instructions() {
            let problem =
                prompt.place.problem("this prompt has only system messages, and promptmgr would add the input");
            return Err(problem.hint("give it a message of the user's, and import again"));
        }

        let mut provider = provider.clone();
        if !matches!(source, Source::Function(_)) {
            provider.config.extend(prompt.config.iter().flat_map(Item::fields).cloned());
        }
        let model = self.endpoints.model_of(&provider, folders, &mut self.remarks)?;
        self.note_copied_files(&provider);
        subject.tools = provider.config.get("tools").map(|tools| self.tools_in(tools)).transpose()?;
        subject.reading.tool_calls_of = subject.tools.is_some().then_some(model.api);
        let format =
            model.params.get("response_format").or(model.params.get("text").and_then(|text| text.get("format")));
        subject.reading.parses_json = format.is_some_and(|format| format["type"] == "json_schema");
        subject.entry.model_by_provider.insert(model.provider.clone(), model.model.clone());
        subject.entry.params = model.params.clone();
        subject.model = Some(model);

        let shape = source.shape_for(cases);
        subject.entry.template = shape.map(|_| "jinja");
        subject.entry.prompt_role = (shape == Some(Shape::Text)).then_some("user");
        subject.entry.prompt_path = Some(match (shape, source) {
            (Some(_), Source::File { path, .. }) => folders.path_in_config(path),
            // Jinja drops one line ending at the end of a text.
            (Some(_), _) => self.add_file(&prompt.name, &source.ending(), format!("{}\n", source.text())),
            (None, _) => {
                self.code.allow_for_prompt(source);
                let function =
                    self.code.add(Maker::Prompt, "prompt", std::slice::from_ref(prompt_argument), &prompt.place);
                format!("{}#{function}", self.module_path())
            }
        });
        Ok(subject)
    }

    /// The gate cannot see an edit to a file that no suite names.
    fn note_copied_files(&mut self, provider: &Provider) {
        for (key, item) in &provider.config {
            let value = item.value();
            let is_read_at_each_run = key == "tools" && item.text().is_some_and(|name| name.ends_with(".json"));
            let names = json::strings_in(&value).into_iter().filter(|text| text.starts_with(FILE_SCHEME));
            for name in names.filter(|_| !is_read_at_each_run) {
                self.remarks.note(item.problem(format!("`{name}` is copied, so a later edit to it is not tested")));
            }
        }
    }

    /// The path of a JSON file, so that its edits count, or else the list.
    fn tools_in(&self, written: &Item) -> Result<Value, Problem> {
        let read = self.folders.with_files_read(written.value(), &written.place)?;
        let tools: Vec<&Value> = json::one_or_more(&read).iter().flat_map(json::one_or_more).collect();
        let is_function = |tool: &&Value| {
            let is_named = tool.get("function").unwrap_or(tool).get("name").is_some();
            (is_named && tool.get("type").is_none_or(|kind| kind == "function"))
                || tool.get("functionDeclarations").is_some()
        };
        if tools.is_empty() || !tools.iter().all(is_function) {
            return Err(written
                .problem("only functions can be offered as tools")
                .hint("remove the others, and import again"));
        }
        match written.text().filter(|name| name.starts_with(FILE_SCHEME) && name.ends_with(".json")) {
            Some(name) => Ok(self.folders.path_in_code(&self.folders.file_named(name, &written.place)?).into()),
            None => Ok(json!(tools)),
        }
    }

    fn module_path(&self) -> String {
        self.folders.path_in_config(&self.folders.generated.join(code::MODULE))
    }

    /// Gives its path for the config. Suites whose files would be the same share one.
    fn add_file(&mut self, name: &str, ending: &str, text: String) -> String {
        let known = self.files.iter().find(|(_, known)| **known == text).map(|(path, _)| path.clone());
        let path = known.unwrap_or_else(|| {
            self.folders.generated.join(format!("{}.{ending}", self.file_names.for_text(name, "prompt")))
        });
        self.files.insert(path.clone(), text);
        self.folders.path_in_config(&path)
    }
}

fn calls_a_function(check: &Value) -> bool {
    let mut parts = ["all", "any"].into_iter().filter_map(|key| check[key].as_array()).flatten();
    check["op"] == "custom" || check.get("transform").is_some() || parts.any(calls_a_function)
}

fn case_of(test: &TestCase, checks: Vec<Value>) -> Value {
    const MAX_TAG_LENGTH: usize = 60;
    let mut case = json!({"caseId": test.id, "input": test.variables.input, "checks": checks});
    let mut tags = Vec::new();
    for (key, values) in &test.metadata {
        let words = json::one_or_more(values).iter().filter(|value| !value.is_object() && !value.is_array());
        tags.extend(words.map(|word| format!("{key}={}", json::to_text(word))));
    }
    tags.retain(|tag| tag.len() <= MAX_TAG_LENGTH && !tag.contains([',', '\n']));
    if !tags.is_empty() {
        case["tags"] = tags.into();
    }
    case
}
