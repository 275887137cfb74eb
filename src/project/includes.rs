//! The files that a Jinja prompt includes.
//!
//! They are found by their names in its text, without rendering it. So the gate knows them before it runs anything,
//! and no case can choose which file is read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Project;
use crate::error::Problem;
use crate::files::{TextFile, real};

#[derive(Default)]
pub(super) struct Includes {
    /// The text of each file that was found, by its name in the template.
    pub(super) texts: BTreeMap<String, String>,
    /// Every place that was looked at. A file that appears in one of them, or goes, changes the prompt too.
    pub(super) places: BTreeSet<PathBuf>,
    pub(super) problems: Vec<Problem>,
}

/// Every quoted name in the tags that load another template. The text may be JSON, YAML or code that holds a template.
pub(super) fn included_names(text: &str) -> Vec<&str> {
    static TAG: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?s)\{%[-+]?(?:\s|\\n)*(?:include|import|from|extends)\b.*?%\}").ok());
    static QUOTED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\\?"([^"\\]+)\\?"|\\?'([^'\\]+)\\?'"#).ok());
    let (Some(tag), Some(quoted)) = (&*TAG, &*QUOTED) else { return Vec::new() };
    let quotations = tag.find_iter(text).flat_map(|tag| quoted.captures_iter(tag.as_str()));
    quotations.filter_map(|quotation| quotation.get(1).or(quotation.get(2))).map(|name| name.as_str()).collect()
}

impl Project {
    /// What this text includes, and what that includes in turn, for the prompt in the file `prompt_path`.
    pub(super) fn includes_of(&self, text: &str, prompt_path: &Path) -> Includes {
        let folders = self.folders_of_includes(prompt_path);
        let mut includes = Includes::default();
        let mut seen = BTreeSet::new();
        let mut waiting: Vec<String> = included_names(text).into_iter().map(str::to_owned).collect();
        while let Some(name) = waiting.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            match read_included(&name, &folders, &mut includes.places) {
                Ok(Some(text)) => {
                    waiting.extend(included_names(&text).into_iter().map(str::to_owned));
                    includes.texts.insert(name, text);
                }
                // That is a mistake only if a case comes to the tag, and the tag lacks `ignore missing`.
                Ok(None) => {}
                Err(problem) if problem.file.is_some() => includes.problems.push(problem),
                Err(problem) => includes.problems.push(problem.in_file(prompt_path)),
            }
        }
        includes
    }

    /// The file that the prompt in `prompt_path` includes under this name.
    pub(super) fn included_file(&self, name: &str, prompt_path: &Path) -> Option<PathBuf> {
        self.folders_of_includes(prompt_path).iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// The prompt's folder, and each above it up to the config's. An app's template loader may start at any of them.
    fn folders_of_includes(&self, prompt_path: &Path) -> Vec<PathBuf> {
        let root = real(&self.root);
        let own_folder = real(prompt_path.parent().unwrap_or(&root));
        let above = own_folder.ancestors().skip(1).take_while(|folder| folder.starts_with(&root));
        let mut folders = vec![own_folder.clone()];
        folders.extend(above.map(Path::to_owned));
        if !folders.contains(&root) {
            folders.push(root);
        }
        folders
    }
}

fn read_included(name: &str, folders: &[PathBuf], places: &mut BTreeSet<PathBuf>) -> Result<Option<String>, Problem> {
    for folder in folders {
        let path = folder.join(name);
        let target = real(&path);
        if !folders.iter().any(|allowed| target.starts_with(allowed)) {
            if target.is_file() {
                let problem = Problem::new(format!("the template includes `{name}`, which lies outside the project"));
                return Err(problem.hint("move it below the config's folder, or the prompt's"));
            }
            continue;
        }
        // A part of a computed name, such as `parts/`, may be a folder, all of which would count as the prompt.
        if target.is_dir() {
            continue;
        }
        places.insert(path);
        if target.is_file() {
            return Ok(Some(TextFile::read(&target)?.text.replace("\r\n", "\n")));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_in_every_tag_and_through_the_quoting_of_a_list() {
        let text = r#"{% include "a" %} {%- from 'b' import x -%} "{% extends \"c\" %}" '{% import ''d'' as d %}'
            {% include ["e", "it's"] ignore missing %} {% if x == "no" %} {{ "no" }} {% included "no" %}"#;
        assert_eq!(included_names(text), ["a", "b", "c", "d", "e", "it's"]);
    }
}
