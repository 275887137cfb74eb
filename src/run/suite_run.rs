//! One suite's run, from its first sample to its report.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::finished::{Finished, ReportView};
use super::journal::{self, Entry, Journal, Opening};
use super::resume::{Earlier, Kept};
use super::sampler::{Drawn, Sampler};
use super::schedule::schedule;
use super::{Control, Plan, Purpose, RunEvent};
use crate::check::{Finding, FindingKind};
use crate::dataset::{Case, CaseKey};
use crate::error::{Error, ErrorKind, Problem, Result, shown};
use crate::lock::lock;
use crate::model::store::Replies;
use crate::project::Project;
use crate::report::Side;
use crate::report::{Brief, FirstPass, Head, Mask, Outcome, Paid, Report};
use crate::stats::Rate;
use crate::{files, text};

/// A provider that has not replied once after this many samples is not going to.
const PATIENCE_AT_FIRST: usize = 8;
/// Nor is one that replied, and then left this many in a row without a reply.
const PATIENCE_LATER: usize = 200;

pub(crate) struct Run {
    pub(crate) sampler: Sampler,
    out: PathBuf,
    purpose: Purpose,
    earlier: Earlier,
    began: Instant,
    masks_journal: bool,
    view: ReportView,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    head: Head,
    journal: Journal,
    model_versions: BTreeSet<String>,
    /// How many of the latest samples got no reply, and why the last one did not.
    silence: Option<(usize, Finding)>,
    tool_calls: Rate,
}

impl Plan {
    /// Runs every selected case and writes the report, also where the run is stopped on the way.
    pub(crate) async fn run(self, project: &Project, control: &Control) -> Result<Finished> {
        let repeat = self.repeat;
        let run = Run::start(project, self)?;
        let result = run.pass(0..repeat, control).await;
        run.finish(result.err()).await
    }
}

/// A sample that is still to be drawn.
pub(crate) struct Job {
    /// The case's position among the selected ones.
    index: u32,
    pub(crate) case: Case,
    pub(crate) number: u32,
}

impl Run {
    pub(crate) fn start(project: &Project, plan: Plan) -> Result<Self> {
        let head = plan.head(project);
        let report = std::path::absolute(&plan.out).unwrap_or_else(|_| plan.out.clone());
        // A baseline that has changed since is simply asked again.
        let earlier = Earlier::open(&plan.earlier_journals(project).unwrap_or_default());
        let opening = Opening {
            format: journal::FORMAT,
            head: head.clone(),
            report,
            attempt: plan.attempt.clone(),
            lane: plan.lane.clone(),
            selection: plan.selection.clone(),
            is_recorded: matches!(plan.sampler.replies, Replies::Record(..)),
        };
        let journal = Journal::create(project, &plan.journal_folder(), &opening)?;
        let config = &project.config;
        Ok(Self {
            sampler: plan.sampler,
            out: plan.out,
            purpose: plan.purpose,
            earlier,
            began: Instant::now(),
            masks_journal: config.privacy.encryption_at_rest,
            view: ReportView { masked: config.privacy.redacts(), tool_trace: config.reporting.include_tool_trace },
            state: Mutex::new(State {
                head,
                journal,
                model_versions: BTreeSet::new(),
                silence: None,
                tool_calls: Rate::default(),
            }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Draws the samples with these numbers for every selected case.
    pub(crate) async fn pass(&self, numbers: Range<u32>, control: &Control) -> Result<()> {
        let suite = &self.sampler.suite;
        let name = match self.sampler.side {
            Side::Candidate => suite.config.id.clone(),
            Side::Baseline => format!("{}, baseline", suite.config.id),
        };
        let jobs = self.jobs(|_| numbers.clone())?.map(|job| async move { self.draw(job?, control).await.map(drop) });
        (control.emit)(RunEvent::StageStarted { name: &name, samples: suite.selected.len() * numbers.len() });
        let result = schedule(jobs, || self.sampler.limit(), control).await;
        (control.emit)(RunEvent::StageEnded);
        result.and_then(|()| self.check_answered())?;
        self.state().head.partial = false;
        Ok(())
    }

    /// Reads the selected cases as a stream, and gives each the samples that `numbers` names for it.
    pub(crate) fn jobs(&self, numbers: impl Fn(CaseKey) -> Range<u32>) -> Result<impl Iterator<Item = Result<Job>>> {
        let suite = &self.sampler.suite;
        let mut cases = suite.dataset.cases()?;
        let changed = || Problem::new("the dataset was changed during the run").in_file(&suite.dataset.path);
        Ok((0..).zip(&suite.selected).flat_map(move |(index, key)| {
            let numbers = numbers(*key);
            let is_it = |case: &Result<Case, Problem>| case.as_ref().ok().is_none_or(|case| case.key() == *key);
            let case =
                (!numbers.is_empty()).then(|| cases.find(is_it).unwrap_or_else(|| Err(changed().hint("run again"))));
            let copies = case.map(|case| std::iter::repeat_n(case, numbers.len())).into_iter().flatten();
            copies.zip(numbers).map(move |(case, number)| Ok(Job { index, case: case?, number }))
        }))
    }

    /// Draws one sample into the journal.
    pub(crate) async fn draw(&self, Job { index, case, number }: Job, control: &Control) -> Result<Outcome> {
        let Drawn { mut graded, paid, fatal } = match (self.earlier.find(&case, number), self.sampler.budget.refusal())
        {
            (Some(Kept::Graded(graded)), _) => Drawn { graded, paid: Paid::default(), fatal: None },
            (_, Some(why)) => return Err(Error::new(ErrorKind::Inconclusive, Problem::new(why))),
            (Some(Kept::Answer(graded)), None) => self.sampler.draw(case, number, Some(graded)).await?,
            (None, None) => self.sampler.draw(case, number, None).await?,
        };
        if paid.calls() > 0 {
            self.sampler.budget.sample_paid();
        }
        if self.masks_journal {
            graded.mask();
        }
        let entry = Entry { number, graded };
        {
            let mut state = self.state();
            state.journal.append(index, &entry)?;
            state.count(&entry, paid);
        }
        fatal.map_or(Ok(()), Err)?;
        (control.emit)(RunEvent::SampleFinished { case: &entry.graded.id, sample: &entry.graded.sample });
        self.give_up_after(PATIENCE_AT_FIRST, PATIENCE_LATER).map(|()| entry.graded.sample.outcome)
    }

    /// An error where the model was asked, and has not replied once.
    pub(crate) fn check_answered(&self) -> Result<()> {
        self.give_up_after(1, usize::MAX)
    }

    /// An error where so many samples in a row got no reply: `at_first` if none ever did.
    fn give_up_after(&self, at_first: usize, later: usize) -> Result<()> {
        let state = self.state();
        let patience = if state.head.summary.calls == 0 { at_first } else { later };
        let Some((_, last)) = state.silence.as_ref().filter(|(samples, _)| *samples >= patience) else { return Ok(()) };
        // The candidate's first pass has shown that its requests are sound, so a rejection is one case's.
        if last.kind != FindingKind::Outage && self.purpose != Purpose::Report && self.sampler.side == Side::Candidate {
            return Ok(());
        }
        let provider = &self.sampler.target.provider;
        let (kind, hint) = match last.kind {
            FindingKind::Outage => (ErrorKind::Inconclusive, format!("check that `{provider}` is up, and run again")),
            _ => (ErrorKind::CouldNotRun, format!("check the model, `params` and schemas that go to `{provider}`")),
        };
        Err(Error::new(kind, Problem::new(&last.message).hint(hint)))
    }

    /// Whether tools were called, and failed every time.
    pub(crate) fn has_dead_tools(&self) -> bool {
        self.state().tool_calls.is_none()
    }

    /// The cases so far, in the dataset's order.
    pub(crate) fn briefs(&self) -> Vec<Brief> {
        let journal = &mut self.state().journal;
        journal.sort();
        journal.briefs()
    }

    /// The run as far as it has come.
    pub(crate) fn so_far(&self) -> Finished {
        self.state().clone().close(self.out.clone(), self.view, self.began, None)
    }

    /// Ends the tools and writes the report. `stopped` is why the run ended early, if it did.
    pub(crate) async fn finish(self, stopped: Option<Error>) -> Result<Finished> {
        if let Some(tools) = &self.sampler.tools {
            tools.shut_down().await;
        }
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut finished = state.close(self.out, self.view, self.began, stopped);
        if let Replies::Record(_, recorder) = &self.sampler.replies {
            finished.recording = recorder.finish()?.map(PathBuf::from);
            finished.warnings.extend(recorder.personal_data());
        }
        if self.purpose != Purpose::Report {
            return Ok(finished);
        }
        let Report { path, head, .. } = &finished.report;
        // A run that learnt nothing must not take the place of a report that did.
        let is_empty = head.summary.calls == 0;
        match finished.stopped.take() {
            Some(error) if is_empty && (path.exists() || error.kind() == ErrorKind::CouldNotRun) => return Err(error),
            Some(error) => {
                let saved = text::count(head.summary.total, "finished case");
                finished.stopped = Some(error.with_hint(&format!(
                    "`{}` holds the {saved}, and `--resume` goes on from there",
                    shown(path).display()
                )));
            }
            None => {}
        }
        files::write_with(path, |out| finished.write_report(out))?;
        Ok(finished)
    }
}

impl State {
    fn close(self, path: PathBuf, view: ReportView, began: Instant, stopped: Option<Error>) -> Finished {
        let Self { mut head, mut journal, model_versions, .. } = self;
        journal.sort();
        let briefs = journal.briefs();
        head.summary.count_cases(&briefs);
        head.summary.duration_ms = began.elapsed().as_millis() as u64;
        head.model_versions = model_versions.into_iter().collect();
        head.ended_at = text::timestamp();
        Finished {
            report: Report { path, head, briefs },
            journal,
            view,
            stopped,
            recording: None,
            warnings: Vec::new(),
        }
    }

    fn count(&mut self, entry: &Entry, paid: Paid) {
        let sample = &entry.graded.sample;
        let replies = sample.calls;
        let summary = &mut self.head.summary;
        summary.samples.add(sample.outcome);
        summary.warned += u32::from(!sample.warnings.is_empty());
        summary.charge(sample.bill(), sample.grading, paid);
        if Some(entry.number) < self.head.repeat {
            let latency_ms = if sample.outcome == Outcome::NoEvidence { 0 } else { sample.latency_ms };
            summary.first_pass += FirstPass {
                samples: [sample.outcome].into_iter().collect(),
                usage: sample.usage,
                cost_usd: sample.cost_usd,
                latency_ms,
            };
        }
        if let Some(version) = sample.model_version.as_ref().filter(|version| !self.model_versions.contains(*version)) {
            self.model_versions.insert(version.clone());
        }
        for tool in sample.messages.iter().filter_map(|said| said.tool.as_ref()) {
            self.tool_calls.count(tool.error_code.is_none());
        }
        let so_far = self.silence.as_ref().map_or(0, |(samples, _)| *samples);
        let is_unanswered =
            |why: &&Finding| replies == 0 && matches!(why.kind, FindingKind::Outage | FindingKind::Rejected);
        self.silence = sample.findings.first().filter(is_unanswered).map(|why| (so_far + 1, why.clone()));
    }
}
