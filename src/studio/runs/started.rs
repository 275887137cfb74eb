//! The run that the studio has started. There is one at a time, and it goes on whether or not a page is open.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::case::CaseDetail;
use super::progress::{FinishedCase, Progress, RunState, Started};
use super::reports::id_of;
use crate::dataset::CaseKey;
use crate::error::{Diagnostics, ErrorKind, Problem};
use crate::lock::lock;
use crate::project::Project;
use crate::render::units;
use crate::run::{self, Control, ReplySource, RunEvent, RunOptions, past_runs};
use crate::server::Refusal;
use crate::studio::news::News;
use crate::studio::{Result, Studio, aside};
use crate::text::{clip, timestamp};

const TELL_EVERY: Duration = Duration::from_millis(250);

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct RunOrder {
    suite: String,
    provider: Option<String>,
    model: Option<String>,
    prompt_version: Option<String>,
    #[serde(default)]
    replay: bool,
}

impl Studio {
    /// With the cases from position `from` on. Without that, with none.
    pub(in crate::studio) fn progress(&self, from: Option<usize>) -> Option<Progress> {
        let runs = lock(&self.runs);
        let Started { state, done, .. } = runs.latest.as_ref()?;
        let cases = from.and_then(|from| done.get(from..)).unwrap_or_default().to_vec();
        Some(Progress { state: state.clone(), cases })
    }

    /// A case that the run has finished, from its journal.
    pub(in crate::studio) fn finished_case(&self, key: CaseKey) -> Result<CaseDetail> {
        let project = self.project()?;
        let RunState { suite, started_at, .. } = self.progress(None).ok_or_else(|| Refusal::not_found("run"))?.state;
        Ok(CaseDetail::new(&project, past_runs::case_since(&project, &suite, &started_at, &String::from(key))?))
    }

    pub(in crate::studio) fn is_running(&self) -> bool {
        lock(&self.runs).latest.as_ref().is_some_and(|started| started.state.is_running)
    }

    pub(in crate::studio) fn stop_run(&self) {
        if let Some(started) = &lock(&self.runs).latest {
            started.stop.cancel();
        }
    }

    fn update_run(&self, update: impl FnOnce(&mut Started)) {
        if let Some(started) = &mut lock(&self.runs).latest {
            update(started);
            started.has_news = true;
        }
    }

    pub(in crate::studio) fn start_run(self: &Arc<Self>, order: RunOrder) -> Result<()> {
        let project = self.project()?;
        if self.is_running() {
            return Err(Refusal::because("a run is under way; wait for it, or stop it"));
        }
        let stop = CancellationToken::new();
        let state =
            RunState { started_at: timestamp(), suite: order.suite.clone(), is_running: true, ..RunState::default() };
        lock(&self.runs).latest = Some(Started { state, stop: stop.clone(), has_news: true, done: Vec::new() });
        let studio = Arc::clone(self);
        tokio::spawn(async move {
            let runner = Arc::clone(&studio);
            let ended = tokio::select! {
                ended = aside(async move || runner.run(&project, order, stop).await) => ended,
                never = studio.tell_of_progress() => never,
            };
            studio.update_run(|started| {
                started.state.is_running = false;
                started.state.error = ended.err().map(|refusal| refusal.message);
            });
            studio.tell(&News::Progress);
            studio.tell(&News::Runs);
        });
        Ok(())
    }

    async fn tell_of_progress<T>(&self) -> T {
        loop {
            if lock(&self.runs).latest.as_mut().is_some_and(|started| std::mem::take(&mut started.has_news)) {
                self.tell(&News::Progress);
            }
            tokio::time::sleep(TELL_EVERY).await;
        }
    }

    async fn run(self: Arc<Self>, project: &Project, order: RunOrder, cancel: CancellationToken) -> Result<()> {
        let RunOrder { suite, provider, model, prompt_version, replay } = order;
        let replies = if replay { ReplySource::Replay } else { ReplySource::Live };
        let paces = self.paces.clone();
        let options = RunOptions { provider, model, prompt_version, replies, paces, ..RunOptions::new() };
        let mut found = Diagnostics::default();
        let plans = run::plan(project, Some(&suite), &options, &mut found).await;
        let plan = found.finish(Some(plans))?.pop().ok_or_else(|| Problem::new("there are no cases to run"))?;
        let head = plan.head(project);
        self.update_run(|started| {
            started.state.label = Some(head.prompt.label());
            started.state.model = Some(units::model(&head));
        });
        let studio = Arc::clone(&self);
        let emit = move |event: RunEvent| match event {
            RunEvent::StageStarted { samples, .. } => studio.update_run(|started| started.state.total = samples),
            RunEvent::SampleFinished { case, sample } => studio.update_run(|started| {
                let reason = sample.findings.first().map(|finding| clip(&finding.sentence(), 160).into());
                started.done.push(FinishedCase {
                    key: CaseKey::of(case),
                    id: case.to_owned(),
                    outcome: sample.outcome,
                    reason,
                });
                started.state.finished += 1;
                started.state.cost_usd += [sample.cost_usd, sample.grading.cost_usd].into_iter().flatten().sum::<f64>();
            }),
            RunEvent::SearchStarted { .. } | RunEvent::BatchAwaited(_) | RunEvent::StageEnded => {}
        };
        let finished = plan.run(project, &Control { cancel, emit: Arc::new(emit) }).await?;
        self.update_run(|started| started.state.run = Some(id_of(&finished.report.path)));
        match finished.stopped {
            Some(error) if error.kind() == ErrorKind::Interrupted => Err(Refusal::because(
                "it was stopped; `promptmgr run --resume`, with the same suite, model and version, goes on from there",
            )),
            stopped => stopped.map_or(Ok(()), |error| Err(error.into())),
        }
    }
}
