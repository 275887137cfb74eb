//! A run that has ended, whose cases are read back from its journal.

use std::io::{self, Write};
use std::path::PathBuf;

use super::journal::{Journal, Place};
use crate::error::{Error, Problem};
use crate::project::CaseKey;
use crate::report::{self, CaseReport, Mask, Outcome, Report};

/// What the config says that a report may show.
#[derive(Clone, Copy)]
pub(super) struct ReportView {
    pub(super) masked: bool,
    pub(super) tool_trace: bool,
}

/// A run whose report is written.
pub(crate) struct Finished {
    pub(crate) report: Report,
    /// Why the report is partial.
    pub(crate) stopped: Option<Error>,
    /// The file that `--record` wrote.
    pub(crate) recording: Option<PathBuf>,
    /// What only showed at the end.
    pub(crate) warnings: Vec<Problem>,
    pub(super) journal: Journal,
    pub(super) view: ReportView,
}

/// A case as the report has it, with its real id and its line.
pub(crate) struct NamedCase {
    pub(crate) id: String,
    pub(crate) line: usize,
    pub(crate) report: CaseReport,
}

impl Finished {
    pub(crate) fn write_report(&self, out: &mut dyn Write) -> io::Result<()> {
        let cases = self.journal.cases().map(|places| Ok(self.case(places)?.report));
        report::write(out, &self.report.head, cases)
    }

    /// The cases that `wanted` picks by their key and by whether every sample passed.
    pub(crate) fn cases(&self, wanted: impl Fn(CaseKey, bool) -> bool) -> impl Iterator<Item = io::Result<NamedCase>> {
        let is_wanted =
            move |places: &&[Place]| wanted(places[0].key, places.iter().all(|place| place.outcome == Outcome::Pass));
        self.journal.cases().filter(is_wanted).map(|places| self.case(places))
    }

    fn case(&self, places: &[Place]) -> io::Result<NamedCase> {
        let read = |place: &Place| {
            let mut graded = self.journal.read(place)?;
            if self.view.masked {
                graded.mask();
            }
            io::Result::Ok(graded)
        };
        let mut first = read(&places[0])?;
        let later = places[1..].iter().map(|place| Ok(read(place)?.sample)).collect::<io::Result<_>>()?;
        let (id, line) = (std::mem::take(&mut first.id), first.line);
        Ok(NamedCase { id, line, report: CaseReport::new(&self.report.head, first, later, self.view.tool_trace) })
    }
}
