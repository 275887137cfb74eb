//! The one way in which samples are drawn: within the budget, counted, announced, and journalled if that is wanted.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use super::journal::{Entry, Journal, RulingEntry};
use super::preference::AnswerPair;
use super::resume::{EarlierSamples, Reusable};
use super::sampler::Drawn;
use super::totals::Totals;
use super::{Control, RunEvent, Sampler};
use crate::dataset::{Case, CaseKey};
use crate::error::{Problem, Result};
use crate::lock::lock;
use crate::model::Bill;
use crate::model::batch::Seat;
use crate::model::store::Replies;
use crate::report::{Graded, Mask, Paid, Preference, Ruling};

pub(super) struct Executor {
    pub(super) control: Control,
    began: Instant,
    journaling: Option<Journaling>,
    totals: Mutex<Totals>,
}

/// Where finished samples are written, and where those of an earlier try are read.
pub(super) struct Journaling {
    pub(super) journal: Arc<Mutex<Journal>>,
    pub(super) earlier: EarlierSamples,
    /// Whether nothing unmasked may be written to disk.
    pub(super) masks: bool,
}

/// A sample that is still to be drawn.
pub(crate) struct Job {
    /// The case's position among the selected ones, by which a journal is sorted.
    pub(super) position: u32,
    pub(crate) case: Case,
    /// Which of the case's samples it is, from 0.
    pub(crate) number: u32,
    /// An answer that is paid for, and only has to be graded.
    pub(super) earlier_answer: Option<Box<Graded>>,
    /// Present where its requests may go in batches.
    pub(super) seat: Option<Arc<Seat>>,
}

impl Job {
    pub(super) fn new(case: Case, number: u32) -> Self {
        Self { position: 0, case, number, earlier_answer: None, seat: None }
    }
}

impl Executor {
    pub(super) fn without_journal(control: &Control) -> Self {
        Self { control: control.clone(), began: Instant::now(), journaling: None, totals: Totals::new(0).into() }
    }

    pub(super) fn with_journal(control: &Control, journaling: Journaling, first_pass_samples: u32) -> Self {
        let totals = Totals::new(first_pass_samples).into();
        Self { journaling: Some(journaling), totals, ..Self::without_journal(control) }
    }

    /// An error means that no further sample can be drawn from this sampler.
    pub(super) async fn draw(&self, sampler: &Sampler, job: Job) -> Result<Graded> {
        let Job { position, case, number, mut earlier_answer, seat } = job;
        let mut finished_earlier = None;
        match self.journaling.as_ref().and_then(|journaling| journaling.earlier.find(&case, number)) {
            Some(Reusable::Whole(graded)) => finished_earlier = Some(graded),
            Some(Reusable::Answer(graded)) => earlier_answer = Some(graded.into()),
            None => {}
        }
        let Drawn { graded, paid, fatal } = match finished_earlier {
            Some(graded) => Drawn { graded, paid: Paid::default(), fatal: None },
            None => {
                sampler.limits.check_budget()?;
                sampler.draw(case, number, earlier_answer.map(|answer| *answer), seat).await?
            }
        };
        sampler.limits.count_sample(paid);

        let mut entry = Entry { number, graded };
        if let Some(journaling) = &self.journaling {
            if journaling.masks {
                entry.graded.mask();
            }
            lock(&journaling.journal).append(position, &entry)?;
        }
        let graded = entry.graded;
        self.totals().count(&graded.sample, number, paid, sampler.subject.settle_start_ups());
        if let Some(problem) = fatal {
            return Err(problem.into());
        }
        (self.control.emit)(RunEvent::SampleFinished { case: &graded.id, sample: &graded.sample });
        Ok(graded)
    }

    /// Has the judge compare two answers, unless an earlier try of the command has paid for that.
    pub(super) async fn compare(&self, sampler: &Sampler, pair: &AnswerPair<'_>) -> Result<Ruling> {
        let digest = pair.digest();
        if let Some(earlier) = self.journaling.as_ref().and_then(|journaling| journaling.earlier.ruling(digest)) {
            self.journal_ruling(digest, &earlier)?;
            return Ok(earlier);
        }
        sampler.limits.check_budget()?;
        let (ruling, account) = sampler.compare(pair).await;
        let paid = Paid { grading: account.paid, ..Paid::default() };
        sampler.limits.count_sample(paid);
        self.totals().summary.charge(Bill::default(), account.all, paid);
        let ruling = ruling?;
        if ruling.preference != Preference::Lost && !account.all.is_empty() {
            self.journal_ruling(digest, &ruling)?;
        }
        Ok(ruling)
    }

    fn journal_ruling(&self, digest: CaseKey, ruling: &Ruling) -> Result<(), Problem> {
        let Some(journaling) = &self.journaling else { return Ok(()) };
        let mut entry = RulingEntry { digest, ruling: ruling.clone() };
        if journaling.masks {
            entry.ruling.reason.mask();
        }
        lock(&journaling.journal).append_ruling(&entry)
    }

    pub(super) fn totals(&self) -> MutexGuard<'_, Totals> {
        lock(&self.totals)
    }

    /// The totals as they stand, with the time that has gone by.
    pub(super) fn totals_so_far(&self) -> Totals {
        let mut totals = self.totals().clone();
        totals.summary.duration_ms = self.began.elapsed().as_millis() as u64;
        totals
    }
}

/// What is left when samplers have been released.
#[derive(Default)]
pub(crate) struct Aftermath {
    /// The file that `--record` wrote.
    pub(crate) recording: Option<PathBuf>,
    pub(crate) warnings: Vec<Problem>,
    /// Why a recording could not be tidied. Its replies are all in it nonetheless.
    pub(crate) recording_fault: Option<Problem>,
}

impl Aftermath {
    /// For a caller whose result stands without a tidy recording.
    pub(crate) fn all_warnings(&self) -> Vec<Problem> {
        self.warnings.iter().chain(&self.recording_fault).cloned().collect()
    }
}

/// Ends the samplers' workers and tidies their recording. Their variants share both, and need no release of their own.
pub(crate) async fn release(samplers: &[&Sampler]) -> Aftermath {
    let mut aftermath = Aftermath::default();
    for sampler in samplers {
        sampler.subject.shut_down().await;
        if let Some(functions) = sampler.grading.score_functions.as_ref().and_then(|harness| harness.tools.as_ref()) {
            functions.shut_down().await;
        }
        aftermath.warnings.extend(sampler.notices.take());
        let Replies::Record(_, recorder) = &sampler.model().replies else { continue };
        match recorder.finish() {
            Ok(None) => {}
            Ok(Some(path)) => {
                aftermath.recording = Some(path.to_owned());
                aftermath.warnings.extend(recorder.personal_data());
            }
            Err(problem) => aftermath.recording_fault = Some(problem),
        }
    }
    aftermath
}
