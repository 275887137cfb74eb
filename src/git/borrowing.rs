//! Tells which changed files reach the base all the same, through the packages that it borrows from today.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::base::Base;
use super::installed::{DEPENDENCY_KEYS, ENVIRONMENT_NAMES, javascript_packages, json_in, python_packages};
use super::lockfiles::{Language, Lockfile, has_lockfile, is_in_installed_package};
use crate::config::SuiteConfig;
use crate::files::real;
use crate::project::Project;

const OVERRIDE_KEYS: [&str; 4] = ["overrides", "resolutions", "pnpm", "patchedDependencies"];
const PYTHON_INSTALLERS: [&str; 5] = ["uv", "poetry", "pdm", "pixi", "hatch"];

impl Base {
    /// The changed files that decide what is installed, where the base has to borrow today's packages for a suite:
    /// lockfiles and their like, and the sources of installed copies. A lockfile counts if it is for the language of
    /// the suite's code, and lies in or above a folder that holds some of that code.
    pub(crate) fn changed_lockfiles(&self, today: &Project, suite: &SuiteConfig) -> Vec<&Path> {
        if !suite.runs_code() {
            return Vec::new();
        }
        let root = real(&today.root);
        let mut code = today.code_files(suite);
        // A server or a command may be written in anything.
        let has_server = suite.mcp_servers.values().any(|server| server.command.is_some())
            || suite.app.iter().any(|app| app.command_line().next().is_some());
        let has_python = has_server || code.iter().any(|file| file.extension().is_some_and(|end| end == "py"));
        let has_javascript = has_server || suite.modules().any(|module| !module.ends_with(".py"));
        let borrows_python = has_python && !self.has_own_python(today);
        let borrows_modules = |folder: &Path| has_javascript && !self.has_own_modules(folder);
        code.insert(root.clone());

        let mut packages = if borrows_python { python_packages(today, suite) } else { Vec::new() };
        let folders: BTreeSet<&Path> = code.iter().flat_map(|file| file.ancestors()).collect();
        for folder in folders.into_iter().filter(|folder| folder.starts_with(&self.top) && borrows_modules(folder)) {
            packages.extend(javascript_packages(folder));
        }
        packages.retain(|package| package.source.starts_with(&self.top));
        code.extend(packages.iter().map(|package| package.source.clone()));

        let concerns_suite = |lockfile: Lockfile| {
            let is_borrowed = match lockfile.language {
                Language::Python => borrows_python,
                Language::JavaScript => borrows_modules(lockfile.folder),
            };
            is_borrowed && code.iter().any(|file| file.starts_with(lockfile.folder))
        };
        let reaches_base = |path: &&Path| {
            Lockfile::at(path).or_else(|| self.in_place_of_lockfile(path)).is_some_and(&concerns_suite)
                || packages.iter().any(|package| package.has_copied(path, &root))
        };
        let is_own = |path: &&Path| !path.strip_prefix(&self.top).is_ok_and(is_in_installed_package);
        self.changes.iter().map(|change| change.path.as_path()).filter(is_own).filter(reaches_base).collect()
    }

    /// Whether `baseSetup` has installed the npm packages of a folder of the work tree.
    fn has_own_modules(&self, folder: &Path) -> bool {
        let Some(copy) = self.whole_copy.get() else { return false };
        let Ok(inside) = folder.strip_prefix(&self.top) else { return false };
        let is_hoisted = !folder.join("node_modules").exists();
        copy.own_modules.iter().any(|own| own == inside || (is_hoisted && inside.starts_with(own)))
    }

    /// Whether the base's Python is that of an environment in its copy.
    fn has_own_python(&self, today: &Project) -> bool {
        let (Some(copy), Some(_)) = (self.whole_copy.get(), &today.config.base_setup) else { return false };
        let is_environment = |folder: &Path| folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir();
        let is_own = |folder: PathBuf| is_environment(&folder) && real(&folder).starts_with(&copy.top);
        let named = today.config.tool_runner.python.as_deref().filter(|command| command.contains('/'));
        let named = named.and_then(|command| Path::new(command).parent()?.parent());
        if let Some(environment) = named.filter(|folder| is_environment(&today.root.join(folder))) {
            return is_own(copy.root.join(environment));
        }
        copy.root.ancestors().flat_map(|folder| ENVIRONMENT_NAMES.map(|name| folder.join(name))).any(is_own)
    }

    /// A changed file that changes packages while no lockfile need say so: a patch, or a manifest without a lockfile.
    fn in_place_of_lockfile<'a>(&self, path: &'a Path) -> Option<Lockfile<'a>> {
        let folder = path.parent()?;
        if folder.ends_with("patches") && path.extension().is_some_and(|end| end == "patch") {
            return Some(Lockfile { language: Language::JavaScript, folder: folder.parent()? });
        }
        let (language, dependencies_in): (Language, fn(&Path) -> String) = match path.file_name()?.to_str()? {
            "package.json" => (Language::JavaScript, npm_dependencies),
            "pyproject.toml" => (Language::Python, python_dependencies),
            "setup.py" | "setup.cfg" | "Pipfile" => (Language::Python, text_of),
            _ => return None,
        };
        let inside = path.strip_prefix(&self.top).ok()?;
        let before = self.whole_copy.get().map(|copy| dependencies_in(&copy.top.join(inside)));
        let is_unchanged = before == Some(dependencies_in(path));
        (!is_unchanged && !has_lockfile(folder, language)).then_some(Lockfile { language, folder })
    }
}

/// A file that is missing names no dependencies.
fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn npm_dependencies(path: &Path) -> String {
    let manifest = json_in(path);
    DEPENDENCY_KEYS.iter().chain(&OVERRIDE_KEYS).map(|key| manifest[*key].to_string()).collect()
}

/// A `pyproject.toml` without its own version, and without the settings of tools that install nothing.
fn python_dependencies(path: &Path) -> String {
    let mut kept = String::new();
    let mut table = "";
    let text = text_of(path);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            table = line.trim_matches(['[', ']']);
        }
        let tool = table.strip_prefix("tool.");
        let is_for_installers = tool.is_none_or(|tool| PYTHON_INSTALLERS.iter().any(|name| tool.starts_with(name)));
        let is_own_version = matches!(table, "project" | "tool.poetry") && line.starts_with("version");
        if is_for_installers && !is_own_version {
            kept.push_str(line);
        }
    }
    kept
}
