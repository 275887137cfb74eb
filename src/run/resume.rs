//! Finds the samples that an earlier try of the same command finished.
//!
//! All journals of one command share an attempt's id, and a resumed command takes that id over.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use super::Plan;
use super::journal::{self, Entry, Opening};
use crate::check::FindingKind;
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Selection};
use crate::error::Problem;
use crate::files::Extent;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{Graded, Outcome};

#[derive(Default)]
pub(super) struct Earlier {
    files: Vec<File>,
    places: HashMap<(CaseKey, u32), (usize, Extent)>,
}

pub(super) enum Kept {
    Graded(Graded),
    /// It has to be graded again.
    Answer(Graded),
}

fn openings(project: &Project, folder: &str) -> impl Iterator<Item = (PathBuf, Opening)> + use<> {
    journal::list(&project.state_folder(folder))
        .into_iter()
        .filter_map(|path| Some((path.clone(), journal::open(&path)?.0)))
}

/// The latest attempt at these cases, or failing that, at any, and its `--repeat`.
pub(super) fn latest_attempt(
    project: &Project,
    suites: &[&SuiteConfig],
    selection: &Selection,
) -> Result<(String, Option<u32>), Problem> {
    let folders =
        suites.iter().flat_map(|suite| [journal::folder_name(&suite.id), journal::aside_folder_name(&suite.id)]);
    let openings: Vec<_> = folders.flat_map(|folder| openings(project, &folder)).map(|(_, opening)| opening).collect();
    let latest = openings.iter().max_by_key(|opening| (opening.selection == *selection, &opening.head.started_at));
    let attempt = &latest.ok_or_else(|| Problem::new("there is no run to resume").hint("drop `--resume`"))?.attempt;
    let own = openings.iter().filter(|opening| opening.attempt == *attempt);
    Ok((attempt.clone(), own.filter_map(|opening| opening.head.repeat).max()))
}

impl Plan {
    /// The journals that it takes samples from, newest first. An error names what has changed since they were written.
    pub(super) fn earlier_journals(&self, project: &Project) -> Result<Vec<PathBuf>, Problem> {
        if !self.resumes {
            return Ok(Vec::new());
        }
        let (now, records) = (self.head(project), matches!(self.sampler.replies, Replies::Record(..)));
        let own = openings(project, &self.journal_folder())
            .filter(|(_, then)| then.attempt == self.attempt && then.lane == self.lane);
        let change =
            |then: &Opening| then.head.difference(&now).or((records && !then.is_recorded).then_some("`--record`"));
        let own: Vec<_> = own.map(|(path, then)| (path, change(&then))).collect();
        match own.first() {
            Some((_, Some(what))) => {
                let message = format!("`{}` cannot be resumed, because {what} changed after it was run", now.suite_id);
                Err(Problem::new(message).hint("undo the change, or drop `--resume`"))
            }
            _ => Ok(own.into_iter().filter(|(_, change)| change.is_none()).map(|(path, _)| path).collect()),
        }
    }
}

impl Earlier {
    /// A sample that an outage took is drawn again, and so is one whose line a kill cut off.
    pub(super) fn open(journals: &[PathBuf]) -> Self {
        let mut this = Self::default();
        for file in journals.iter().filter_map(|path| File::open(path).ok()) {
            let mut offset = 0;
            for line in BufReader::new(&file).split(b'\n').map_while(Result::ok) {
                let entry = serde_json::from_slice::<Entry>(&line).ok();
                if let Some(Entry { number, graded }) =
                    entry.filter(|entry| entry.graded.is_answered || entry.graded.sample.outcome != Outcome::NoEvidence)
                {
                    this.places
                        .entry((graded.key, number))
                        .or_insert((this.files.len(), Extent { offset, length: line.len() }));
                }
                offset += line.len() as u64 + 1;
            }
            this.files.push(file);
        }
        this
    }

    /// What can be used of the sample, given what was edited in its case since.
    pub(super) fn find(&self, case: &Case, number: u32) -> Option<Kept> {
        let (file, extent) = (!self.places.is_empty()).then(|| self.places.get(&(case.key(), number)))??;
        let graded = serde_json::from_slice::<Entry>(&extent.read(&self.files[*file]).ok()?).ok()?.graded;
        let lacks_verdict =
            graded.sample.findings.iter().any(|why| matches!(why.kind, FindingKind::Outage | FindingKind::NoVerdict));
        let graded =
            Graded { line: case.line, tags: case.tags.clone(), known_failure: case.known_failure.clone(), ..graded };
        match graded.expected_hash == case.expected_hash() && !lacks_verdict {
            _ if graded.input_hash != case.input_hash() => None,
            true => Some(Kept::Graded(graded)),
            false => graded.is_answered.then_some(Kept::Answer(graded)),
        }
    }
}
