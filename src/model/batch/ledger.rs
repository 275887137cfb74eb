//! The batches that one run has started, one a line, so that a resumed run can collect them.
//!
//! It holds ids and hashes, and no text. The replies stay with the provider, which keeps them for weeks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::error::Problem;
use crate::files;

const FORMAT: u32 = 1;

pub(crate) struct Ledger {
    path: PathBuf,
    /// The latest batch that each request was in when the ledger was opened.
    earlier: HashMap<String, Arc<str>>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    #[serde(default)]
    batch: String,
    #[serde(default)]
    requests: Vec<String>,
}

impl Ledger {
    /// A line that a kill has cut off is passed over.
    pub(crate) fn open(path: PathBuf) -> Result<Self, Problem> {
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|cause| Problem::io("read", &path, &cause))?,
        };
        let mut earlier = HashMap::new();
        for entry in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok()) {
            if entry.format > FORMAT {
                return Err(Problem::new("this list of batches has a newer format")
                    .in_file(&path)
                    .hint("upgrade promptmgr"));
            }
            let batch: Arc<str> = entry.batch.into();
            earlier.extend(entry.requests.into_iter().map(|request| (request, Arc::clone(&batch))));
        }
        Ok(Self { path, earlier })
    }

    /// The batch that an earlier try of the run sent this request in.
    pub(super) fn earlier_batch_of(&self, request: &str) -> Option<&Arc<str>> {
        self.earlier.get(request)
    }

    pub(super) fn note(&self, batch: &str, requests: Vec<String>) -> Result<(), Problem> {
        let line = serde_json::json!(Entry { format: FORMAT, batch: batch.to_owned(), requests });
        let noted = files::append_lines(&self.path, &format!("{line}\n"));
        noted.map_err(|problem| problem.hint(format!("the batch `{batch}` has started; cancel it at the provider")))
    }
}
