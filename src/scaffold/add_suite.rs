//! Adds a suite to the config, and creates its files after those of another suite.

use std::fs;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::written::Written;
use crate::config::document::Document;
use crate::config::{self, SuiteConfig};
use crate::error::{Diagnostics, Error, Problem};
use crate::files::{self, TextFile};
use crate::project::{Project, PromptFolder};

const NEW_PROMPT: &str = "Describe the task here. This file is the system prompt, and is sent as it is.\n";

pub(crate) struct NewSuite<'a> {
    pub(crate) id: &'a str,
    pub(crate) prompt_id: Option<&'a str>,
    pub(crate) template: Option<&'a str>,
    /// Replaces files that exist, and the suite's entry.
    pub(crate) force: bool,
}

fn check_id(id: &str) -> Result<(), Problem> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid =
        id.len() <= 100 && id.starts_with(is_plain) && id.chars().all(|c| is_plain(c) || c == '-' || c == '_');
    is_valid.then_some(()).ok_or_else(|| {
        Problem::new(format!("`{id}` cannot be an id"))
            .hint("use up to 100 lowercase letters, digits, `-` and `_`, and start with a letter or a digit")
    })
}

impl Project {
    pub(crate) fn add_suite(&self, new: &NewSuite) -> Result<Vec<(Written, PathBuf)>, Error> {
        let _lock = files::lock_for_edit(self.config_path())?;
        if TextFile::read(self.config_path())?.text == self.document.file.text {
            return Ok(self.add_suite_under_lock(new)?);
        }
        // Another command changed the config after this one had loaded it.
        let mut found = Diagnostics::default();
        let current = Self::read(self.config_path(), self.environment.clone(), &mut found);
        Ok(found.finish(current)?.add_suite_under_lock(new)?)
    }

    fn add_suite_under_lock(&self, new: &NewSuite) -> Result<Vec<(Written, PathBuf)>, Problem> {
        let (id, prompt_id) = (new.id, new.prompt_id.unwrap_or(new.id));
        check_id(id)?;
        check_id(prompt_id)?;
        let existing = self.config.suites.iter().position(|suite| suite.id == id);
        if existing.is_some() && !new.force {
            let problem = Problem::new(format!("there is already a suite `{id}`")).in_file(self.config_path());
            return Err(problem.hint("choose another id, or replace it with `--force`"));
        }
        let first = self.config.suites.first().map_or("", |suite| &suite.id);
        let template = self.suite(new.template.unwrap_or(first))?;
        let edited = self.config_with(&entry(id, prompt_id, template), existing)?;

        let mut contents = Vec::new();
        let has_prompt = matches!(self.prompt_folder(prompt_id, &mut Diagnostics::default()), Ok(PromptFolder { .. }));
        let prompt = self.resolve(&format!("prompts/{prompt_id}/v1.0.0.md"));
        if !has_prompt || prompt.exists() {
            contents.push((prompt, Vec::from(NEW_PROMPT)));
        }
        let dataset = self.resolve(&format!("evals/{id}/dataset.jsonl"));
        contents.push((dataset, format!("# One case a line. Add one with `promptmgr add-case {id}`.\n").into()));
        for (name, source) in [("schema", &template.schema_path), ("assertions", &template.assertions_path)] {
            if let Some(source) = source.as_deref().map(|source| self.resolve(source)) {
                let bytes = fs::read(&source).map_err(|cause| Problem::io("read", &source, &cause))?;
                contents.push((self.resolve(&format!("evals/{id}/{name}.json")), bytes));
            }
        }
        for other in self.config.suites.iter().filter(|suite| suite.id != id) {
            let is_its = |path: &&PathBuf| other.paths().any(|own| files::is_same(&self.resolve(own), path));
            if let Some(taken) = contents.iter().map(|(path, _)| path).find(is_its) {
                let problem = Problem::new(format!("this file belongs to the suite `{}`", other.id));
                return Err(problem.in_file(taken).hint("choose another id"));
            }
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

    /// The config's file with the entry added, or put in the place of the suite at `replacing`.
    fn config_with(&self, entry: &Map<String, Value>, replacing: Option<usize>) -> Result<TextFile, Problem> {
        let item = render(entry, config::is_json(self.config_path()));
        let by_hand = || {
            Problem::new("the list of suites is computed, so it cannot be edited safely")
                .in_file(self.config_path())
                .hint(format!("add this to `suites` yourself:\n{item}"))
        };
        let outline: Document = config::outline(self.document.file.clone())?;
        let text = match replacing {
            None => outline.with_item("suites", &item),
            Some(index) => outline.root.child("suites").and_then(|list| list.child(&index.to_string())).map(|old| {
                let text = &outline.file.text;
                let line = text[..old.span.start].rsplit('\n').next().unwrap_or_default();
                let indent = format!("{}{}", outline.file.newline(), &line[..line.len() - line.trim_start().len()]);
                format!("{}{}{}", &text[..old.span.start], item.replace('\n', &indent), &text[old.span.end..])
            }),
        };
        let mut edited = outline.file;
        edited.text = text.ok_or_else(by_hand)?;

        // The edit stands only if the config then differs by exactly this suite.
        let suites_of = |document: &Document| document.root.child("suites")?.value()?.as_array().cloned();
        let mut wanted = suites_of(&self.document).unwrap_or_default();
        match replacing.and_then(|index| wanted.get_mut(index)) {
            Some(old) => *old = entry.clone().into(),
            None => wanted.push(entry.clone().into()),
        }
        let after = config::evaluate(edited.clone(), &self.environment).ok().as_ref().and_then(suites_of);
        if after == Some(wanted) { Ok(edited) } else { Err(by_hand()) }
    }
}

fn entry(id: &str, prompt_id: &str, template: &SuiteConfig) -> Map<String, Value> {
    let own = |name: &str| format!("evals/{id}/{name}");
    let fields = [
        ("id", json!(id)),
        ("promptId", json!(prompt_id)),
        ("datasetPath", json!(own("dataset.jsonl"))),
        ("schemaPath", json!(template.schema_path.as_ref().map(|_| own("schema.json")))),
        ("assertionsPath", json!(template.assertions_path.as_ref().map(|_| own("assertions.json")))),
        ("toolsModule", json!(template.tools_module)),
        ("modelByProvider", json!(template.model_by_provider)),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
}

fn render(entry: &Map<String, Value>, is_json: bool) -> String {
    let key = |key: &String| {
        let is_name =
            key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric());
        if is_name && !is_json { key.clone() } else { json!(key).to_string() }
    };
    let value = |value: &Value| match value.as_object() {
        Some(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, inner)| format!("{}: {inner}", key(name))).collect();
            format!("{{ {} }}", fields.join(", "))
        }
        None => value.to_string(),
    };
    let lines: Vec<_> = entry.iter().map(|(name, inner)| format!("  {}: {}", key(name), value(inner))).collect();
    format!("{{\n{}{}\n}}", lines.join(",\n"), if is_json { "" } else { "," })
}
