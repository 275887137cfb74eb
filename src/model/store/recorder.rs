//! Writes replies to a recording as they arrive, and tidies it at the end.
//!
//! Several processes may record into one file at once, as shards do. Each change happens under the file's lock, and
//! no handle or offset outlives it, because any of them may replace the file in between.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Draw;
use super::entry::{self, Entry, RecordingError};
use crate::error::Problem;
use crate::files::{self, Extent};
use crate::lock::lock;
use crate::{json, redact};

pub(crate) struct Recorder {
    path: PathBuf,
    written: Mutex<HashMap<Draw, NewSample>>,
}

/// What this process has recorded of one sample.
#[derive(Default)]
struct NewSample {
    /// The model that each line is of, and the line's hash.
    lines: Vec<(String, u64)>,
    /// Unset while it is under way, and for good after Ctrl-C or an outage.
    has_ended: bool,
}

#[derive(Clone, Copy)]
struct Line {
    extent: Extent,
    hash: u64,
}

impl Recorder {
    /// Makes sure that the recording at `path` can be added to. Nothing is written yet.
    pub(crate) fn new(path: &Path) -> Result<Self, RecordingError> {
        files::check_writable(path)?;
        if path.exists() {
            entry::scan(path, |_, _, _| ())?;
        }
        Ok(Self { path: path.to_owned(), written: Mutex::default() })
    }

    pub(super) fn append(&self, entry: &Entry) -> Result<(), Problem> {
        let unwritable = |cause: io::Error| Problem::io("write", &self.path, &cause);
        let line = serde_json::to_string(entry).map_err(|cause| unwritable(cause.into()))?;
        let _edit = files::lock_for_edit(&self.path)?;
        let open = || File::options().read(true).append(true).create(true).open(&self.path).map_err(unwritable);
        let mut file = open()?;
        // A run that was killed may have left half a line at the end.
        if !ends_with_a_whole_line(&mut file).map_err(unwritable)? {
            self.rewrite(&HashMap::new())?;
            file = open()?;
        }
        file.write_all(format!("{line}\n").as_bytes()).map_err(unwritable)?;

        let mut written = lock(&self.written);
        let sample = written.entry(entry.draw.clone()).or_default();
        sample.lines.push((entry.model().to_owned(), hash_of(line.as_bytes())));
        sample.has_ended = false;
        Ok(())
    }

    /// Lets this sample's new replies take the place of its old ones.
    pub(super) fn end_sample(&self, draw: &Draw) {
        if let Some(sample) = lock(&self.written).get_mut(draw) {
            sample.has_ended = true;
        }
    }

    /// Drops what this run superseded. Gives the file's path if anything was recorded.
    pub(crate) fn finish(&self) -> Result<Option<&Path>, Problem> {
        let written = std::mem::take(&mut *lock(&self.written));
        if written.is_empty() {
            return Ok(None);
        }
        let _edit = files::lock_for_edit(&self.path)?;
        self.rewrite(&written)?;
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

    fn first_personal_data(&self) -> io::Result<Option<(usize, redact::Kind)>> {
        let file = match File::open(&self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
            if let Some(kind) = redact::personal_data(&String::from_utf8_lossy(&line?)) {
                return Ok(Some((number, kind)));
            }
        }
        Ok(None)
    }

    /// Sorts the file by sample, so that it diffs well whatever order replies came in. The caller holds the lock.
    fn rewrite(&self, written: &HashMap<Draw, NewSample>) -> Result<(), Problem> {
        let mut samples: BTreeMap<(String, Draw), Vec<Line>> = BTreeMap::new();
        let scanned = entry::scan(&self.path, |entry, extent, bytes| {
            let line = Line { extent, hash: hash_of(bytes) };
            samples.entry((entry.model().to_owned(), entry.draw)).or_default().push(line);
        });
        scanned.map_err(|error| error.problem())?;
        for ((model, draw), lines) in &mut samples {
            if let Some(new) = written.get(draw) {
                *lines = new.lines_to_keep(model, lines);
            }
        }
        files::write_with(&self.path, |out| {
            let old = File::open(&self.path)?;
            for line in samples.values().flat_map(|lines| lines.iter()) {
                out.write_all(line.extent.read(&old)?.trim_ascii_end())?;
                out.write_all(b"\n")?;
            }
            Ok(())
        })
    }
}

impl NewSample {
    /// Of all the lines that the file has of this sample at one model, either this process's or the others.
    ///
    /// Its own win if they are whole. They are not where the sample was cut short, or where another process recorded
    /// the same sample, finished first, and dropped some of them.
    fn lines_to_keep(&self, model: &str, lines: &[Line]) -> Vec<Line> {
        let of_model = self.lines.iter().filter(|(asked, _)| asked == model);
        let mut missing: HashSet<u64> = of_model.map(|(_, hash)| *hash).collect();
        // An old line may be the very same text as a new one, which is then the later of the two.
        let (own, others): (Vec<Line>, Vec<Line>) = lines.iter().rev().partition(|line| missing.remove(&line.hash));
        let are_own_whole = self.has_ended && missing.is_empty() && !own.is_empty();
        let mut kept = if are_own_whole || others.is_empty() { own } else { others };
        kept.reverse();
        kept
    }
}

fn hash_of(line: &[u8]) -> u64 {
    json::digest(&String::from_utf8_lossy(line.trim_ascii_end()))
}

fn ends_with_a_whole_line(file: &mut File) -> io::Result<bool> {
    if file.metadata()?.len() == 0 {
        return Ok(true);
    }
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last == *b"\n")
}
