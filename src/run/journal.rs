//! A run's private record: its head, then each sample as it finishes, one a line.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dataset::{CaseKey, Selection};
use crate::error::Problem;
use crate::files::{self, Extent};
use crate::project::{Project, file_name_for};
use crate::report::{Brief, Content, Graded, Head, LabelPool, Labels, Outcome};

pub(super) const FORMAT: u32 = 1;

/// The journals that are kept of each suite.
const KEPT: usize = 10;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub(super) format: u32,
    pub(super) head: Head,
    pub(super) report: PathBuf,
    /// What `--resume` goes by.
    pub(super) attempt: String,
    pub(super) lane: String,
    pub(super) selection: Selection,
    pub(super) is_recorded: bool,
}

/// Every other line.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) number: u32,
    pub(super) graded: Graded,
}

/// What is held in memory of a sample.
#[derive(Clone)]
pub(super) struct Place {
    /// The case's position among those that are run.
    pub(super) case: u32,
    pub(super) number: u32,
    pub(super) key: CaseKey,
    content: Content,
    labels: Arc<Labels>,
    pub(super) outcome: Outcome,
    extent: Extent,
}

#[derive(Clone)]
pub(super) struct Journal {
    path: PathBuf,
    file: Arc<File>,
    length: u64,
    places: Vec<Place>,
    labels: LabelPool,
}

pub(super) fn folder_name(suite_id: &str) -> String {
    format!("runs/{}", file_name_for(suite_id))
}

/// Where a gate's other runs and a comparison's go, so that `show` never takes the baseline's words for today's.
pub(super) fn aside_folder_name(suite_id: &str) -> String {
    format!("asides/{}", file_name_for(suite_id))
}

/// A folder's journals, newest first.
pub(super) fn list(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// A journal's opening and its other lines. One that cannot be read is passed over, as if deleted.
pub(super) fn open(path: &Path) -> Option<(Opening, impl Iterator<Item = String> + use<>)> {
    let mut lines = BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok);
    let opening: Opening = serde_json::from_str(&lines.next()?).ok()?;
    (opening.format == FORMAT).then_some((opening, lines))
}

impl Journal {
    pub(super) fn create(project: &Project, folder: &str, opening: &Opening) -> Result<Self, Problem> {
        let folder = project.create_state_folder(folder)?;
        // Many runs of single cases must not push out the one of all, which may yet be resumed.
        let mut old = list(&folder);
        let is_of_all = |path: &PathBuf| open(path).is_some_and(|(opening, _)| opening.selection.is_everything());
        if let Some(spared) =
            old.iter().position(is_of_all).filter(|at| *at >= KEPT - 1 && !opening.selection.is_everything())
        {
            old.remove(spared);
        }
        for old in old.into_iter().skip(KEPT - 1) {
            // Another run may be tidying up too.
            let _ = fs::remove_file(old);
        }
        let create = || {
            // Only the owner can read the file, and two runs cannot get the same name.
            let prefix = format!("{}-", opening.head.started_at.replace(':', "-"));
            let (file, path) =
                tempfile::Builder::new().prefix(&prefix).suffix(".jsonl").append(true).tempfile_in(&folder)?.keep()?;
            let length = files::append_line(&file, opening)? as u64;
            Ok(Self { path, file: file.into(), length, places: Vec::new(), labels: LabelPool::default() })
        };
        create().map_err(|cause: io::Error| Problem::io("write", &folder, &cause))
    }

    pub(super) fn append(&mut self, case: u32, entry: &Entry) -> Result<(), Problem> {
        let length = files::append_line(&self.file, entry).map_err(|cause| Problem::io("write", &self.path, &cause))?;
        let Graded { key, input_hash, expected_hash, tags, known_failure, sample, .. } = &entry.graded;
        let extent = Extent { offset: self.length, length };
        self.places.push(Place {
            case,
            number: entry.number,
            key: *key,
            content: Content { input: *input_hash, expected: *expected_hash },
            labels: self.labels.share(Labels { tags: tags.clone(), known_failure: known_failure.clone() }),
            outcome: sample.outcome,
            extent,
        });
        self.length += length as u64;
        Ok(())
    }

    /// Puts the samples in the dataset's order, which [`Self::cases`] relies on.
    pub(super) fn sort(&mut self) {
        self.places.sort_unstable_by_key(|place| (place.case, place.number));
    }

    /// The samples of each case. No group is empty.
    pub(super) fn cases(&self) -> impl Iterator<Item = &[Place]> {
        self.places.chunk_by(|a, b| a.case == b.case)
    }

    pub(super) fn briefs(&self) -> Vec<Brief> {
        let brief = |places: &[Place]| {
            let Place { key, content, ref labels, outcome, .. } = places[0];
            let seen = places.iter().map(|place| place.outcome).collect();
            Brief { key, content: Some(content), labels: Arc::clone(labels), status: outcome.status(), seen }
        };
        self.cases().map(brief).collect()
    }

    pub(super) fn read(&self, place: &Place) -> io::Result<Graded> {
        Ok(serde_json::from_slice::<Entry>(&place.extent.read(&self.file)?)?.graded)
    }
}
