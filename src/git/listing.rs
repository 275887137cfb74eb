//! The files of the base's commit, and of the submodules that it names.

use std::path::{Path, PathBuf};

use super::open::open;
use super::repository::{Entry, ObjectId, Repository, bytes_of};
use crate::error::Problem;

pub(super) struct Listing<'a> {
    repository: &'a dyn Repository,
    entries: Vec<Entry>,
    submodules: Vec<Submodule>,
}

struct Submodule {
    /// From the top of the outermost work tree.
    folder: PathBuf,
    repository: Box<dyn Repository>,
    entries: Vec<Entry>,
}

/// The files that one repository gives to the tree.
pub(super) struct Part<'a> {
    pub(super) folder: &'a Path,
    pub(super) repository: &'a dyn Repository,
    pub(super) entries: &'a [Entry],
}

impl<'a> Listing<'a> {
    /// The commit's own files, as yet without those of its submodules.
    pub(super) fn of(repository: &'a dyn Repository, commit: &ObjectId) -> Result<Self, Problem> {
        Ok(Self { repository, entries: repository.entries(commit)?, submodules: Vec::new() })
    }

    pub(super) fn add_submodules(&mut self) -> Result<(), Problem> {
        let mut waiting = submodules_among(&self.entries, Path::new(""));
        while let Some((folder, commit)) = waiting.pop() {
            let work_tree = self.repository.top().join(&folder);
            // One that was never fetched stays empty, and a base that needs it says what it misses.
            if !work_tree.join(".git").exists() {
                continue;
            }
            let Some(repository) = open(&work_tree)? else { continue };
            if repository.commit_of(&commit.0)?.is_some() {
                let entries = repository.entries(&commit)?;
                waiting.extend(submodules_among(&entries, &folder));
                self.submodules.push(Submodule { folder, repository, entries });
            }
        }
        Ok(())
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let own = Part { folder: Path::new(""), repository: self.repository, entries: &self.entries };
        let inner = self.submodules.iter().map(|submodule| Part {
            folder: &submodule.folder,
            repository: &*submodule.repository,
            entries: &submodule.entries,
        });
        std::iter::once(own).chain(inner)
    }

    /// The entries that reading a path needs: its own, those below it, and a link or submodule on the way to it.
    pub(super) fn needed_for(&self, path: &Path) -> Vec<&Entry> {
        let from = |start: &[u8]| &self.entries[self.entries.partition_point(|entry| entry.path_bytes() < start)..];
        let mut needed = Vec::new();
        for ancestor in path.ancestors().map(bytes_of) {
            needed.extend(from(&ancestor).first().filter(|entry| entry.path_bytes() == ancestor));
        }
        let folder = [bytes_of(path), b"/".to_vec()].concat();
        needed.extend(from(&folder).iter().take_while(|entry| entry.path_bytes().starts_with(&folder)));
        needed
    }

    /// The paths of the files whose name passes a test.
    pub(super) fn paths_where(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<(PathBuf, &ObjectId)> {
        let mut paths = Vec::new();
        for Part { folder, entries, .. } in self.parts() {
            let wanted = entries.iter().filter(|entry| is_wanted(&entry.path));
            paths.extend(wanted.map(|entry| (folder.join(&entry.path), &entry.id)));
        }
        paths
    }
}

fn submodules_among(entries: &[Entry], folder: &Path) -> Vec<(PathBuf, ObjectId)> {
    let submodules = entries.iter().filter(|entry| entry.is_submodule());
    submodules.map(|entry| (folder.join(&entry.path), entry.id.clone())).collect()
}
