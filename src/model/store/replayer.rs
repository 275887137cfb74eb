//! Answers requests from recordings, and explains a miss.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::entry::{self, Entry, Key, RecordingError};
use super::exchange::{Difference, Exchange};
use super::library_schemas::{tools_with_internals, without_schemas_of};
use super::relayed::serves_any_sample;
use super::{Draw, IgnoredText};
use crate::error::Problem;
use crate::files::{Extent, paths_in};
use crate::model::ModelError;
use crate::text::where_they_part;

pub(crate) struct Replayer {
    files: Vec<PathBuf>,
    hasher: RandomState,
    /// From the hash of a draw, an occurrence and a request, to a file and a place in it. A request that serves any
    /// sample is also here by its own hash alone.
    index: HashMap<u64, (usize, Extent)>,
    /// Each list of tools that some request is indexed without the schemas of.
    tools_without_schemas: Vec<Vec<Value>>,
    /// It is left out of both the recorded requests and today's, so that a new pattern needs no new recording.
    ignored: IgnoredText,
    /// Whether the recording that wins has only lines that the first release wrote.
    pub(crate) is_of_the_first_edition: bool,
}

impl Replayer {
    /// Indexes every recording in the folder of `preferred`, which wins where two hold a request.
    pub(crate) fn open(preferred: &Path, ignored: IgnoredText) -> Result<Self, RecordingError> {
        let folder = preferred.parent().unwrap_or(preferred);
        let mut files = paths_in(folder)?;
        files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        if files.is_empty() {
            return Err(RecordingError::NoneIn(folder.to_owned()));
        }
        files.sort_by_key(|path| (path == preferred, path.clone()));
        let hasher = RandomState::new();
        let mut index = HashMap::new();
        let mut tools_without_schemas = Vec::new();
        let mut is_of_the_first_edition = true;
        for (number, path) in files.iter().enumerate() {
            is_of_the_first_edition = true;
            entry::scan(path, |entry, extent, _| {
                is_of_the_first_edition &= entry.is_of_the_first_edition();
                let digest = digest_without(&ignored, &entry.request);
                index.insert(hasher.hash_one((&entry.draw, entry.occurrence, digest)), (number, extent));
                if serves_any_sample(&entry.request) && entry.has_a_reply() {
                    index.insert(hasher.hash_one(digest), (number, extent));
                }
                let tools = tools_with_internals(&entry.request);
                if !tools.is_empty() {
                    let digest = entry::digest(&without_schemas_of(&tools, &entry.request));
                    index.insert(hasher.hash_one((&entry.draw, entry.occurrence, digest)), (number, extent));
                    if !tools_without_schemas.contains(&tools) {
                        tools_without_schemas.push(tools);
                    }
                }
            })?;
        }
        Ok(Self { files, hasher, index, tools_without_schemas, ignored, is_of_the_first_edition })
    }

    /// The entry under this key, or else under the same key of the draw `stand_in`, and the file that it is in.
    pub(super) fn find(&self, key: &Key, stand_in: Option<&Draw>) -> Result<Option<(Entry, &Path)>, Problem> {
        let digest = self.ignored.left_out_of(&key.request).map_or(key.digest, |request| entry::digest(&request));
        let place_of = |draw: &Draw| {
            let older = self.tools_without_schemas.iter().map(|tools| without_schemas_of(tools, &key.request));
            let mut digests = std::iter::once(digest).chain(older.map(|request| entry::digest(&request)));
            digests.find_map(|digest| self.index.get(&self.hasher.hash_one((draw, key.occurrence, digest))))
        };
        let of_any_sample = || self.index.get(&self.hasher.hash_one(digest));
        let Some(&(file, extent)) = place_of(key.draw).or_else(|| stand_in.and_then(place_of)).or_else(of_any_sample)
        else {
            return Ok(None);
        };
        let path = &self.files[file];
        let read = || io::Result::Ok(serde_json::from_slice(&extent.read(&File::open(path)?)?)?);
        let entry = read().map_err(|cause| Problem::io("read", path, &cause))?;
        Ok(Some((entry, path)))
    }

    /// Compares a request that has no reply with the closest one that its sample has recorded.
    pub(super) fn explain_miss<E: Exchange>(&self, draw: &Draw, request: &E) -> ModelError {
        let recorded = match self.closest(draw, request) {
            Ok(Some(recorded)) => recorded,
            Ok(None) => return ModelError::NotRecorded(nothing_recorded(draw)),
            Err(error) => return ModelError::Setup(error.problem().headline()),
        };
        let Difference { part, recorded, now } = request.first_difference(&recorded).unwrap_or_else(|| Difference {
            part: "how often it is asked".to_owned(),
            recorded: "fewer times".to_owned(),
            now: "once more".to_owned(),
        });
        // Masking comes first, since half an address would no longer be known for one.
        let on_one_line = |text: &str| crate::redact::text(text).replace('\n', "\\n");
        let unseen =
            crate::check::code_points_apart(&recorded, &now).map(|note| format!(" ({note})")).unwrap_or_default();
        let (recorded, now) = where_they_part(&on_one_line(&recorded), &on_one_line(&now));
        ModelError::NotRecorded(format!(
            "no recorded reply fits case `{}`; the first difference is in {part}{unseen}\n  recorded: {recorded}\n  now:      {now}",
            draw.case
        ))
    }

    fn closest<E: Exchange>(&self, draw: &Draw, request: &E) -> Result<Option<E>, RecordingError> {
        let mut closest: Option<E> = None;
        for path in &self.files {
            entry::scan(path, |entry, _, _| {
                if entry.draw != *draw {
                    return;
                }
                // A request of another kind is nothing to compare this one with.
                let Ok(recorded) = E::deserialize(self.ignored.left_out_of(&entry.request).unwrap_or(entry.request))
                else {
                    return;
                };
                if closest.as_ref().is_none_or(|best| request.closeness(&recorded) >= request.closeness(best)) {
                    closest = Some(recorded);
                }
            })?;
        }
        Ok(closest)
    }
}

fn digest_without(ignored: &IgnoredText, request: &Value) -> u64 {
    entry::digest(ignored.left_out_of(request).as_ref().unwrap_or(request))
}

fn nothing_recorded(draw: &Draw) -> String {
    match &draw.trial {
        Some(trial) if draw.case.is_empty() => format!("nothing is recorded for what `{trial}` asks its model"),
        _ => format!("nothing is recorded for sample {} of case `{}`", draw.sample + 1, draw.case),
    }
}
