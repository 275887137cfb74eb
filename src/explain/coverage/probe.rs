//! Finds the rules that one case needs. A variant is the rules that are taken out.

use crate::error::Result;
use crate::explain::inquiry::{Inquiry, Leads, ProofResult, Trials};

/// A wrong pass hides a rule, while a wrong failure only costs samples.
const GROUP: Leads = Leads { pass: 2, fail: 1 };
/// Inside a group that failed, a failure is likelier.
const PART: Leads = Leads { pass: 3, fail: 1 };
const CLOSER_LOOK: Leads = Leads { pass: 4, fail: 3 };
const WHOLE_PROMPT: Leads = Leads { pass: 2, fail: 3 };

/// Each rule whose loss the case showed, or may have. `None` where it does not pass to begin with.
pub(super) async fn needs(
    inquiry: &mut Inquiry<impl Trials>,
    rules: &[usize],
) -> Result<Option<Vec<(usize, ProofResult)>>> {
    if !inquiry.passes(&[], WHOLE_PROMPT).await? {
        return Ok(None);
    }
    let mut needed = Vec::new();
    let mut suspected = failing(inquiry, dealt::<3>(rules), GROUP).await?;
    while let Some(group) = suspected.pop() {
        if let [rule] = group[..] {
            needed.push((rule, shows_loss(inquiry, &group).await?));
            continue;
        }
        let mut parts = failing(inquiry, dealt::<2>(&group), PART).await?;
        if parts.is_empty() && !inquiry.passes(&group, CLOSER_LOOK).await? {
            parts = failing(inquiry, dealt::<2>(&group), CLOSER_LOOK).await?;
        }
        suspected.extend(parts);
    }
    needed.retain(|(_, result)| *result != ProofResult::Refuted);
    Ok(Some(needed))
}

/// Whether the case passes less often without these rules.
pub(super) async fn shows_loss(inquiry: &mut Inquiry<impl Trials>, rules: &[usize]) -> Result<ProofResult> {
    if inquiry.passes(rules, Leads { fail: 2, ..GROUP }).await? {
        return Ok(ProofResult::Refuted);
    }
    Ok(inquiry.prove(&[], rules).await?.result)
}

/// Rules that stand near each other go to different groups, since a rule and its exception could hide each other.
fn dealt<const GROUPS: usize>(rules: &[usize]) -> Vec<Vec<usize>> {
    (0..GROUPS).map(|first| rules.iter().copied().skip(first).step_by(GROUPS).collect()).collect()
}

async fn failing(inquiry: &mut Inquiry<impl Trials>, groups: Vec<Vec<usize>>, leads: Leads) -> Result<Vec<Vec<usize>>> {
    let mut failed = Vec::new();
    for group in groups.into_iter().filter(|group| !group.is_empty()) {
        if !inquiry.passes(&group, leads).await? {
            failed.push(group);
        }
    }
    Ok(failed)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::explain::inquiry::Dice;

    /// The share of 1,000 runs that show just rule 11 of 32, the share that show another, and the mean calls.
    fn score(rate: impl Fn(&[usize]) -> f64 + Copy) -> (f64, f64, f64) {
        let (mut right, mut wrong, mut calls) = (0.0, 0.0, 0.0);
        for seed in 0..1000 {
            let (dice, rules) = (Dice::new(seed, rate), (0..32).collect::<Vec<_>>());
            let found = needs(&mut Inquiry::new(&dice), &rules).now_or_never().unwrap().unwrap().unwrap_or_default();
            let shown: Vec<_> =
                found.iter().filter(|(_, result)| *result == ProofResult::Shown).map(|(rule, _)| *rule).collect();
            right += f64::from(shown == [11]) / 1000.0;
            wrong += f64::from(shown.iter().any(|rule| *rule != 11)) / 1000.0;
            calls += dice.calls.get() as f64 / 1000.0;
        }
        println!("right {right:.3}, wrong {wrong:.3}, {calls:.0} calls");
        (right, wrong, calls)
    }

    #[test]
    fn a_needed_rule_is_found_through_noise_and_a_flaky_case_shows_none() {
        let (right, wrong, calls) = score(|out| if out.contains(&11) { 0.15 } else { 0.9 });
        assert!(right >= 0.9 && wrong <= 0.01 && calls < 60.0);
        assert!(score(|_| 0.6).1 <= 0.01);
        // The manual's figure for a rule that only helps.
        assert_eq!((100.0 * score(|out| if out.contains(&11) { 0.5 } else { 1.0 }).0).round(), 18.0);
        // Two samples of the whole prompt, and of each of three groups.
        assert_eq!(score(|_| 1.0).2.round(), 8.0);
    }

    #[test]
    fn an_exception_is_not_hidden_by_its_rule() {
        for rule in [9, 10] {
            assert!(score(|out| f64::from(!out.contains(&11) || out.contains(&rule))).0 > 0.999);
        }
    }
}
