//! What git knows of a project. Nothing here writes to the user's work tree or index.

mod base;
mod checkout;
mod impact;
mod lend;

pub(crate) use base::Base;
pub(crate) use checkout::Checkout;
use git2::Repository;
pub(crate) use impact::Impact;

use super::Project;

impl Project {
    /// The commit that is checked out, where the project is in a repository that has one.
    pub(crate) fn head_commit(&self) -> Option<String> {
        Some(Repository::discover(&self.root).ok()?.head().ok()?.target()?.to_string())
    }
}

/// The top of the work tree that the working directory is in.
pub(crate) fn work_tree() -> Option<std::path::PathBuf> {
    Repository::discover(".").ok()?.workdir()?.canonicalize().ok()
}
