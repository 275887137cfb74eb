//! Writes replies to a recording as they arrive, and tidies it at the end.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use super::Draw;
use super::entry::{self, Entry, RecordingError};
use crate::error::Problem;
use crate::files::{self, Extent};
use crate::lock::lock;
use crate::redact;

pub(crate) struct Recorder {
    path: PathBuf,
    /// The file, once something is recorded, and the length that it had before.
    open: Mutex<Option<(File, u64)>>,
    /// The samples that have begun and not ended, as after Ctrl-C or an outage.
    unfinished: Mutex<HashSet<Draw>>,
}

impl Recorder {
    /// Makes sure that the recording at `path` can be added to. Nothing is written yet.
    pub(crate) fn new(path: &Path) -> Result<Self, Problem> {
        files::check_writable(path)?;
        if path.exists() {
            entry::scan(path, |_, _| ()).map_err(RecordingError::with_remedy)?;
        }
        Ok(Self { path: path.to_owned(), open: Mutex::default(), unfinished: Mutex::default() })
    }

    pub(super) fn append(&self, entry: &Entry) -> Result<(), Problem> {
        let unwritable = |cause: std::io::Error| Problem::io("write", &self.path, &cause);
        self.unfinished().insert(entry.draw.clone());
        let mut open = lock(&self.open);
        let (file, _) = match &mut *open {
            Some(open) => open,
            None => {
                // A run that was killed may have left half a line at the end.
                if self.path.exists() {
                    self.rewrite(u64::MAX)?;
                }
                let file = File::options().create(true).append(true).open(&self.path).map_err(unwritable)?;
                open.insert((file, fs::metadata(&self.path).map_err(unwritable)?.len()))
            }
        };
        files::append_line(file, entry).map(drop).map_err(unwritable)
    }

    fn unfinished(&self) -> MutexGuard<'_, HashSet<Draw>> {
        lock(&self.unfinished)
    }

    /// Lets this sample's new replies take the place of its old ones.
    pub(super) fn end_sample(&self, draw: &Draw) {
        self.unfinished().remove(draw);
    }

    /// Drops what this run superseded. Gives the file's path if anything was recorded.
    pub(crate) fn finish(&self) -> Result<Option<&Path>, Problem> {
        let open = lock(&self.open).take();
        let Some((_, old_length)) = open else { return Ok(None) };
        self.rewrite(old_length)?;
        Ok(Some(&self.path))
    }

    /// A warning where the recording, which is never masked, holds what looks like personal data.
    pub(crate) fn personal_data(&self) -> Option<Problem> {
        let (number, kind) = match self.first_personal_data() {
            Ok(found) => found?,
            Err(cause) => return Some(Problem::io("read", &self.path, &cause)),
        };
        let message = format!("this recording is not masked, and holds what looks like {}", kind.describe());
        Some(Problem::new(message).at(&self.path, number).hint("look it over before you commit it"))
    }

    fn first_personal_data(&self) -> std::io::Result<Option<(usize, redact::Kind)>> {
        let file = match File::open(&self.path) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
            if let Some(kind) = redact::personal_data(&String::from_utf8_lossy(&line?)) {
                return Ok(Some((number, kind)));
            }
        }
        Ok(None)
    }

    /// Sorts the file by sample, so that it diffs well whatever order replies came in. A sample with
    /// entries from `fresh_from` on loses its earlier ones, unless it was cut short.
    fn rewrite(&self, fresh_from: u64) -> Result<(), Problem> {
        let mut samples: BTreeMap<(String, Draw), Vec<Extent>> = BTreeMap::new();
        entry::scan(&self.path, |entry, extent| {
            let is_whole = !self.unfinished().contains(&entry.draw);
            let extents = samples.entry((entry.model().to_owned(), entry.draw)).or_default();
            if !is_whole
                && extents.first().is_some_and(|earlier| earlier.offset < fresh_from)
                && extent.offset >= fresh_from
            {
                return;
            }
            extents.retain(|earlier| extent.offset < fresh_from || earlier.offset >= fresh_from);
            extents.push(extent);
        })
        .map_err(|error| error.problem())?;
        files::write_with(&self.path, |out| {
            let old = File::open(&self.path)?;
            samples.values().flatten().try_for_each(|extent| {
                out.write_all(extent.read(&old)?.trim_ascii_end())?;
                out.write_all(b"\n")
            })
        })
    }
}
