//! The runs behind one suite's gate, from which the procedure gets its samples.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::procedure::{SampleRequest, SampleSource};
use crate::dataset::CaseKey;
use crate::error::{Error, ErrorKind, Result};
use crate::lock::lock;
use crate::project::Project;
use crate::report::{Observation, Outcome, Preference, Ruling, Side};
use crate::run::{AnswerComparison, Control, Finished, Job, Plan, RunEvent, SuiteRun, schedule};

/// What each of a gate's runs is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Candidate,
    Baseline,
    /// The candidate, on the cases that only the base has.
    CandidateOnRemoved,
    /// The baseline, on today's form of the cases whose input was edited, and on those from another suite.
    BaselineOnNewInputs,
    /// The baseline, on the cases whose first sample is stale or ended in an error.
    BaselineAgain,
}

impl Lane {
    fn of(request: &SampleRequest) -> Self {
        match request.side {
            Side::Baseline if request.has_new_input => Self::BaselineOnNewInputs,
            Side::Baseline if request.is_second_look => Self::BaselineAgain,
            Side::Baseline => Self::Baseline,
            Side::Candidate if request.is_removed => Self::CandidateOnRemoved,
            Side::Candidate => Self::Candidate,
        }
    }
}

pub(super) struct GateRuns<'a> {
    project: &'a Project,
    control: &'a Control,
    suite_id: &'a str,
    /// In the order in which they were started.
    runs: Vec<LaneRun>,
    /// The first sample that a replay wanted, and that its recordings lack.
    replay_gap: OnceLock<Error>,
}

struct LaneRun {
    lane: Lane,
    run: SuiteRun,
    /// How many samples each case had before the procedure asked for any.
    first_pass_samples: u32,
    later_samples: HashMap<CaseKey, u32>,
    /// Why nothing more can be had from it.
    fault: OnceLock<Error>,
}

/// For one lane: each case that samples are wanted of, with the positions of those requests.
type WantedSamples = HashMap<CaseKey, Vec<usize>>;

type Jobs<'a> = Box<dyn Iterator<Item = BoxFuture<'a, Result<()>>> + Send + 'a>;

/// What is left of a gate's runs once they have ended.
#[derive(Default)]
pub(super) struct FinishedRuns {
    pub(super) runs: Vec<(Lane, Finished)>,
    /// Why the gate was not finished.
    pub(super) stopped: Option<Error>,
}

impl<'a> GateRuns<'a> {
    pub(super) fn new(project: &'a Project, control: &'a Control, suite_id: &'a str) -> Self {
        Self { project, control, suite_id, runs: Vec::new(), replay_gap: OnceLock::new() }
    }

    /// The procedure's samples get the numbers after `first_pass_samples`, whether or not this run draws those.
    pub(super) fn start(&mut self, lane: Lane, plan: Plan, first_pass_samples: u32) -> Result<&mut SuiteRun> {
        let run = SuiteRun::start(self.project, plan, self.control)?;
        let started = LaneRun { lane, run, first_pass_samples, later_samples: HashMap::new(), fault: OnceLock::new() };
        Ok(&mut self.runs.push_mut(started).run)
    }

    fn in_lane(&self, lane: Lane) -> Option<&LaneRun> {
        self.runs.iter().find(|run| run.lane == lane)
    }

    pub(super) fn run_in(&self, lane: Lane) -> Option<&SuiteRun> {
        self.in_lane(lane).map(|lane_run| &lane_run.run)
    }

    pub(super) fn run_in_mut(&mut self, lane: Lane) -> Option<&mut SuiteRun> {
        self.runs.iter_mut().find(|lane_run| lane_run.lane == lane).map(|lane_run| &mut lane_run.run)
    }

    /// Why a lane stopped giving samples to the procedure, if it did.
    pub(super) fn fault_of(&self, lane: Lane) -> Option<&Error> {
        self.in_lane(lane)?.fault.get()
    }

    pub(super) fn faults(&self) -> impl Iterator<Item = &Error> {
        self.runs.iter().filter_map(|run| run.fault.get())
    }

    /// For a lane that has had answers before: a request that is turned down fails its case, and does not stop the run.
    pub(super) fn trust_requests_of(&mut self, lane: Lane) {
        if let Some(run) = self.run_in_mut(lane) {
            run.trust_requests();
        }
    }

    /// What the first sample of the baseline that ended in an error said, if one was drawn in this gate.
    pub(super) fn first_error_of_the_baseline(&self) -> Option<String> {
        let of_baseline = self.runs.iter().filter(|run| run.run.plan.sampler.side == Side::Baseline);
        of_baseline.filter_map(|run| run.run.first_error()).next()
    }

    pub(super) fn replay_gap(&self) -> Option<&Error> {
        self.replay_gap.get()
    }

    /// Ends every run, so that all that was paid for is saved. `stopped` is why the gate ended early, if it did.
    pub(super) async fn finish(self, stopped: Option<Error>) -> FinishedRuns {
        let mut finished = FinishedRuns { runs: Vec::new(), stopped };
        for LaneRun { lane, run, .. } in self.runs {
            // Only the candidate's run writes a report, and it adds to the error where that is.
            let cause = finished.stopped.clone().filter(|_| lane == Lane::Candidate);
            match run.finish(cause).await {
                Ok(ended) => {
                    finished.stopped = ended.stopped.clone().or(finished.stopped);
                    finished.runs.push((lane, ended));
                }
                Err(error) => finished.stopped = Some(error),
            }
        }
        finished
    }

    /// What goes wrong with a sample makes it no evidence, unless it shows that the candidate itself cannot run.
    async fn draw_one(&self, lane_run: &LaneRun, job: Job) -> Result<Observation> {
        if lane_run.fault.get().is_some() {
            return Ok(Outcome::NoEvidence.into());
        }
        lane_run.draw(job).await.or_else(|error| self.excuse(lane_run, error).map(|()| Outcome::NoEvidence.into()))
    }

    /// The same for a judge's comparison.
    async fn compare_one(&self, lane_run: &LaneRun, comparison: &AnswerComparison<'_>, job: Job) -> Result<Ruling> {
        let lost = |error: &Error| Ruling { preference: Preference::Lost, reason: error.first_problem().message };
        if let Some(fault) = lane_run.fault.get() {
            return Ok(lost(fault));
        }
        let compared = lane_run.run.compare(comparison, &job.case).await;
        compared.or_else(|error| self.excuse(lane_run, error.clone()).map(|()| lost(&error)))
    }

    /// Notes an error that only leaves the gate with less evidence, and gives any other back.
    fn excuse(&self, lane_run: &LaneRun, error: Error) -> Result<()> {
        // Only the first error of each kind is kept, since the later ones repeat it.
        let sampler = &lane_run.run.plan.sampler;
        if sampler.model().is_replayed() {
            // Earlier releases did not ask again after an error, and their recordings are whole without it.
            if lane_run.lane != Lane::BaselineAgain {
                self.replay_gap.get_or_init(|| error);
            }
        } else if sampler.side == Side::Baseline || error.kind() == ErrorKind::Inconclusive {
            lane_run.fault.get_or_init(|| error);
        } else {
            return Err(error);
        }
        Ok(())
    }

    /// The jobs that draw one lane's samples, each into its request's position among the `observations`.
    fn jobs<'b>(
        &'b self,
        lane_run: &'b LaneRun,
        wanted: &'b WantedSamples,
        observations: &'b Mutex<Vec<Observation>>,
    ) -> Result<Jobs<'b>> {
        let numbers_of = move |key: CaseKey| lane_run.next_numbers(key, wanted.get(&key).map_or(0, Vec::len));
        let draw = move |job: Result<Job>| async move {
            let job = job?;
            let key = job.case.key();
            let position = wanted[&key][(job.number - numbers_of(key).start) as usize];
            let observation = self.draw_one(lane_run, job).await?;
            lock(observations)[position] = observation;
            Ok(())
        };
        Ok(Box::new(lane_run.run.jobs(numbers_of)?.map(move |job| draw(job).boxed())))
    }
}

impl LaneRun {
    fn next_numbers(&self, key: CaseKey, count: usize) -> Range<u32> {
        let next = self.first_pass_samples + self.later_samples.get(&key).copied().unwrap_or(0);
        next..next + count as u32
    }

    async fn draw(&self, job: Job) -> Result<Observation> {
        let observation = self.run.draw(job).await?;
        if self.lane == Lane::Baseline && observation.outcome == Outcome::Error {
            // A model that turns down the baseline's very first request says nothing about the prompt.
            self.run.check_answered()?;
        }
        Ok(observation)
    }
}

impl SampleSource for GateRuns<'_> {
    /// A provider that is down can still be asked: its silence leaves cases undecided.
    fn can_ask_baseline(&self) -> bool {
        let Some(baseline) = self.in_lane(Lane::Baseline) else { return false };
        baseline.fault.get().is_none_or(|fault| fault.kind() == ErrorKind::Inconclusive)
    }

    async fn draw(&mut self, purpose: &str, requests: &[SampleRequest]) -> Result<Vec<Observation>> {
        let mut wanted: HashMap<Lane, WantedSamples> = HashMap::new();
        for (position, request) in requests.iter().enumerate() {
            wanted.entry(Lane::of(request)).or_default().entry(request.key).or_default().push(position);
        }
        let observations = Mutex::new(vec![Observation::from(Outcome::NoEvidence); requests.len()]);
        let mut jobs = Vec::new();
        let mut limits = Vec::new();
        for lane in
            [Lane::Candidate, Lane::Baseline, Lane::CandidateOnRemoved, Lane::BaselineOnNewInputs, Lane::BaselineAgain]
        {
            if let (Some(lane_run), Some(wanted)) = (self.in_lane(lane), wanted.get(&lane)) {
                jobs.push(self.jobs(lane_run, wanted, &observations)?);
                limits.push(&lane_run.run.plan.sampler.limits);
            }
        }
        let samples_at_once = || limits.iter().map(|limits| limits.samples_at_once()).min().unwrap_or(1);

        let name = format!("{}, {purpose}", self.suite_id);
        (self.control.emit)(RunEvent::StageStarted { name: &name, samples: requests.len() });
        let scheduled = schedule(taking_turns(jobs), samples_at_once, self.control).await;
        (self.control.emit)(RunEvent::StageEnded);
        scheduled?;

        for lane_run in &mut self.runs {
            for (key, positions) in wanted.remove(&lane_run.lane).unwrap_or_default() {
                *lane_run.later_samples.entry(key).or_default() += positions.len() as u32;
            }
        }
        Ok(std::mem::take(&mut *lock(&observations)))
    }

    fn has_first_answers_of_the_candidate(&self) -> bool {
        self.in_lane(Lane::Candidate).is_some_and(|candidate| candidate.run.has_first_pass())
    }

    async fn compare(&mut self, score: &str, requests: &[SampleRequest]) -> Result<Vec<Ruling>> {
        let rulings = Mutex::new(vec![Ruling::from(Preference::Lost); requests.len()]);
        let old = self.in_lane(Lane::Baseline).map(|baseline| baseline.run.latest_answers());
        for lane in [Lane::Candidate, Lane::CandidateOnRemoved] {
            let of_lane = requests.iter().enumerate().filter(|(_, request)| Lane::of(request) == lane);
            let positions: HashMap<CaseKey, usize> =
                of_lane.map(|(position, request)| (request.key, position)).collect();
            let (Some(old), Some(lane_run)) = (&old, self.in_lane(lane).filter(|_| !positions.is_empty())) else {
                continue;
            };
            let comparison = AnswerComparison { score, old, new: &lane_run.run.latest_answers() };
            let (this, comparison, positions, rulings) = (&*self, &comparison, &positions, &rulings);
            let compare = move |job: Result<Job>| async move {
                let job = job?;
                let position = positions[&job.case.key()];
                let ruling = this.compare_one(lane_run, comparison, job).await?;
                lock(rulings)[position] = ruling;
                Ok(())
            };
            let jobs = lane_run.run.jobs(move |key| 0..u32::from(positions.contains_key(&key)))?;
            let jobs: Jobs = Box::new(jobs.map(move |job| compare(job).boxed()));
            (self.control.emit)(RunEvent::SearchStarted { name: &format!("{}, judging `{score}`", self.suite_id) });
            let scheduled =
                schedule(jobs, || lane_run.run.plan.sampler.limits.comparisons_at_once(), self.control).await;
            (self.control.emit)(RunEvent::StageEnded);
            scheduled?;
        }
        Ok(std::mem::take(&mut *lock(&rulings)))
    }
}

impl FinishedRuns {
    pub(super) fn in_lane(&self, wanted: Lane) -> Option<&Finished> {
        self.runs.iter().find(|(lane, _)| *lane == wanted).map(|(_, finished)| finished)
    }
}

/// The lanes take turns, so that a provider's bad minute falls on both sides.
fn taking_turns(mut lanes: Vec<Jobs>) -> Jobs {
    let one_of_each = move || lanes.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>();
    Box::new(std::iter::repeat_with(one_of_each).take_while(|round| !round.is_empty()).flatten())
}
