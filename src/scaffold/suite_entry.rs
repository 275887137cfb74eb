//! Writes a suite's entry into the config, leaving the rest of its text alone.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::config;
use crate::config::document::Document;
use crate::error::{Diagnostics, Error, Problem};
use crate::files::{self, TextFile};
use crate::project::Project;

pub(super) fn check_id(id: &str) -> Result<(), Problem> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid =
        id.len() <= 100 && id.starts_with(is_plain) && id.chars().all(|c| is_plain(c) || c == '-' || c == '_');
    is_valid.then_some(()).ok_or_else(|| {
        Problem::new(format!("`{id}` cannot be an id"))
            .hint("use up to 100 lowercase letters, digits, `-` and `_`, and start with a letter or a digit")
    })
}

pub(super) fn dataset_path_for(id: &str) -> String {
    format!("evals/{id}/dataset.jsonl")
}

pub(super) fn empty_dataset_for(id: &str) -> String {
    format!("# One case a line. Add one with `promptmgr add-case {id}`.\n")
}

impl Project {
    /// Runs an edit of the config while nobody else can make one, on the project as it is by then.
    pub(super) fn editing_config<T>(&self, edit: impl FnOnce(&Self) -> Result<T, Problem>) -> Result<T, Error> {
        let _lock = files::lock_for_edit(self.config_path())?;
        if TextFile::read(self.config_path())?.text == self.document.file.text {
            return Ok(edit(self)?);
        }
        // Another command changed the config after this one had loaded it.
        let mut found = Diagnostics::default();
        let current = Self::read(self.config_path(), self.environment.clone(), &mut found);
        Ok(edit(&found.finish(current)?)?)
    }

    /// The position of the suite that a new one of this id replaces, which it may only with `force`.
    pub(super) fn suite_to_replace(&self, id: &str, force: bool) -> Result<Option<usize>, Problem> {
        let existing = self.config.suites.iter().position(|suite| suite.id == id);
        if existing.is_some() && !force {
            let problem = Problem::new(format!("there is already a suite `{id}`")).in_file(self.config_path());
            return Err(problem.hint("choose another id, or replace it with `--force`"));
        }
        Ok(existing)
    }

    /// Refuses a file for the suite `id` that another suite names.
    pub(super) fn check_unclaimed(&self, path: &Path, id: &str) -> Result<(), Problem> {
        for other in self.config.suites.iter().filter(|suite| suite.id != id) {
            if other.paths().any(|own| files::is_same(&self.resolve(own), path)) {
                let problem = Problem::new(format!("this file belongs to the suite `{}`", other.id));
                return Err(problem.in_file(path).hint("choose another id"));
            }
        }
        Ok(())
    }

    /// The config's file with the entry added, or put in the place of the suite at `replacing`.
    pub(super) fn config_with(
        &self,
        entry: &Map<String, Value>,
        replacing: Option<usize>,
    ) -> Result<TextFile, Problem> {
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

pub(super) fn render(entry: &Map<String, Value>, is_json: bool) -> String {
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
