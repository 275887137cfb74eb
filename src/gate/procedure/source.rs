//! How the procedure asks for samples.

use crate::dataset::CaseKey;
use crate::error::Result;
use crate::report::{Observation, PairedCase, Ruling, Side};

/// Where fresh samples come from: real runs, or in the simulation, dice.
pub(in crate::gate) trait SampleSource {
    /// This can turn false on the way, as when the baseline's model proves to be retired.
    fn can_ask_baseline(&self) -> bool;

    /// One new sample for each request, in the same order. `purpose` is what the progress bar says.
    async fn draw(&mut self, purpose: &str, requests: &[SampleRequest]) -> Result<Vec<Observation>>;

    /// Whether the candidate's first pass was drawn here, so that its answers can be compared.
    fn has_first_answers_of_the_candidate(&self) -> bool;

    /// For each request's case, which of the two sides' latest answers the judge prefers by this score's rubric.
    async fn compare(&mut self, score: &str, requests: &[SampleRequest]) -> Result<Vec<Ruling>>;
}

/// Asks for one sample of one case, from one side.
#[derive(Clone, Copy)]
pub(in crate::gate) struct SampleRequest {
    /// The case's position among the paired ones.
    pub(super) position: usize,
    pub(in crate::gate) key: CaseKey,
    /// Whether it is the case as the base has it. An edited case has the same key in both forms.
    pub(in crate::gate) is_removed: bool,
    /// Whether it is an input that the baseline's own dataset does not have.
    pub(in crate::gate) has_new_input: bool,
    pub(in crate::gate) is_second_look: bool,
    pub(in crate::gate) side: Side,
}

impl SampleRequest {
    pub(super) fn new(cases: &[PairedCase], position: usize, side: Side) -> Self {
        let PairedCase { key, is_removed, .. } = cases[position];
        Self { position, key, is_removed, has_new_input: cases[position].has_new_input(), is_second_look: false, side }
    }

    pub(super) fn for_each(cases: &[PairedCase], positions: &[usize], side: Side) -> Vec<Self> {
        positions.iter().map(|position| Self::new(cases, *position, side)).collect()
    }
}

/// Draws a sample from one side for each of the cases at these positions, and counts it in its case.
pub(super) async fn draw_side(
    cases: &mut [PairedCase],
    positions: &[usize],
    side: Side,
    purpose: &str,
    source: &mut impl SampleSource,
) -> Result<Vec<Observation>> {
    let requests = SampleRequest::for_each(cases, positions, side);
    draw_and_count(cases, &requests, purpose, source).await
}

/// One fresh sample from each side.
#[derive(Clone)]
pub(super) struct FreshPair {
    pub(super) baseline: Observation,
    pub(super) candidate: Observation,
}

impl FreshPair {
    /// Whether the baseline and the candidate passed, unless either half was lost to an outage.
    pub(super) fn passed(&self) -> Option<(bool, bool)> {
        self.baseline.passed().zip(self.candidate.passed())
    }
}

/// Draws a pair for each of the cases at these positions, and counts it in its case.
pub(super) async fn draw_pairs(
    cases: &mut [PairedCase],
    positions: &[usize],
    purpose: &str,
    source: &mut impl SampleSource,
) -> Result<Vec<FreshPair>> {
    let of_both_sides =
        |position: &usize| [Side::Baseline, Side::Candidate].map(|side| SampleRequest::new(cases, *position, side));
    let requests: Vec<_> = positions.iter().flat_map(of_both_sides).collect();
    let observations = draw_and_count(cases, &requests, purpose, source).await?;
    let (pairs, _) = observations.as_chunks();
    Ok(pairs.iter().cloned().map(|[baseline, candidate]| FreshPair { baseline, candidate }).collect())
}

pub(super) async fn draw_and_count(
    cases: &mut [PairedCase],
    requests: &[SampleRequest],
    purpose: &str,
    source: &mut impl SampleSource,
) -> Result<Vec<Observation>> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let observations = source.draw(purpose, requests).await?;
    for (request, observation) in requests.iter().zip(&observations) {
        let case = &mut cases[request.position];
        // A case that passes needs no answer from the base, so an outage there leaves nothing open.
        let is_spare = request.side == Side::Baseline && case.is_base_unasked() && !case.fails_now();
        if is_spare && observation.passed().is_none() {
            continue;
        }
        match (request.side, &mut case.baseline, &mut case.candidate) {
            (Side::Baseline, Some(before), _) if before.is_unasked => before.add(observation.clone()),
            (Side::Baseline, ..) => case.baseline_again.add(observation.outcome),
            (Side::Candidate, _, Some(now)) => now.add(observation.clone()),
            (Side::Candidate, _, None) => {}
        }
    }
    Ok(observations)
}
