//! Settles each case that passed on the baseline and does not now.

use std::iter::repeat_n;

use super::{Draws, Provenance, draw_into, draw_pairs};
use crate::error::Result;
use crate::report::Side;
use crate::report::{Row, Standing};
use crate::stats::{BEST_PAIR, Rate, evidence_of_a_fall};

/// A suspect is cleared below this e-value,
const HOPELESS: f64 = 0.05;
/// or after this many pairs if it is still below this one,
const FIRST_LOOK: (u32, f64) = (15, 20.0);
/// or after this many in any case.
const MAX_PAIRS: u32 = 60;
/// The tries without a pass that make a case broken.
const TRIES: u32 = 40;
/// The draws that a suspect may lose to an outage before it is left undecided.
const MAX_LOST: u32 = 3;

/// One confirmed case is enough to block, so where many look bad, only this many are pursued.
const LEADERS: usize = 5;
const LEADING_EVIDENCE: f64 = 10.0;
const LEADING_TRIES: u32 = 4;
/// Once something blocks, this many other suspects get this many pairs each.
const AFTER_BLOCK: (usize, u32) = (50, 3);

struct Suspect {
    row: usize,
    /// Its fresh pairs.
    before: Rate,
    now: Rate,
    lost: u32,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Cleared,
    Settled(Standing),
}

/// The rows whose standing is more than their counts say.
pub(super) async fn examine(
    rows: &mut [Row],
    from: Provenance,
    alpha: f64,
    draws: &mut impl Draws,
) -> Result<Vec<(usize, Standing)>> {
    let new = |row| Suspect { row, before: Rate::default(), now: Rate::default(), lost: 0, state: State::Open };
    let mut suspects: Vec<Suspect> = (0..rows.len()).filter(|index| rows[*index].is_suspect()).map(new).collect();
    let bar = 2.0 * suspects.len() as f64 / alpha;
    bet(rows, &mut suspects, bar, draws).await?;
    // Only a file is expected to outlive its model. Without one, an unasked question stays open.
    let unasked = match from {
        _ if blocks(&suspects) => None,
        Provenance::Stored => Some(State::Cleared),
        Provenance::Fresh | Provenance::Kept => Some(State::Settled(Standing::Undecided)),
    };
    for suspect in suspects.iter_mut().filter(|suspect| suspect.state == State::Open) {
        let by_evidence = if suspect.evidence() >= 1.0 { State::Settled(Standing::Likely) } else { State::Cleared };
        suspect.state = unasked.unwrap_or(by_evidence);
    }
    if from == Provenance::Stored {
        find_broken(rows, &mut suspects, draws).await?;
    }
    let settled = |suspect: &Suspect| match suspect.state {
        State::Settled(standing) => Some((suspect.row, standing)),
        State::Open | State::Cleared => None,
    };
    Ok(suspects.iter().filter_map(settled).collect())
}

fn blocks(suspects: &[Suspect]) -> bool {
    suspects.iter().any(|suspect| matches!(suspect.state, State::Settled(Standing::Regressed | Standing::Broken)))
}

/// The positions of the suspects that are still open.
fn open(suspects: &[Suspect]) -> impl Iterator<Item = usize> {
    (0..suspects.len()).filter(|at| suspects[*at].state == State::Open)
}

/// How many suspects are looked at together. Those further on may never need a sample.
fn window(suspects: &[Suspect]) -> usize {
    (suspects.len() / 8).max(32)
}

/// Draws fresh pairs until each suspect's e-value reaches the bar or shows that it will not.
async fn bet(rows: &mut [Row], suspects: &mut [Suspect], bar: f64, draws: &mut impl Draws) -> Result<()> {
    let mut last_looks: Option<Vec<usize>> = None;
    while draws.can_ask_baseline() {
        let leaders = || open(suspects).filter(|at| suspects[*at].evidence() >= LEADING_EVIDENCE).take(LEADERS);
        let round: Vec<usize> = if blocks(suspects) {
            let chosen = last_looks.get_or_insert_with(|| open(suspects).take(AFTER_BLOCK.0).collect());
            let wants_more = |at: &usize| suspects[*at].state == State::Open && suspects[*at].now.of < AFTER_BLOCK.1;
            chosen.iter().copied().filter(wants_more).collect()
        } else if leaders().next().is_some() {
            leaders().flat_map(|at| repeat_n(at, suspects[at].pairs_to(bar).clamp(1, 4))).collect()
        } else {
            open(suspects).take(window(suspects)).collect()
        };
        if round.is_empty() {
            break;
        }
        let indices: Vec<usize> = round.iter().map(|at| suspects[*at].row).collect();
        let pairs = draw_pairs(rows, "confirming", &indices, draws).await?;
        for (at, pair) in round.into_iter().zip(pairs).filter(|(_, pair)| pair.is_some() || draws.can_ask_baseline()) {
            suspects[at].count(pair, bar);
        }
    }
    Ok(())
}

/// Looks for cases that always passed and never do now, which pairs miss if the old prompt fails too.
async fn find_broken(rows: &mut [Row], suspects: &mut [Suspect], draws: &mut impl Draws) -> Result<()> {
    let is_dead =
        |row: &Row| row.baseline.is_some_and(|seen| seen.tally.rate().is_all()) && row.candidate_rate().is_none();
    for suspect in suspects.iter_mut().filter(|suspect| suspect.state == State::Cleared && is_dead(&rows[suspect.row]))
    {
        (suspect.state, suspect.lost) = (State::Open, 0);
    }
    let mut last_looks: Option<Vec<usize>> = None;
    loop {
        let tries = |at: usize| rows[suspects[at].row].candidate_rate().of;
        let leaders = || open(suspects).filter(|at| tries(*at) >= LEADING_TRIES).take(LEADERS);
        let round: Vec<usize> = if blocks(suspects) {
            let chosen = last_looks.get_or_insert_with(|| open(suspects).take(AFTER_BLOCK.0).collect());
            let wants_more = |at: &usize| suspects[*at].state == State::Open && tries(*at) <= AFTER_BLOCK.1;
            chosen.iter().copied().filter(wants_more).collect()
        } else if leaders().next().is_some() {
            let batch = |tries: u32| tries.min(TRIES.saturating_sub(tries)).max(1) as usize;
            leaders().flat_map(|at| repeat_n(at, batch(tries(at)))).collect()
        } else {
            open(suspects).take(window(suspects)).collect()
        };
        if round.is_empty() {
            break;
        }
        let asks: Vec<_> = round.iter().map(|at| (suspects[*at].row, Side::Candidate)).collect();
        for (at, passed) in round.into_iter().zip(draw_into(rows, "confirming", &asks, draws).await?) {
            let suspect = &mut suspects[at];
            suspect.lost += u32::from(passed.is_none());
            suspect.state = match rows[suspect.row].candidate_rate() {
                now if now.passed > 0 => State::Cleared,
                now if now.of >= TRIES => State::Settled(Standing::Broken),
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
    fn evidence(&self) -> f64 {
        evidence_of_a_fall(self.before, self.now)
    }

    /// The fewest pairs that could still bring it to the bar.
    fn pairs_to(&self, bar: f64) -> usize {
        (bar / self.evidence()).log(BEST_PAIR).ceil() as usize
    }

    fn count(&mut self, pair: Option<(bool, bool)>, bar: f64) {
        if self.state != State::Open {
            return;
        }
        match pair {
            Some((before, now)) => {
                self.before.count(before);
                self.now.count(now);
            }
            None => self.lost += 1,
        }
        let (evidence, pairs) = (self.evidence(), self.now.of);
        if evidence >= bar {
            self.state = State::Settled(Standing::Regressed);
        } else if evidence < HOPELESS || pairs >= MAX_PAIRS || (pairs >= FIRST_LOOK.0 && evidence < FIRST_LOOK.1) {
            self.state = State::Cleared;
        } else if self.lost >= MAX_LOST.max(pairs) {
            self.state = State::Settled(Standing::Undecided);
        }
    }
}
