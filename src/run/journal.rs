//! A run's private record: its head, then each sample as it finishes, one a line.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dataset::{CaseKey, Selection};
use crate::error::Problem;
use crate::files::{self, Extent};
use crate::project::{Project, file_name_for};
use crate::report::{Brief, Content, Graded, Head, LabelPool, Labels, Observation, Ruling};

pub(super) const FORMAT: u32 = 1;

/// The journals that are kept of each suite.
const JOURNALS_KEPT: usize = 10;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub(super) format: u32,
    pub(super) head: Head,
    /// Where the run writes its report.
    pub(super) report: PathBuf,
    /// What `--resume` goes by.
    pub(super) attempt: String,
    pub(super) lane: String,
    pub(super) selection: Selection,
    pub(super) is_recorded: bool,
}

/// The line of a sample.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) number: u32,
    pub(super) graded: Graded,
}

/// The line of a judge's comparison of two samples, which only `--resume` reads.
#[derive(Serialize, Deserialize)]
pub(super) struct RulingEntry {
    pub(super) digest: CaseKey,
    pub(super) ruling: Ruling,
}

/// One sample of each of a run's cases, to be read back.
pub(crate) struct JournalledAnswers {
    path: PathBuf,
    file: Arc<File>,
    places: HashMap<CaseKey, (u32, Extent)>,
    /// The lane of the run that drew them.
    pub(super) lane: String,
}

impl JournalledAnswers {
    pub(super) fn read(&self, key: CaseKey) -> Result<Option<Entry>, Problem> {
        let read = |(_, extent): &(u32, Extent)| Ok(serde_json::from_slice(&extent.read(&self.file)?)?);
        self.places.get(&key).map(read).transpose().map_err(|cause: io::Error| Problem::io("read", &self.path, &cause))
    }
}

/// What is held in memory of a sample.
#[derive(Clone)]
pub(super) struct JournalledSample {
    /// The case's position among those that are run.
    position: u32,
    pub(super) number: u32,
    pub(super) key: CaseKey,
    pub(super) content: Content,
    labels: Arc<Labels>,
    pub(super) observation: Observation,
    extent: Extent,
}

#[derive(Clone)]
pub(super) struct Journal {
    path: PathBuf,
    file: Arc<File>,
    length: u64,
    /// Shared with the copies that are made to read the journal, so that a copy costs no memory.
    places: Arc<Vec<JournalledSample>>,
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
pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    // A journal's name starts with its time.
    let mut paths = files::paths_in(folder)?;
    paths.reverse();
    Ok(paths)
}

/// A journal's opening and its other lines. One that cannot be read is passed over, as if deleted.
pub(super) fn open(path: &Path) -> Option<(Opening, impl Iterator<Item = String> + use<>)> {
    let mut lines = BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok);
    let opening: Opening = serde_json::from_str(&lines.next()?).ok()?;
    (opening.format == FORMAT).then_some((opening, lines))
}

/// Removes a folder's oldest journals, so that it is not over its limit with the new one.
fn make_room(folder: &Path, new: &Opening) -> Result<(), Problem> {
    let journals = list(folder)?;
    // Many runs of single cases must not push out the latest run of all cases, which may yet be resumed.
    let is_of_all_cases = |path: &&PathBuf| open(path).is_some_and(|(opening, _)| opening.selection.is_everything());
    let spared = if new.selection.is_everything() { None } else { journals.iter().find(is_of_all_cases) };
    for old in journals.iter().skip(JOURNALS_KEPT - 1).filter(|path| Some(*path) != spared) {
        // Another run may be tidying up too.
        let _ = fs::remove_file(old);
    }
    Ok(())
}

impl Journal {
    pub(super) fn create(project: &Project, folder: &str, opening: &Opening) -> Result<Self, Problem> {
        let folder = project.create_state_folder(folder)?;
        make_room(&folder, opening)?;
        let create = || {
            // Only the owner can read the file, and two runs cannot get the same name.
            let prefix = format!("{}-", opening.head.started_at.replace(':', "-"));
            let (file, path) =
                tempfile::Builder::new().prefix(&prefix).suffix(".jsonl").append(true).tempfile_in(&folder)?.keep()?;
            let length = files::append_line(&file, opening)? as u64;
            Ok(Self { path, file: file.into(), length, places: Arc::default(), labels: LabelPool::default() })
        };
        create().map_err(|cause: io::Error| Problem::io("write", &folder, &cause))
    }

    pub(super) fn append(&mut self, position: u32, entry: &Entry) -> Result<(), Problem> {
        let length = files::append_line(&self.file, entry).map_err(|cause| Problem::io("write", &self.path, &cause))?;
        let Graded { key, input_hash, expected_hash, tags, known_failure, sample, .. } = &entry.graded;
        let extent = Extent { offset: self.length, length };
        Arc::make_mut(&mut self.places).push(JournalledSample {
            position,
            number: entry.number,
            key: *key,
            content: Content { input: *input_hash, expected: *expected_hash },
            labels: self.labels.share(Labels { tags: tags.clone(), known_failure: known_failure.clone() }),
            observation: Observation::of(sample),
            extent,
        });
        self.length += length as u64;
        Ok(())
    }

    pub(super) fn append_ruling(&mut self, entry: &RulingEntry) -> Result<(), Problem> {
        let length = files::append_line(&self.file, entry).map_err(|cause| Problem::io("write", &self.path, &cause))?;
        self.length += length as u64;
        Ok(())
    }

    /// The sample of each case that has the highest number.
    pub(super) fn latest_answers(&self, lane: &str) -> JournalledAnswers {
        let mut places: HashMap<CaseKey, (u32, Extent)> = HashMap::new();
        for sample in self.samples() {
            if places.get(&sample.key).is_none_or(|(number, _)| *number < sample.number) {
                places.insert(sample.key, (sample.number, sample.extent));
            }
        }
        JournalledAnswers { path: self.path.clone(), file: Arc::clone(&self.file), places, lane: lane.to_owned() }
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = &JournalledSample> {
        self.places.iter()
    }

    /// The samples of each case, in the order in which [`Self::briefs`] last left them. No group is empty.
    pub(super) fn cases(&self) -> impl Iterator<Item = &[JournalledSample]> + Clone {
        self.places.chunk_by(|one, next| one.position == next.position)
    }

    /// Puts the samples in the dataset's order, and sums up each case.
    pub(super) fn briefs(&mut self) -> Vec<Brief> {
        Arc::make_mut(&mut self.places).sort_unstable_by_key(|place| (place.position, place.number));
        let brief = |samples: &[JournalledSample]| {
            let first = &samples[0];
            Brief {
                key: first.key,
                content: Some(first.content),
                labels: Arc::clone(&first.labels),
                status: first.observation.outcome.status(),
                observed: samples.iter().map(|sample| sample.observation.clone()).collect(),
            }
        };
        let mut briefs: Vec<Brief> = self.cases().map(brief).collect();
        briefs.shrink_to_fit();
        briefs
    }

    pub(super) fn read(&self, place: &JournalledSample) -> io::Result<Graded> {
        Ok(serde_json::from_slice::<Entry>(&place.extent.read(&self.file)?)?.graded)
    }
}
