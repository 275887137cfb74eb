//! A private copy of the base's files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::build::CheckoutBuilder;
use git2::{Delta, FileMode, Index, Oid, Repository};
use tempfile::TempDir;

use super::Base;
use crate::config::{JSON_NAME, TYPESCRIPT_NAME};
use crate::error::{Diagnostics, Problem, shown};
use crate::files;
use crate::project::Project;

/// A copy this old was left by a gate that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(2 * 24 * 3600);

/// The copy lasts as long as this value. Each gate has its own.
pub(crate) struct Checkout {
    folder: TempDir,
    name: String,
    /// `None` where the base has no config yet.
    pub(crate) project: Option<Result<Project, Vec<Problem>>>,
}

impl Base {
    /// Copies the base to a folder inside the project, from where imports find its `node_modules`.
    pub(crate) fn check_out(&self, today: &Project) -> Result<Checkout, Problem> {
        let parent = today.create_state_folder("checkouts")?;
        files::remove_older_than(&parent, ABANDONED_AFTER);
        let folder = tempfile::Builder::new().prefix("base-").tempdir_in(&parent);
        let folder = folder.map_err(|cause| Problem::io("write", &parent, &cause))?;
        let packages = copy_commit(&self.top, self.commit, folder.path()).map_err(|error| {
            Problem::new(format!("cannot copy `{}` out of git: {}", self.name, error.message())).in_file(&parent)
        })?;
        packages.iter().for_each(|package| self.lend_to(package, folder.path()));
        let root = today.root.canonicalize().map_err(|cause| Problem::io("find", &today.root, &cause))?;
        let root = folder.path().join(root.strip_prefix(&self.top).unwrap_or(Path::new("")));
        let names = today.config_path().file_name().into_iter().chain([TYPESCRIPT_NAME, JSON_NAME].map(AsRef::as_ref));
        let former = self.former_config().map(|path| folder.path().join(path));
        let project = names.map(|name| root.join(name)).chain(former).find(|path| path.is_file()).map(|path| {
            let mut found = Diagnostics::default();
            // Keys are never committed, so the base uses today's.
            let project = Project::read(&path, today.environment.clone(), &mut found);
            let project = project.map(|project| Project { lender: Some(today.root.clone()), ..project });
            project.filter(|_| found.errors.is_empty()).ok_or(found.errors)
        });
        Ok(Checkout { folder, name: self.name.clone(), project })
    }

    /// The config that this change deleted, which is where a project that has moved used to be.
    fn former_config(&self) -> Option<&Path> {
        let is_config = |path: &Path| [TYPESCRIPT_NAME, JSON_NAME].iter().any(|name| path.ends_with(name));
        let deleted = self.changes.iter().find(|change| change.kind == Delta::Deleted && is_config(&change.path));
        deleted?.path.strip_prefix(&self.top).ok()
    }
}

/// Writes the tree of a commit to `folder`, submodules included. Gives the folders that are packages.
fn copy_commit(work_tree: &Path, commit: Oid, folder: &Path) -> Result<Vec<PathBuf>, git2::Error> {
    // A handle of its own, with an index that is only in memory, keeps git's own index out of it.
    let repository = Repository::open(work_tree)?;
    let mut index = Index::new()?;
    index.read_tree(&repository.find_commit(commit)?.tree()?)?;
    repository.set_index(&mut index)?;
    let mut options = CheckoutBuilder::new();
    options.target_dir(folder).force().recreate_missing(true).update_index(false).refresh(false);
    repository.checkout_index(Some(&mut index), Some(&mut options))?;
    let mut packages = Vec::new();
    for entry in index.iter() {
        let path = PathBuf::from(String::from_utf8_lossy(&entry.path).as_ref());
        if entry.mode == u32::from(FileMode::Commit) {
            // One that was never fetched stays empty, and a base that needs it says what it misses.
            let inner = copy_commit(&work_tree.join(&path), entry.id, &folder.join(&path)).unwrap_or_default();
            packages.extend(inner.into_iter().map(|package| path.join(package)));
        } else if path.ends_with("package.json") {
            packages.extend(path.parent().map(Path::to_owned));
        }
    }
    Ok(packages)
}

impl Checkout {
    /// A problem in the copy, with its files named as git would name them: `main:evals/cases.jsonl`.
    pub(crate) fn describe(&self, problem: &Problem) -> String {
        let spellings = [self.folder.path().to_owned(), shown(self.folder.path())];
        spellings.iter().fold(problem.headline(), |text, folder| {
            text.replace(&format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR), &format!("{}:", self.name))
        })
    }
}
