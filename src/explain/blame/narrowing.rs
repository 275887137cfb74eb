//! Bisects between a variant that passes and one that fails, where some of those between cannot be run.
//!
//! This is the isolation of Zeller and Hildebrandt's "Simplifying and Isolating Failure-Inducing Input". As long as
//! every variant runs, it is a plain bisection. Where one does not, other splits are tried, and changes that cannot
//! be parted stay together.

use crate::error::Result;
use crate::explain::inquiry::{Inquiry, Leads, Trials, except, union};

pub(super) const TRIAL: Leads = Leads { pass: 3, fail: 3 };

/// Among this few pieces, every two are tried as well. A name and its one use may lie anywhere.
const MAX_PIECES_TO_PAIR: usize = 8;

/// Changes that are tried as one.
type Piece = Vec<usize>;

/// Where a failure sets in.
pub(super) struct Boundary {
    /// The changes that could be added without it.
    pub(super) harmless: Vec<usize>,
    /// Those that bring it about on top of them. They are several only if they need each other.
    pub(super) culprits: Vec<usize>,
}

/// `given` is taken not to fail, and to fail along with the whole `pool`.
pub(super) async fn narrow(inquiry: &mut Inquiry<impl Trials>, given: &[usize], pool: &[usize]) -> Result<Boundary> {
    let mut good = given.to_vec();
    // Half of a block of code seldom runs, so the block is found first, and the line in it afterwards.
    let blocks = pool.chunk_by(|first, second| inquiry.are_adjacent(*first, *second)).map(<[usize]>::to_vec).collect();
    let of_blocks = narrow_pieces(inquiry, &mut good, blocks).await?;
    let lines = of_blocks.into_iter().map(|line| vec![line]).collect();
    let culprits = narrow_pieces(inquiry, &mut good, lines).await?;
    Ok(Boundary { harmless: except(&good, given), culprits })
}

/// Moves pieces to `good`, or drops them, until neither can be done with any. It gives those that are left.
async fn narrow_pieces(
    inquiry: &mut Inquiry<impl Trials>,
    good: &mut Vec<usize>,
    mut pieces: Vec<Piece>,
) -> Result<Vec<usize>> {
    let mut parts = 2;
    while pieces.len() > 1 && !inquiry.has_skipped_too_many() {
        let mut outcome = None;
        for choice in choices(pieces.len(), parts) {
            let changes: Vec<usize> = choice.iter().flat_map(|piece| pieces[*piece].clone()).collect();
            let variant = union(good, &changes);
            if let Some(passes) = inquiry.passes_if_it_runs(&variant, TRIAL).await? {
                outcome = Some((choice, variant, passes));
                break;
            }
        }
        let Some((choice, variant, passes)) = outcome else {
            if parts >= pieces.len() {
                break;
            }
            parts = pieces.len().min(2 * parts);
            continue;
        };
        if passes {
            *good = variant;
        }
        let count_before = pieces.len();
        let stays = |(position, _): &(usize, Piece)| choice.contains(position) != passes;
        pieces = pieces.into_iter().enumerate().filter(stays).map(|(_, piece)| piece).collect();
        // The parts keep their size, since larger ones have just been tried.
        parts = (parts * pieces.len() / count_before).max(2);
    }
    Ok(pieces.concat())
}

/// The sets of pieces to try, by their positions: each part, and all but that part.
fn choices(pieces: usize, parts: usize) -> Vec<Vec<usize>> {
    let all: Vec<usize> = (0..pieces).collect();
    let part = |index: usize| (index * pieces / parts..(index + 1) * pieces / parts).collect::<Vec<_>>();
    let mut sets: Vec<Vec<usize>> = (0..parts).map(part).collect();
    if parts >= pieces {
        sets.extend(pairs_among(pieces).map(|(first, second)| vec![first, second]));
    }
    let with_complement = |set: Vec<usize>| {
        let complement = except(&all, &set);
        [set, complement]
    };
    sets.into_iter().flat_map(with_complement).filter(|set| !set.is_empty() && set.len() < pieces).collect()
}

/// Every two positions below `count`, or none where they would be too many to try.
pub(super) fn pairs_among(count: usize) -> impl Iterator<Item = (usize, usize)> {
    let count = if count <= MAX_PIECES_TO_PAIR { count } else { 0 };
    (0..count).flat_map(move |first| (first + 1..count).map(move |second| (first, second)))
}

/// As many of these changes as run together. Taking a cause out of the new side may take away what others need.
pub(super) async fn running_part(inquiry: &mut Inquiry<impl Trials>, changes: &[usize]) -> Result<Vec<usize>> {
    let mut kept = Vec::new();
    let mut waiting = vec![changes];
    while let Some(some) = waiting.pop() {
        let with_them = union(&kept, some);
        if some.is_empty() || inquiry.runs(&with_them).await? {
            kept = with_them;
        } else if some.len() > 1 {
            let (first, second) = some.split_at(some.len() / 2);
            waiting.extend([second, first]);
        }
    }
    Ok(kept)
}
