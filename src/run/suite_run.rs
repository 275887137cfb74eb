//! One suite's run, from its first sample to its report.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::batches::BatchedRun;
use super::executor::{Executor, Journaling};
use super::finished::ReportView;
use super::journal::{self, Journal, JournalledAnswers, Opening};
use super::outputs::holds_a_whole_report;
use super::remembering::Remembering;
use super::resume::EarlierSamples;
use super::{AnswerComparison, Control, Finished, Job, Plan, Purpose, RunEvent, release, schedule};
use crate::check::FindingKind;
use crate::dataset::{Case, CaseKey};
use crate::error::{Error, ErrorKind, Problem, Result, shown};
use crate::lock::lock;
use crate::model::store::Replies;
use crate::project::{Project, file_name_for};
use crate::report::{Brief, Head, Mask, Observation, Report, Ruling, Side};
use crate::{files, text};

/// How many samples in a row may go without a reply before a run gives up.
#[derive(Clone, Copy)]
struct Patience {
    before_any_reply: usize,
    after_a_reply: usize,
}

/// While samples are drawn.
const DURING_A_PASS: Patience = Patience { before_any_reply: 8, after_a_reply: 200 };
/// When there are no more to draw, all that matters is that some reply came.
const AT_THE_END: Patience = Patience { before_any_reply: 1, after_a_reply: usize::MAX };

pub(crate) struct SuiteRun {
    pub(crate) plan: Plan,
    executor: Executor,
    /// Present where its first pass goes through batches.
    batched: Option<BatchedRun>,
    journal: Arc<Mutex<Journal>>,
    head: Head,
    view: ReportView,
    /// Where the report goes if the run is stopped, and a whole report is in its place.
    spare_path: PathBuf,
    /// Whether the provider has answered such requests before. If so, one that it turns down only fails its case.
    trusts_requests: bool,
    /// The cases that a first pass draws before the others.
    pub(crate) first_in_line: HashSet<CaseKey>,
    /// Missing where its replies are not live.
    pub(crate) remembering: Option<Remembering>,
}

impl Plan {
    /// Runs every selected case and writes the report, also where the run is stopped on the way.
    pub(crate) async fn run(self, project: &Project, control: &Control) -> Result<Finished> {
        let mut run = SuiteRun::start(project, self, control)?;
        let passed = run.first_pass().await;
        run.finish(passed.err()).await
    }
}

impl SuiteRun {
    pub(crate) fn start(project: &Project, plan: Plan, control: &Control) -> Result<Self> {
        let head = plan.head(project);
        let batched = BatchedRun::of(&plan, project)?;
        // Planning has refused to resume a main run whose setup changed. A gate's other runs are simply drawn again.
        let earlier = EarlierSamples::open(&plan.earlier_journals(project).unwrap_or_default());
        let opening = Opening {
            format: journal::FORMAT,
            head: head.clone(),
            report: std::path::absolute(&plan.out).unwrap_or_else(|_| plan.out.clone()),
            attempt: plan.attempt.clone(),
            lane: plan.lane.clone(),
            selection: plan.selection.clone(),
            is_recorded: matches!(plan.sampler.model().replies, Replies::Record(..)),
        };
        let journal = Arc::new(Mutex::new(Journal::create(project, &plan.journal_folder(), &opening)?));
        let config = &project.config;
        let journaling =
            Journaling { journal: Arc::clone(&journal), earlier, masks: config.privacy.encryption_at_rest };
        let executor = Executor::with_journal(control, journaling, plan.repeat);
        let view = ReportView {
            masked: config.privacy.redacts(),
            tool_trace: config.reporting.include_tool_trace,
            case_ids: config.reporting.include_case_ids,
        };
        let time = head.started_at.replace([':', '.'], "-");
        let spare_name = format!("{time}-{}-partial.json", file_name_for(&head.suite_id));
        let spare_path = project.resolve(&config.reporting.out_dir).join(spare_name);
        // The candidate's other runs follow its first pass.
        let trusts_requests = plan.sampler.side == Side::Candidate && plan.purpose != Purpose::Report;
        let (first_in_line, remembering) = (HashSet::new(), Remembering::of(&plan, project));
        Ok(Self {
            plan,
            executor,
            batched,
            journal,
            head,
            view,
            spare_path,
            trusts_requests,
            first_in_line,
            remembering,
        })
    }

    /// Draws as many samples of every selected case as the plan says.
    pub(crate) async fn first_pass(&mut self) -> Result<()> {
        self.part_of_first_pass(&|_| true).await?;
        self.end_first_pass();
        Ok(())
    }

    /// The same for some of the cases.
    pub(crate) async fn part_of_first_pass(&mut self, is_wanted: &(dyn Fn(CaseKey) -> bool + Sync)) -> Result<()> {
        let Plan { suite, sampler, repeat, .. } = &self.plan;
        let control = &self.executor.control;
        let name = match sampler.side {
            Side::Candidate => suite.config.id.clone(),
            Side::Baseline => format!("{}, baseline", suite.config.id),
        };
        let this = &*self;
        let jobs_of = |is_first_in_line: bool| {
            let is_its_turn = move |key| is_wanted(key) && this.first_in_line.contains(&key) == is_first_in_line;
            this.jobs(move |key| if is_its_turn(key) { 0..*repeat } else { 0..0 })
        };
        let jobs = jobs_of(true)?.chain(jobs_of(false)?);
        let draw = |job: Job| async move { this.draw(job).await.map(drop) };
        let cases = suite.selected.iter().filter(|key| is_wanted(**key)).count();
        (control.emit)(RunEvent::StageStarted { name: &name, samples: cases * *repeat as usize });
        let scheduled = match &self.batched {
            Some(batched) => batched.draw(&self.plan, &self.executor, jobs, draw).await,
            None => {
                let drawn = jobs.map(|job| async move { draw(job?).await });
                schedule(drawn, || sampler.limits.samples_at_once(), control).await
            }
        };
        (control.emit)(RunEvent::StageEnded);
        scheduled?;
        self.check_answered()
    }

    /// Says that the parts of the first pass have covered every selected case.
    pub(crate) fn end_first_pass(&mut self) {
        self.head.partial = false;
    }

    /// Says that the selected cases are not all that the command's selection names.
    pub(crate) fn mark_as_filtered(&mut self) {
        self.head.filtered = true;
    }

    /// Reads the selected cases as a stream, and gives a job for each sample that `numbers_of` names for a case.
    pub(crate) fn jobs(&self, numbers_of: impl Fn(CaseKey) -> Range<u32>) -> Result<impl Iterator<Item = Result<Job>>> {
        let dataset = &self.plan.suite.dataset;
        let mut unread = dataset.cases()?;
        // The selected keys are in the dataset's order, so one pass through it finds them all.
        let mut read_up_to = move |key: CaseKey| -> Result<Case, Problem> {
            for case in unread.by_ref() {
                let case = case?;
                if case.key() == key {
                    return Ok(case);
                }
            }
            Err(Problem::new("the dataset was changed during the run").in_file(&dataset.path).hint("run again"))
        };
        let selected = (0..).zip(&self.plan.suite.selected);
        let wanted = selected.map(move |(position, key)| (position, *key, numbers_of(*key)));
        Ok(wanted.filter(|(_, _, numbers)| !numbers.is_empty()).flat_map(move |(position, key, numbers)| {
            let copies = std::iter::repeat_n(read_up_to(key), numbers.len());
            copies.zip(numbers).map(move |(case, number)| Ok(Job { position, ..Job::new(case?, number) }))
        }))
    }

    /// Draws one sample into the journal.
    pub(crate) async fn draw(&self, job: Job) -> Result<Observation> {
        let graded = self.executor.draw(&self.plan.sampler, job).await?;
        self.check_patience(DURING_A_PASS)?;
        Ok(Observation::of(&graded.sample))
    }

    /// Whether it has drawn a sample of every case itself.
    pub(crate) fn has_first_pass(&self) -> bool {
        !self.head.partial
    }

    pub(crate) fn latest_answers(&self) -> JournalledAnswers {
        lock(&self.journal).latest_answers(&self.plan.lane)
    }

    /// Has its judge compare another run's answer to a case with its own, at this run's cost.
    pub(crate) async fn compare(&self, comparison: &AnswerComparison<'_>, case: &Case) -> Result<Ruling> {
        comparison.on_case(case, &self.plan.sampler, &self.executor).await
    }

    /// An error where the model was asked, and has not replied once.
    pub(crate) fn check_answered(&self) -> Result<()> {
        self.check_patience(AT_THE_END)
    }

    fn check_patience(&self, patience: Patience) -> Result<()> {
        let totals = self.executor.totals();
        let Some(streak) = &totals.unanswered_streak else { return Ok(()) };
        let has_replied = totals.summary.has_an_answer();
        let limit = if has_replied { patience.after_a_reply } else { patience.before_any_reply };
        if streak.length < limit {
            return Ok(());
        }
        let provider = &self.plan.target().provider;
        let problem = Problem::new(&streak.last_cause.message);
        if streak.last_cause.kind == FindingKind::Outage {
            let silent = if self.plan.target().is_for_an_app { "it".to_owned() } else { format!("`{provider}`") };
            let hint = format!("check that {silent} is up, and run again");
            return Err(Error::new(ErrorKind::Inconclusive, problem.hint(hint)));
        }
        if self.trusts_requests {
            return Ok(());
        }
        Err(problem.hint(format!("check the model, `params` and schemas that go to `{provider}`")).into())
    }

    /// For a run whose subject has answered before: from now on, no number of rejections ends it.
    pub(crate) fn trust_requests(&mut self) {
        self.trusts_requests = true;
    }

    /// What the first of its samples that ended in an error said.
    pub(crate) fn first_error(&self) -> Option<String> {
        self.executor.totals().first_error.clone()
    }

    pub(crate) fn is_batched(&self) -> bool {
        self.batched.is_some()
    }

    pub(crate) fn has_scores(&self) -> bool {
        self.executor.totals().measures.has_scores()
    }

    pub(crate) fn has_made_no_call(&self) -> bool {
        self.executor.totals().summary.calls == 0
    }

    /// Whether tools were called, and failed every time.
    pub(crate) fn has_dead_tools(&self) -> bool {
        self.executor.totals().tool_calls.is_none()
    }

    /// The cases so far, in the dataset's order.
    pub(crate) fn briefs(&self) -> Vec<Brief> {
        lock(&self.journal).briefs()
    }

    /// The run as far as it has come.
    pub(crate) fn so_far(&self) -> Finished {
        let briefs = self.briefs();
        let mut totals = self.executor.totals_so_far();
        if self.view.masked {
            totals.measures.mask();
        }
        totals.summary.measures = totals.measures.summary(&self.head.measures, self.plan.repeat);
        let mut head = Head {
            summary: totals.summary,
            model_versions: totals.model_versions.into_iter().collect(),
            ended_at: text::timestamp(),
            ..self.head.clone()
        };
        head.summary.count_cases(&briefs);
        Finished {
            report: Report { path: self.plan.out.clone(), head, briefs },
            stopped: None,
            recording: None,
            warnings: Vec::new(),
            journal: lock(&self.journal).clone(),
            view: self.view,
        }
    }

    /// Ends the workers and writes the report. `stopped` is why the run ended early, if it did.
    pub(crate) async fn finish(self, stopped: Option<Error>) -> Result<Finished> {
        let aftermath = release(&[&self.plan.sampler]).await;
        if let Some(problem) = aftermath.recording_fault {
            return Err(problem.into());
        }
        let mut finished =
            Finished { stopped, recording: aftermath.recording, warnings: aftermath.warnings, ..self.so_far() };
        if let Some(remembering) = &self.remembering {
            // The run's result stands without its history.
            finished.warnings.extend(remembering.write(&self.plan, &finished).err());
        }
        if self.plan.purpose != Purpose::Report {
            return Ok(finished);
        }
        let spare_path = self.spare_path.clone();
        drop(self);
        let Report { path, head, .. } = &mut finished.report;
        if let Some(mut error) = finished.stopped.take() {
            // A run that learnt nothing must not take the place of a report that did.
            let learnt_nothing = !head.summary.has_an_answer();
            if learnt_nothing && (path.exists() || error.kind() == ErrorKind::CouldNotRun) {
                return Err(error);
            }
            if head.partial && holds_a_whole_report(path) {
                error = error.with_hint(&format!("the whole report in `{}` is left as it was", shown(path).display()));
                *path = spare_path;
            }
            let saved = text::count(head.summary.total, "finished case");
            let hint = format!("`{}` holds the {saved}, and `--resume` goes on from there", shown(path).display());
            finished.stopped = Some(error.with_hint(&hint));
        }
        files::write_with(&finished.report.path, |out| finished.write_report(out))?;
        Ok(finished)
    }
}
