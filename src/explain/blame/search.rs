//! Finds the smallest sets of changes that make a case fail. `docs/explain.md` has the method.
//!
//! A variant is the changes that are laid on the old side.

use crate::error::Result;
use crate::explain::inquiry::{Inquiry, Leads, Proof, ProofResult, Trials, except, union};
use crate::stats::Rate;

const TRIAL: Leads = Leads { pass: 3, fail: 3 };
/// The search ends if the old side fails or the new one passes, so that takes twice the lead of another trial.
const OLD_SIDE: Leads = Leads { pass: 3, fail: 6 };
const NEW_SIDE: Leads = Leads { pass: 6, fail: 3 };
const ATTEMPTS: usize = 2;
const MAX_CAUSES: usize = 6;
/// More changes than this, which fail only all together, are no answer that anyone could use.
const MAX_IN_A_CAUSE: usize = 6;

pub(super) enum Conclusion {
    Causes(Vec<(Vec<usize>, Proof)>),
    OldFails(Rate),
    NewPasses(Rate),
    Unconfirmed,
    /// Each attempt ran into one of the limits.
    TooMany,
}

/// `hints` are other cases' causes, which are tried first.
pub(super) async fn search(trials: impl Trials, changes: usize, hints: &[Vec<usize>]) -> Result<Conclusion> {
    let mut inquiry = Inquiry::new(trials);
    let all: Vec<usize> = (0..changes).collect();
    if inquiry.passes(&all, NEW_SIDE).await? {
        return Ok(Conclusion::NewPasses(inquiry.rate(&all)));
    }
    if !inquiry.passes(&[], OLD_SIDE).await? {
        return Ok(Conclusion::OldFails(inquiry.rate(&[])));
    }
    let mut has_guessed = false;
    for attempt in 0..ATTEMPTS {
        let mut causes = guess(&mut inquiry, &all, if attempt == 0 { hints } else { &[] }).await?;
        has_guessed |= !causes.is_empty();
        for cause in &mut causes {
            drop_unproven(&mut inquiry, cause).await?;
        }
        let rest = except(&all, &causes.concat());
        let mut proven = Vec::new();
        for cause in &causes {
            let proof = inquiry.prove(&rest, cause).await?;
            if proof.result == ProofResult::Shown {
                proven.push((cause.clone(), proof));
            }
        }
        if proven.len() == causes.len() && !proven.is_empty() {
            return Ok(Conclusion::Causes(proven));
        }
        inquiry.forget();
    }
    Ok(if has_guessed { Conclusion::Unconfirmed } else { Conclusion::TooMany })
}

/// Where a case only weakens, trials go either way, and innocent changes get into a cause along with the guilty one.
async fn drop_unproven(inquiry: &mut Inquiry<impl Trials>, cause: &mut Vec<usize>) -> Result<()> {
    for change in cause.clone() {
        let fewer = except(cause, &[change]);
        if !fewer.is_empty() && inquiry.prove(&fewer, cause).await?.result != ProofResult::Shown {
            *cause = fewer;
        }
    }
    Ok(())
}

/// Takes causes out of the new side until it passes.
async fn guess(inquiry: &mut Inquiry<impl Trials>, all: &[usize], hints: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
    let mut causes = Vec::new();
    let mut rest = all.to_vec();
    loop {
        let Some(cause) = isolate(inquiry, &rest, hints).await?.filter(|_| causes.len() < MAX_CAUSES) else {
            return Ok(Vec::new());
        };
        rest = except(&rest, &cause);
        causes.push(cause);
        if rest.is_empty() || inquiry.passes(&rest, TRIAL).await? {
            break;
        }
    }
    // A change can harm the old side and not the new, as when it removes a rule that another adds again.
    let mut at = 0;
    while at < causes.len() && causes.len() > 1 {
        let with_it = union(&rest, &causes[at]);
        if inquiry.passes(&with_it, TRIAL).await? {
            rest = with_it;
            causes.remove(at);
        } else {
            at += 1;
        }
    }
    Ok(causes)
}

/// A set among `pool` that fails, and of which no member can be left out. The whole pool is taken to fail.
async fn isolate(
    inquiry: &mut Inquiry<impl Trials>,
    pool: &[usize],
    hints: &[Vec<usize>],
) -> Result<Option<Vec<usize>>> {
    let mut pool = pool;
    for hint in hints {
        if except(hint, pool).is_empty() && !inquiry.passes(hint, TRIAL).await? {
            pool = hint;
            break;
        }
    }
    let mut found = Vec::new();
    while found.is_empty() || (!pool.is_empty() && inquiry.passes(&found, TRIAL).await?) {
        if found.len() == MAX_IN_A_CAUSE {
            return Ok(None);
        }
        // The shortest prefix that fails, along with what is found, ends in a change that is needed.
        let (mut passing, mut failing) = (0, pool.len());
        while failing - passing > 1 {
            let middle = passing.midpoint(failing);
            if inquiry.passes(&union(&found, &pool[..middle]), TRIAL).await? {
                passing = middle;
            } else {
                failing = middle;
            }
        }
        found.insert(0, pool[passing]);
        pool = &pool[..passing];
    }
    for change in found.clone() {
        let fewer = except(&found, &[change]);
        if !fewer.is_empty() && !inquiry.passes(&fewer, TRIAL).await? {
            found = fewer;
        }
    }
    Ok(Some(found))
}
