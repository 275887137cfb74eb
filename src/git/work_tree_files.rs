//! What git says of the work tree's files, for commands that also work without a repository.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::open::{open, open_without_files};
use super::repository::ChangeKind;
use crate::error::Problem;
use crate::project::Project;

impl Project {
    /// Those of these absolute paths that git is told to ignore. Where git cannot say, none is.
    pub(crate) fn ignored_among(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        ignored_among(&self.root, paths)
    }

    /// The same for the project in this folder, without the files that were added to git in spite of its rules.
    pub(crate) fn kept_out_of_git(root: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
        let mut ignored = ignored_among(root, paths);
        if !ignored.is_empty()
            && let Ok(Some(repository)) = open(root)
            && let Ok(tracked) = repository.tracked_files()
        {
            let tracked: HashSet<PathBuf> = tracked.iter().map(|path| repository.top().join(path)).collect();
            ignored.retain(|path| !tracked.contains(path));
        }
        ignored
    }

    /// The absolute paths of the files that git tracks. Where git cannot say, there are none.
    pub(crate) fn tracked_files(&self) -> Vec<PathBuf> {
        let Ok(Some(repository)) = open(&self.root) else { return Vec::new() };
        repository.tracked_files().unwrap_or_default().iter().map(|path| repository.top().join(path)).collect()
    }

    /// The absolute paths of the tracked files that differ from a commit. A commit that is gone stands for HEAD.
    pub(crate) fn tracked_changes_since(&self, revision: &str) -> Result<Vec<PathBuf>, Problem> {
        let Some(repository) = open(&self.root)? else { return Ok(Vec::new()) };
        let Some(commit) = repository.commit_of(revision)?.or(repository.commit_of("HEAD")?) else {
            return Ok(Vec::new());
        };
        let changes = repository.changes_since(&commit)?.into_iter();
        let tracked = changes.filter(|change| change.kind != ChangeKind::Untracked);
        Ok(tracked.map(|change| repository.top().join(change.path)).collect())
    }
}

fn ignored_among(root: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(Some(repository)) = open_without_files(root) else { return Vec::new() };
    let top = repository.top();
    let inside: Vec<PathBuf> = paths.iter().filter_map(|path| path.strip_prefix(top).ok()).map(Into::into).collect();
    let ignored = repository.ignored_among(&inside).unwrap_or_default();
    ignored.iter().map(|path| top.join(path)).collect()
}
