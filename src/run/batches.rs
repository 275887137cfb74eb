//! `--batch`: what it cannot serve, and a pass whose samples wait for their replies together.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::executor::Executor;
use super::{Job, Plan, RunEvent, schedule};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::model::batch::{AwaitedBatch, Ledger, RoundError, Rounds, WaitingRoom};
use crate::model::{ModelError, Price};
use crate::project::Project;
use crate::{files, json};

const FOLDER: &str = "batches";

/// No provider keeps the results of a batch for longer.
const LIFE_OF_A_LEDGER: Duration = Duration::from_secs(45 * 24 * 3600);

/// Each holds its conversation in memory while it waits.
const MAX_WAITING_SAMPLES: usize = 10_000;

/// How many samples may run their tools and checks at once, without `--concurrency`.
const PLACES_TO_WORK: usize = 16;

impl Plan {
    /// Refuses `--batch` where it could not work, or would spoil what the suite measures.
    pub(super) async fn check_batches(&self, project: &Project, may_ask: bool) -> Result<(), Problem> {
        let suite = &self.suite.config;
        let refuse = |cause: &str| {
            Err(Problem::new(format!("`--batch` cannot run `{}`: {cause}", suite.id))
                .hint("drop `--batch`, or choose another suite with `--suite`"))
        };
        if suite.app.is_some() {
            return refuse("an app would not wait hours for a reply");
        }
        if self.suite.needs.reads_latency {
            return refuse("a check or score reads `latencyMs`, which a batch does not show");
        }
        if self.holds_a_worker_for_each_sample() {
            return refuse("with `isolation: \"case\"`, every waiting sample would hold a process");
        }
        for model in self.sampler.subject.harness.models() {
            // A missing key has been reported, unless this is a dry run.
            let Ok(endpoint) = project.endpoint(&model.target) else { continue };
            if let Err(obstacle) = endpoint.check_batches(may_ask).await {
                return refuse(&format!("the provider `{}` takes no batches: {obstacle}", model.target.provider));
            }
        }
        Ok(())
    }

    fn holds_a_worker_for_each_sample(&self) -> bool {
        let sampler = &self.sampler;
        let harnesses = std::iter::once(&sampler.subject.harness).chain(sampler.grading.score_functions.as_deref());
        harnesses.filter_map(|harness| harness.tools.as_ref()).any(|tools| tools.holds_a_worker_for_each_case())
    }

    /// The share of its usual price that a sample is sure to cost at most.
    fn share_of_the_price(&self) -> f64 {
        let own_provider = &self.target().provider;
        let judge = self.sampler.grading.of_scores.judge.as_ref();
        let is_all_batched = self.batches && judge.is_none_or(|judge| judge.target.provider == *own_provider);
        if is_all_batched { Price::SHARE_IN_A_BATCH } else { 1.0 }
    }
}

/// The batches of one run.
pub(super) struct BatchedRun {
    ledger: PathBuf,
}

impl BatchedRun {
    /// There is none where the plan neither starts batches nor has any to collect.
    pub(super) fn of(plan: &Plan, project: &Project) -> Result<Option<Self>, Problem> {
        let name = json::digest(&serde_json::json!([plan.attempt, plan.suite_id(), plan.lane]).to_string());
        let ledger = project.state_folder(FOLDER).join(format!("{name:016x}.jsonl"));
        // A gate's base may be what the candidate, which was checked, is not. It is then asked directly.
        let holds_processes = plan.suite.config.app.is_some() || plan.holds_a_worker_for_each_sample();
        if holds_processes || !(plan.batches || (plan.resumes && ledger.exists())) {
            return Ok(None);
        }
        files::remove_older_than(&project.create_state_folder(FOLDER)?, LIFE_OF_A_LEDGER);
        files::check_writable(&ledger)?;
        Ok(Some(Self { ledger }))
    }

    /// Draws all these jobs, with one batch for each round of their requests.
    ///
    /// Samples are asked directly, one at a time, until one is answered. A batch would tell of a wrong parameter only
    /// at its end, and a budget has to know what a sample costs.
    pub(super) async fn draw<Drawn: Future<Output = Result<()>>>(
        &self,
        plan: &Plan,
        executor: &Executor,
        jobs: impl Iterator<Item = Result<Job>>,
        draw: impl Fn(Job) -> Drawn,
    ) -> Result<()> {
        let limits = &plan.sampler.limits;
        let room =
            WaitingRoom::new(Ledger::open(self.ledger.clone())?, limits.pace.fixed_limit().unwrap_or(PLACES_TO_WORK));
        // A judge's call counts too, since the answers may all come from the cache or from an earlier try.
        let has_led_the_way = || executor.totals().summary.paid().calls() > 0;
        let share = plan.share_of_the_price();
        let samples_at_once =
            || if has_led_the_way() { limits.budget.room_at(share).min(MAX_WAITING_SAMPLES) } else { 1 };
        let draw = &draw;
        let seated = jobs.map(|job| {
            let seat_of =
                |job: &Job| room.seat(format!("{} {}", job.number, job.case.id), plan.batches && has_led_the_way());
            let seated = job.map(|job| (seat_of(&job), job));
            async move {
                let (seat, job) = seated?;
                seat.get_to_work().await;
                draw(Job { seat: Some(seat), ..job }).await
            }
        });

        let has_awaited_a_batch = AtomicBool::new(false);
        let announce = |batch: AwaitedBatch| {
            has_awaited_a_batch.store(true, Ordering::Relaxed);
            (executor.control.emit)(RunEvent::BatchAwaited(batch));
        };
        // Whichever of the two ends first stops the other.
        let stop = CancellationToken::new();
        let drawing = async {
            let _stops_the_rounds = stop.drop_guard_ref();
            stop.run_until_cancelled(schedule(seated, samples_at_once, &executor.control)).await
        };
        let serving = async {
            let _stops_the_samples = stop.drop_guard_ref();
            Rounds::new(&room, &announce).serve(&stop).await
        };
        let (drawn, served) = tokio::join!(drawing, serving);
        let was_cut_short = served.is_err() || executor.control.cancel.is_cancelled();
        let result = served.map_err(|error| worded(error, plan)).and(drawn.unwrap_or(Ok(())));
        if was_cut_short && has_awaited_a_batch.into_inner() {
            let hint = "a batch that has started goes on at the provider, and `--batch --resume` collects it";
            return result.map_err(|error| error.with_hint(hint));
        }
        result
    }
}

fn worded(error: RoundError, plan: &Plan) -> Error {
    match error {
        RoundError::Ledger(problem) => problem.into(),
        RoundError::Provider(error) => {
            let problem =
                Problem::new(format!("a batch of `{}` could not be sent or fetched: {error}", plan.suite_id()));
            let is_outage = matches!(error, ModelError::Unavailable { .. });
            Error::new(if is_outage { ErrorKind::Inconclusive } else { ErrorKind::CouldNotRun }, problem)
        }
    }
}
