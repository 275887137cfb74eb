//! Brings a folder to exactly the base's tree, writing only what differs from the copy that it already holds.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::ledger::{Installation, Leaf, Ledger, hash_of, leaves_of};
use super::listing::{Listing, Part};
use super::lockfiles::is_part_of_an_installation;
use super::repository::{Entry, ObjectId, bytes_of, path_from};
use crate::error::Problem;

pub(super) struct WholeCopy<'a> {
    tree: &'a Path,
    tree_id: &'a ObjectId,
    listing: &'a Listing<'a>,
    /// The entry that belongs at each path.
    wanted: HashMap<OsString, &'a Entry>,
    /// What all the files depend on: the copy's place, and the attributes that git converts them by.
    seed: u64,
    ledger_path: PathBuf,
    ledger: Ledger,
}

impl<'a> WholeCopy<'a> {
    pub(super) fn at(tree: &'a Path, tree_id: &'a ObjectId, listing: &'a Listing, ledger_path: PathBuf) -> Self {
        let mut wanted = HashMap::new();
        for Part { folder, entries, .. } in listing.parts() {
            let files = entries.iter().filter(|entry| !entry.is_submodule());
            wanted.extend(files.map(|entry| (path_in_tree(folder, entry), entry)));
        }
        let attributes = listing.paths_where(|path| path.as_os_str().as_encoded_bytes().ends_with(b".gitattributes"));
        let ledger = Ledger::read(&ledger_path);
        Self { tree, tree_id, listing, wanted, seed: hash_of((tree, attributes)), ledger_path, ledger }
    }

    /// Undoes all that tools, or an earlier base, left here. What `baseSetup` made stays if it is whole, and if
    /// `setup_key` is the one that it was made under.
    pub(super) fn restore(&mut self, setup_key: Option<u64>) -> Result<(), Problem> {
        fs::create_dir_all(self.tree).map_err(|cause| Problem::io("create", self.tree, &cause))?;
        let installation = self.ledger.installation.take();
        let mut present = Vec::new();
        let mut installed = Vec::new();
        let mut unwanted = Vec::new();
        for leaf in self.leaves()? {
            let number = self.number_of(&leaf);
            if self.ledger.copied.contains(&number) {
                present.push(leaf);
            } else if installation.as_ref().is_some_and(|made| made.files.contains(&number)) {
                installed.push(leaf);
            } else {
                unwanted.push(leaf);
            }
        }
        let still_holds = |made: &Installation| {
            Some(made.key) == setup_key
                && made.files.len() == installed.len()
                && made.built_from.as_ref().is_none_or(|tree| *tree == self.tree_id.0)
                && !self.holds_copy_of_any(&installed, &unwanted)
        };
        let had_installation = installation.is_some();
        self.ledger.installation = installation.filter(still_holds);
        if self.is_set_up() {
            present.append(&mut installed);
        }
        for leaf in unwanted.iter().chain(&installed) {
            self.remove(&leaf.path).map_err(|cause| Problem::io("remove", &self.tree.join(&leaf.path), &cause))?;
        }
        let wrote_any = self.write_all_but(&present)?;
        if wrote_any || had_installation != self.is_set_up() {
            self.note_copied_files()?;
        }
        Ok(())
    }

    /// Whether the copy has what `baseSetup` makes.
    pub(super) fn is_set_up(&self) -> bool {
        self.ledger.installation.is_some()
    }

    /// Records whatever is new or changed since [`Self::restore`] as the work of `baseSetup`.
    pub(super) fn note_installation(&mut self, key: u64) -> Result<(), Problem> {
        let mut made = self.leaves()?;
        made.retain(|leaf| !self.ledger.copied.contains(&self.number_of(leaf)));
        let environments = made.iter().filter(|leaf| leaf.path.ends_with("pyvenv.cfg"));
        let environments: Vec<&Path> = environments.filter_map(|leaf| leaf.path.parent()).collect();
        let is_installed = |path: &Path| {
            is_part_of_an_installation(path) || environments.iter().any(|folder| path.starts_with(folder))
        };
        let has_built = made.iter().any(|leaf| !is_installed(&leaf.path));
        let files = made.iter().map(|leaf| self.number_of(leaf)).collect();
        self.ledger.installation =
            Some(Installation { key, built_from: has_built.then(|| self.tree_id.to_string()), files });
        self.save_ledger()
    }

    fn note_copied_files(&mut self) -> Result<(), Problem> {
        let numbers = self.leaves()?.into_iter().map(|leaf| self.number_of(&leaf));
        let installed = self.ledger.installation.as_ref().map(|made| &made.files);
        self.ledger.copied = numbers.filter(|number| installed.is_none_or(|files| !files.contains(number))).collect();
        self.save_ledger()
    }

    fn save_ledger(&self) -> Result<(), Problem> {
        self.ledger.write(&self.ledger_path).map_err(|cause| Problem::io("write", &self.ledger_path, &cause))
    }

    fn leaves(&self) -> Result<Vec<Leaf>, Problem> {
        leaves_of(self.tree).map_err(|cause| Problem::io("read", self.tree, &cause))
    }

    fn number_of(&self, leaf: &Leaf) -> u64 {
        let path = leaf.path.as_os_str();
        let version = self.wanted.get(path).map(|entry| (&entry.id, entry.mode));
        hash_of((self.seed, path, version, leaf.stamp))
    }

    /// Whether an installed file is a copy of one that is about to go. Then the installer copied the project's own
    /// code, as `pip install .` does, and what it installed is out of date although no lockfile has changed.
    fn holds_copy_of_any(&self, installed: &[Leaf], outdated: &[Leaf]) -> bool {
        let mut by_name: HashMap<&OsStr, Vec<&Leaf>> = HashMap::new();
        for leaf in outdated {
            by_name.entry(leaf.path.file_name().unwrap_or_default()).or_default().push(leaf);
        }
        let content = |leaf: &Leaf| {
            let path = self.tree.join(&leaf.path);
            let is_file = path.symlink_metadata().is_ok_and(|found| found.is_file());
            // Links, folders and pipes have no content to compare.
            if is_file { fs::read(path).ok() } else { None }
        };
        installed.iter().any(|leaf| {
            let Some(namesakes) = by_name.get(leaf.path.file_name().unwrap_or_default()) else { return false };
            content(leaf).is_some_and(|bytes| namesakes.iter().any(|other| content(other).as_ref() == Some(&bytes)))
        })
    }

    /// Removes a leaf, and the folders that it leaves empty.
    fn remove(&self, leaf: &Path) -> io::Result<()> {
        let path = self.tree.join(leaf);
        fs::remove_file(&path).or_else(|cause| fs::remove_dir(&path).map_err(|_| cause))?;
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.tree) {
            if fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Writes the files that are missing, and says whether there were any.
    fn write_all_but(&self, present: &[Leaf]) -> Result<bool, Problem> {
        let present: HashSet<&OsStr> = present.iter().map(|leaf| leaf.path.as_os_str()).collect();
        if self.wanted.keys().all(|path| present.contains(path.as_os_str())) {
            return Ok(false);
        }
        for Part { folder, repository, entries } in self.listing.parts() {
            let is_missing = |entry: &&Entry| {
                let path = path_in_tree(folder, entry);
                // `baseSetup` may have installed a folder in the place of a link that led out of the copy.
                let is_replaced = || entry.is_link() && self.tree.join(&path).is_dir();
                !entry.is_submodule() && !present.contains(&*path) && !is_replaced()
            };
            let missing: Vec<&Entry> = entries.iter().filter(is_missing).collect();
            if !missing.is_empty() {
                repository.write_entries(&missing, &self.tree.join(folder))?;
            }
        }
        Ok(true)
    }
}

/// An entry's path from the top of the copy, spelled as a leaf's is.
fn path_in_tree(folder: &Path, entry: &Entry) -> OsString {
    if folder.as_os_str().is_empty() {
        return entry.path.clone().into();
    }
    path_from(&bytes_of(&folder.join(&entry.path))).into()
}
