//! Makes the copy a repository of its own, so that a tool which asks git for the root stays in the base.

use std::fs;
use std::io;
use std::path::Path;

use super::base::Base;
use super::ledger::stamp_of;
use super::program::{git_in, printed};
use super::slot;
use crate::error::Problem;

/// HEAD is the base's commit. The objects are read from the user's repository, and nothing is written there.
/// `record` is a file outside the copy, which vouches for the index that an earlier gate left.
pub(super) fn create(base: &Base, copy: &Path, record: &Path) -> Result<(), Problem> {
    let folder = copy.join(".git");
    let index = folder.join("index");
    let state_of_index = || {
        let file = index.symlink_metadata().ok().filter(|_| !folder.is_symlink())?;
        Some(format!("{} {}", base.tree, stamp_of(&file)))
    };
    let keeps_index = state_of_index().is_some_and(|state| fs::read_to_string(record).is_ok_and(|then| then == state));
    let write = || {
        if keeps_index {
            for entry in fs::read_dir(&folder)? {
                let path = entry?.path();
                if path != index {
                    remove(&path)?;
                }
            }
            return write_layout(base, &folder);
        }
        remove(&folder)?;
        write_layout(base, &folder)?;
        // The index serves `git ls-files` and the like. Where `git` cannot write it, no tool can ask for it either.
        let _ = printed(git_in(copy, &["--git-dir=.git", "read-tree", "HEAD"]).env("GIT_NO_LAZY_FETCH", "1"));
        fs::write(record, state_of_index().unwrap_or_default())
    };
    write().map_err(|cause| Problem::io("write", &folder, &cause))
}

fn remove(path: &Path) -> io::Result<()> {
    if path.is_file() { fs::remove_file(path) } else { slot::remove(path) }
}

fn write_layout(base: &Base, folder: &Path) -> io::Result<()> {
    let original = base.repository.common_folder();
    fs::create_dir_all(folder.join("objects/info"))?;
    fs::create_dir(folder.join("refs"))?;
    fs::write(folder.join("HEAD"), format!("{}\n", base.commit))?;
    fs::write(folder.join("objects/info/alternates"), original.join("objects").as_os_str().as_encoded_bytes())?;
    if base.commit.0.len() == 64 {
        fs::write(folder.join("config"), "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n")?;
    }
    if base.repository.is_shallow() {
        fs::copy(original.join("shallow"), folder.join("shallow"))?;
    }
    Ok(())
}
