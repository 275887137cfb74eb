//! The files of a suite's history: a checksum on the first line, and one run on the second.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::SetupKey;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::files;
use crate::project::{Project, file_name_for};
use crate::report::{Content, Tally};

const FORMAT: u32 = 1;
const MAX_RUNS: usize = 100;
/// The newest runs are kept whatever their size, since they are the next gate's base.
const MIN_RUNS: usize = 2;
const MAX_BYTES: u64 = 16 << 20;

/// One suite's history.
#[derive(Clone)]
pub(crate) struct History {
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRecord<Cases = Vec<CaseRecord>> {
    format: u32,
    pub(super) setup: SetupKey,
    /// When its command was first started. All runs of one command have the same time.
    pub(super) began_at: Timestamp,
    pub(super) cases: Cases,
}

/// A list that is written as it is made, since a large suite's would take much memory.
struct Streamed<Items>(Items);

impl<Items: Iterator<Item = CaseRecord> + Clone> Serialize for Streamed<Items> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.clone())
    }
}

/// How one run's samples of one case ended. Those that an outage took are left out.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "CaseRow", into = "CaseRow")]
pub(crate) struct CaseRecord {
    pub(super) key: CaseKey,
    /// A hash of its input and of what is expected, so that an edited case starts afresh.
    pub(super) content: CaseKey,
    pub(super) passes: u32,
    pub(super) failures: u32,
    pub(super) errors: u32,
    /// How many of them were drawn besides the first pass.
    pub(super) extra_samples: u32,
}

/// Field names would double the size of a file.
type CaseRow = (CaseKey, CaseKey, u32, u32, u32, u32);

impl From<CaseRow> for CaseRecord {
    fn from((key, content, passes, failures, errors, extra_samples): CaseRow) -> Self {
        Self { key, content, passes, failures, errors, extra_samples }
    }
}

impl From<CaseRecord> for CaseRow {
    fn from(CaseRecord { key, content, passes, failures, errors, extra_samples }: CaseRecord) -> Self {
        (key, content, passes, failures, errors, extra_samples)
    }
}

impl CaseRecord {
    pub(crate) fn new(key: CaseKey, content: Content, tally: Tally, extra_samples: u32) -> Self {
        Self::from((key, hash_of(content), tally.pass, tally.fail, tally.error, extra_samples))
    }
}

pub(super) fn hash_of(Content { input, expected }: Content) -> CaseKey {
    // The rotation keeps two equal hashes from cancelling each other out.
    CaseKey(input.0 ^ expected.0.rotate_left(1))
}

fn folder_name(suite_id: &str) -> String {
    format!("history/{}", file_name_for(suite_id))
}

impl History {
    /// For reading only. It creates nothing.
    pub(crate) fn of(project: &Project, suite_id: &str) -> Self {
        Self { folder: project.state_folder(&folder_name(suite_id)) }
    }

    pub(crate) fn create(project: &Project, suite_id: &str) -> Result<Self, Problem> {
        Ok(Self { folder: project.create_state_folder(&folder_name(suite_id))? })
    }

    /// A command that is resumed has the same time and lanes, so its runs take the place of those that were cut short.
    pub(crate) fn remember(
        &self,
        began_at: Timestamp,
        lane: &str,
        setup: SetupKey,
        cases: impl Iterator<Item = CaseRecord> + Clone,
    ) -> Result<(), Problem> {
        let name = format!("{:015}-{}.json", began_at.as_millisecond(), String::from(CaseKey::of(lane)));
        files::write_with(&self.folder.join(name), |out| {
            let run = RunRecord { format: FORMAT, setup, began_at, cases: Streamed(cases) };
            writeln!(out, "{}", String::from(CaseKey(crate::json::digest_of_written(&run)?)))?;
            serde_json::to_writer(&mut *out, &run)?;
            writeln!(out)
        })?;
        self.forget_the_oldest();
        Ok(())
    }

    /// Newest first, and one at a time, since a large suite's runs would not all fit in memory.
    pub(super) fn runs(&self) -> impl Iterator<Item = RunRecord> {
        self.newest_first().filter_map(|path| read(&path))
    }

    fn newest_first(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let paths = files::paths_in(&self.folder).unwrap_or_default();
        // Another run's file has a temporary name while it is being written.
        paths.into_iter().rev().filter(|path| path.extension().is_some_and(|extension| extension == "json"))
    }

    fn forget_the_oldest(&self) {
        let mut bytes_so_far = 0;
        for (newer_runs, path) in self.newest_first().enumerate() {
            bytes_so_far += path.metadata().map_or(0, |metadata| metadata.len());
            if newer_runs >= MAX_RUNS || (newer_runs >= MIN_RUNS && bytes_so_far > MAX_BYTES) {
                // Another run may be tidying up too.
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn read(path: &Path) -> Option<RunRecord> {
    let text = fs::read_to_string(path).ok()?;
    let (checksum, run) = text.trim_end().split_once('\n')?;
    // Damage that turns a pass into a failure would excuse a regression.
    if checksum != String::from(CaseKey::of(run)) {
        return None;
    }
    serde_json::from_str(run).ok().filter(|run: &RunRecord| run.format == FORMAT)
}
