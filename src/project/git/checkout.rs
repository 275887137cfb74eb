//! A private copy of the base's files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use git2::build::CheckoutBuilder;
use git2::{FileMode, Index, Repository};
use tempfile::TempDir;

use super::Base;
use crate::error::{Diagnostics, Problem, shown};
use crate::files;
use crate::project::{Project, config};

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
        self.copy_to(folder.path()).map_err(|error| {
            Problem::new(format!("cannot copy `{}` out of git: {}", self.name, error.message())).in_file(&parent)
        })?;
        let root = today.root.canonicalize().map_err(|cause| Problem::io("find", &today.root, &cause))?;
        let root = folder.path().join(root.strip_prefix(&self.top).unwrap_or(Path::new("")));
        let names = today
            .config_path()
            .file_name()
            .into_iter()
            .chain([config::TYPESCRIPT_NAME, config::JSON_NAME].map(AsRef::as_ref));
        let project = names.map(|name| root.join(name)).find(|path| path.is_file()).map(|path| {
            let mut found = Diagnostics::default();
            // Keys are never committed, so the base uses today's.
            let project = Project::read(&path, today.environment.clone(), &mut found);
            project.filter(|_| found.errors.is_empty()).ok_or(found.errors)
        });
        Ok(Checkout { folder, name: self.name.clone(), project })
    }

    fn copy_to(&self, folder: &Path) -> Result<(), git2::Error> {
        // A handle of its own, with an index that is only in memory, keeps git's own index out of it.
        let repository = Repository::open(&self.top)?;
        let mut index = Index::new()?;
        index.read_tree(&repository.find_tree(self.tree)?)?;
        repository.set_index(&mut index)?;
        let mut options = CheckoutBuilder::new();
        options.target_dir(folder).force().recreate_missing(true).update_index(false).refresh(false);
        repository.checkout_index(Some(&mut index), Some(&mut options))?;
        for entry in index.iter() {
            let path = PathBuf::from(String::from_utf8_lossy(&entry.path).as_ref());
            if entry.mode == u32::from(FileMode::Commit) {
                self.lend(&path, folder);
            } else if path.ends_with("package.json") {
                self.lend(&path.with_file_name("node_modules"), folder);
            }
        }
        Ok(())
    }

    /// Links one of today's folders, which git does not hold, into the copy. Where that fails, the
    /// base says what it misses.
    fn lend(&self, path: &Path, folder: &Path) {
        let (original, link) = (self.top.join(path), folder.join(path));
        if original.is_dir() {
            let _ = fs::remove_dir(&link);
            #[cfg(unix)]
            let _ = std::os::unix::fs::symlink(original, link);
            #[cfg(windows)]
            let _ = std::os::windows::fs::symlink_dir(original, link);
        }
    }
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
