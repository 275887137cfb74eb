//! Pairs of samples, one from each side: the change in pass rate, and whether chance explains it.

use serde::Serialize;

use super::{Interval, Z_95, Z_POWER};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Paired {
    pub(crate) pairs: u32,
    pub(crate) both_pass: u32,
    /// Only the baseline passed.
    pub(crate) worse: u32,
    /// Only the candidate passed.
    pub(crate) better: u32,
}

impl Paired {
    pub(crate) fn count(&mut self, baseline_passed: bool, candidate_passed: bool) {
        self.pairs += 1;
        self.both_pass += u32::from(baseline_passed && candidate_passed);
        self.worse += u32::from(baseline_passed && !candidate_passed);
        self.better += u32::from(!baseline_passed && candidate_passed);
    }

    /// The chance of at least this many worse pairs, were worse and better equally likely.
    pub(crate) fn p_value(self) -> f64 {
        sign_test(self.worse, self.better)
    }

    /// What three gamblers have made of one unit, on average, who bet a fixed share of their wealth that the next
    /// pair to differ is a worse one. Where nothing changed that is a fair game, so this is an e-value: it ever
    /// reaches `1/alpha` with a chance of at most `alpha`, however long one goes on drawing.
    pub(crate) fn evidence(self) -> f64 {
        const STAKES: [f64; 3] = [0.3, 0.6, 0.9];
        let (worse, better) = (f64::from(self.worse), f64::from(self.better));
        let wealth = |stake: f64| (worse * (1.0 + stake).ln() + better * (1.0 - stake).ln()).exp();
        STAKES.into_iter().map(wealth).sum::<f64>() / STAKES.len() as f64
    }

    /// The change in pass rate, in the interval of Bonett and Price (2012), which holds for few pairs.
    pub(crate) fn change(self) -> Option<Interval> {
        let [pairs, worse, better] = [self.pairs, self.worse, self.better].map(f64::from);
        let (down, up) = ((worse + 1.0) / (pairs + 2.0), (better + 1.0) / (pairs + 2.0));
        let reach = Z_95 * ((up + down - (up - down).powi(2)) / (pairs + 2.0)).sqrt();
        (self.pairs > 0).then(|| Interval {
            estimate: (better - worse) / pairs,
            low: (up - down - reach).max(-1.0),
            high: (up - down + reach).min(1.0),
        })
    }

    /// The least fall in pass rate that `passes` passes over these cases, with as much noise as they
    /// showed, would make plain enough nine times in ten. There may be none.
    pub(crate) fn visible_drop(self, passes: u32, is_enough: impl Fn(Self) -> bool) -> Option<f64> {
        // Noise goes both ways. The rarer way understates it, and the other may hold a real change.
        let rarer = self.worse.min(self.better);
        let noise = (self.worse + self.better).div_ceil(2).min(rarer + rarer.isqrt() + 1);
        let (pairs, noise) = (self.pairs * passes, noise * passes);
        let is_seen = |excess: &u32| {
            let variance = f64::from(2 * noise + excess) - f64::from(*excess).powi(2) / f64::from(pairs);
            let unlucky = (f64::from(*excess) - Z_POWER * variance.sqrt()).round().max(0.0);
            is_enough(Self { pairs, both_pass: 0, worse: noise + unlucky as u32, better: noise })
        };
        (1..=pairs.saturating_sub(noise)).find(is_seen).map(|excess| f64::from(excess) / f64::from(pairs))
    }
}

impl FromIterator<(bool, bool)> for Paired {
    fn from_iter<I: IntoIterator<Item = (bool, bool)>>(pairs: I) -> Self {
        let mut paired = Self::default();
        pairs.into_iter().for_each(|(baseline, candidate)| paired.count(baseline, candidate));
        paired
    }
}

/// The exact one-sided sign test. Terms are built as logarithms, since `2^-n` soon underflows.
fn sign_test(worse: u32, better: u32) -> f64 {
    let n = f64::from(worse) + f64::from(better);
    let mut log_term = -n * std::f64::consts::LN_2;
    let mut sum = log_term.exp();
    for k in (0..better).map(f64::from) {
        log_term += ((n - k) / (k + 1.0)).ln();
        sum += log_term.exp();
    }
    sum.min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn paired(pairs: u32, worse: u32, better: u32) -> Paired {
        Paired { pairs, both_pass: 0, worse, better }
    }

    #[test]
    fn the_sign_test_matches_binomial_tables() {
        for (worse, better, p) in
            [(0, 0, 1.0), (5, 0, 0.031_25), (8, 2, 0.054_69), (15, 5, 0.020_69), (60, 40, 0.028_44)]
        {
            assert!((sign_test(worse, better) - p).abs() < 1e-5, "{worse} against {better}");
        }
        assert!((sign_test(5100, 4900) - 0.023_29).abs() < 1e-5);
    }

    /// Fagerland, Lydersen and Laake (2014), "Recommended tests and confidence intervals for paired
    /// binomial proportions": 21 children before and after a transplant.
    #[test]
    fn a_published_example_comes_out_the_same() {
        let example = paired(21, 7, 1);
        let Interval { estimate, low, high } = example.change().unwrap();
        assert_eq!(format!("{estimate:.3} {low:.3} {high:.3}"), "-0.286 -0.508 -0.013");
        assert_eq!(format!("{:.3}", 2.0 * example.p_value()), "0.070");
    }

    #[test]
    fn a_suite_can_be_too_small_to_show_any_drop() {
        let is_enough = |pairs: Paired| pairs.p_value() <= 0.0025;
        assert_eq!(paired(5, 0, 0).visible_drop(1, is_enough), None);
        assert_eq!(paired(200, 0, 0).visible_drop(1, is_enough), Some(0.065));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_two_tails_make_a_whole(worse in 1..3000_u32, better in 0..3000_u32) {
            prop_assert!((sign_test(worse, better) + sign_test(better + 1, worse - 1) - 1.0).abs() < 1e-8);
        }

        #[test]
        fn the_next_pair_is_a_fair_bet(worse in 0..300_u32, better in 0..100_u32) {
            let after = (paired(0, worse + 1, better).evidence() + paired(0, worse, better + 1).evidence()) / 2.0;
            prop_assert!((after / paired(0, worse, better).evidence() - 1.0).abs() < 1e-9);
        }

        #[test]
        fn the_interval_covers_the_truth_in_small_suites(pairs in 8..40_u32, down in 0.0..0.4, up in 0.0..0.3) {
            let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
            let mut covered = 0.0;
            for (worse, better) in (0..=pairs).flat_map(|worse| (0..=pairs - worse).map(move |better| (worse, better))) {
                let Interval { low, high, .. } = paired(pairs, worse, better).change().unwrap();
                let term = |chance: f64, times: u32| chance.powi(times as i32) / factorial(times);
                let chance = term(down, worse) * term(up, better) * term(1.0 - down - up, pairs - worse - better);
                covered += if (low..=high).contains(&(up - down)) { factorial(pairs) * chance } else { 0.0 };
            }
            prop_assert!(covered > 0.92, "{covered}");
        }
    }
}
