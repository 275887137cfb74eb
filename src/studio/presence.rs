//! Tells the studios that share a data folder whether another is still running.
//!
//! Each holds the lock on a file of its own, which the system gives up however the process ends.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::Problem;
use crate::files;

pub(super) type StudioId = u32;

/// A younger file may belong to a studio that has not locked it yet.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

pub(super) struct Presence {
    pub(super) id: StudioId,
    folder: PathBuf,
    _locked: File,
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl Presence {
    pub(super) fn announce(database: &Path) -> Result<Self, Problem> {
        let folder = database.with_file_name("studios");
        fs::create_dir_all(&folder).map_err(|cause| Problem::io("create", &folder, &cause))?;
        for path in files::paths_in(&folder)? {
            let age = path.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > TIME_TO_LOCK) && !is_locked(&path) {
                // Another studio may be tidying up too.
                let _ = fs::remove_file(path);
            }
        }
        let id = fastrand::u32(..);
        let path = folder.join(id.to_string());
        let file = File::create(&path).map_err(|cause| Problem::io("create", &path, &cause))?;
        // Where the file system has no locks, other studios take this one for ended, which is no reason not to start.
        let _ = file.lock();
        Ok(Self { id, folder, _locked: file })
    }

    pub(super) fn is_another_running(&self, id: StudioId) -> bool {
        id != self.id && is_locked(&self.folder.join(id.to_string()))
    }
}
