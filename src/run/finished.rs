//! A run that has ended, whose cases are read back from its journal.

use std::io::{self, Write};
use std::path::PathBuf;

use super::journal::{Journal, JournalledAnswers, JournalledSample};
use crate::dataset::CaseKey;
use crate::error::{Error, Problem};
use crate::report::{self, CaseReport, Cases, Mask, Observation, Report};

/// What the config says that a report may show.
#[derive(Clone, Copy)]
pub(super) struct ReportView {
    pub(super) masked: bool,
    pub(super) tool_trace: bool,
    pub(super) case_ids: bool,
}

/// A run that has ended.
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

impl Cases for Finished {
    fn visit(&self, wanted: &dyn Fn(CaseKey) -> bool, each: &mut dyn FnMut(CaseReport)) -> Result<(), Problem> {
        let mut cases = self.journal.cases().filter(|places| wanted(places[0].key));
        let visited = cases.try_for_each(|places| self.case(places).map(&mut *each));
        visited.map_err(|cause| Problem::new(format!("cannot read the run's journal: {cause}")))
    }
}

impl Finished {
    pub(crate) fn write_report(&self, out: &mut dyn Write) -> io::Result<()> {
        report::write(out, &self.report.head, self.journal.cases().map(|places| self.case(places)))
    }

    /// The report, unless the run was stopped.
    pub(crate) fn into_report(self) -> Result<Report, Error> {
        match self.stopped {
            Some(error) => Err(error),
            None => Ok(self.report),
        }
    }

    /// Each sample's case, its number and what was observed of it.
    pub(crate) fn observations(&self) -> impl Iterator<Item = (CaseKey, u32, Observation)> {
        self.journal.samples().map(|place| (place.key, place.number, place.observation.clone()))
    }

    pub(crate) fn latest_answers(&self, lane: &str) -> JournalledAnswers {
        self.journal.latest_answers(lane)
    }

    fn case(&self, places: &[JournalledSample]) -> io::Result<CaseReport> {
        let read = |place: &JournalledSample| {
            let mut graded = self.journal.read(place)?;
            if self.view.masked {
                graded.mask();
            }
            io::Result::Ok(graded)
        };
        let first = read(&places[0])?;
        let later = places[1..].iter().map(|place| Ok(read(place)?.sample)).collect::<io::Result<_>>()?;
        let mut case = CaseReport::new(&self.report.head, first, later, self.view.tool_trace);
        if self.view.case_ids {
            case.reveal_id();
        }
        Ok(case)
    }
}
