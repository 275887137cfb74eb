//! A config with the folder that it stands in, and the suites that are read from there. Never calls a model.
//!
//! A [`Project`] is a config and its folder. A [`Suite`] is one of its suites with every file read and checked.

mod app;
mod declared_tools;
pub(crate) mod doctor;
mod flow;
mod gate_policy;
mod imports;
mod includes;
mod jinja;
mod key_commands;
mod locations;
mod prompt;
mod prompt_code;
mod prompt_form;
mod prompt_loading;
mod prompt_renderer;
mod prompt_source;
mod prompt_trial;
mod relocation;
mod suite;
mod target;
mod tools;
pub(crate) mod watch;

use std::path::{Path, PathBuf};

pub(crate) use app::{AppEntry, SuiteApp, fill_placeholders};
pub(crate) use flow::{StoredFlow, SuiteFlow, flow_json_schema};
pub(crate) use locations::PathSet;
pub(crate) use prompt::{Part, PromptFolder, version_of};
pub(crate) use prompt_form::{PromptForm, PromptFormat};
pub(crate) use prompt_renderer::{Opening, PromptRenderer};
pub(crate) use prompt_source::Prompt;
pub(crate) use relocation::Relocation;
pub(crate) use suite::{Suite, lacks_a_prompt};
pub(crate) use target::Target;

use self::key_commands::KeyCommands;
use crate::config::document::Document;
use crate::config::environment::Environment;
use crate::config::{self, Config, SuiteConfig};
use crate::dataset::{self, Dataset, IgnoredAmong, OwnNames};
use crate::error::{Diagnostics, Problem};
use crate::text::choose_from;
use crate::{files, json};

pub(crate) struct Project {
    /// The config's folder, which its paths are relative to.
    pub(crate) root: PathBuf,
    pub(crate) config: Config,
    pub(crate) document: Document,
    pub(crate) environment: Environment,
    /// Those of the work tree, also in a copy from git.
    pub(crate) key_commands: KeyCommands,
    /// For a copy from git, today's folder, which has the private state and the programs that git ignores.
    pub(crate) lender: Option<PathBuf>,
    /// For a copy from git, where it lies.
    pub(crate) relocation: Option<Relocation>,
}

impl Project {
    /// Loads the given config, or the nearest one at or above the working directory. Where the
    /// config has mistakes, its sound parts are still given, so that their files can be checked too.
    pub(crate) fn load(config_path: Option<&Path>, found: &mut Diagnostics) -> Option<Self> {
        let path = found.take(config::locate(config_path))?;
        config::warn_of_rival(&path, config_path.is_some(), found);
        let environment = Environment::load(path.parent().unwrap_or(&path), found);
        let project = Self::read(&path, environment, found)?;
        Some(Self { key_commands: KeyCommands::of(&project.config, &project.root, &project.environment), ..project })
    }

    /// Reads a config that may be another commit's, so none of its `apiKeyCommand`s can be run.
    pub(crate) fn read(path: &Path, environment: Environment, found: &mut Diagnostics) -> Option<Self> {
        let root = path.parent().unwrap_or(path).to_owned();
        let mut document = found.take(config::read(path, &environment))?;
        let config: Config = document.typed(found)?;
        config.validate(&document, found);
        Some(Self {
            root,
            config,
            document,
            environment,
            key_commands: KeyCommands::default(),
            lender: None,
            relocation: None,
        })
    }

    /// The suite of this id, or without one, every suite.
    pub(crate) fn suites(&self, id: Option<&str>) -> Result<Vec<&SuiteConfig>, Problem> {
        match id {
            Some(id) => Ok(vec![self.suite(id)?]),
            None => Ok(self.config.suites.iter().collect()),
        }
    }

    pub(crate) fn suite(&self, id: &str) -> Result<&SuiteConfig, Problem> {
        let suites = &self.config.suites;
        suites.iter().find(|suite| suite.id == id).ok_or_else(|| {
            Problem::new(format!("there is no suite `{id}`"))
                .in_file(self.config_path())
                .hint(choose_from(id, suites.iter().map(|suite| suite.id.as_str())))
        })
    }

    pub(crate) fn config_path(&self) -> &Path {
        &self.document.file.path
    }

    /// Where a path from the config lies.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        let path: PathBuf = self.root.join(path).components().collect();
        match &self.relocation {
            Some(relocation) => relocation.prefer_twin(&path),
            None => path,
        }
    }

    /// A path as reports give it: from the root, and with `/` on every system.
    pub(crate) fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    pub(crate) fn dataset(&self, suite: &SuiteConfig) -> Dataset {
        self.cases_in(self.resolve(&suite.dataset_path), suite)
    }

    /// Any file of cases, read as this suite would read it.
    pub(crate) fn cases_in(&self, path: PathBuf, suite: &SuiteConfig) -> Dataset {
        let dataset = Dataset::new(path, &self.root, || {
            let Some(grader) = self.load_grader(suite, &mut Diagnostics::default()) else { return Default::default() };
            let of_checks = grader.leaves().flat_map(crate::check::Leaf::expected_paths);
            let read = of_checks.chain(grader.expected_paths_of_scores()).collect();
            let schema = grader.schema.map(|schema| serde_json::Value::clone(&schema.source));
            dataset::Fields { schema, read, own_names: None }
        });
        let dataset = dataset.with_own_names(suite.columns.as_ref().map(OwnNames::new));
        // A copy from git holds what was committed, wherever it lies.
        let ignored_among: IgnoredAmong = if self.lender.is_some() { |_, _| Vec::new() } else { Self::kept_out_of_git };
        if suite.input_files { dataset.with_input_files(ignored_among) } else { dataset }
    }

    /// A folder for private state. It may not exist yet.
    pub(crate) fn state_folder(&self, name: &str) -> PathBuf {
        self.lender.as_ref().unwrap_or(&self.root).join(".promptmgr").join(name)
    }

    /// Makes a folder for private state, which git will ignore.
    pub(crate) fn create_state_folder(&self, name: &str) -> Result<PathBuf, Problem> {
        let (ignore, folder) = (self.state_folder(".gitignore"), self.state_folder(name));
        if !ignore.exists() {
            files::write(&ignore, b"*\n")?;
        }
        std::fs::create_dir_all(&folder).map_err(|cause| Problem::io("create", &folder, &cause))?;
        Ok(folder)
    }

    /// A problem at the line of one of a suite's keys.
    pub(crate) fn problem_in(&self, suite: &SuiteConfig, key: &str, message: String) -> Problem {
        self.problem_below(suite, &[key], message)
    }

    /// The same for a key further down.
    pub(crate) fn problem_below(&self, suite: &SuiteConfig, keys: &[&str], message: String) -> Problem {
        let suites = &self.config.suites;
        // Two suites may have one id by mistake, and a suite's config may be a copy.
        let index = suites.iter().position(|other| std::ptr::eq(other, suite));
        let index = index.or_else(|| suites.iter().position(|other| other.id == suite.id)).unwrap_or_default();
        self.document.problem(&[&["suites", index.to_string().as_str()], keys].concat(), message)
    }
}

/// Without the `git` feature, no project is in a repository.
#[cfg(not(feature = "git"))]
impl Project {
    pub(crate) fn head_commit(&self) -> Option<String> {
        None
    }

    pub(crate) fn ignored_among(&self, _: &[PathBuf]) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn kept_out_of_git(_: &Path, _: &[PathBuf]) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn tracked_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(crate) fn tracked_changes_since(&self, _: &str) -> Result<Vec<PathBuf>, Problem> {
        Ok(Vec::new())
    }
}

/// An id as one part of a file's name. It cannot lead out of a folder, and different ids stay apart.
pub(crate) fn file_name_for(id: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || c == '-' || c == '_' { c } else { '_' };
    let name: String = id.chars().take(60).map(plain).collect();
    if name == id && !id.is_empty() { name } else { format!("{name}-{:08x}", json::digest(id) >> 32) }
}
