//! Private replies, one a file. A file appears in one step, so any number of processes can share the folder.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use super::Draw;
use super::entry::{Entry, StoredRequest};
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

    pub(super) fn path(&self, draw: &Draw, occurrence: u32, request: &StoredRequest) -> PathBuf {
        let key = serde_json::json!([self.endpoint, draw, occurrence, request.digest()]);
        self.folder.join(format!("{:016x}.json", json::digest(&key.to_string())))
    }

    /// One that cannot be read is a miss.
    pub(super) fn find(&self, draw: &Draw, occurrence: u32, request: &StoredRequest) -> Option<Entry> {
        let entry: Entry = serde_json::from_slice(&fs::read(self.path(draw, occurrence, request)).ok()?).ok()?;
        (entry.is_current() && entry.draw == *draw && entry.request.digest() == request.digest()).then_some(entry)
    }

    /// A reply that cannot be kept is still a reply, so a fault here only costs a later call.
    pub(super) fn keep(&self, entry: &Entry) {
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(entry)?)?;
            draft.persist(self.path(&entry.draw, entry.occurrence, &entry.request))?;
            std::io::Result::Ok(())
        };
        let _ = write();
    }
}
