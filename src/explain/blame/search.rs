//! Finds the smallest sets of changes that make a case fail. `docs/explain.md` has the method.
//!
//! A variant is the changes that are laid on the old side.

use super::narrowing::{Boundary, TRIAL, narrow, pairs_among, running_part};
use crate::error::Result;
use crate::explain::inquiry::{Inquiry, Leads, Proof, ProofResult, Trials, except, union};
use crate::stats::Rate;

/// The search ends if the old side fails or the new one passes, so that takes twice the lead of another trial.
const OLD_SIDE: Leads = Leads { pass: 3, fail: 6 };
const NEW_SIDE: Leads = Leads { pass: 6, fail: 3 };
const ATTEMPTS: usize = 2;
const MAX_CAUSES: usize = 6;
/// More changes than this, which fail only all together, are no answer that anyone could use.
const MAX_IN_A_CAUSE: usize = 6;
/// Lines that need each other count as one of those changes, up to this many in all.
const MAX_LINES_IN_A_CAUSE: usize = 30;

pub(super) enum Conclusion {
    Causes(Vec<(Vec<usize>, Proof)>),
    OldFails(Rate),
    NewPasses(Rate),
    /// Why the old side does not run by itself, or with all of the changes.
    OldDoesNotRun(String),
    NewDoesNotRun(String),
    Unconfirmed,
    /// Each attempt ran into one of the limits.
    TooMany,
    /// Too few parts of the change run without the rest.
    Inseparable,
}

/// `hints` are other cases' causes, which are tried first.
pub(super) async fn search(trials: impl Trials, changes: usize, hints: &[Vec<usize>]) -> Result<Conclusion> {
    let mut inquiry = Inquiry::new(trials);
    let all: Vec<usize> = (0..changes).collect();
    if let Some(cause) = inquiry.obstacle(&all).await? {
        return Ok(Conclusion::NewDoesNotRun(cause));
    }
    if inquiry.passes(&all, NEW_SIDE).await? {
        return Ok(Conclusion::NewPasses(inquiry.rate(&all)));
    }
    if let Some(cause) = inquiry.obstacle(&[]).await? {
        return Ok(Conclusion::OldDoesNotRun(cause));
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
        let rest = running_part(&mut inquiry, &except(&all, &causes.concat())).await?;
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
    if inquiry.has_skipped_too_many() {
        return Ok(Conclusion::Inseparable);
    }
    Ok(if has_guessed { Conclusion::Unconfirmed } else { Conclusion::TooMany })
}

/// Where a case only weakens, trials go either way, and innocent changes get into a cause along with the guilty one.
async fn drop_unproven(inquiry: &mut Inquiry<impl Trials>, cause: &mut Vec<usize>) -> Result<()> {
    for change in cause.clone() {
        let fewer = except(cause, &[change]);
        if fewer.is_empty() || !inquiry.runs(&fewer).await? {
            continue;
        }
        if inquiry.prove(&fewer, cause).await?.result != ProofResult::Shown {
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
        rest = running_part(inquiry, &except(&rest, &cause)).await?;
        causes.push(cause);
        if rest.is_empty() || inquiry.passes(&rest, TRIAL).await? {
            break;
        }
    }
    // A change can harm the old side and not the new, as when it removes a rule that another adds again.
    let mut at = 0;
    while at < causes.len() && causes.len() > 1 {
        let with_it = union(&rest, &causes[at]);
        if inquiry.passes_if_it_runs(&with_it, TRIAL).await? == Some(true) {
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
    let mut pool = pool.to_vec();
    for hint in hints {
        if except(hint, &pool).is_empty() && fails(inquiry, hint).await? {
            pool.clone_from(hint);
            break;
        }
    }
    let mut found = Vec::new();
    let mut rounds = 0;
    while found.is_empty() || (!pool.is_empty() && !fails(inquiry, &found).await?) {
        if rounds == MAX_IN_A_CAUSE {
            return Ok(None);
        }
        rounds += 1;
        // The culprits are needed. Whatever else they need, to run or to do harm, is among the harmless changes.
        let Boundary { harmless, culprits } = narrow(inquiry, &found, &pool).await?;
        found = union(&found, &culprits);
        pool = harmless;
    }
    if found.len() > MAX_LINES_IN_A_CAUSE {
        return Ok(None);
    }
    without_bystanders(inquiry, found).await.map(Some)
}

/// Drops each change without which the rest still fail, and each two that can only go together.
async fn without_bystanders(inquiry: &mut Inquiry<impl Trials>, mut found: Vec<usize>) -> Result<Vec<usize>> {
    let mut needed_to_run = Vec::new();
    for change in found.clone() {
        let fewer = except(&found, &[change]);
        if fewer.is_empty() {
            continue;
        }
        match inquiry.passes_if_it_runs(&fewer, TRIAL).await? {
            Some(true) => {}
            Some(false) => found = fewer,
            None => needed_to_run.push(change),
        }
    }
    for (first, second) in pairs_among(needed_to_run.len()) {
        let fewer = except(&found, &[needed_to_run[first], needed_to_run[second]]);
        if !fewer.is_empty() && fails(inquiry, &fewer).await? {
            found = fewer;
        }
    }
    Ok(found)
}

async fn fails(inquiry: &mut Inquiry<impl Trials>, variant: &[usize]) -> Result<bool> {
    Ok(inquiry.passes_if_it_runs(variant, TRIAL).await? == Some(false))
}
