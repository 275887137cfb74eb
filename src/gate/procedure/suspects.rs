//! Settles each case that passed on the baseline and does not now, and under `--gate net`, the other way round.

use std::iter::repeat_n;

use super::source::{FreshPair, draw_pairs, draw_side};
use super::{Edition, SampleSource, Terms};
use crate::error::Result;
use crate::report::{Outcome, PairedCase, Side, Standing};
use crate::review::Provenance;
use crate::stats::{BEST_PAIR, Rate, evidence_of_a_fall};

/// A suspect whose e-value falls below this is cleared.
const HOPELESS_EVIDENCE: f64 = 0.05;
/// So is one below this as soon as the candidate passes it. That takes two such pairs where the baseline passes too.
const WEAK_EVIDENCE: f64 = 0.4;
/// So is one that has not reached `PROMISING_EVIDENCE` after this many pairs.
const PAIRS_TO_SHOW_PROMISE: u32 = 15;
const PROMISING_EVIDENCE: f64 = 20.0;
/// Any suspect is cleared after this many pairs.
const MAX_PAIRS: u32 = 60;
/// The tries without a pass that make a case broken.
const TRIES_UNTIL_BROKEN: u32 = 40;
/// The draws that a suspect may lose to an outage before it is left undecided.
const MAX_LOST: u32 = 3;
/// The same for the pairs that are set aside because of errors.
const MAX_SET_ASIDE: u32 = 15;

/// One confirmed case is enough to block, so where many look bad, only this many leaders are pursued.
const MAX_LEADERS: usize = 5;
/// A suspect leads from this e-value on, or where it may be broken, after this many failed tries.
const LEADING_EVIDENCE: f64 = 10.0;
const LEADING_TRIES: u32 = 4;
/// Once something blocks, this many other suspects get a last look of this many samples each.
const LAST_LOOK_SUSPECTS: usize = 50;
const LAST_LOOK_SAMPLES: u32 = 3;

struct Suspect {
    /// Its position among the paired cases.
    position: usize,
    /// Whether it passed every sample of a stored baseline, so that `find_broken` looks at it if pairs clear it.
    may_be_broken: bool,
    must_hold: bool,
    is_cleared_by_a_pass: bool,
    /// Each side's half of its fresh pairs.
    baseline: Rate,
    candidate: Rate,
    lost: u32,
    set_aside: u32,
    /// Whether the provider has turned down one of the candidate's fresh samples.
    candidate_was_rejected: bool,
    /// Whether one of them has ended in any other error, such as a tool's.
    candidate_had_another_error: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Cleared,
    Settled(Standing),
}

/// How many cases may regress before that blocks.
#[derive(Clone, Copy)]
pub(super) struct Tolerance<'a> {
    pub(super) regressions: usize,
    /// No case with one of these tags may.
    pub(super) must_hold: &'a [String],
}

/// Whether a suspect may have got worse or better. The second is the first with the sides swapped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Fall,
    Gain,
}

impl Direction {
    /// The candidate's samples, with those that speak against the suspicion as its passes.
    fn candidate_rate(self, case: &PairedCase) -> Rate {
        let rate = case.candidate_rate();
        if self == Self::Fall { rate } else { Rate { passed: rate.failed(), ..rate } }
    }

    fn was_steady(self, case: &PairedCase) -> bool {
        let rate = case.baseline.as_ref().map(|before| before.tally.rate()).unwrap_or_default();
        if self == Self::Fall { rate.is_all() } else { rate.is_none() }
    }
}

/// Holds the suspects of the first pass, and the bar that each has to reach.
pub(super) struct Examiner {
    positions: Vec<usize>,
    provenance: Provenance,
    edition: Edition,
    /// Whether the baseline runs code from a copy, where it may fail only because that lacks a file.
    doubts_errors_of_the_baseline: bool,
    bar: f64,
}

impl Examiner {
    pub(super) fn new(cases: &[PairedCase], terms: &Terms, alpha: f64) -> Self {
        let positions: Vec<usize> = (0..cases.len()).filter(|position| cases[*position].is_suspect()).collect();
        // The suspects share half of the budget for false alarms.
        Self {
            bar: 2.0 * positions.len() as f64 / alpha,
            positions,
            provenance: terms.provenance,
            edition: terms.edition,
            doubts_errors_of_the_baseline: terms.runs_code && terms.provenance != Provenance::Stored,
        }
    }

    pub(super) fn suspects(&self) -> &[usize] {
        &self.positions
    }

    /// Gives the position and standing of each suspect that is not cleared, and whether they block.
    pub(super) async fn confirm_regressions(
        &self,
        cases: &mut [PairedCase],
        tolerance: Tolerance<'_>,
        source: &mut impl SampleSource,
    ) -> Result<(Vec<(usize, Standing)>, bool)> {
        let suspects = self.examine(cases, &self.positions, Direction::Fall, tolerance, source).await?;
        let settled = |suspect: &Suspect| match suspect.state {
            State::Settled(standing) => Some((suspect.position, standing)),
            State::Open | State::Cleared => None,
        };
        Ok((suspects.iter().filter_map(settled).collect(), are_enough(&suspects, tolerance.regressions)))
    }

    /// Holds the cases that look mended to the same bar, until there are as many as could have regressed.
    pub(super) async fn confirm_gains(
        &self,
        cases: &mut [PairedCase],
        source: &mut impl SampleSource,
    ) -> Result<Vec<(usize, Standing)>> {
        let Some(regressions) = self.positions.len().checked_sub(1) else { return Ok(Vec::new()) };
        // A case that was deleted is no gain to anyone.
        let looks_mended = |case: &PairedCase| case.first_pair() == Some((false, true)) && !case.is_removed;
        let is_doubted = |position: &usize| {
            self.doubts_errors_of_the_baseline && cases[*position].began_with_an_error_on_the_baseline()
        };
        let mended = (0..cases.len()).filter(|position| looks_mended(&cases[*position]));
        let (doubted, positions): (Vec<usize>, Vec<usize>) = mended.partition(is_doubted);
        let tolerance = Tolerance { regressions, must_hold: &[] };
        let suspects = self.examine(cases, &positions, Direction::Gain, tolerance, source).await?;
        let settled = |suspect: &Suspect| match suspect.state {
            _ if suspect.is_confirmed() => Some((suspect.position, Standing::Improved)),
            State::Settled(Standing::Undecided) => Some((suspect.position, Standing::Undecided)),
            _ => None,
        };
        let undecided = doubted.into_iter().map(|position| (position, Standing::Undecided));
        Ok(suspects.iter().filter_map(settled).chain(undecided).collect())
    }

    async fn examine(
        &self,
        cases: &mut [PairedCase],
        positions: &[usize],
        direction: Direction,
        tolerance: Tolerance<'_>,
        source: &mut impl SampleSource,
    ) -> Result<Vec<Suspect>> {
        let suspect = |position: &usize| Suspect {
            may_be_broken: self.provenance == Provenance::Stored && direction.was_steady(&cases[*position]),
            must_hold: cases[*position].has_any_of(tolerance.must_hold),
            // A gain that is given up too soon would let a regression block that it makes up for.
            is_cleared_by_a_pass: self.edition == Edition::Current && direction == Direction::Fall,
            ..Suspect::new(*position)
        };
        let mut suspects: Vec<Suspect> = positions.iter().map(suspect).collect();
        let rounds = || Rounds { direction, tolerated: tolerance.regressions, last_looks: None };
        bet_on_pairs(cases, &mut suspects, self.bar, rounds(), source).await?;

        let is_blocked = are_enough(&suspects, tolerance.regressions);
        for suspect in suspects.iter_mut().filter(|suspect| suspect.state == State::Open) {
            suspect.state = match self.provenance {
                _ if is_blocked && suspect.evidence() >= 1.0 => State::Settled(Standing::Likely),
                _ if is_blocked => State::Cleared,
                // A stored baseline often cannot be asked again, as when its model is retired. `find_broken` covers that.
                Provenance::Stored => State::Cleared,
                Provenance::Fresh | Provenance::Cached => State::Settled(Standing::Undecided),
            };
        }
        if self.provenance == Provenance::Stored {
            find_broken(cases, &mut suspects, rounds(), source).await?;
        }
        Ok(suspects)
    }
}

/// Whether so many are confirmed that the rest cannot change the decision.
fn are_enough(suspects: &[Suspect], tolerated: usize) -> bool {
    let mut confirmed = suspects.iter().filter(|suspect| suspect.is_confirmed());
    confirmed.clone().count() > tolerated || confirmed.any(|suspect| suspect.must_hold)
}

/// Chooses which suspects get a sample in each round, so that a verdict is reached with few.
struct Rounds {
    direction: Direction,
    /// How many suspects may be confirmed before that decides.
    tolerated: usize,
    /// The suspects that were open when the first one blocked.
    last_looks: Option<Vec<usize>>,
}

impl Rounds {
    /// The indexes of the suspects to draw for, with one for each sample. An empty round is the end.
    ///
    /// `samples_as_leader` is 0 for a suspect that does not lead.
    fn next(
        &mut self,
        suspects: &[Suspect],
        samples_as_leader: impl Fn(&Suspect) -> usize,
        wants_a_last_look: impl Fn(&Suspect) -> bool,
    ) -> Vec<usize> {
        let is_open = |index: &usize| suspects[*index].state == State::Open;
        let open = (0..suspects.len()).filter(is_open);
        if are_enough(suspects, self.tolerated) {
            // Nobody has to be told of further gains.
            let open = open.filter(|_| self.direction == Direction::Fall);
            let chosen = self.last_looks.get_or_insert_with(|| open.take(LAST_LOOK_SUSPECTS).collect());
            return chosen
                .iter()
                .copied()
                .filter(is_open)
                .filter(|index| wants_a_last_look(&suspects[*index]))
                .collect();
        }
        let with_samples = open.clone().map(|index| (index, samples_as_leader(&suspects[index])));
        let leaders = with_samples.filter(|(_, samples)| *samples > 0).take(MAX_LEADERS + self.tolerated);
        let of_leaders: Vec<usize> = leaders.flat_map(|(index, samples)| repeat_n(index, samples)).collect();
        if !of_leaders.is_empty() {
            return of_leaders;
        }
        // Those further on may never need a sample.
        let looked_at_together = (suspects.len() / 8).max(32);
        open.take(looked_at_together).collect()
    }
}

/// Draws fresh pairs until each suspect's e-value reaches the bar or shows that it will not.
async fn bet_on_pairs(
    cases: &mut [PairedCase],
    suspects: &mut [Suspect],
    bar: f64,
    mut rounds: Rounds,
    source: &mut impl SampleSource,
) -> Result<()> {
    let pairs_as_leader = |suspect: &Suspect| {
        if suspect.evidence() >= LEADING_EVIDENCE { suspect.fewest_pairs_to(bar).clamp(1, 4) } else { 0 }
    };
    while source.can_ask_baseline() {
        let round = rounds
            .next(suspects, pairs_as_leader, |suspect| suspect.candidate.of + suspect.set_aside < LAST_LOOK_SAMPLES);
        if round.is_empty() {
            break;
        }
        let positions: Vec<usize> = round.iter().map(|index| suspects[*index].position).collect();
        let pairs = draw_pairs(cases, &positions, "confirming", source).await?;
        for (index, pair) in round.into_iter().zip(pairs) {
            // A baseline that proved to be gone for good is no outage, and must not leave the suspect undecided.
            if pair.passed().is_some() || source.can_ask_baseline() {
                let FreshPair { baseline, candidate } = pair;
                let pair = match rounds.direction {
                    Direction::Fall => FreshPair { baseline, candidate },
                    Direction::Gain => FreshPair { baseline: candidate, candidate: baseline },
                };
                suspects[index].count(&pair, bar);
            }
        }
    }
    Ok(())
}

/// Looks for cases that always passed and never do now, which pairs miss if the old prompt fails too.
async fn find_broken(
    cases: &mut [PairedCase],
    suspects: &mut [Suspect],
    mut rounds: Rounds,
    source: &mut impl SampleSource,
) -> Result<()> {
    let direction = rounds.direction;
    for suspect in suspects.iter_mut().filter(|suspect| suspect.state == State::Cleared) {
        if suspect.may_be_broken && direction.candidate_rate(&cases[suspect.position]).is_none() {
            suspect.state = State::Open;
            suspect.lost = 0;
        }
    }
    loop {
        let tries_of = |suspect: &Suspect| cases[suspect.position].candidate_rate().of;
        let tries_as_leader = |suspect: &Suspect| match tries_of(suspect) {
            tries if tries < LEADING_TRIES => 0,
            // Doubling gets there in few rounds, and wastes at most half if the case passes after all.
            tries => tries.min(TRIES_UNTIL_BROKEN.saturating_sub(tries)).max(1) as usize,
        };
        let round = rounds.next(suspects, tries_as_leader, |suspect| tries_of(suspect) <= LAST_LOOK_SAMPLES);
        if round.is_empty() {
            break;
        }
        let positions: Vec<usize> = round.iter().map(|index| suspects[*index].position).collect();
        let observations = draw_side(cases, &positions, Side::Candidate, "confirming", source).await?;
        for (index, observation) in round.into_iter().zip(observations) {
            let suspect = &mut suspects[index];
            suspect.lost += u32::from(observation.passed().is_none());
            suspect.state = match direction.candidate_rate(&cases[suspect.position]) {
                now if now.passed > 0 => State::Cleared,
                now if now.of >= TRIES_UNTIL_BROKEN => State::Settled(Standing::Broken),
                now if suspect.lost >= MAX_LOST.max(now.of) => State::Settled(Standing::Undecided),
                _ => State::Open,
            };
        }
    }
    for suspect in suspects.iter_mut().filter(|suspect| suspect.state == State::Open) {
        suspect.state = State::Settled(Standing::Likely);
    }
    Ok(())
}

impl Suspect {
    fn new(position: usize) -> Self {
        Self {
            position,
            may_be_broken: false,
            must_hold: false,
            is_cleared_by_a_pass: false,
            baseline: Rate::default(),
            candidate: Rate::default(),
            lost: 0,
            set_aside: 0,
            candidate_was_rejected: false,
            candidate_had_another_error: false,
            state: State::Open,
        }
    }

    fn is_confirmed(&self) -> bool {
        matches!(self.state, State::Settled(standing) if standing.is_confirmed_regression())
    }

    fn evidence(&self) -> f64 {
        evidence_of_a_fall(self.baseline, self.candidate)
    }

    fn fewest_pairs_to(&self, bar: f64) -> usize {
        (bar / self.evidence()).log(BEST_PAIR).ceil() as usize
    }

    /// Counted as a failure, an error on the baseline's side would make a clean break look flaky. Where nothing has
    /// changed, the candidate soon passes or shows the same kind of error, and from then on such pairs count.
    fn is_spoilt_by_the_baseline(&self, pair: &FreshPair) -> bool {
        let candidate_has_passed = self.candidate.passed > 0 || pair.candidate.outcome == Outcome::Pass;
        let candidate_has_such_errors =
            if pair.baseline.was_rejected { self.candidate_was_rejected } else { self.candidate_had_another_error };
        pair.baseline.outcome == Outcome::Error && !candidate_has_passed && !candidate_has_such_errors
    }

    /// Errors on both sides at once may be of a provider or a service that has stopped working, and clear nothing.
    fn is_spoilt_on_both_sides(&self, pair: &FreshPair) -> bool {
        let are_both_errors = pair.baseline.outcome == Outcome::Error && pair.candidate.outcome == Outcome::Error;
        are_both_errors && !self.may_be_broken
    }

    fn count(&mut self, pair: &FreshPair, bar: f64) {
        if self.state != State::Open {
            return;
        }
        if pair.candidate.outcome == Outcome::Error {
            self.candidate_was_rejected |= pair.candidate.was_rejected;
            self.candidate_had_another_error |= !pair.candidate.was_rejected;
        }
        match pair.passed() {
            Some(_) if self.is_spoilt_by_the_baseline(pair) || self.is_spoilt_on_both_sides(pair) => {
                self.set_aside += 1
            }
            Some((before, now)) => {
                self.baseline.count(before);
                self.candidate.count(now);
            }
            None => self.lost += 1,
        }
        let evidence = self.evidence();
        let pairs = self.candidate.of;
        let shows_no_promise = pairs >= PAIRS_TO_SHOW_PROMISE && evidence < PROMISING_EVIDENCE;
        let has_just_passed = self.is_cleared_by_a_pass && pair.candidate.outcome == Outcome::Pass;
        let is_hopeless = evidence < if has_just_passed { WEAK_EVIDENCE } else { HOPELESS_EVIDENCE };
        if evidence >= bar {
            self.state = State::Settled(Standing::Regressed);
        } else if is_hopeless || shows_no_promise || pairs >= MAX_PAIRS {
            self.state = State::Cleared;
        } else if self.lost >= MAX_LOST.max(pairs) || self.set_aside >= MAX_SET_ASIDE {
            self.state = State::Settled(Standing::Undecided);
        }
    }
}
