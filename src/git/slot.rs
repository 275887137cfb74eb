//! The folder in which one gate has its copy of the base.
//!
//! Slots are numbered, and a gate takes the first whose lock is free, so two gates never share one. A copy that is
//! worth keeping is parked when its gate ends, and the next gate in that slot brings it back to the same path, which
//! matters because a Python environment holds its own. What a killed gate left was never parked, and is removed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::config::BaseCopy;
use crate::error::Problem;
use crate::files::{self, real};
use crate::project::Project;

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// A folder that has no lock is taken for abandoned at this age.
const ABANDONED_AFTER: Duration = Duration::from_secs(2 * 24 * 3600);

/// Test runners, linters and editors search hidden folders, but none with this name.
const PARKING: &str = "node_modules";

pub(super) struct Slot {
    pub(super) folder: PathBuf,
    parked: PathBuf,
    /// Missing where the file system has no locks. Such a slot has a name of its own, and is used once.
    lock: Option<File>,
    is_kept: bool,
    /// The folder around it, where that is to be removed with it.
    _temporary_folder: Option<TempDir>,
}

/// The folders that hold the slots which are in use, and the locks and parked copies.
struct Slots {
    in_use: PathBuf,
    kept: PathBuf,
}

impl Slots {
    fn named(&self, name: &str, lock: Option<File>) -> Slot {
        let (folder, parked) = (self.in_use.join(name), self.kept.join(PARKING).join(name));
        Slot { folder, parked, lock, is_kept: false, _temporary_folder: None }
    }

    fn lock_path(&self, number: usize) -> PathBuf {
        self.kept.join(format!("{number}.lock"))
    }

    fn try_lock(&self, number: usize) -> Result<Slot, TryLockError> {
        let mut options = File::options();
        let lock = options.read(true).append(true).create(true).open(self.lock_path(number));
        let lock = lock.map_err(TryLockError::Error)?;
        lock.try_lock()?;
        Ok(self.named(&number.to_string(), Some(lock)))
    }

    fn first_free(&self) -> Slot {
        for number in 0.. {
            match self.try_lock(number) {
                Ok(slot) if remove(&slot.folder).is_ok() => return slot,
                // Another gate has it, or it holds something that cannot be removed.
                Ok(_) | Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(_)) => break,
            }
        }
        self.named(&uuid::Uuid::new_v4().simple().to_string(), None)
    }

    /// Removes what killed gates left, and the copies that have long been unused. What fails is left for next time.
    fn tidy(&self) {
        for number in (0..).take_while(|number| self.lock_path(*number).exists()) {
            let Ok(slot) = self.try_lock(number) else { continue };
            let last_used = slot.parked.metadata().and_then(|parked| parked.modified());
            if last_used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = remove(&slot.parked);
            }
        }
        files::remove_older_than(&self.in_use, ABANDONED_AFTER);
    }
}

impl Slot {
    /// An empty folder. It is inside the project, from where imports find the `node_modules` above it, unless the
    /// config says otherwise.
    pub(super) fn claim(project: &Project) -> Result<Self, Problem> {
        if project.config.base_copy == BaseCopy::Temp {
            return Self::temporary();
        }
        let in_use = real(&project.create_state_folder("checkouts")?);
        let slots = Slots { in_use, kept: real(&project.create_state_folder("trees")?) };
        slots.tidy();
        let slot = slots.first_free();
        slot.empty()?;
        Ok(slot)
    }

    fn temporary() -> Result<Self, Problem> {
        let mut builder = tempfile::Builder::new();
        // Other users share that folder.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let owner = builder.prefix("promptmgr-base-").tempdir();
        let owner = owner.map_err(|cause| Problem::io("write", &std::env::temp_dir(), &cause))?;
        let top = real(owner.path());
        let mut slot = Slots { in_use: top.clone(), kept: top }.named("0", None);
        slot._temporary_folder = Some(owner);
        slot.empty()?;
        Ok(slot)
    }

    pub(super) fn empty(&self) -> Result<(), Problem> {
        let emptied = remove(&self.folder).and_then(|()| fs::create_dir(&self.folder));
        emptied.map_err(|cause| Problem::io("write", &self.folder, &cause))
    }

    /// Puts the copy that was parked, if there is one, in the place of what the folder holds.
    pub(super) fn unpark(&self) -> Result<(), Problem> {
        if !self.parked.is_dir() {
            return self.empty();
        }
        let moved = remove(&self.folder).and_then(|()| fs::rename(&self.parked, &self.folder));
        moved.map_err(|cause| Problem::io("move", &self.parked, &cause))
    }

    /// Has the folder parked, and not removed, when the gate ends.
    pub(super) fn keep(&mut self) {
        self.is_kept = self.lock.is_some();
    }

    /// An empty input for a program that writes into the slot. It holds the lock, so that the slot stays taken for
    /// as long as the program outlives a gate that was killed.
    pub(super) fn locked_input(&self) -> io::Result<std::process::Stdio> {
        match &self.lock {
            Some(lock) if cfg!(unix) => Ok(lock.try_clone()?.into()),
            _ => Ok(std::process::Stdio::null()),
        }
    }

    fn park(&self) -> io::Result<()> {
        self.parked.parent().map(fs::create_dir_all).transpose()?;
        fs::rename(&self.folder, &self.parked)
    }
}

impl Drop for Slot {
    /// A folder that can be neither parked nor removed is found by the next gate's tidying.
    fn drop(&mut self) {
        if !self.is_kept || self.park().is_err() {
            let _ = remove(&self.folder);
        }
        // Closing it would not be enough where `baseSetup` left a daemon behind.
        let _ = self.lock.as_ref().map(File::unlock);
    }
}

/// Removes a folder if it is there, without following links.
pub(super) fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
