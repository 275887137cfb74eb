//! Finds one sample of each case in a past run's journal, without keeping the samples in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::journal::Entry;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::files::Extent;
use crate::json;
use crate::report::{Graded, Outcome};

/// A journal that stays readable even if a later run tidies it away.
pub(super) struct OpenJournal {
    path: PathBuf,
    file: File,
}

/// What a run's samples of one case come to.
#[derive(Clone, Copy)]
pub(super) struct CaseSamples {
    /// The first sample that failed or is unreviewed, else the first that passed, else the first of all.
    pub(super) chosen: Extent,
    pub(super) outcome: Outcome,
    number: u32,
    /// Whether the samples have different outputs.
    pub(super) varies: bool,
    pub(super) has_passed: bool,
}

impl CaseSamples {
    fn precedence(&self) -> (u8, u32) {
        let rank = match self.outcome {
            Outcome::Fail | Outcome::Unreviewed => 0,
            Outcome::Pass => 1,
            Outcome::Error | Outcome::NoEvidence => 2,
        };
        (rank, self.number)
    }
}

impl OpenJournal {
    pub(super) fn new(path: &Path) -> Result<Self, Problem> {
        let file = File::open(path).map_err(|cause| Problem::io("read", path, &cause))?;
        Ok(Self { path: path.to_owned(), file })
    }

    pub(super) fn read(&self, extent: Extent) -> Result<Graded, Problem> {
        let read = || Ok(serde_json::from_slice::<Entry>(&extent.read(&self.file)?)?.graded);
        read().map_err(|cause: io::Error| Problem::io("read", &self.path, &cause))
    }

    pub(super) fn index(&self, is_wanted: impl Fn(CaseKey) -> bool) -> Result<HashMap<CaseKey, CaseSamples>, Problem> {
        let unreadable = |cause: io::Error| Problem::io("read", &self.path, &cause);
        // This needs a handle of its own, since `read` moves the other's position.
        let lines = BufReader::new(File::open(&self.path).map_err(unreadable)?).split(b'\n');
        let mut cases: HashMap<CaseKey, CaseSamples> = HashMap::new();
        let mut offset = 0;
        for line in lines {
            let line = line.map_err(unreadable)?;
            let extent = Extent { offset, length: line.len() };
            offset += line.len() as u64 + 1;
            // The opening is no entry, and nor is a last line that a kill cut off.
            let Ok(Entry { number, graded }) = serde_json::from_slice(&line) else { continue };
            if !is_wanted(graded.key) {
                continue;
            }
            let outcome = graded.sample.outcome;
            let has_passed = outcome == Outcome::Pass;
            let mut samples = CaseSamples { chosen: extent, outcome, number, varies: false, has_passed };
            if let Some(earlier) = cases.get(&graded.key) {
                let varies = earlier.varies || !json::equal(&self.read(earlier.chosen)?.output, &graded.output);
                let chosen = std::cmp::min_by_key(*earlier, samples, CaseSamples::precedence);
                samples = CaseSamples { varies, has_passed: has_passed || earlier.has_passed, ..chosen };
            }
            cases.insert(graded.key, samples);
        }
        Ok(cases)
    }
}
