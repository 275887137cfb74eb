//! A copy of the base in which `blame` lays out one trial after another.
//!
//! It is a checkout of its own, since the gate's may hold what the base's code wrote there, and may still serve other
//! suites. All trials use one folder, because an environment that `baseSetup` made knows its own path.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::base::Base;
use super::checkout::Checkout;
use super::follow::Counterpart;
use super::ledger::{Leaf, leaves_of};
use super::links::link;
use super::lockfiles::is_in_installed_package;
use super::repository::Change;
use super::slot;
use crate::config::SuiteConfig;
use crate::error::Problem;
use crate::files::{paths_in, real};
use crate::project::{Project, Relocation};

/// What a trial has in the place of one of the base's files.
pub(crate) enum TrialFile {
    /// Whatever the work tree has there, which may be nothing.
    AsToday,
    Text(String),
}

pub(crate) struct TrialTree<'a> {
    today: &'a Project,
    base: Base,
    /// Missing only while it is made anew.
    checkout: Option<Checkout>,
    /// The places that the current trial has filled. Each one's original, if any, is set aside under its position.
    replaced: Vec<PathBuf>,
    /// The stamp of each file as the current trial found it.
    stamps: HashMap<PathBuf, u64>,
    /// The time that the current trial's files are given.
    modified: SystemTime,
}

impl<'a> TrialTree<'a> {
    /// `name` is what messages call the commit.
    pub(crate) fn of(today: &'a Project, commit: &str, name: &str) -> Result<Self, Problem> {
        let mut base = today.base(Some(commit))?;
        name.clone_into(&mut base.name);
        let checkout = Some(base.check_out(today)?);
        Ok(Self { today, base, checkout, replaced: Vec::new(), stamps: HashMap::new(), modified: SystemTime::now() })
    }

    pub(crate) fn changes(&self) -> &[Change] {
        &self.base.changes
    }

    /// Whether a changed file is only an installed package or a cache that git has not been told to ignore.
    pub(crate) fn is_installed(&self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.base.top);
        path.strip_prefix(&self.base.top).is_ok_and(is_in_installed_package)
            || folders.any(|folder| folder.ends_with("__pycache__") || folder.join("pyvenv.cfg").is_file())
    }

    fn checkout(&self) -> Result<&Checkout, Problem> {
        self.checkout.as_ref().ok_or_else(|| Problem::new("the base could not be copied again"))
    }

    pub(crate) fn relocation(&self) -> Result<&Relocation, Problem> {
        Ok(&self.checkout()?.relocation)
    }

    /// A problem in a trial, without the path of the copy.
    pub(crate) fn describe(&self, problem: &Problem) -> String {
        self.checkout.as_ref().map_or_else(|| problem.headline(), |checkout| checkout.describe(problem))
    }

    /// Today's suite as the base has it.
    pub(crate) fn base_suite(&self, suite: &SuiteConfig) -> Result<(&Project, &SuiteConfig), Problem> {
        let cause = match self.checkout()?.counterpart(&self.base, self.today, suite)? {
            Counterpart::Suite(project, config) => return Ok((project, config)),
            Counterpart::Unusable(problems) => problems.first().map(|it| self.describe(it)).unwrap_or_default(),
            Counterpart::None => "it does not have this suite".to_owned(),
        };
        Err(Problem::new(format!("`{}` cannot be asked: {cause}", self.base.name)))
    }

    /// The place in the copy of a changed file. No link is followed, since the change may be to that very link.
    pub(crate) fn place_of(&self, path: &Path) -> Result<PathBuf, Problem> {
        let Relocation { work_tree, copy, .. } = self.relocation()?;
        let inside = path.strip_prefix(work_tree).map_err(|cause| Problem::io("copy", path, &cause))?;
        Ok(copy.join(inside).components().collect())
    }

    /// Makes the copy the base's tree with these files of the work tree. The last trial's processes must have ended.
    pub(crate) fn lay_out(&mut self, files: &[(&Path, TrialFile)]) -> Result<(), Problem> {
        if !self.undo_last_trial().unwrap_or(false) {
            // A new checkout mends whatever was done to the old one, which has to give up its slot first.
            self.checkout = None;
            self.replaced.clear();
            self.checkout = Some(self.base.check_out(self.today)?);
        }
        // Caches of compiled code that lie elsewhere go by a file's size and by the second of its last change.
        self.modified += Duration::from_secs(2);
        let places = files.iter().map(|(path, _)| self.place_of(path)).collect::<Result<Vec<_>, _>>()?;
        // All go before any comes, since a file may give way to a folder of its name.
        let files_in_the_way = places.iter().filter_map(|place| place.ancestors().skip(1).find(|it| it.is_file()));
        let files_in_the_way: BTreeSet<&Path> =
            files_in_the_way.filter(|file| !places.iter().any(|it| it == file)).collect();
        for place in files_in_the_way.into_iter().chain(places.iter().map(PathBuf::as_path)) {
            self.set_aside(place).map_err(|cause| Problem::io("move", place, &cause))?;
        }
        for ((path, file), place) in files.iter().zip(&places) {
            self.write(path, file, place)?;
        }
        let copy = self.relocation()?.copy.clone();
        let leaves = leaves_of(&copy).map_err(|cause| Problem::io("read", &copy, &cause))?;
        self.stamps = leaves.into_iter().map(|Leaf { path, stamp }| (copy.join(path), stamp)).collect();
        Ok(())
    }

    fn folder_of_originals(&self) -> io::Result<PathBuf> {
        Ok(self.relocation().map_err(|problem| io::Error::other(problem.message))?.hooks.join("originals"))
    }

    /// The copy has links into the work tree, and nothing may be changed through one.
    fn is_in_the_copy(&self, place: &Path) -> bool {
        let folder = real(place.parent().unwrap_or(place));
        self.relocation().is_ok_and(|relocation| folder.starts_with(&relocation.copy))
    }

    fn set_aside(&mut self, place: &Path) -> io::Result<()> {
        let originals = self.folder_of_originals()?;
        if self.is_in_the_copy(place) && place.symlink_metadata().is_ok() {
            fs::create_dir_all(&originals)?;
            fs::rename(place, originals.join(self.replaced.len().to_string()))?;
        }
        self.replaced.push(place.to_owned());
        Ok(())
    }

    fn write(&self, path: &Path, file: &TrialFile, place: &Path) -> Result<(), Problem> {
        let Ok(found) = path.symlink_metadata() else { return Ok(()) };
        if !self.is_in_the_copy(place) {
            return Err(Problem::new("on the base, this lies behind a link").in_file(path));
        }
        if found.is_symlink() {
            let target = fs::read_link(path).map_err(|cause| Problem::io("read", path, &cause))?;
            return link(&self.relocation()?.twin_of(&target).unwrap_or(target), place);
        }
        if found.is_dir() {
            // A file has given way to this folder, whose own files are changes of their own.
            if self.changes().iter().any(|change| change.path != path && change.path.starts_with(path)) {
                return Ok(());
            }
            // Git names a changed submodule, and not its files.
            for inner in paths_in(path)?.iter().filter(|inner| !inner.ends_with(".git")) {
                self.write(inner, &TrialFile::AsToday, &place.join(inner.file_name().unwrap_or_default()))?;
            }
            return Ok(());
        }
        let write = || {
            fs::create_dir_all(place.parent().unwrap_or(place))?;
            let mut written = File::create_new(place)?;
            match file {
                TrialFile::Text(text) => io::copy(&mut text.as_bytes(), &mut written)?,
                TrialFile::AsToday => io::copy(&mut File::open(path)?, &mut written)?,
            };
            written.set_modified(self.modified)?;
            written.set_permissions(found.permissions())
        };
        // A socket or a pipe has no content to copy.
        if found.is_file() { write().map_err(|cause| Problem::io("write", place, &cause)) } else { Ok(()) }
    }

    /// Removes what the last trial was given and what it wrote. It gives `false` where it has changed any other file.
    fn undo_last_trial(&mut self) -> io::Result<bool> {
        let mut stamps = std::mem::take(&mut self.stamps);
        let originals = self.folder_of_originals()?;
        let copy = self.relocation().map_err(|problem| io::Error::other(problem.message))?.copy.clone();
        let mut changed = HashSet::new();
        if !stamps.is_empty() {
            for Leaf { path, stamp } in leaves_of(&copy)? {
                // The bytecode of installed packages is the same in every trial, and slow to make.
                let is_harmless = is_in_installed_package(&path) && path.extension().is_some_and(|end| end == "pyc");
                let place = copy.join(path);
                match stamps.remove(&place) {
                    Some(then) if then != stamp => drop(changed.insert(place)),
                    None if !is_harmless => remove_with_empty_folders(&place, &copy)?,
                    _ => {}
                }
            }
        }
        // What is left over has gone missing, unless it is an empty folder, which has no stamp.
        changed.extend(stamps.into_iter().filter(|(_, stamp)| *stamp != 0).map(|(place, _)| place));
        let replaced = std::mem::take(&mut self.replaced);
        for place in replaced.iter().filter(|place| self.is_in_the_copy(place)) {
            remove_with_empty_folders(place, &copy)?;
        }
        for (position, place) in replaced.iter().enumerate().rev() {
            let original = originals.join(position.to_string());
            if original.symlink_metadata().is_ok() && self.is_in_the_copy(place) {
                fs::create_dir_all(place.parent().unwrap_or(place))?;
                fs::rename(original, place)?;
            }
        }
        Ok(changed.iter().all(|place| replaced.iter().any(|ours| place.starts_with(ours))))
    }
}

impl Drop for TrialTree<'_> {
    /// Whatever this fails to undo is found by the ledger when the copy is next used.
    fn drop(&mut self) {
        let _ = self.undo_last_trial();
    }
}

fn remove_with_empty_folders(place: &Path, top: &Path) -> io::Result<()> {
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() => slot::remove(place)?,
        Ok(_) => fs::remove_file(place)?,
        Err(_) => return Ok(()),
    }
    for folder in place.ancestors().skip(1).take_while(|folder| *folder != top) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}
