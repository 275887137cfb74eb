//! What git knows of a project.

use git2::Repository;

use super::Project;

impl Project {
    /// The commit that is checked out, where the project is in a repository that has one.
    pub(crate) fn head_commit(&self) -> Option<String> {
        Some(Repository::discover(&self.root).ok()?.head().ok()?.target()?.to_string())
    }
}
