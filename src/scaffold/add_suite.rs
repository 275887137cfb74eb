//! Adds a suite to the config, and creates its files after those of another suite.

use std::fs;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::suite_entry::{check_id, dataset_path_for, empty_dataset_for};
use super::written::Written;
use crate::config::SuiteConfig;
use crate::error::{Diagnostics, Error, Problem};
use crate::files;
use crate::project::{Project, PromptFolder};

const NEW_PROMPT: &str = "Describe the task here. This file is the system prompt, and is sent as it is.\n";

pub(crate) struct NewSuite<'a> {
    pub(crate) id: &'a str,
    pub(crate) prompt_id: Option<&'a str>,
    pub(crate) template: Option<&'a str>,
    /// Replaces files that exist, and the suite's entry.
    pub(crate) force: bool,
}

impl Project {
    pub(crate) fn add_suite(&self, new: &NewSuite) -> Result<Vec<(Written, PathBuf)>, Error> {
        self.editing_config(|project| project.add_suite_under_lock(new))
    }

    fn add_suite_under_lock(&self, new: &NewSuite) -> Result<Vec<(Written, PathBuf)>, Problem> {
        let (id, prompt_id) = (new.id, new.prompt_id.unwrap_or(new.id));
        check_id(id)?;
        check_id(prompt_id)?;
        let existing = self.suite_to_replace(id, new.force)?;
        let first = self.config.suites.first().map_or("", |suite| &suite.id);
        let template = self.suite(new.template.unwrap_or(first))?;
        let edited = self.config_with(&entry(id, prompt_id, template), existing)?;

        let mut contents = Vec::new();
        let has_prompt = matches!(self.prompt_folder(prompt_id, &mut Diagnostics::default()), Ok(PromptFolder { .. }));
        let prompt = self.resolve(&format!("prompts/{prompt_id}/v1.0.0.md"));
        if !has_prompt || prompt.exists() {
            contents.push((prompt, Vec::from(NEW_PROMPT)));
        }
        contents.push((self.resolve(&dataset_path_for(id)), empty_dataset_for(id).into()));
        for (name, source) in [("schema", &template.schema_path), ("assertions", &template.assertions_path)] {
            if let Some(source) = source.as_deref().map(|source| self.resolve(source)) {
                let bytes = fs::read(&source).map_err(|cause| Problem::io("read", &source, &cause))?;
                contents.push((self.resolve(&format!("evals/{id}/{name}.json")), bytes));
            }
        }
        for (path, _) in &contents {
            self.check_unclaimed(path, id)?;
        }
        contents.iter().map(|(path, _)| path).chain([&edited.path]).try_for_each(|path| files::check_writable(path))?;

        // Another suite's prompt is never replaced: naming it is how a prompt is shared.
        let is_shared =
            self.config.suites.iter().any(|suite| suite.prompt_id.as_deref() == Some(prompt_id) && suite.id != id);
        let prompts = self.resolve("prompts");
        let write = |(path, bytes): (PathBuf, Vec<u8>)| {
            Written::create(&path, &bytes, new.force && !(is_shared && path.starts_with(&prompts)))
                .map(|how| (how, path))
        };
        let mut written = contents.into_iter().map(write).collect::<Result<Vec<_>, _>>()?;
        edited.save()?;
        written.push((Written::Updated, edited.path));
        Ok(written)
    }
}

fn entry(id: &str, prompt_id: &str, template: &SuiteConfig) -> Map<String, Value> {
    let own = |name: &str| format!("evals/{id}/{name}");
    let fields = [
        ("id", json!(id)),
        ("promptId", json!(prompt_id)),
        ("datasetPath", json!(dataset_path_for(id))),
        ("schemaPath", json!(template.schema_path.as_ref().map(|_| own("schema.json")))),
        ("assertionsPath", json!(template.assertions_path.as_ref().map(|_| own("assertions.json")))),
        ("toolsModule", json!(template.tools_module)),
        ("modelByProvider", json!(template.model_by_provider)),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
}
