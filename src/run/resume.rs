//! Finds the samples that an earlier try of the same command finished.
//!
//! All journals of one command share an attempt's id, and a resumed command takes that id over.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use super::Plan;
use super::journal::{self, Entry, Opening, RulingEntry};
use crate::check::FindingKind;
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Selection};
use crate::error::{Problem, shown};
use crate::files::Extent;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::{Graded, Outcome, Ruling, Side};
use crate::setup::Aspect;

pub(super) struct Attempt {
    pub(super) id: String,
    /// Its `--repeat`.
    pub(super) repeat: Option<u32>,
}

/// An index of the samples in earlier journals.
#[derive(Default)]
pub(super) struct EarlierSamples {
    files: Vec<File>,
    /// From a case and a sample's number, to a position among the files and a place in that file.
    places: HashMap<(CaseKey, u32), (usize, Extent)>,
    rulings: HashMap<CaseKey, Ruling>,
}

/// How much of an earlier sample can still be used.
pub(super) enum Reusable {
    Whole(Graded),
    /// It has to be graded again.
    Answer(Graded),
}

/// The journals in a folder of the private state, newest first.
fn openings(project: &Project, folder: &str) -> Result<Vec<(PathBuf, Opening)>, Problem> {
    let with_opening = |path: PathBuf| {
        let (opening, _) = journal::open(&path)?;
        Some((path, opening))
    };
    Ok(journal::list(&project.state_folder(folder))?.into_iter().filter_map(with_opening).collect())
}

/// The latest attempt at these cases, or failing that, at any.
pub(super) fn latest_attempt(
    project: &Project,
    suites: &[&SuiteConfig],
    selection: &Selection,
) -> Result<Attempt, Problem> {
    let mut all = Vec::new();
    for suite in suites {
        for folder in [journal::folder_name(&suite.id), journal::aside_folder_name(&suite.id)] {
            all.extend(openings(project, &folder)?.into_iter().map(|(_, opening)| opening));
        }
    }
    let latest = all.iter().max_by_key(|opening| (opening.selection == *selection, &opening.head.started_at));
    let latest = latest.ok_or_else(|| Problem::new("there is no run to resume").hint("drop `--resume`"))?;
    let of_that_attempt = all.iter().filter(|opening| opening.attempt == latest.attempt);
    let repeat = of_that_attempt.filter_map(|opening| opening.head.repeat).max();
    Ok(Attempt { id: latest.attempt.clone(), repeat })
}

impl Plan {
    /// The journals that it takes samples from, newest first. An error names what has changed since the newest.
    pub(super) fn earlier_journals(&self, project: &Project) -> Result<Vec<PathBuf>, Problem> {
        if !self.resumes {
            return Ok(Vec::new());
        }
        let mut journals = openings(project, &self.journal_folder())?;
        journals.retain(|(_, opening)| opening.attempt == self.attempt && opening.lane == self.lane);
        let refuse = |what: &str, hint: &str| {
            let message = format!("`{}` cannot be resumed, because {what} changed after it was run", self.suite_id());
            Err(Problem::new(message).hint(hint))
        };
        if let Some((_, newest)) = journals.first() {
            if let Some(what) = self.changed_since(newest) {
                return refuse(what, "undo the change, or drop `--resume`");
            }
            if self.sampler.side == Side::Candidate
                && let Some(file) = self.file_edited_since(&newest.head, project)?
            {
                let what = format!("`{}`, which its code may read,", shown(&file).display());
                return refuse(&what, "drop `--resume`, or name the files that they do read in `dependsOn`");
            }
        }
        journals.retain(|(_, opening)| self.changed_since(opening).is_none());
        Ok(journals.into_iter().map(|(path, _)| path).collect())
    }

    /// The first thing that keeps a journal's samples from counting as this plan's.
    fn changed_since(&self, opening: &Opening) -> Option<&'static str> {
        let differences = opening.head.setup().differences(&self.setup);
        // Committing the files that were run changes nothing about them, but another base has other code.
        let commit_matters = self.sampler.side == Side::Baseline && self.setup.dependencies.runs_code;
        if let Some(aspect) = differences.iter().find(|aspect| commit_matters || **aspect != Aspect::Commit) {
            return Some(aspect.noun());
        }
        // The recording would lack the replies of the samples that are taken over.
        let records = matches!(self.sampler.model().replies, Replies::Record(..));
        (records && !opening.is_recorded).then_some("`--record`")
    }
}

impl EarlierSamples {
    /// A sample that cannot be read, as when a kill cut its line off, is left out and so drawn again.
    pub(super) fn open(journals: &[PathBuf]) -> Self {
        let mut samples = Self::default();
        for file in journals.iter().filter_map(|path| File::open(path).ok()) {
            let mut offset = 0;
            for line in BufReader::new(&file).split(b'\n').map_while(Result::ok) {
                if let Ok(Entry { number, graded }) = serde_json::from_slice(&line) {
                    let is_lost_to_an_outage = graded.sample.outcome == Outcome::NoEvidence && !graded.is_answered;
                    if !is_lost_to_an_outage {
                        let place = (samples.files.len(), Extent { offset, length: line.len() });
                        samples.places.entry((graded.key, number)).or_insert(place);
                    }
                } else if let Ok(RulingEntry { digest, ruling }) = serde_json::from_slice(&line) {
                    samples.rulings.insert(digest, ruling);
                }
                offset += line.len() as u64 + 1;
            }
            samples.files.push(file);
        }
        samples
    }

    pub(super) fn ruling(&self, digest: CaseKey) -> Option<Ruling> {
        self.rulings.get(&digest).cloned()
    }

    /// What can be used of the sample, given what was edited in its case since.
    pub(super) fn find(&self, case: &Case, number: u32) -> Option<Reusable> {
        if self.places.is_empty() {
            // Most runs resume nothing, and need not hash each case's id to learn that.
            return None;
        }
        let (file, extent) = self.places.get(&(case.key(), number))?;
        let line = extent.read(&self.files[*file]).ok()?;
        let earlier = serde_json::from_slice::<Entry>(&line).ok()?.graded;
        if earlier.input_hash != case.input_hash() {
            return None;
        }
        let graded =
            Graded { line: case.line, tags: case.tags.clone(), known_failure: case.known_failure.clone(), ..earlier };
        let mut kinds = graded.sample.findings.iter().map(|finding| finding.kind);
        let lacks_a_grade = kinds.any(|kind| matches!(kind, FindingKind::Outage | FindingKind::NoVerdict))
            || !graded.sample.unscored.is_empty();
        if graded.expected_hash == case.expected_hash() && !lacks_a_grade {
            return Some(Reusable::Whole(graded));
        }
        graded.is_answered.then_some(Reusable::Answer(graded))
    }
}
