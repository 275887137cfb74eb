//! How strongly one case's samples say that it fell.
//!
//! This is the two-sample e-value of Turner, Ly and Grünwald ("Generic E-variables for exact sequential
//! k-sample tests that allow for optional stopping"). Where both sides pass at the same rate, whatever
//! that is, its mean is at most 1. So a product of them ever reaches `1/alpha` with a chance of at most
//! `alpha`, however long one goes on drawing.

use super::Rate;

/// The bet: the baseline nearly always passes, and the candidate seldom does.
const BASELINE_RATE: f64 = 0.95;
const CANDIDATE_RATE: f64 = 0.15;

/// The e-value of a pair in which the baseline passed and the candidate did not.
pub(crate) const BEST_PAIR: f64 = {
    let common = (BASELINE_RATE + CANDIDATE_RATE) / 2.0;
    BASELINE_RATE * (1.0 - CANDIDATE_RATE) / (common * (1.0 - common))
};

/// The e-value of these samples. For as many on each side, it is the product over their pairs.
pub(crate) fn evidence_of_a_fall(baseline: Rate, candidate: Rate) -> f64 {
    let (before, now) = (f64::from(baseline.of), f64::from(candidate.of));
    if before == 0.0 || now == 0.0 {
        return 1.0;
    }
    let common = (before * BASELINE_RATE + now * CANDIDATE_RATE) / (before + now);
    let log_ratio = |seen: Rate, bet: f64| {
        f64::from(seen.passed) * (bet / common).ln() + f64::from(seen.failed()) * ((1.0 - bet) / (1.0 - common)).ln()
    };
    (log_ratio(baseline, BASELINE_RATE) + log_ratio(candidate, CANDIDATE_RATE)).exp()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn chance(seen: Rate, rate: f64) -> f64 {
        let ways: f64 = (0..seen.passed).map(|k| f64::from(seen.of - k) / f64::from(k + 1)).product();
        ways * rate.powi(seen.passed as i32) * (1.0 - rate).powi(seen.failed() as i32)
    }

    #[test]
    fn pairs_multiply() {
        let six = evidence_of_a_fall(Rate { passed: 6, of: 6 }, Rate { passed: 0, of: 6 });
        assert!((BEST_PAIR - 3.262_626).abs() < 1e-6);
        assert!((six / BEST_PAIR.powi(6) - 1.0).abs() < 1e-12);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn its_mean_is_at_most_one_where_nothing_changed(before in 1..12_u32, now in 1..12_u32, rate in 0.0..=1.0) {
            let each = |of: u32| (0..=of).map(move |passed| Rate { passed, of });
            let terms = each(before).flat_map(|a| {
                each(now).map(move |b| chance(a, rate) * chance(b, rate) * evidence_of_a_fall(a, b))
            });
            prop_assert!(terms.sum::<f64>() <= 1.0 + 1e-9);
        }
    }
}
