//! Private replies, one a file. A file appears in one step, so any number of processes can share the folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::entry::{self, Entry, Key};
use crate::json;

pub(crate) struct Cache {
    folder: PathBuf,
    /// Tells one server from another that has a model of the same name.
    endpoint: String,
}

impl Cache {
    pub(crate) fn new(folder: PathBuf, endpoint: String) -> Self {
        Self { folder, endpoint }
    }

    /// The same folder, for another server's replies.
    pub(super) fn at_endpoint(&self, endpoint: String) -> Self {
        Self { folder: self.folder.clone(), endpoint }
    }

    pub(super) fn path(&self, key: &Key) -> PathBuf {
        let name = serde_json::json!([self.endpoint, key.draw, key.occurrence, key.digest]);
        self.folder.join(format!("{:016x}.json", json::digest(&name.to_string())))
    }

    /// One that cannot be read is a miss.
    pub(super) fn find(&self, key: &Key) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.path(key)).ok()?).ok()?;
        let fits = entry.is_current() && entry.draw == *key.draw && entry::digest(&entry.request) == key.digest;
        fits.then_some(entry)
    }

    /// A reply that cannot be kept is still a reply, so a fault here only costs a later call.
    pub(super) fn keep(&self, path: &Path, entry: &Entry) {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(entry)?)?;
            draft.persist(path)?;
            std::io::Result::Ok(())
        };
        let _ = write();
    }
}
