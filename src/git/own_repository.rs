//! Makes the copy a repository of its own, so that a tool which asks git for the root stays in the base.

use std::fs;
use std::io;
use std::path::Path;

use super::base::Base;
use super::program::{git_in, printed};
use super::slot;
use crate::error::Problem;

/// HEAD is the base's commit. The objects are read from the user's repository, and nothing is written there.
pub(super) fn create(base: &Base, copy: &Path) -> Result<(), Problem> {
    let folder = copy.join(".git");
    write_layout(base, &folder).map_err(|cause| Problem::io("write", &folder, &cause))?;
    // The index serves `git ls-files` and the like. Where `git` cannot write it, no tool can ask for it either.
    let _ = printed(git_in(copy, &["--git-dir=.git", "read-tree", "HEAD"]).env("GIT_NO_LAZY_FETCH", "1"));
    Ok(())
}

fn write_layout(base: &Base, folder: &Path) -> io::Result<()> {
    let original = base.repository.common_folder();
    if folder.is_file() {
        fs::remove_file(folder)?;
    }
    slot::remove(folder)?;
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
