//! Asks how one case fares under several variants of its suite, with as few samples as will do.
//!
//! A variant is a sorted list of positions, which mean whatever the experiment varies.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use futures_util::future::{join, join_all};

use crate::dataset::Case;
use crate::error::{Problem, Result};
use crate::run::{Experiment, Sampler};
use crate::stats::{BEST_PAIR, Rate, evidence_of_a_fall};

/// A difference is shown at this e-value, which chance reaches at most once in as many tries.
const SHOWN: f64 = 100.0;
/// A difference is refuted below this e-value.
const HOPELESS: f64 = 0.05;
/// A difference is left open after this many pairs.
const MAX_PAIRS: u32 = 30;
/// A trial in which neither outcome gets ahead goes to the majority after this many samples.
const MAX_SAMPLES: u32 = 15;
/// No more variants are tried once this many have given no evidence. Each may have started a program.
const MAX_SKIPPED: usize = 200;

pub(super) trait Trials {
    /// Why a variant is no evidence, as where it has a name's use without its import.
    async fn obstacle(&self, _variant: &[usize]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether these two, which follow each other in a variant, are lines of one block of code.
    fn are_adjacent(&self, _first: usize, _second: usize) -> bool {
        false
    }

    /// Whether each of a variant's samples with these numbers passes.
    async fn draw(&self, variant: &[usize], numbers: Range<u32>) -> Result<Vec<bool>>;
}

/// Real samples of a case.
pub(super) struct OnCase<'a> {
    pub(super) experiment: &'a Experiment,
    pub(super) case: &'a Case,
    pub(super) sampler_of: &'a dyn Fn(&[usize]) -> Result<Sampler, Problem>,
}

impl Trials for OnCase<'_> {
    /// A part of a template's change may open a block that it does not close.
    async fn obstacle(&self, variant: &[usize]) -> Result<Option<String>> {
        let fault = match (self.sampler_of)(variant) {
            Ok(sampler) => sampler.fault_in_prompt_for(self.case),
            Err(problem) => Some(problem),
        };
        Ok(fault.map(|problem| problem.message))
    }

    async fn draw(&self, variant: &[usize], numbers: Range<u32>) -> Result<Vec<bool>> {
        let sampler = (self.sampler_of)(variant)?;
        let observations = join_all(numbers.map(|number| self.experiment.draw(&sampler, self.case, number))).await;
        observations.into_iter().map(|observation| Ok(observation?.passed() == Some(true))).collect()
    }
}

/// By how many samples passes, or failures, have to lead before a trial is settled.
#[derive(Clone, Copy)]
pub(super) struct Leads {
    pub(super) pass: u32,
    pub(super) fail: u32,
}

/// What came of trying to prove a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProofResult {
    Shown,
    Refuted,
    Open,
}

/// Whether one variant passes less often than another.
#[derive(Clone, Copy)]
pub(super) struct Proof {
    pub(super) result: ProofResult,
    pub(super) better: Rate,
    pub(super) worse: Rate,
}

pub(super) struct Inquiry<T> {
    trials: T,
    samples: HashMap<Vec<usize>, VariantSamples>,
    /// The variants that are no evidence.
    skipped: HashSet<Vec<usize>>,
}

#[derive(Default)]
struct VariantSamples {
    drawn: u32,
    searching: Rate,
    /// Kept apart, since the samples that led to a guess cannot also prove it.
    proving: Vec<bool>,
}

impl<T: Trials> Inquiry<T> {
    pub(super) fn new(trials: T) -> Self {
        Self { trials, samples: HashMap::new(), skipped: HashSet::new() }
    }

    fn samples(&mut self, variant: &[usize]) -> &mut VariantSamples {
        self.samples.entry(variant.to_vec()).or_default()
    }

    fn next_numbers(&mut self, variant: &[usize], count: u32) -> Range<u32> {
        let samples = self.samples(variant);
        samples.drawn += count;
        samples.drawn - count..samples.drawn
    }

    /// The samples behind [`Self::passes`].
    pub(super) fn rate(&mut self, variant: &[usize]) -> Rate {
        self.samples(variant).searching
    }

    pub(super) async fn obstacle(&self, variant: &[usize]) -> Result<Option<String>> {
        self.trials.obstacle(variant).await
    }

    pub(super) fn are_adjacent(&self, first: usize, second: usize) -> bool {
        self.trials.are_adjacent(first, second)
    }

    pub(super) fn has_skipped_too_many(&self) -> bool {
        self.skipped.len() >= MAX_SKIPPED
    }

    /// Whether a variant can serve as evidence.
    pub(super) async fn runs(&mut self, variant: &[usize]) -> Result<bool> {
        if self.samples.contains_key(variant) {
            return Ok(true);
        }
        if self.skipped.contains(variant) || self.has_skipped_too_many() {
            return Ok(false);
        }
        let runs = self.obstacle(variant).await?.is_none();
        if !runs {
            self.skipped.insert(variant.to_vec());
        }
        Ok(runs)
    }

    pub(super) async fn passes_if_it_runs(&mut self, variant: &[usize], leads: Leads) -> Result<Option<bool>> {
        if self.runs(variant).await? { self.passes(variant, leads).await.map(Some) } else { Ok(None) }
    }

    /// A quick guess, good enough to steer a search.
    pub(super) async fn passes(&mut self, variant: &[usize], leads: Leads) -> Result<bool> {
        loop {
            let rate = self.rate(variant);
            let to_pass = (rate.failed() + leads.pass).saturating_sub(rate.passed);
            let to_fail = (rate.passed + leads.fail).saturating_sub(rate.failed());
            let count = to_pass.min(to_fail).min(MAX_SAMPLES.saturating_sub(rate.of));
            if count == 0 {
                return Ok(to_pass < to_fail);
            }
            let numbers = self.next_numbers(variant, count);
            for passed in self.trials.draw(variant, numbers).await? {
                self.samples(variant).searching.count(passed);
            }
        }
    }

    /// Tests with the gate's e-value, on samples that no search has seen.
    pub(super) async fn prove(&mut self, better: &[usize], worse: &[usize]) -> Result<Proof> {
        let mut pairs = 0;
        loop {
            let mut rate = |variant| {
                let passed = self.samples(variant).proving.iter().take(pairs as usize).filter(|passed| **passed);
                Rate { passed: passed.count() as u32, of: pairs }
            };
            let (of_better, of_worse) = (rate(better), rate(worse));
            let evidence = evidence_of_a_fall(of_better, of_worse);
            let concluded = |result| Ok(Proof { result, better: of_better, worse: of_worse });
            if evidence >= SHOWN {
                return concluded(ProofResult::Shown);
            } else if evidence < HOPELESS {
                return concluded(ProofResult::Refuted);
            } else if pairs >= MAX_PAIRS {
                return concluded(ProofResult::Open);
            }
            let fewest_pairs_to_show_it = (SHOWN / evidence).log(BEST_PAIR).ceil() as u32;
            pairs = MAX_PAIRS.min(pairs + fewest_pairs_to_show_it.clamp(1, 4));
            let [first, second] = [better, worse].map(|variant| {
                let lacking = pairs.saturating_sub(self.samples(variant).proving.len() as u32);
                self.next_numbers(variant, lacking)
            });
            let drawn = join(self.trials.draw(better, first), self.trials.draw(worse, second)).await;
            self.samples(better).proving.extend(drawn.0?);
            self.samples(worse).proving.extend(drawn.1?);
        }
    }

    /// Starts afresh, after samples have led a search astray.
    pub(super) fn forget(&mut self) {
        self.samples
            .values_mut()
            .for_each(|samples| *samples = VariantSamples { drawn: samples.drawn, ..VariantSamples::default() });
    }
}

pub(super) fn union(one: &[usize], other: &[usize]) -> Vec<usize> {
    let mut all = [one, other].concat();
    all.sort_unstable();
    all.dedup();
    all
}

pub(super) fn except(all: &[usize], some: &[usize]) -> Vec<usize> {
    all.iter().copied().filter(|item| !some.contains(item)).collect()
}

/// A case that passes at a known rate under each variant. One whose rate is NaN does not start.
#[cfg(test)]
pub(super) struct Dice<F> {
    pub(super) rate: F,
    pub(super) random: std::cell::RefCell<fastrand::Rng>,
    pub(super) calls: std::cell::Cell<usize>,
}

#[cfg(test)]
impl<F: Fn(&[usize]) -> f64> Dice<F> {
    pub(super) fn new(seed: u64, rate: F) -> Self {
        Self { rate, random: fastrand::Rng::with_seed(seed).into(), calls: 0.into() }
    }
}

#[cfg(test)]
impl<F: Fn(&[usize]) -> f64> Trials for &Dice<F> {
    async fn obstacle(&self, variant: &[usize]) -> Result<Option<String>> {
        Ok((self.rate)(variant).is_nan().then(|| "it does not start".to_owned()))
    }

    async fn draw(&self, variant: &[usize], numbers: Range<u32>) -> Result<Vec<bool>> {
        self.calls.set(self.calls.get() + numbers.len());
        Ok(numbers.map(|_| self.random.borrow_mut().f64() < (self.rate)(variant)).collect())
    }
}
