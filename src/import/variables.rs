//! A test's variables, which become a case's input.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::folders::{FILE_SCHEME, Folders, ending_of, is_code, is_data, read_text, split_function};
use super::item::{Item, Place};
use super::lazy_regex::LazyRegex;
use super::nunjucks::{has_tags, javascript_string};
use crate::error::Problem;
use crate::text::clip;

/// For one test, whose lists multiply.
const MAX_COMBINATIONS: usize = 10_000;

#[derive(Clone, Default)]
pub(super) struct Variables {
    /// What a template gets.
    pub(super) values: Map<String, Value>,
    /// What the case holds, in which a text file is named and not copied.
    pub(super) input: Map<String, Value>,
    /// Whether a value is itself a template, which promptfoo would render.
    pub(super) has_templates: bool,
    pub(super) names_files: bool,
    pub(super) gaps: Vec<Problem>,
}

/// One value that a variable takes.
struct Choice {
    value: Value,
    /// From the new config's folder.
    file: Option<String>,
}

/// Makes the cases of a test, which are several where a variable is a list or a glob.
pub(super) struct Expansion<'a> {
    pub(super) folders: &'a Folders,
    /// Whether a list of texts makes one test of each.
    pub(super) expands_lists: bool,
}

impl Expansion<'_> {
    /// The variables of each case that a test stands for.
    pub(super) fn combinations(&self, written: &IndexMap<String, Item>) -> Vec<Variables> {
        let mut combinations = vec![Variables::default()];
        for (name, item) in written {
            let choices = self.choices(item).and_then(|choices| match choices.len() * combinations.len() {
                ..=MAX_COMBINATIONS => Ok(choices),
                _ => Err(item.problem(format!("with this list, the test makes more than {MAX_COMBINATIONS} cases"))),
            });
            let choices = choices.unwrap_or_else(|gap| {
                for variables in &mut combinations {
                    variables.gaps.push(gap.clone());
                }
                vec![Choice { value: "".into(), file: None }]
            });
            let with_each = |earlier: &Variables| choices.iter().map(|it| earlier.with(name, it)).collect::<Vec<_>>();
            combinations = combinations.iter().flat_map(with_each).collect();
        }
        combinations.into_iter().map(Variables::with_references_filled).collect()
    }

    fn choices(&self, item: &Item) -> Result<Vec<Choice>, Problem> {
        let values = match item.value() {
            Value::Array(items) if self.expands_lists && items.first().is_some_and(Value::is_string) => items,
            value => vec![value],
        };
        let mut choices = Vec::new();
        for value in values {
            match value.as_str() {
                Some(name) if name.starts_with(FILE_SCHEME) => choices.extend(self.files(name, &item.place)?),
                Some(text) => {
                    choices.push(Choice { value: text.strip_suffix('\n').unwrap_or(text).into(), file: None })
                }
                None => choices.push(Choice { value, file: None }),
            }
        }
        Ok(choices)
    }

    fn files(&self, name: &str, place: &Place) -> Result<Vec<Choice>, Problem> {
        if is_code(Path::new(split_function(name).0)) {
            let problem = place.problem(format!("`{}` is a program that makes a variable", clip(name, 120)));
            return Err(problem.hint("put its result in the case's `input`, or call it from a prompt in code"));
        }
        self.folders.files_named(name, place)?.iter().map(|path| self.file(path, place)).collect()
    }

    fn file(&self, path: &Path, place: &Place) -> Result<Choice, Problem> {
        let name = self.folders.path_in_config(path);
        let ending = ending_of(path);
        if ["png", "jpg", "jpeg", "gif", "webp", "pdf", "mp3", "wav", "mp4"].contains(&ending.as_str()) {
            let problem = place.problem(format!("`{name}` is no text, and a variable cannot hold it"));
            return Err(problem.hint("list an image or a PDF under the case's `attachments`"));
        }
        // promptfoo gives a variable the data of a YAML file as a text of JSON.
        if is_data(path) && ending != "json" {
            return Ok(Choice { value: Item::read(path)?.value().to_string().into(), file: None });
        }
        if !path.starts_with(&self.folders.project) {
            let problem =
                place.problem(format!("`{name}` lies outside the new config's folder, so no case may read it"));
            return Err(problem.hint("import from a folder that holds it, such as the repository's top"));
        }
        Ok(Choice { value: read_text(path)?.trim().into(), file: Some(name) })
    }
}

impl Variables {
    fn with(&self, name: &str, Choice { value, file }: &Choice) -> Self {
        let mut variables = self.clone();
        variables.values.insert(name.to_owned(), value.clone());
        variables.input.insert(name.to_owned(), file.as_ref().map_or(value.clone(), |file| json!({"$file": file})));
        variables.has_templates |= value.as_str().is_some_and(has_tags);
        variables.names_files |= file.is_some();
        variables
    }

    /// Puts one variable where another has its `{{name}}`, a few levels deep, as `runtime/prompts.mjs` does.
    fn with_references_filled(mut self) -> Self {
        const ROUNDS: usize = 5;
        const MAX_BYTES: usize = 1 << 20;
        static REFERENCE: LazyRegex = LazyRegex::new(r"\{\{\s*(\w+)\s*\}\}");
        let Some(reference) = REFERENCE.get().filter(|_| self.has_templates) else { return self };
        for _ in 0..ROUNDS {
            let known = self.values.clone();
            for (name, value) in &mut self.values {
                let Value::String(text) = value else { continue };
                let mut length = text.len();
                let filled = |tag: &regex::Captures| match known.get(&tag[1]).map(javascript_string) {
                    // Values that name each other would otherwise grow without end.
                    Some(other) if tag[1] != *name && length < MAX_BYTES => {
                        length += other.len();
                        other
                    }
                    _ => tag[0].to_owned(),
                };
                *text = reference.replace_all(text, filled).into_owned();
            }
        }
        self
    }
}
