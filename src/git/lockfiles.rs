//! The files that say which packages are installed.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    JavaScript,
    Python,
}

const JAVASCRIPT: [&str; 7] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "deno.lock"];
const PYTHON: [&str; 8] = [
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "pdm.lock",
    "pixi.lock",
    "conda-lock.yml",
    "environment.yml",
    "environment.yaml",
];

/// The files besides lockfiles that decide what an installer does.
const MANIFESTS: [&str; 10] = [
    "package.json",
    "pnpm-workspace.yaml",
    ".npmrc",
    ".yarnrc.yml",
    "deno.json",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "Pipfile",
    ".python-version",
];

/// The lockfiles that always have the same name.
pub(crate) fn well_known_lockfiles() -> impl Iterator<Item = &'static str> {
    JAVASCRIPT.into_iter().chain(PYTHON)
}

/// A lockfile's language, and the folder whose code it is for.
pub(super) struct Lockfile<'a> {
    pub(super) language: Language,
    pub(super) folder: &'a Path,
}

impl<'a> Lockfile<'a> {
    pub(super) fn at(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let folder = path.parent()?;
        if JAVASCRIPT.contains(&name) {
            return Some(Self { language: Language::JavaScript, folder });
        }
        if name.ends_with(".txt") && folder.ends_with("requirements") {
            return Some(Self { language: Language::Python, folder: folder.parent()? });
        }
        let is_for_pip = (name.ends_with(".txt") || name.ends_with(".lock"))
            && (name.contains("requirements") || name.starts_with("constraints"));
        let is_standard = name.starts_with("pylock.") && name.ends_with(".toml");
        (PYTHON.contains(&name) || is_for_pip || is_standard).then_some(Self { language: Language::Python, folder })
    }
}

/// Whether a folder has a lockfile that follows its manifest. A list of requirements need not do that.
pub(super) fn has_lockfile(folder: &Path, language: Language) -> bool {
    let names: &[&str] = match language {
        Language::JavaScript => &JAVASCRIPT,
        Language::Python => &PYTHON,
    };
    names
        .iter()
        .filter(|name| name.contains("lock") || name.contains("shrinkwrap"))
        .any(|name| folder.join(name).is_file())
}

/// Whether a change of this file calls for installing again.
pub(super) fn guides_installers(path: &Path) -> bool {
    let is_manifest = path.file_name().is_some_and(|name| MANIFESTS.iter().any(|known| name == *known));
    is_manifest || Lockfile::at(path).is_some() || path.extension().is_some_and(|end| end == "patch")
}

/// Whether a path lies where installers keep packages.
pub(super) fn is_in_installed_package(path: &Path) -> bool {
    path.iter().any(|part| part == "node_modules" || part == "site-packages")
}

/// Whether a file is one that installing packages writes, and not something that was built from the project's code.
pub(super) fn is_part_of_an_installation(path: &Path) -> bool {
    let is_installers = |part: &std::ffi::OsStr| {
        let name = part.to_string_lossy();
        name == "__pycache__" || name == ".yarn" || name.starts_with(".pnp.") || name.ends_with(".egg-info")
    };
    is_in_installed_package(path) || guides_installers(path) || path.iter().any(is_installers)
}
