//! How well two raters agree, where each pair holds their ratings of one item.

use std::collections::BTreeMap;

use super::{Interval, Moments, Rate, Z_95};

/// Cohen's kappa: 1 for full agreement, and 0 for as much as chance would give. It has no value where both raters
/// always give the same one rating.
///
/// Its interval is Wilson's for the agreement, with the agreement by chance taken as known.
pub(crate) fn kappa(pairs: &[(f64, f64)]) -> Option<Interval> {
    let mut agreement = Rate::default();
    let mut uses: BTreeMap<u64, (f64, f64)> = BTreeMap::new();
    for (first, second) in pairs {
        agreement.count(first == second);
        uses.entry(first.to_bits()).or_default().0 += 1.0;
        uses.entry(second.to_bits()).or_default().1 += 1.0;
    }
    let Interval { estimate, low, high } = agreement.interval().filter(|_| uses.len() > 1)?;
    let by_chance = uses.values().map(|(first, second)| first * second).sum::<f64>() / (pairs.len() as f64).powi(2);
    let [estimate, low, high] = [estimate, low, high].map(|share| (share - by_chance) / (1.0 - by_chance));
    Some(Interval { estimate, low, high }.within([-1.0, 1.0]))
}

/// Spearman's correlation, in the interval of Bonett and Wright (2000). It has no value where a rater never varies.
pub(crate) fn rank_correlation(pairs: &[(f64, f64)]) -> Option<Interval> {
    let first = standard_ranks(pairs.iter().map(|(first, _)| *first).collect())?;
    let second = standard_ranks(pairs.iter().map(|(_, second)| *second).collect())?;
    let count = pairs.len() as f64;
    let products = first.iter().zip(&second).map(|(first, second)| first * second);
    let estimate = (products.sum::<f64>() / (count - 1.0)).clamp(-1.0, 1.0);
    if count <= 3.0 {
        return Some(Interval { estimate, low: -1.0, high: 1.0 });
    }
    let reach = Z_95 * ((1.0 + estimate.powi(2) / 2.0) / (count - 3.0)).sqrt();
    Some(Interval { estimate, low: (estimate.atanh() - reach).tanh(), high: (estimate.atanh() + reach).tanh() })
}

/// Each value's rank, in standard deviations from the mean rank. Equal values share the mean of their ranks.
fn standard_ranks(values: Vec<f64>) -> Option<Vec<f64>> {
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        let below = sorted.partition_point(|other| other < value);
        let up_to = sorted.partition_point(|other| other <= value);
        (below + up_to) as f64 / 2.0
    };
    let moments: Moments = values.iter().map(rank).collect();
    let mean = moments.mean()?;
    let deviation = moments.deviation().filter(|deviation| *deviation > 0.0)?;
    Some(values.iter().map(|value| (rank(value) - mean) / deviation).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_match_scikit_learn_and_scipy() {
        for row in crate::reference_values("agreement") {
            let pairs: Vec<(f64, f64)> = serde_json::from_value(row["pairs"].clone()).unwrap();
            for (name, ours) in [("kappa", kappa(&pairs)), ("spearman", rank_correlation(&pairs))] {
                assert_eq!(ours.is_some(), row[name].is_number(), "{name} of {row}");
                let Some(Interval { estimate, low, high }) = ours else { continue };
                assert!((estimate - row[name].as_f64().unwrap()).abs() < 1e-9, "{name} of {row}");
                assert!(low <= estimate + 1e-9 && estimate <= high + 1e-9, "{name} of {row}");
            }
        }
    }
}
