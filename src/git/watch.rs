//! Writes the hooks that Python and Node load in every process of the base. They note each changed file that such a
//! process reads from the work tree, and the one for Python also steers imports to the base's own code.

use std::fs;
use std::io;

use super::base::Base;
use super::lockfiles::is_in_installed_package;
use super::repository::{Change, ChangeKind};
use super::slot;
use crate::error::Problem;
use crate::project::Relocation;

const PYTHON_HOOK: &str = include_str!("sitecustomize.py");
const NODE_HOOK: &str = include_str!("watch.cjs");

pub(super) fn write_hooks(base: &Base, relocation: &Relocation) -> Result<(), Problem> {
    write(base, relocation).map_err(|cause| Problem::io("write", &relocation.hooks, &cause))
}

fn write(base: &Base, relocation: &Relocation) -> io::Result<()> {
    let Relocation { work_tree, copy, hooks } = relocation;
    slot::remove(hooks)?;
    fs::create_dir(hooks)?;
    fs::write(hooks.join("sitecustomize.py"), PYTHON_HOOK)?;
    fs::write(hooks.join(Relocation::NODE_HOOK), NODE_HOOK)?;
    let untracked = base.changes.iter().filter(|change| change.kind == ChangeKind::Untracked);
    let environments = untracked.filter(|change| change.path.ends_with("pyvenv.cfg"));
    let environments: Vec<_> = environments
        .filter_map(|change| change.path.parent())
        .filter(|folder| *folder != work_tree.as_path())
        .collect();
    // The base is meant to borrow these, whether or not git has been told to ignore them.
    let is_lent = |change: &Change| {
        let is_installed = change.path.strip_prefix(work_tree).is_ok_and(is_in_installed_package)
            || environments.iter().any(|folder| change.path.starts_with(folder));
        change.kind == ChangeKind::Untracked && (is_installed || change.path.ends_with(".env"))
    };
    let changed = base.changes.iter().filter(|change| !is_lent(change)).map(|change| &change.path);
    // Taking a path apart drops the `/` after a folder's name, and gives it the system's separators.
    let paths =
        [work_tree, copy].into_iter().chain(changed).map(|path| path.components().collect::<std::path::PathBuf>());
    let paths: Vec<Vec<u8>> = paths.map(|path| path.into_os_string().into_encoded_bytes()).collect();
    fs::write(hooks.join("paths"), paths.join(&0))
}
