//! Finds the project's own code among today's installed packages.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::Value;

use crate::config::SuiteConfig;
use crate::files::{TextFile, paths_in, real};
use crate::project::Project;

pub(super) const DEPENDENCY_KEYS: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
pub(super) const ENVIRONMENT_NAMES: [&str; 2] = [".venv", "venv"];

/// What is installed from such a file has another name.
const COMPILED_ENDINGS: [&str; 9] = ["c", "cc", "cpp", "h", "pyx", "rs", "ts", "mts", "tsx"];

/// A package that was installed from a folder.
pub(super) struct LocalPackage {
    pub(super) source: PathBuf,
    /// Where its files were copied to. A link or an editable install has no copy.
    pub(super) copy: Option<PathBuf>,
}

impl LocalPackage {
    /// Whether the change of a file has gone into the installed copy. `root` is the config's folder.
    pub(super) fn has_copied(&self, changed: &Path, root: &Path) -> bool {
        let (Some(copy), Ok(inside)) = (&self.copy, changed.strip_prefix(&self.source)) else { return false };
        let is_compiled = inside.extension().is_some_and(|end| COMPILED_ENDINGS.iter().any(|known| end == *known));
        if is_compiled || !root.starts_with(&self.source) {
            return true;
        }
        // The source is the whole project, with its prompts and its docs, so only what was installed counts. An
        // installer drops leading folders, such as `src`, and a deleted file has left only its folder behind.
        let trace = if changed.exists() { inside } else { inside.parent().unwrap_or(inside) };
        let parts: Vec<_> = trace.iter().collect();
        (0..parts.len()).any(|dropped| copy.join(parts[dropped..].iter().collect::<PathBuf>()).exists())
    }
}

/// The `file:` and `link:` dependencies of the `package.json` in a folder.
pub(super) fn javascript_packages(folder: &Path) -> Vec<LocalPackage> {
    let manifest = json_in(&folder.join("package.json"));
    let mut packages = Vec::new();
    for (name, spec) in DEPENDENCY_KEYS.iter().filter_map(|key| manifest[*key].as_object()).flatten() {
        let spec = spec.as_str().unwrap_or_default();
        let Some(source) = spec.strip_prefix("file:").or(spec.strip_prefix("link:")) else { continue };
        let source = real(&folder.join(source));
        let installed = folder.ancestors().map(|above| above.join("node_modules").join(name)).find(|at| at.exists());
        let copy = installed.map(|at| real(&at)).filter(|at| *at != source);
        packages.push(LocalPackage { source, copy });
    }
    packages
}

/// The packages that the suite's Python environments have from folders, as `direct_url.json` and `.pth` files say.
pub(super) fn python_packages(today: &Project, suite: &SuiteConfig) -> Vec<LocalPackage> {
    let mut packages = Vec::new();
    for site in site_folders(today, suite) {
        for entry in entries_of(&site) {
            if entry.extension().is_some_and(|end| end == "pth") {
                let text = fs::read_to_string(&entry).unwrap_or_default();
                let folders = text.lines().map(|line| Path::new(line.trim())).filter(|path| path.is_absolute());
                packages.extend(folders.map(|folder| LocalPackage { source: real(folder), copy: None }));
            } else if entry.extension().is_some_and(|end| end == "dist-info") {
                let origin = json_in(&entry.join("direct_url.json"));
                let url = origin["url"].as_str().and_then(|url| Url::parse(url).ok());
                let Some(source) = url.filter(|url| url.scheme() == "file").and_then(|url| url.to_file_path().ok())
                else {
                    continue;
                };
                let is_editable = origin["dir_info"]["editable"] == true;
                packages.push(LocalPackage { source: real(&source), copy: (!is_editable).then(|| site.clone()) });
            }
        }
    }
    packages
}

fn site_folders(today: &Project, suite: &SuiteConfig) -> BTreeSet<PathBuf> {
    let python = today.config.tool_runner.python.as_deref().unwrap_or("python3");
    let servers = suite.mcp_servers.values().filter_map(|server| server.command.as_deref());
    let of_app = suite.app.as_ref().and_then(|app| app.command_line().next()).map(String::as_str);
    let programs = servers.chain(of_app).chain([python]).filter_map(|command| place_of(today, command));
    let mut environments: Vec<PathBuf> =
        programs.filter_map(|program| Some(program.parent()?.parent()?.to_owned())).collect();
    // A launcher such as `uv run` finds these by itself.
    environments.extend(today.root.ancestors().flat_map(|folder| ENVIRONMENT_NAMES.map(|name| folder.join(name))));
    let mut libraries = Vec::new();
    for environment in environments {
        libraries.extend(entries_of(&environment.join("lib")));
        libraries.push(environment.join("Lib"));
    }
    libraries.iter().map(|library| library.join("site-packages")).filter(|site| site.is_dir()).collect()
}

fn place_of(today: &Project, command: &str) -> Option<PathBuf> {
    if command.contains('/') {
        return Some(today.root.join(command));
    }
    let search_path = today.environment.get("PATH")?;
    split_paths(&search_path).map(|folder| folder.join(command)).find(|path| path.is_file())
}

/// What cannot be listed cannot be imported from either.
fn entries_of(folder: &Path) -> Vec<PathBuf> {
    paths_in(folder).unwrap_or_default()
}

/// A file that is missing or is no JSON says nothing, which is `null`.
pub(super) fn json_in(path: &Path) -> Value {
    TextFile::read(path).ok().and_then(|file| serde_json::from_str(&file.text).ok()).unwrap_or_default()
}
