//! Asks the user's own `git`, which reads every kind of repository and decides which ones to trust.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use super::repository::{Change, ChangeKind, Entry, GitError, ObjectId, Repository, bytes_of, path_from};
use crate::files::real;
use crate::text::{clip, single_spaced};

/// Git sets these for its hooks. They would lead away from the repository that a folder lies in.
pub(super) const LOCATING_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

pub(super) struct Program {
    top: PathBuf,
    common_folder: PathBuf,
}

impl From<io::Error> for GitError {
    fn from(cause: io::Error) -> Self {
        Self(format!("`git` cannot be run: {cause}"))
    }
}

/// A command that leaves the index alone, and gives the pointers of LFS files as libgit2 does.
pub(super) fn git_in(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_LFS_SKIP_SMUDGE", "1");
    for name in LOCATING_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// What a command printed.
pub(super) fn printed(command: &mut Command) -> Result<Vec<u8>, GitError> {
    stdout_of(command.output()?)
}

/// What a command printed, or `None` where it answers "there is none" by exiting with 1.
fn printed_if_any(command: &mut Command) -> Result<Option<Vec<u8>>, GitError> {
    let output = command.output()?;
    if output.status.code() == Some(1) { Ok(None) } else { stdout_of(output).map(Some) }
}

fn stdout_of(output: Output) -> Result<Vec<u8>, GitError> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = single_spaced(&String::from_utf8_lossy(&output.stderr));
    Err(GitError(format!("`git` failed ({}): {}", output.status, clip(&said, 600))))
}

/// Records for a command's input. A file stands in for a pipe, so that neither side can block the other.
fn input_of(records: impl Iterator<Item = Vec<u8>>) -> io::Result<std::fs::File> {
    let mut bytes = Vec::new();
    for record in records {
        bytes.extend(record);
        bytes.push(0);
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(&bytes)?;
    file.rewind()?;
    Ok(file)
}

/// The records that a command prints under `-z`.
fn records(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn line(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).trim_end().to_owned()
}

fn unreadable(record: &[u8]) -> GitError {
    GitError(format!("`git` printed `{}`, which was not expected", clip(&String::from_utf8_lossy(record), 200)))
}

impl Program {
    pub(super) fn open(folder: &Path) -> Result<Self, GitError> {
        let place = |flag: &str| {
            let path = printed(&mut git_in(folder, &["rev-parse", flag]))?;
            Ok::<_, GitError>(real(&real(folder).join(path_from(path.strip_suffix(b"\n").unwrap_or(&path)))))
        };
        Ok(Self { top: place("--show-toplevel")?, common_folder: place("--git-common-dir")? })
    }

    fn git(&self, arguments: &[&str]) -> Command {
        git_in(&self.top, arguments)
    }

    fn object_named(&self, name: impl AsRef<std::ffi::OsStr>) -> Result<Option<ObjectId>, GitError> {
        Ok(printed_if_any(self.git(&["rev-parse", "--quiet", "--verify"]).arg(name))?.map(line).map(ObjectId))
    }

    /// The files that a sparse checkout leaves out.
    fn left_out(&self) -> Result<HashSet<PathBuf>, GitError> {
        let is_sparse = printed_if_any(&mut self.git(&["config", "--bool", "core.sparseCheckout"]))?.map(line);
        if is_sparse.as_deref() != Some("true") {
            return Ok(HashSet::new());
        }
        let listing = printed(&mut self.git(&["ls-files", "-z", "-t"]))?;
        Ok(records(&listing).filter_map(|record| record.strip_prefix(b"S ")).map(path_from).collect())
    }

    fn is_partial_clone(&self) -> Result<bool, GitError> {
        let keys = r"^(extensions\.partialclone|remote\..*\.promisor)$";
        Ok(printed_if_any(&mut self.git(&["config", "--get-regexp", keys]))?.is_some())
    }
}

/// Reads a record of `git ls-tree`: `MODE TYPE ID`, a tab, and the path.
fn entry_from(record: &[u8]) -> Option<Entry> {
    let tab = memchr::memchr(b'\t', record)?;
    let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
    let mode = u32::from_str_radix(words.next()?, 8).ok()?;
    Some(Entry { path: path_from(&record[tab + 1..]), mode, id: ObjectId(words.next_back()?.to_owned()) })
}

impl Repository for Program {
    fn top(&self) -> &Path {
        &self.top
    }

    fn common_folder(&self) -> &Path {
        &self.common_folder
    }

    fn commit_of(&self, revision: &str) -> Result<Option<ObjectId>, GitError> {
        // Git would read such a name as an option, or as a commit to leave out.
        if revision.starts_with(['-', '^']) {
            return Ok(None);
        }
        self.object_named(format!("{revision}^{{commit}}"))
    }

    fn tree_of(&self, commit: &ObjectId) -> Result<ObjectId, GitError> {
        Ok(ObjectId(line(printed(&mut self.git(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")]))?)))
    }

    fn merge_base(&self, one: &ObjectId, other: &ObjectId) -> Result<Option<ObjectId>, GitError> {
        Ok(printed_if_any(&mut self.git(&["merge-base", &one.0, &other.0]))?.map(line).map(ObjectId))
    }

    fn reference_names(&self) -> Result<Vec<String>, GitError> {
        let names = line(printed(&mut self.git(&["for-each-ref", "--format=%(refname:short)"]))?);
        Ok(names.lines().map(str::to_owned).collect())
    }

    fn default_remote_branch(&self) -> Result<Option<String>, GitError> {
        let mut command = self.git(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]);
        Ok(printed_if_any(&mut command)?.map(line))
    }

    /// `git diff` would say this in one step, but it rewrites the index. So the step from the commit to the index is
    /// joined with the step from there to the work tree.
    fn changes_since(&self, commit: &ObjectId) -> Result<Vec<Change>, GitError> {
        let options = ["-z", "--no-renames", "--ignore-submodules=none"];
        let staged =
            printed(self.git(&["diff-index", "--cached", "--name-status"]).args(options).args([&commit.0, "--"]))?;
        let mut kinds = BTreeMap::new();
        let mut staged = records(&staged);
        while let (Some(status), Some(path)) = (staged.next(), staged.next()) {
            let kind = match status {
                b"A" => ChangeKind::Added,
                b"D" => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            kinds.insert(path, kind);
        }
        let unstaged = printed(self.git(&["status", "--porcelain", "--untracked-files=all"]).args(options))?;
        for record in records(&unstaged) {
            let [_, status, b' ', path @ ..] = record else { return Err(unreadable(record)) };
            match (status, kinds.get(path)) {
                (b' ', _) => None,
                (b'D', Some(ChangeKind::Added)) => kinds.remove(path),
                (b'D', _) => kinds.insert(path, ChangeKind::Deleted),
                (b'?', None) => kinds.insert(path, ChangeKind::Untracked),
                (_, Some(ChangeKind::Added)) => None,
                _ => kinds.insert(path, ChangeKind::Modified),
            };
        }
        Ok(kinds.into_iter().map(|(path, kind)| Change { path: path_from(path), kind }).collect())
    }

    fn tracked_files(&self) -> Result<Vec<PathBuf>, GitError> {
        Ok(records(&printed(&mut self.git(&["ls-files", "-z"]))?).map(path_from).collect())
    }

    fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>, GitError> {
        // The `./` keeps a name that starts with a colon from being read as an instruction.
        let input = input_of(paths.iter().map(|path| [b"./".to_vec(), bytes_of(path)].concat()))?;
        let ignored = printed_if_any(self.git(&["check-ignore", "-z", "--stdin", "--no-index"]).stdin(input))?;
        let path = |record: &[u8]| path_from(record.strip_prefix(b"./").unwrap_or(record));
        Ok(records(&ignored.unwrap_or_default()).map(path).collect())
    }

    fn has_path(&self, commit: &ObjectId, path: &Path) -> Result<bool, GitError> {
        let name = [commit.0.as_bytes(), b":", &bytes_of(path)].concat();
        Ok(self.object_named(path_from(&name))?.is_some())
    }

    fn entries(&self, commit: &ObjectId) -> Result<Vec<Entry>, GitError> {
        let listing = printed(&mut self.git(&["ls-tree", "-r", "-z", &commit.0]))?;
        let entries = records(&listing).map(|record| entry_from(record).ok_or_else(|| unreadable(record)));
        let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
        let left_out = self.left_out()?;
        entries.retain(|entry| !left_out.contains(&entry.path));
        Ok(entries)
    }

    fn write_entries(&self, entries: &[&Entry], folder: &Path) -> Result<(), GitError> {
        let scratch = tempfile::tempdir()?;
        // These settings would write into the repository, or leave out some of the files.
        let with_own_index = |arguments: &[&str]| {
            let mut command = self.git(&[]);
            for setting in ["core.splitIndex", "core.sparseCheckout", "index.sparse", "core.fsmonitor"] {
                command.args(["-c", &format!("{setting}=")]);
            }
            command.args(arguments).env("GIT_INDEX_FILE", scratch.path().join("index"));
            command
        };
        let record =
            |entry: &&Entry| [format!("{:o} {}\t", entry.mode, entry.id).as_bytes(), entry.path_bytes()].concat();
        printed(with_own_index(&["update-index", "-z", "--index-info"]).stdin(input_of(entries.iter().map(record))?))?;
        if self.is_partial_clone()? {
            // A diff fetches all the files that it lacks at once, where `checkout-index` would fetch one at a time.
            let empty_tree = line(printed(&mut self.git(&["hash-object", "-t", "tree", "--stdin"]))?);
            printed(&mut with_own_index(&["diff-index", "--cached", "--shortstat", &empty_tree]))?;
        }
        let mut prefix = folder.as_os_str().to_owned();
        prefix.push("/");
        printed(with_own_index(&["checkout-index", "--all", "--force", "--prefix"]).arg(prefix))?;
        Ok(())
    }
}
