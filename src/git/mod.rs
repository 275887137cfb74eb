//! What git knows of a project. Nothing here writes to the user's work tree or index.

mod base;
mod checkout;
mod impact;
mod lend;

pub(crate) use base::Base;
pub(crate) use checkout::Checkout;
use git2::Repository;
pub(crate) use impact::Impact;

use crate::project::Project;

impl Project {
    /// Whether `git add` would pick up the `.env`, with its keys.
    pub(crate) fn exposes_keys(&self) -> bool {
        let path = crate::files::real(&self.root).join(".env");
        let is_ignored = |repository: Repository| {
            let top = crate::files::real(repository.workdir()?);
            repository.is_path_ignored(path.strip_prefix(top).ok()?).ok()
        };
        path.is_file() && Repository::discover(&self.root).ok().and_then(is_ignored) == Some(false)
    }

    /// The commit that is checked out, where the project is in a repository that has one.
    pub(crate) fn head_commit(&self) -> Option<String> {
        Some(Repository::discover(&self.root).ok()?.head().ok()?.target()?.to_string())
    }
}

/// The top of the work tree that the working directory is in.
pub(crate) fn work_tree() -> Option<std::path::PathBuf> {
    Repository::discover(".").ok()?.workdir()?.canonicalize().ok()
}
