//! A prompt as it was read, from a folder of versions, a file or code.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::prompt_code::PromptCode;
use super::{PromptForm, PromptFormat};
use crate::config::document::Document;
use crate::error::Problem;
use crate::files::{self, TextFile, line_of};

#[derive(Clone, Default)]
pub(crate) struct Prompt {
    /// Both are empty unless it lies under `prompts/`.
    pub(crate) id: String,
    pub(crate) version: String,
    pub(crate) path: PathBuf,
    /// The file's text, or a constant's value, with a list as JSON. It is empty for a function.
    pub(crate) text: String,
    pub(crate) form: PromptForm,
    /// Its name in the file, where that is code. The lines of `text` are then not the file's.
    pub(crate) name_in_code: Option<String>,
    pub(crate) function: Option<PromptFunction>,
    /// Where each of the form's `includes` lies.
    pub(crate) included_paths: BTreeMap<String, PathBuf>,
}

#[derive(Clone)]
pub(crate) struct PromptFunction {
    pub(crate) code: Arc<PromptCode>,
    /// An estimate of what a case sends, from when the cases were checked.
    pub(crate) mean_tokens: u64,
}

impl Prompt {
    /// Its text as a tree, where it is a list of messages.
    pub(crate) fn list(&self) -> Result<Option<Document>, Problem> {
        let file = || TextFile::new(&self.path, self.text.clone());
        match self.form.format {
            PromptFormat::Json => Document::parse_json(file()).map(Some),
            PromptFormat::Yaml => Document::parse_yaml(file()).map(Some),
            PromptFormat::Text | PromptFormat::Function => Ok(None),
        }
    }

    /// A problem at this offset of its text.
    pub(crate) fn problem_at(&self, offset: usize, message: impl Into<String>) -> Problem {
        let line = line_of(&self.text, offset);
        match &self.name_in_code {
            Some(name) => Problem::new(format!("in line {line} of `{name}`: {}", message.into())).in_file(&self.path),
            None => Problem::new(message).at(&self.path, line),
        }
    }

    /// Whether a flow reads `${…}` in it. A template or a function has put the case's values in already.
    pub(crate) fn is_expanded_by_flows(&self) -> bool {
        self.form.template.is_none() && self.function.is_none()
    }

    /// Refuses a function, for work that needs one text for all cases.
    pub(crate) fn require_text(&self, work: &str) -> Result<(), Problem> {
        let (Some(name), Some(_)) = (&self.name_in_code, &self.function) else { return Ok(()) };
        let problem = Problem::new(format!("`{name}` is a function, and {work} needs a prompt that is written out"));
        Err(problem.in_file(&self.path).hint("move its fixed text to a constant or a template, and test that"))
    }

    /// Writes another text into the file of a prompt that has no versions, unless that was edited since it was read.
    pub(crate) fn replace_in_file(&self, text: &str) -> Result<(), Problem> {
        if let Some(name) = &self.name_in_code {
            let problem = Problem::new(format!("`{name}` is code, which promptmgr does not rewrite"));
            return Err(problem.in_file(&self.path).hint("make the edit by hand"));
        }
        let _lock = files::lock_for_edit(&self.path)?;
        let mut file = TextFile::read(&self.path)?;
        if file.text.replace("\r\n", "\n") != self.text {
            let problem = Problem::new("the file has changed since its text was taken, and that would be lost");
            return Err(problem.in_file(&self.path).hint("run the suite again, or make the edit by hand"));
        }
        file.text = text.replace("\r\n", "\n").replace('\n', file.newline());
        file.save()
    }
}
