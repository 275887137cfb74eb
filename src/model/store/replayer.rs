//! Answers requests from recordings, and explains a miss.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::Draw;
use super::entry::{self, Entry, RecordedMessage, StoredRequest};
use crate::error::Problem;
use crate::files::Extent;
use crate::model::{ModelError, Part};
use crate::text::where_they_part;

pub(crate) struct Replayer {
    files: Vec<PathBuf>,
    hasher: RandomState,
    /// From the hash of a draw, an occurrence and a request, to a file and a place in it.
    index: HashMap<u64, (usize, Extent)>,
}

impl Replayer {
    /// Indexes every recording in the folder of `preferred`, which wins where two hold a request.
    pub(crate) fn open(preferred: &Path) -> Result<Self, Problem> {
        let folder = preferred.parent().unwrap_or(preferred);
        let listed = fs::read_dir(folder).into_iter().flatten().flatten().map(|found| found.path());
        let mut files: Vec<PathBuf> =
            listed.filter(|path| path.extension().is_some_and(|end| end == "jsonl")).collect();
        if files.is_empty() {
            return Err(Problem::new("there are no recordings to replay")
                .in_file(folder)
                .hint("make them with `--record`"));
        }
        files.sort_by_key(|path| (path == preferred, path.clone()));
        let (hasher, mut index) = (RandomState::new(), HashMap::new());
        for (number, path) in files.iter().enumerate() {
            entry::scan(path, |entry, extent| {
                index
                    .insert(hasher.hash_one((&entry.draw, entry.occurrence, entry.request.digest())), (number, extent));
            })?;
        }
        Ok(Self { files, hasher, index })
    }

    pub(super) fn find(
        &self,
        draw: &Draw,
        stand_in: Option<&Draw>,
        occurrence: u32,
        request: &StoredRequest,
    ) -> Result<Entry, ModelError> {
        let find = |draw: &Draw| self.index.get(&self.hasher.hash_one((draw, occurrence, request.digest())));
        let Some(&(file, extent)) = find(draw).or_else(|| stand_in.and_then(find)) else {
            return Err(ModelError::NotRecorded(self.explain_miss(draw, request)));
        };
        let path = &self.files[file];
        let read = || Ok(serde_json::from_slice::<Entry>(&extent.read(&File::open(path)?)?)?);
        read().map_err(|cause: std::io::Error| ModelError::Setup(Problem::io("read", path, &cause).headline()))
    }

    /// Compares the request with the recorded one of the same sample that it follows for longest.
    fn explain_miss(&self, draw: &Draw, request: &StoredRequest) -> String {
        let shared =
            |other: &StoredRequest| request.messages.iter().zip(&other.messages).take_while(|(a, b)| a == b).count();
        let closeness = |other: &StoredRequest| {
            (other.identity == request.identity, shared(other), other.messages.len() == request.messages.len())
        };
        let mut nearest: Option<StoredRequest> = None;
        for path in &self.files {
            // The files were read a moment ago; one that fails now only makes the advice poorer.
            let _ = entry::scan(path, |entry, _| {
                if entry.draw == *draw
                    && nearest.as_ref().is_none_or(|best| closeness(&entry.request) >= closeness(best))
                {
                    nearest = Some(entry.request);
                }
            });
        }
        let Some(recorded) = nearest else {
            if let Some(trial) = draw.trial.as_ref().filter(|_| draw.case.is_empty()) {
                return format!("nothing is recorded for what `{trial}` asks its model");
            }
            return format!("nothing is recorded for sample {} of case `{}`", draw.sample + 1, draw.case);
        };
        let (what, then, now) = first_difference(&recorded, request, shared(&recorded));
        // Masking comes first, since half an address would no longer be known for one.
        let on_one_line = |text: &str| crate::redact::text(text).replace('\n', "\\n");
        let (then, now) = where_they_part(&on_one_line(&then), &on_one_line(&now));
        format!(
            "no recorded reply fits case `{}`; the first difference is in {what}\n  recorded: {then}\n  now:      {now}",
            draw.case
        )
    }
}

/// The name of the first part in which two requests differ, and that part of each.
fn first_difference(
    recorded: &StoredRequest,
    request: &StoredRequest,
    shared_messages: usize,
) -> (String, String, String) {
    let parts = |request: &StoredRequest| {
        [
            ("the model", serde_json::to_string(&request.identity)),
            ("a message", Ok(request.messages.get(shared_messages).map_or("(none)".to_owned(), describe))),
            ("the tools", serde_json::to_string(&(&request.tools, request.tool_choice, request.parallel_tool_calls))),
            ("the output's schema", serde_json::to_string(&request.output_schema)),
            (
                "the parameters",
                serde_json::to_string(&request.params).and_then(|params| {
                    Ok(if request.sampling.is_unset() {
                        params
                    } else {
                        params + &serde_json::to_string(&request.sampling)?
                    })
                }),
            ),
        ]
        .map(|(name, text)| (name, text.unwrap_or_default()))
    };
    let differing = parts(recorded).into_iter().zip(parts(request)).find(|(then, now)| then != now);
    match (differing, request.messages.get(shared_messages)) {
        (Some((("a message", then), (_, now))), Some(message)) => {
            (format!("message {} ({})", shared_messages + 1, message.role.name()), then, now)
        }
        (Some(((name, then), (_, now))), _) => (name.to_owned(), then, now),
        (None, _) => ("how often it is asked".to_owned(), "fewer times".to_owned(), "once more".to_owned()),
    }
}

fn describe(message: &RecordedMessage) -> String {
    match (message.content.as_slice(), message.tool_calls.as_slice()) {
        ([Part::Text(text)], []) => text.clone(),
        whole => serde_json::to_string(&whole).unwrap_or_default(),
    }
}
