//! Asks libgit2, which needs no `git` program.

use std::path::{Path, PathBuf};

use git2::build::CheckoutBuilder;
use git2::{Delta, DiffOptions, ErrorCode, Index, IndexEntry, IndexTime, ObjectType, Oid, Tree};

use super::repository::{Change, ChangeKind, Entry, GitError, ObjectId, Repository, bytes_of, path_from};
use crate::files::real;

/// An index of this size lists about 10,000 files. From there on, `git` saves more time than it takes to start.
const LARGE_INDEX_BYTES: u64 = 800_000;

pub(super) struct Library {
    repository: git2::Repository,
    top: PathBuf,
}

impl From<git2::Error> for GitError {
    fn from(error: git2::Error) -> Self {
        Self(error.message().to_owned())
    }
}

impl Library {
    /// Gives `None` for a repository without a work tree.
    pub(super) fn open(folder: &Path) -> Result<Option<Self>, git2::Error> {
        let repository = git2::Repository::discover(folder)?;
        let top = repository.workdir().map(real);
        Ok(top.map(|top| Self { repository, top }))
    }

    /// Whether libgit2 sees this repository's files as git does, and about as fast. It cannot fetch what a partial
    /// clone lacks, takes the files outside a sparse checkout for deleted, and reads no sparse or split index.
    /// Nor can it be made to look into a submodule that is set to be ignored.
    pub(super) fn is_sufficient(&self) -> Result<bool, git2::Error> {
        let config = self.repository.config()?;
        let is_partial = config.entries(Some(r"^(extensions\.partialclone|remote\..*\.promisor)$"))?.next().is_some();
        let is_sparse = if_found(config.get_bool("core.sparseCheckout"))? == Some(true);
        let is_large =
            self.repository.path().join("index").metadata().is_ok_and(|index| index.len() > LARGE_INDEX_BYTES);
        let modules = self.top.join(".gitmodules");
        let hides_submodules =
            ignores_submodules(&config)? || (modules.is_file() && ignores_submodules(&git2::Config::open(&modules)?)?);
        Ok(!is_partial && !is_sparse && !is_large && !hides_submodules && self.repository.index().is_ok())
    }

    fn tree(&self, commit: &ObjectId) -> Result<Tree<'_>, git2::Error> {
        self.repository.find_commit(oid(commit)?)?.tree()
    }
}

fn ignores_submodules(config: &git2::Config) -> Result<bool, git2::Error> {
    let mut entries = config.entries(Some(r"^(submodule\..*\.ignore|diff\.ignoresubmodules)$"))?;
    let has_any = entries.next().is_some();
    Ok(has_any)
}

fn oid(id: &ObjectId) -> Result<Oid, git2::Error> {
    Oid::from_str(&id.0)
}

fn object_id(oid: Oid) -> ObjectId {
    ObjectId(oid.to_string())
}

/// Tells a name that stands for nothing from a repository that cannot be read.
fn if_found<T>(result: Result<T, git2::Error>) -> Result<Option<T>, git2::Error> {
    use ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if matches!(error.code(), NotFound | InvalidSpec | Ambiguous | Peel | UnbornBranch) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Repository for Library {
    fn top(&self) -> &Path {
        &self.top
    }

    fn common_folder(&self) -> &Path {
        self.repository.commondir()
    }

    fn commit_of(&self, revision: &str) -> Result<Option<ObjectId>, GitError> {
        let commit = self.repository.revparse_single(revision).and_then(|object| object.peel_to_commit());
        Ok(if_found(commit)?.map(|commit| object_id(commit.id())))
    }

    fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId, GitError> {
        Ok(object_id(self.tree(commit)?.id()))
    }

    fn merge_base(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>, GitError> {
        Ok(if_found(self.repository.merge_base(oid(one)?, oid(other)?))?.map(object_id))
    }

    fn reference_names(&self) -> Result<Vec<String>, GitError> {
        let references = self.repository.references()?;
        references.map(|reference| Ok(String::from_utf8_lossy(reference?.shorthand_bytes()).into())).collect()
    }

    fn default_remote_branch(&self) -> Result<Option<String>, GitError> {
        let branch = self.repository.find_reference("refs/remotes/origin/HEAD").and_then(|head| head.resolve());
        Ok(if_found(branch)?.map(|branch| String::from_utf8_lossy(branch.shorthand_bytes()).into()))
    }

    fn changes_since(&self, commit: &ObjectId) -> Result<Vec<Change>, GitError> {
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).include_typechange(true);
        let diff = self.repository.diff_tree_to_workdir_with_index(Some(&self.tree(commit)?), Some(&mut options))?;
        let change = |delta: git2::DiffDelta| {
            let kind = match delta.status() {
                Delta::Added => ChangeKind::Added,
                Delta::Untracked => ChangeKind::Untracked,
                Delta::Deleted => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(Change { path: delta.new_file().path()?.to_owned(), kind })
        };
        Ok(diff.deltas().filter_map(change).collect())
    }

    fn tracked_files(&self) -> Result<Vec<PathBuf>, GitError> {
        Ok(self.repository.index()?.iter().map(|entry| path_from(&entry.path)).collect())
    }

    fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>, GitError> {
        let mut ignored = Vec::new();
        for path in paths {
            if self.repository.is_path_ignored(path)? {
                ignored.push(path.clone());
            }
        }
        Ok(ignored)
    }

    fn has_path(&self, commit: &ObjectId, path: &Path) -> Result<bool, GitError> {
        Ok(if_found(self.tree(commit)?.get_path(path))?.is_some())
    }

    fn entries(&self, commit: &ObjectId) -> Result<Vec<Entry>, GitError> {
        let mut entries = Vec::new();
        let mut waiting = vec![(Vec::new(), self.tree(commit)?)];
        while let Some((folder, tree)) = waiting.pop() {
            for item in &tree {
                let path = [&folder[..], item.name_bytes()].concat();
                if item.kind() == Some(ObjectType::Tree) {
                    waiting.push(([&path[..], b"/"].concat(), self.repository.find_tree(item.id())?));
                } else {
                    let mode = item.filemode().unsigned_abs();
                    entries.push(Entry { path: path_from(&path), mode, id: object_id(item.id()) });
                }
            }
        }
        entries.sort_by(|one, other| one.path_bytes().cmp(other.path_bytes()));
        Ok(entries)
    }

    fn write_entries(&self, entries: &[&Entry], folder: &Path) -> Result<(), GitError> {
        std::fs::create_dir_all(folder).map_err(|cause| GitError(format!("{}: {cause}", folder.display())))?;
        // A handle of its own, with an index that is only in memory, keeps git's own index out of it.
        let repository = git2::Repository::open(&self.top)?;
        let mut index = Index::new()?;
        for entry in entries {
            index.add(&index_entry(entry)?)?;
        }
        repository.set_index(&mut index)?;
        let mut options = CheckoutBuilder::new();
        options.target_dir(folder).force().recreate_missing(true).update_index(false).refresh(false);
        Ok(repository.checkout_index(Some(&mut index), Some(&mut options))?)
    }
}

fn index_entry(entry: &Entry) -> Result<IndexEntry, git2::Error> {
    let never = IndexTime::new(0, 0);
    Ok(IndexEntry {
        path: bytes_of(&entry.path),
        id: oid(&entry.id)?,
        mode: entry.mode,
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        uid: 0,
        gid: 0,
        file_size: 0,
        flags: 0,
        flags_extended: 0,
    })
}
