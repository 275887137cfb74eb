//! Remembers what a kept copy held when it was made, so that whatever was done to it since can be undone.
//!
//! The ledger has one number for each file: a hash of its path, of the version that the base has of it, and of what
//! the file system says about it. A file whose number is still in the ledger is both untouched and still wanted.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

/// The coarsest file systems keep times to two seconds.
const LONGEST_TICK: Duration = Duration::from_millis(2100);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// The files that came from git.
    pub(super) copied: HashSet<u64>,
    pub(super) installation: Option<Installation>,
}

/// What `baseSetup` left in the copy.
#[derive(Serialize, Deserialize)]
pub(super) struct Installation {
    /// A hash of the command and the lockfiles.
    pub(super) key: u64,
    /// The tree that it ran on, where it did more than install packages, and so holds for no other.
    pub(super) built_from: Option<String>,
    pub(super) files: HashSet<u64>,
}

impl Ledger {
    /// A ledger that is missing or damaged vouches for nothing, and the copy is made afresh.
    pub(super) fn read(path: &Path) -> Self {
        fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        fs::write(path, serde_json::to_vec(self)?)?;
        // An edit within the same tick of the file system's clock could look like none, so that tick has to pass.
        let written = path.metadata()?.modified()?;
        let probe = path.with_extension("clock");
        let began = Instant::now();
        while time_of_a_write(&probe)? == written && began.elapsed() < LONGEST_TICK {
            std::thread::sleep(Duration::from_millis(2));
        }
        fs::remove_file(probe)
    }
}

fn time_of_a_write(probe: &Path) -> io::Result<SystemTime> {
    fs::write(probe, b".")?;
    probe.metadata()?.modified()
}

/// A file, a link or an empty folder in the copy.
pub(super) struct Leaf {
    /// From the top of the copy, with `/` between its parts.
    pub(super) path: PathBuf,
    /// It changes whenever the file does.
    pub(super) stamp: u64,
}

/// Everything in a copy but its `.git`. No link is followed.
pub(super) fn leaves_of(tree: &Path) -> io::Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let mut waiting = vec![OsString::new()];
    while let Some(folder) = waiting.pop() {
        let mut is_empty = true;
        for entry in fs::read_dir(tree.join(&folder))? {
            let entry = entry?;
            is_empty = false;
            let mut path = folder.clone();
            path.push(entry.file_name());
            if path == ".git" {
                continue;
            }
            if entry.file_type()?.is_dir() {
                path.push("/");
                waiting.push(path);
            } else {
                leaves.push(Leaf { path: path.into(), stamp: stamp_of(&entry.metadata()?) });
            }
        }
        if is_empty && !folder.is_empty() {
            leaves.push(Leaf { path: folder.into(), stamp: 0 });
        }
    }
    Ok(leaves)
}

/// A program can set a file's time of modification back, but not its `ctime`.
#[cfg(unix)]
pub(super) fn stamp_of(file: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    hash_of([
        file.len(),
        file.ino(),
        file.mode().into(),
        file.ctime().cast_unsigned(),
        file.ctime_nsec().cast_unsigned(),
    ])
}

#[cfg(not(unix))]
pub(super) fn stamp_of(file: &Metadata) -> u64 {
    hash_of((file.len(), file.modified().ok(), file.created().ok(), file.permissions().readonly()))
}

/// Another build of promptmgr may hash otherwise, which only costs a fresh copy.
pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
