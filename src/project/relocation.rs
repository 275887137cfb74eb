//! Keeps the base's programs in the base's copy, where a setting would lead them into the work tree.

use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::SuiteConfig;
use crate::files::real;
use crate::json;
use crate::tool::Program;

/// Where a copy of the base lies, and what it is a copy of. The paths have their links resolved.
#[derive(Clone, Debug)]
pub(crate) struct Relocation {
    pub(crate) work_tree: PathBuf,
    pub(crate) copy: PathBuf,
    /// The folder of the scripts that Python and Node load at start-up, and of their notes.
    pub(crate) hooks: PathBuf,
}

impl Relocation {
    pub(crate) const NODE_HOOK: &str = "watch.cjs";

    /// The place in the copy that stands for an absolute path in the work tree. Nothing need be there.
    pub(crate) fn twin_of(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() || path.starts_with(&self.copy) {
            return None;
        }
        // Links are followed only until the work tree is reached, since those inside it may have changed.
        let mut resolved = PathBuf::new();
        let mut parts = path.components();
        while !resolved.starts_with(&self.work_tree) {
            resolved = real(&resolved.join(parts.next()?));
        }
        let inside = resolved.strip_prefix(&self.work_tree).ok()?;
        Some(self.copy.join(inside).components().chain(parts).collect())
    }

    /// The base's own version of a path, where it has one.
    pub(crate) fn prefer_twin(&self, path: &Path) -> PathBuf {
        self.twin_of(path).filter(|twin| twin.exists()).unwrap_or_else(|| path.to_owned())
    }

    /// A program's argument, which may be a path, or a flag with a path after its `=`.
    pub(crate) fn argument(&self, word: &str) -> String {
        let start = if word.starts_with('-') { word.find('=').map_or(0, |sign| sign + 1) } else { 0 };
        let (flag, path) = word.split_at(start);
        format!("{flag}{}", self.prefer_twin(Path::new(path)).display())
    }

    /// The file in which the hooks list the changed files that a suite's processes read from the work tree.
    pub(crate) fn notes_of(&self, suite: &SuiteConfig) -> PathBuf {
        // Suites with the same tools may share their processes.
        let code = format!("{:?}", (&suite.tools_module, &suite.mcp_servers, suite.prompt_module(), &suite.app));
        self.hooks.join(format!("reached-{:016x}", json::digest(&code)))
    }

    /// Has a program of the suite, and those that it starts, prefer the copy and load the hooks.
    pub(crate) fn apply(&self, program: &mut Program, suite: &SuiteConfig) {
        program.args = program.args.iter().map(|word| self.argument(word)).collect();
        // An environment that `baseSetup` made serves also where the config names no interpreter.
        let folders = program.working_directory.ancestors().take_while(|folder| folder.starts_with(&self.copy));
        let environments = folders.flat_map(|folder| [".venv", "venv"].map(|name| folder.join(name)));
        let environments = environments.filter(|folder| !folder.is_symlink() && folder.join("pyvenv.cfg").is_file());
        let programs = environments.map(|folder| folder.join(if cfg!(windows) { "Scripts" } else { "bin" })).collect();
        self.relocate_search_path(program, "PATH", programs);
        self.relocate_search_path(program, "NODE_PATH", Vec::new());
        self.relocate_search_path(program, "PYTHONPATH", vec![self.hooks.clone()]);
        set(program, "PROMPTMGR_REACHED", self.notes_of(suite).into());
        if can_load_node_hook(program) {
            let mut options = get(program, "NODE_OPTIONS").unwrap_or_default();
            // Node reads a quoted option as JSON does, as far as paths go.
            options
                .push(format!(" --require {}", serde_json::json!(self.hooks.join(Self::NODE_HOOK).to_string_lossy())));
            set(program, "NODE_OPTIONS", options);
        }
    }

    /// Puts `folders` first, and each folder's twin before it. The original stays, for what git ignores.
    fn relocate_search_path(&self, program: &mut Program, name: &str, mut folders: Vec<PathBuf>) {
        for folder in get(program, name).iter().flat_map(split_paths) {
            folders.extend(self.twin_of(&folder).filter(|twin| twin.exists()));
            folders.push(folder);
        }
        // A folder whose name holds the separator cannot be listed, and the variable then stays as it is.
        if let Ok(value) = join_paths(&folders)
            && !folders.is_empty()
        {
            set(program, name, value);
        }
    }
}

/// Bun and Deno have loaders of their own, and Node's permission model would refuse to read the hook.
fn can_load_node_hook(program: &Program) -> bool {
    let runtime = Path::new(&program.command).file_stem().unwrap_or_default();
    let is_restricted = program.args.iter().any(|word| word == "--permission" || word == "--experimental-permission");
    runtime != "bun" && runtime != "deno" && !is_restricted
}

fn get(program: &Program, name: &str) -> Option<OsString> {
    program.variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.clone())
}

fn set(program: &mut Program, name: &str, value: OsString) {
    program.variables.retain(|(known, _)| known != name);
    program.variables.push((name.to_owned(), value));
}
