//! Finds the repository around a folder, and chooses between the two ways of asking it.

use std::path::Path;

use git2::ErrorCode;

use super::library::Library;
use super::program::Program;
use super::repository::Repository;
use crate::error::Problem;

/// The repository whose work tree holds `folder`, if there is one, ready for any question.
pub(super) fn open(folder: &Path) -> Result<Option<Box<dyn Repository>>, Problem> {
    open_with(folder, |library| library.is_sufficient().unwrap_or(false))
}

/// As [`open`], but only for questions on commits and ignore rules. It spares reading the index.
pub(super) fn open_without_files(folder: &Path) -> Result<Option<Box<dyn Repository>>, Problem> {
    open_with(folder, |_| true)
}

fn open_with(folder: &Path, is_sufficient: fn(&Library) -> bool) -> Result<Option<Box<dyn Repository>>, Problem> {
    let refusal = match Library::open(folder) {
        Ok(None) => return Ok(None),
        Ok(Some(library)) if is_sufficient(&library) => return Ok(Some(Box::new(library))),
        // Without a `git` that works, libgit2 may still get through, and it says so where it does not.
        Ok(Some(library)) => match Program::open(folder) {
            Ok(program) => return Ok(Some(Box::new(program))),
            Err(_) => return Ok(Some(Box::new(library))),
        },
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        Err(error) => error,
    };
    match Program::open(folder) {
        Ok(program) => Ok(Some(Box::new(program))),
        Err(_) if refusal.code() == ErrorCode::Owner => Err(untrusted(folder)),
        Err(cause) => Err(Problem::new(format!("this repository can only be read by the `git` program, and {cause}"))
            .hint("install a recent git, or compare with a file through `--baseline`")),
    }
}

/// A repository's settings can run programs, so git trusts another user's only where it has been told to.
fn untrusted(folder: &Path) -> Problem {
    let folder = crate::files::real(folder);
    let top = folder.ancestors().find(|top| top.join(".git").exists()).unwrap_or(&folder);
    Problem::new("the git repository belongs to another user, and `safe.directory` does not list it")
        .hint(format!("if you trust it, run `git config --global --add safe.directory '{}'`", top.display()))
}
