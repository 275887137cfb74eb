//! Draws the samples of an experiment, which asks for a few at a time and leaves no report.

use std::sync::Mutex;

use tokio::sync::Notify;

use super::executor::Executor;
use super::{Control, Job, RunEvent, Sampler};
use crate::dataset::Case;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::lock::lock;
use crate::report::{Observation, Outcome, Sample, Spent};

/// How often a sample is tried before an outage ends the experiment.
const TRIES: usize = 3;

pub(crate) struct Experiment {
    executor: Executor,
    queue: Mutex<Queue>,
    sample_ended: Notify,
}

#[derive(Default)]
struct Queue {
    under_way: usize,
    /// An error that no later sample would get past either.
    stopped: Option<Error>,
}

impl Experiment {
    pub(crate) fn start(name: &str, control: &Control) -> Self {
        (control.emit)(RunEvent::SearchStarted { name });
        Self { executor: Executor::without_journal(control), queue: Mutex::default(), sample_ended: Notify::new() }
    }

    /// Waits for its turn, and draws a sample that is evidence. After one error, every call gives that.
    pub(crate) async fn draw(&self, sampler: &Sampler, case: &Case, number: u32) -> Result<Observation> {
        Ok(Observation::of(&self.draw_whole(sampler, case, number).await?))
    }

    /// The same, for a caller that has to know why a sample failed.
    pub(crate) async fn draw_whole(&self, sampler: &Sampler, case: &Case, number: u32) -> Result<Sample> {
        self.wait_for_room(sampler).await?;
        let drawing = self.draw_despite_outages(sampler, case, number);
        let drawn = self.executor.control.cancel.run_until_cancelled(drawing).await;
        let drawn = drawn.unwrap_or_else(|| Err(Error::interrupted()));
        let mut queue = lock(&self.queue);
        queue.under_way -= 1;
        if let (Err(error), None) = (&drawn, &queue.stopped) {
            queue.stopped = Some(error.clone());
        }
        self.sample_ended.notify_waiters();
        drawn
    }

    async fn wait_for_room(&self, sampler: &Sampler) -> Result<()> {
        loop {
            // Listening starts before the look at the queue, so that no sample can end unheard in between.
            let sample_ended = self.sample_ended.notified();
            {
                let mut queue = lock(&self.queue);
                if let Some(error) = &queue.stopped {
                    return Err(error.clone());
                }
                if queue.under_way < sampler.limits.samples_at_once() {
                    queue.under_way += 1;
                    return Ok(());
                }
            }
            sample_ended.await;
        }
    }

    async fn draw_despite_outages(&self, sampler: &Sampler, case: &Case, number: u32) -> Result<Sample> {
        let mut outage = String::new();
        let mut earlier_answer = None;
        for _ in 0..TRIES {
            let job = Job { earlier_answer: earlier_answer.take(), ..Job::new(case.clone(), number) };
            let graded = self.executor.draw(sampler, job).await.map_err(with_advice_on_the_budget)?;
            // Replayed samples never wait, and would keep a signal from being noticed.
            tokio::task::coop::consume_budget().await;
            let (Outcome::NoEvidence, Some(finding)) = (graded.sample.outcome, graded.sample.findings.first()) else {
                return Ok(graded.sample);
            };
            outage.clone_from(&finding.message);
            // Where only the judge was down, the answer need not be paid for again.
            if graded.is_answered {
                earlier_answer = Some(graded.into());
            }
        }
        let hint = format!("check that `{}` is up, and run again", sampler.model().target.provider);
        Err(Error::new(ErrorKind::Inconclusive, Problem::new(outage).hint(hint)))
    }

    /// Its samplers stay ready for another experiment, until they are [released](super::release).
    pub(crate) fn end(self) -> Spent {
        (self.executor.control.emit)(RunEvent::StageEnded);
        Spent::of(&self.executor.totals_so_far().summary)
    }
}

fn with_advice_on_the_budget(error: Error) -> Error {
    if error.is_spent_budget() {
        return error.with_hint("raise it; with `--cache`, a second try does not pay for the same samples again");
    }
    error
}
