//! Finds the config and reads it, whether it is JSON or TypeScript.

mod app;
mod computed;
pub(crate) mod document;
pub(crate) mod environment;
mod erase;
mod gate;
mod nesting;
pub(crate) mod script;
mod settings;
mod typed;
mod typescript;
mod validate;
mod validate_app;
mod yaml;

use std::path::{Path, PathBuf};

pub(crate) use app::{AppConfig, AppForm};
pub(crate) use document::is_json;
pub(crate) use gate::Rule;
pub(crate) use settings::{
    BaseCopy, ColumnNames, Config, HelperModel, McpServerConfig, OneOrSeveralNames, PromptRole, ProviderConfig,
    SuiteConfig, TemplateLanguage,
};
pub(crate) use validate::{URL_HINT, stays_in_folder};

use self::document::{Document, Node};
use self::environment::Environment;
use crate::error::{Diagnostics, Problem, shown};
use crate::files::TextFile;

pub(crate) const TYPESCRIPT_NAME: &str = "promptmanager.config.ts";
pub(crate) const JSON_NAME: &str = "promptmanager.config.json";

pub(crate) fn locate(given: Option<&Path>) -> Result<PathBuf, Problem> {
    let start = given.unwrap_or(Path::new("."));
    let start = std::path::absolute(start).map_err(|cause| Problem::io("find", start, &cause))?;
    let in_folder = |folder: &Path| {
        [TYPESCRIPT_NAME, JSON_NAME].map(|name| folder.join(name)).into_iter().find(|path| path.exists())
    };
    match given {
        Some(_) => Ok(in_folder(&start).unwrap_or(start)),
        None => start.ancestors().find_map(in_folder).ok_or_else(|| {
            Problem::new(format!("there is no `{TYPESCRIPT_NAME}` or `{JSON_NAME}` in this folder or above it"))
                .hint("start a project with `promptmgr init`, or name a config with `--config`")
        }),
    }
}

pub(crate) fn warn_of_rival(path: &Path, was_chosen: bool, found: &mut Diagnostics) {
    let rival = path.with_file_name(JSON_NAME);
    if !was_chosen && rival != path && rival.exists() {
        let problem = Problem::new(format!("this config is ignored, because `{TYPESCRIPT_NAME}` stands beside it"));
        found.warn(problem.in_file(&rival).hint("delete one, or choose with `--config`"));
    }
}

/// Whether a config's value follows from its own text alone.
#[cfg(feature = "git")]
pub(crate) fn is_literal(file: &TextFile) -> bool {
    is_json(&file.path) || typescript::outline(file).is_ok_and(|outline| outline.is_whole)
}

pub(crate) fn read(path: &Path, environment: &Environment) -> Result<Document, Problem> {
    if is_of_promptfoo(path) {
        let hint = format!("`promptmgr import promptfoo {}` writes one for promptmgr from it", shown(path).display());
        return Err(Problem::new("this looks like a config of promptfoo's").in_file(path).hint(hint));
    }
    evaluate(TextFile::read(path)?, environment)
}

/// A config of promptmgr's is never YAML.
fn is_of_promptfoo(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_its_name = name.starts_with("promptfooconfig.") || name.ends_with(".yaml") || name.ends_with(".yml");
    has_its_name && path.is_file()
}

/// The config as it is written, with the parts that only Node could tell left open.
pub(crate) fn outline(file: TextFile) -> Result<Document, Problem> {
    if is_json(&file.path) {
        return Document::parse_json(file);
    }
    let root = typescript::outline(&file)?.root;
    Ok(Document { file, root })
}

/// The config's value. Node is started only for a program that is more than literals.
pub(crate) fn evaluate(file: TextFile, environment: &Environment) -> Result<Document, Problem> {
    if is_json(&file.path) {
        return Document::parse_json(file);
    }
    let typescript::Outline { root, is_whole } = typescript::outline(&file)?;
    let root = if is_whole { root } else { Node::of(computed::evaluate(&file, environment)?, Some(&root)) };
    Ok(Document { file, root })
}
