//! Draws the samples of experiments, which ask for a few at a time and leave no report.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::Notify;

use super::sampler::Drawn;
use super::{Control, RunEvent, Sampler};
use crate::dataset::Case;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::lock::lock;
use crate::model::store::Replies;
use crate::report::{Outcome, Sample, Summary};

/// How often a sample is tried before an outage ends the experiment.
const TRIES: usize = 3;

pub(crate) struct Lab<'a> {
    control: &'a Control,
    began: Instant,
    state: Mutex<State>,
    has_room: Notify,
}

struct State {
    under_way: usize,
    summary: Summary,
    /// What no later sample would get past either.
    stopped: Option<Error>,
}

/// What an experiment took and left.
pub(crate) struct Leavings {
    pub(crate) summary: Summary,
    pub(crate) recording: Option<PathBuf>,
    pub(crate) warnings: Vec<Problem>,
}

impl<'a> Lab<'a> {
    pub(crate) fn open(name: &str, control: &'a Control) -> Self {
        (control.emit)(RunEvent::SearchStarted { name });
        let state = Mutex::new(State { under_way: 0, summary: Summary::of_nothing(), stopped: None });
        Self { control, began: Instant::now(), state, has_room: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Waits for its turn, and draws a sample that is evidence. After one error, every call gives that.
    pub(crate) async fn draw(&self, sampler: &Sampler, case: &Case, number: u32) -> Result<Sample> {
        loop {
            let has_room = self.has_room.notified();
            {
                let mut state = self.state();
                state.stopped.clone().map_or(Ok(()), Err)?;
                if state.under_way < sampler.limit() {
                    state.under_way += 1;
                    break;
                }
            }
            has_room.await;
        }
        let drawn = self.control.cancel.run_until_cancelled(self.insist(sampler, case, number)).await;
        let drawn = drawn.unwrap_or_else(|| Err(Error::interrupted()));
        let mut state = self.state();
        state.under_way -= 1;
        state.stopped = state.stopped.take().or(drawn.as_ref().err().cloned());
        self.has_room.notify_waiters();
        drawn
    }

    async fn insist(&self, sampler: &Sampler, case: &Case, number: u32) -> Result<Sample> {
        let (mut outage, mut earlier) = (String::new(), None);
        for _ in 0..TRIES {
            if let Some(why) = sampler.budget.refusal() {
                let hint = "raise it; with `--cache`, a second try does not pay for the same samples again";
                return Err(Error::new(ErrorKind::Inconclusive, Problem::new(why).hint(hint)));
            }
            let Drawn { graded, paid, fatal } = sampler.draw(case.clone(), number, earlier.take()).await?;
            let sample = graded.sample.clone();
            earlier = graded.is_answered.then_some(graded);
            if paid.calls() > 0 {
                sampler.budget.sample_paid();
            }
            self.state().summary.charge(sample.bill(), sample.grading, paid);
            fatal.map_or(Ok(()), Err)?;
            (self.control.emit)(RunEvent::SampleFinished { case: &case.id, sample: &sample });
            // Replayed samples never wait, and would keep a signal from being noticed.
            tokio::task::coop::consume_budget().await;
            match (sample.outcome, sample.findings.first()) {
                (Outcome::NoEvidence, Some(finding)) => outage.clone_from(&finding.message),
                _ => return Ok(sample),
            }
        }
        let hint = format!("check that `{}` is up, and run again", sampler.target.provider);
        Err(Error::new(ErrorKind::Inconclusive, Problem::new(outage).hint(hint)))
    }

    /// Ends the tools of the samplers that its variants were made from, and tidies their recording.
    pub(crate) async fn close(self, samplers: &[&Sampler]) -> Leavings {
        (self.control.emit)(RunEvent::StageEnded);
        let mut summary = self.state().summary.clone();
        summary.duration_ms = self.began.elapsed().as_millis() as u64;
        let mut left = Leavings { summary, recording: None, warnings: Vec::new() };
        for sampler in samplers {
            if let Some(tools) = &sampler.tools {
                tools.shut_down().await;
            }
            let Replies::Record(_, recorder) = &sampler.replies else { continue };
            match recorder.finish() {
                Ok(None) => {}
                Ok(Some(path)) => {
                    left.recording = Some(path.to_owned());
                    left.warnings.extend(recorder.personal_data());
                }
                Err(problem) => left.warnings.push(problem),
            }
        }
        left
    }
}
