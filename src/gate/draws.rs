//! The runs behind one suite's gate, from which the procedure gets its samples.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::procedure::Draws;
use crate::dataset::CaseKey;
use crate::error::{Error, ErrorKind, Result};
use crate::lock::lock;
use crate::model::store::Replies;
use crate::report::Side;
use crate::report::{Outcome, Row};
use crate::run::{Control, Job, Run, RunEvent, schedule};

/// A run, and the number that each case's next sample gets.
pub(super) struct Source {
    pub(super) run: Run,
    first_number: u32,
    drawn: HashMap<CaseKey, u32>,
    /// Why nothing more can be had from it.
    pub(super) fault: OnceLock<Error>,
}

impl Source {
    pub(super) fn new(run: Run, first_number: u32) -> Self {
        Self { run, first_number, drawn: HashMap::new(), fault: OnceLock::new() }
    }

    fn next_number(&self, key: CaseKey) -> u32 {
        self.first_number + self.drawn.get(&key).copied().unwrap_or(0)
    }
}

pub(super) struct Sources<'a> {
    pub(super) candidate: Source,
    pub(super) baseline: Option<Source>,
    /// The candidate, on the cases that only the base has.
    pub(super) removed: Option<Source>,
    /// The first sample that a replay wanted, and that its recordings lack.
    pub(super) gap: OnceLock<Error>,
    /// For each row, its case and whether that is a removed one.
    cases: Vec<(CaseKey, bool)>,
    control: &'a Control,
}

impl<'a> Sources<'a> {
    pub(super) fn new(candidate: Source, control: &'a Control) -> Self {
        Self { candidate, baseline: None, removed: None, gap: OnceLock::new(), cases: Vec::new(), control }
    }

    pub(super) fn serve(&mut self, rows: &[Row]) {
        self.cases = rows.iter().map(|row| (row.key, row.is_removed)).collect();
    }

    pub(super) fn all(&self) -> [Option<&Source>; 3] {
        [Some(&self.candidate), self.baseline.as_ref(), self.removed.as_ref()]
    }

    /// Draws a sample. What goes wrong with it is no evidence, unless the candidate itself cannot run.
    async fn sample(&self, source: &Source, job: Job) -> Result<Outcome> {
        if source.fault.get().is_some() {
            return Ok(Outcome::NoEvidence);
        }
        let run = &source.run;
        let is_baseline = run.sampler.side == Side::Baseline;
        // A model that turns down the baseline's very first request says nothing about the prompt.
        let checked = |outcome| if is_baseline && outcome == Outcome::Error { run.check_answered() } else { Ok(()) };
        let error = match run.draw(job, self.control).await.and_then(|outcome| checked(outcome).map(|()| outcome)) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        match run.sampler.replies {
            Replies::Replay(_) => drop(self.gap.set(error)),
            _ if is_baseline || error.kind() == ErrorKind::Inconclusive => drop(source.fault.set(error)),
            _ => return Err(error),
        }
        Ok(Outcome::NoEvidence)
    }
}

type Jobs<'a> = Box<dyn Iterator<Item = BoxFuture<'a, Result<()>>> + Send + 'a>;

/// The sides take turns, so that a provider's bad minute falls on both.
fn in_turn(mut streams: Vec<Jobs>) -> Jobs {
    let rounds = std::iter::repeat_with(move || streams.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>());
    Box::new(rounds.take_while(|round| !round.is_empty()).flatten())
}

impl Draws for Sources<'_> {
    /// A provider that is down can still be asked: its silence leaves cases undecided.
    fn can_ask_baseline(&self) -> bool {
        let is_for_good = |fault: &Error| fault.kind() != ErrorKind::Inconclusive;
        self.baseline.as_ref().is_some_and(|source| !source.fault.get().is_some_and(is_for_good))
    }

    async fn draw(&mut self, purpose: &str, asks: &[(usize, Side)]) -> Result<Vec<Outcome>> {
        // For each source, and each of its cases: the positions that its samples answer.
        let mut wanted: [HashMap<CaseKey, Vec<usize>>; 3] = Default::default();
        for (position, (row, side)) in asks.iter().enumerate() {
            let (key, is_removed) = self.cases[*row];
            let source = if *side == Side::Baseline { 1 } else { 2 * usize::from(is_removed) };
            wanted[source].entry(key).or_default().push(position);
        }
        let (this, outcomes) = (&*self, &Mutex::new(vec![Outcome::NoEvidence; asks.len()]));
        let (mut streams, mut samplers) = (Vec::new(), Vec::new());
        for (source, wanted) in self.all().into_iter().zip(&wanted).filter(|(_, wanted)| !wanted.is_empty()) {
            let Some(source) = source else { continue };
            let numbers = move |key| {
                wanted.get(&key).map_or(0..0, |all| source.next_number(key)..source.next_number(key) + all.len() as u32)
            };
            samplers.push(&source.run.sampler);
            let draw = move |job: Result<Job>| async move {
                let job = job?;
                let key = job.case.key();
                let position = wanted[&key][(job.number - source.next_number(key)) as usize];
                let outcome = this.sample(source, job).await?;
                lock(outcomes)[position] = outcome;
                Ok(())
            };
            streams.push(Box::new(source.run.jobs(numbers)?.map(move |job| draw(job).boxed())) as Jobs);
        }
        let jobs = in_turn(streams);
        let name = format!("{}, {purpose}", self.candidate.run.sampler.suite.config.id);
        (self.control.emit)(RunEvent::StageStarted { name: &name, samples: asks.len() });
        let result =
            schedule(jobs, || samplers.iter().map(|sampler| sampler.limit()).min().unwrap_or(1), self.control).await;
        (self.control.emit)(RunEvent::StageEnded);
        let outcomes = std::mem::take(&mut *lock(outcomes));
        for (source, wanted) in
            [Some(&mut self.candidate), self.baseline.as_mut(), self.removed.as_mut()].into_iter().zip(wanted)
        {
            let Some(source) = source else { continue };
            for (key, positions) in wanted {
                *source.drawn.entry(key).or_default() += positions.len() as u32;
            }
        }
        result.map(|()| outcomes)
    }
}
