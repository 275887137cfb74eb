//! The questions that promptmgr asks of a git repository. `library` answers them through libgit2, and `program`
//! through the user's own `git`. All paths here start at the top of the work tree.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crate::error::Problem;

pub(super) trait Repository {
    /// The top of the work tree, with links resolved.
    fn top(&self) -> &Path;

    /// The folder that all of the repository's work trees share, which holds its objects.
    fn common_folder(&self) -> &Path;

    fn is_shallow(&self) -> bool {
        self.common_folder().join("shallow").exists()
    }

    /// The commit that a branch, a tag or any other revision stands for, if there is one.
    fn commit_of(&self, revision: &str) -> Result<Option<ObjectId>, GitError>;

    fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId, GitError>;

    fn merge_base(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>, GitError>;

    /// The short names of the branches and tags.
    fn reference_names(&self) -> Result<Vec<String>, GitError>;

    /// The branch that `origin` calls its default, as in `origin/main`.
    fn default_remote_branch(&self) -> Result<Option<String>, GitError>;

    /// How the work tree differs from a commit, counting untracked files but not ignored ones.
    fn changes_since(&self, commit: &ObjectId) -> Result<Vec<Change>, GitError>;

    /// The files in the index.
    fn tracked_files(&self) -> Result<Vec<PathBuf>, GitError>;

    /// Those of these paths that an ignore rule covers, whether or not they are tracked.
    fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>, GitError>;

    fn has_path(&self, commit: &ObjectId, path: &Path) -> Result<bool, GitError>;

    /// The files of a commit in the order of their paths' bytes, without those that a sparse checkout leaves out.
    fn entries(&self, commit: &ObjectId) -> Result<Vec<Entry>, GitError>;

    /// Writes files and links below `folder`, as a checkout would. The repository's own index stays as it is.
    fn write_entries(&self, entries: &[&Entry], folder: &Path) -> Result<(), GitError>;
}

/// What git or libgit2 said when it could not answer.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct GitError(pub(super) String);

impl From<GitError> for Problem {
    fn from(error: GitError) -> Self {
        Problem::new(format!("cannot read the git repository: {error}"))
    }
}

/// The name of a commit, a tree or a file's content, in hex digits: 40 under SHA-1, and 64 under SHA-256.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ObjectId(pub(super) String);

impl Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}

/// A file that the work tree does not have as the base does.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ChangeKind {
    Added,
    Untracked,
    Modified,
    Deleted,
}

/// One file, link or submodule of a commit.
#[derive(Debug)]
pub(super) struct Entry {
    /// With `/` between its parts on every system.
    pub(super) path: PathBuf,
    pub(super) mode: u32,
    pub(super) id: ObjectId,
}

impl Entry {
    pub(super) fn is_link(&self) -> bool {
        self.mode == 0o120_000
    }

    pub(super) fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    pub(super) fn path_bytes(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }
}

/// A path from git's bytes, which need not be UTF-8 on Unix.
pub(super) fn path_from(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// A relative path as git spells it.
pub(super) fn bytes_of(path: &Path) -> Vec<u8> {
    path.iter().map(|part| part.as_encoded_bytes()).collect::<Vec<_>>().join(&b'/')
}
