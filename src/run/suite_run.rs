//! One suite's run, from its first sample to its report.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::finished::{Finished, ReportView};
use super::journal::{self, Entry, Journal, Opening};
use super::sampler::Sampler;
use super::schedule::schedule;
use super::{Control, Plan, RunEvent};
use crate::check::{Finding, FindingKind};
use crate::error::{Error, ErrorKind, Problem, Result, shown};
use crate::model::Role;
use crate::model::store::Replies;
use crate::project::{Case, Project};
use crate::report::{self, Head, Mask, Outcome, Producer, PromptRecord, Report, Sample, Settings, Status};
use crate::{files, text};

/// A provider that has not replied once after this many samples is not going to.
const PATIENCE_AT_FIRST: usize = 8;
/// Nor is one that replied, and then left this many in a row without a reply.
const PATIENCE_LATER: usize = 200;

pub(crate) struct Run {
    pub(crate) sampler: Sampler,
    out: PathBuf,
    began: Instant,
    masks_journal: bool,
    view: ReportView,
    state: Mutex<State>,
}

struct State {
    head: Head,
    journal: Journal,
    model_versions: BTreeSet<String>,
    /// How many of the latest samples got no reply, and why the last one did not.
    silence: Option<(usize, Finding)>,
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

impl Run {
    pub(crate) fn start(project: &Project, plan: Plan) -> Result<Self> {
        let head = opening_head(project, &plan);
        let report = std::path::absolute(&plan.out).unwrap_or_else(|_| plan.out.clone());
        let journal = Journal::create(project, &Opening { format: journal::FORMAT, head: head.clone(), report })?;
        let config = &project.config;
        Ok(Self {
            sampler: plan.sampler,
            out: plan.out,
            began: Instant::now(),
            masks_journal: config.privacy.encryption_at_rest,
            view: ReportView { masked: config.privacy.redacts(), tool_trace: config.reporting.include_tool_trace },
            state: Mutex::new(State { head, journal, model_versions: BTreeSet::new(), silence: None }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Draws the samples with these numbers for every selected case.
    pub(crate) async fn pass(&self, numbers: std::ops::Range<u32>, control: &Control) -> Result<()> {
        let suite = &self.sampler.suite;
        let mut wanted = (0..).zip(&suite.selected).peekable();
        let cases = suite.dataset.cases()?.filter_map(|case| match case {
            Ok(case) => wanted.next_if(|(_, key)| **key == case.key()).map(|(index, _)| Ok((index, case))),
            Err(problem) => Some(Err(problem)),
        });
        let draws = cases.flat_map(|case| std::iter::repeat_n(case, numbers.len()).zip(numbers.clone()));
        let jobs = draws.map(|(case, number)| async move {
            let (index, case) = case?;
            self.draw(index, case, number, control).await.map(drop)
        });
        (control.emit)(RunEvent::StageStarted {
            name: &suite.config.id,
            samples: suite.selected.len() * numbers.len(),
        });
        let result = schedule(jobs, || self.sampler.pace.limit(), control).await;
        (control.emit)(RunEvent::StageEnded);
        result?;
        if wanted.peek().is_some() {
            let problem = Problem::new("the dataset was changed during the run").in_file(&suite.dataset.path);
            return Err(problem.hint("run again").into());
        }
        self.give_up_after(1, usize::MAX)
    }

    /// Draws one sample into the journal. `index` is the case's position among the selected ones.
    pub(crate) async fn draw(&self, index: u32, case: Case, number: u32, control: &Control) -> Result<Outcome> {
        let mut graded = self.sampler.draw(case, number).await?;
        if self.masks_journal {
            graded.mask();
        }
        let entry = Entry { number, graded };
        {
            let mut state = self.state();
            state.journal.append(index, &entry)?;
            state.count(&entry.graded.sample);
        }
        (control.emit)(RunEvent::SampleFinished(entry.graded.sample.outcome));
        self.give_up_after(PATIENCE_AT_FIRST, PATIENCE_LATER).map(|()| entry.graded.sample.outcome)
    }

    /// An error where so many samples in a row got no reply: `at_first` if none ever did.
    fn give_up_after(&self, at_first: usize, later: usize) -> Result<()> {
        let state = self.state();
        let patience = if state.head.summary.calls == 0 { at_first } else { later };
        let Some((_, last)) = state.silence.as_ref().filter(|(samples, _)| *samples >= patience) else { return Ok(()) };
        let provider = &self.sampler.target.provider;
        let (kind, hint) = match last.kind {
            FindingKind::Outage => (ErrorKind::Inconclusive, format!("check that `{provider}` is up, and run again")),
            _ => (ErrorKind::CouldNotRun, format!("check the model, `params` and schemas that go to `{provider}`")),
        };
        Err(Error::new(kind, Problem::new(&last.message).hint(hint)))
    }

    /// Ends the tools and writes the report. `stopped` is why the run ended early, if it did.
    pub(crate) async fn finish(self, stopped: Option<Error>) -> Result<Finished> {
        if let Some(tools) = &self.sampler.tools {
            tools.shut_down().await;
        }
        let State { mut head, mut journal, model_versions, .. } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        journal.sort();
        let briefs = journal.briefs();
        let with = |status: Status| briefs.iter().filter(|brief| brief.first.status() == status).count();
        let summary = &mut head.summary;
        (summary.total, summary.pass) = (briefs.len(), with(Status::Pass));
        (summary.fail, summary.error) = (with(Status::Fail), with(Status::Error));
        summary.duration_ms = self.began.elapsed().as_millis() as u64;
        head.model_versions = model_versions.into_iter().collect();
        head.ended_at = report::timestamp();
        head.partial = stopped.is_some();

        let mut finished = Finished {
            report: Report { path: self.out, head, briefs },
            journal,
            view: self.view,
            stopped,
            recording: None,
            warnings: Vec::new(),
        };
        let Report { path, head, .. } = &finished.report;
        // A run that learnt nothing must not take the place of a report that did.
        let is_empty = head.summary.calls == 0;
        match finished.stopped.take() {
            Some(error) if is_empty && (path.exists() || error.kind() == ErrorKind::CouldNotRun) => return Err(error),
            Some(error) => {
                let saved = text::count(head.summary.total, "finished case");
                finished.stopped = Some(error.with_hint(&format!("`{}` holds the {saved}", shown(path).display())));
            }
            None => {}
        }
        files::write_with(path, |out| finished.write_report(out))?;
        if let Replies::Record(_, recorder) = &self.sampler.replies {
            finished.recording = recorder.finish()?.map(PathBuf::from);
            finished.warnings.extend(recorder.personal_data());
        }
        Ok(finished)
    }
}

impl State {
    fn count(&mut self, sample: &Sample) {
        let replies = sample.messages.iter().filter(|said| said.role == Role::Assistant).count();
        let summary = &mut self.head.summary;
        summary.samples.add(sample.outcome);
        summary.usage += sample.usage;
        summary.calls += replies as u64;
        if let Some(version) = sample.model_version.as_ref().filter(|version| !self.model_versions.contains(*version)) {
            self.model_versions.insert(version.clone());
        }
        let so_far = self.silence.as_ref().map_or(0, |(samples, _)| *samples);
        self.silence = sample.findings.first().filter(|_| replies == 0).map(|why| (so_far + 1, why.clone()));
    }
}

fn opening_head(project: &Project, plan: &Plan) -> Head {
    let Sampler { suite, target, replies, .. } = &plan.sampler;
    let mut warnings: Vec<String> = plan.warnings.iter().map(Problem::headline).collect();
    if project.config.privacy.redacts() {
        warnings.mask();
    }
    Head {
        version: "1".to_owned(),
        promptmgr: Some(Producer::this()),
        suite_id: suite.config.id.clone(),
        provider: target.provider.clone(),
        model: target.identity.model.clone(),
        started_at: report::timestamp(),
        ended_at: String::new(),
        partial: true,
        replayed: matches!(replies, Replies::Replay(_)),
        filtered: plan.is_filtered,
        summary: report::Summary::default(),
        warnings,
        prompt: PromptRecord {
            prompt_id: suite.prompt.id.clone(),
            version: suite.prompt.version.clone(),
            path: Some(project.relative(&suite.prompt.path)),
            text: Some(suite.prompt.text.clone()),
        },
        settings: Some(Settings {
            api: target.identity.api,
            params: target.params.as_ref().clone(),
            tool_mode: target.identity.tool_mode,
            tool_choice: target.settings.tool_choice,
            parallel_tool_calls: target.settings.parallel_tool_calls,
            structured_output: suite.config.structured_output,
        }),
        model_versions: Vec::new(),
        git_commit: project.head_commit(),
        dataset_path: Some(project.relative(&suite.dataset.path)),
    }
}
