//! The mean of some scores, and its change between two sides.

use super::{Interval, Z_95};

/// A mean and a spread that are kept up to date as values come in, by the method of Chan, Golub and LeVeque.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moments {
    count: u32,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Moments {
    pub(crate) fn new(count: u32, mean: f64, deviation: f64) -> Self {
        Self { count, mean, squares: deviation.powi(2) * f64::from(count.saturating_sub(1)) }
    }

    pub(crate) fn add(&mut self, value: f64) {
        self.merge(Self::new(1, value, 0.0));
    }

    pub(crate) fn merge(&mut self, other: Self) {
        if other.count == 0 {
            return;
        }
        let count = self.count.saturating_add(other.count);
        let gap = other.mean - self.mean;
        let share_of_other = f64::from(other.count) / f64::from(count);
        self.squares += other.squares + gap.powi(2) * f64::from(self.count) * share_of_other;
        self.mean += gap * share_of_other;
        self.count = count;
    }

    pub(crate) fn count(self) -> u32 {
        self.count
    }

    pub(crate) fn mean(self) -> Option<f64> {
        (self.count > 0).then_some(self.mean)
    }

    /// The standard deviation of a sample, which takes two values.
    pub(crate) fn deviation(self) -> Option<f64> {
        (self.count > 1).then(|| (self.squares / f64::from(self.count - 1)).sqrt())
    }

    /// Student's interval, which takes two values.
    pub(crate) fn interval(self) -> Option<Interval> {
        self.interval_as_of(self.count)
    }

    /// The same where only this many of the values are independent, as with several samples of each case.
    pub(crate) fn interval_as_of(self, independent: u32) -> Option<Interval> {
        let degrees = independent.checked_sub(1).filter(|degrees| *degrees > 0)?;
        let reach = student_95(degrees) * self.deviation()? / f64::from(independent).sqrt();
        Some(Interval { estimate: self.mean, low: self.mean - reach, high: self.mean + reach })
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        for value in values {
            moments.add(value);
        }
        moments
    }
}

/// The scores of the same cases on two sides.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PairedMeans {
    pub(crate) before: Moments,
    pub(crate) now: Moments,
    /// Of `now` less `before`, pair by pair.
    pub(crate) change: Moments,
}

impl PairedMeans {
    pub(crate) fn add(&mut self, before: f64, now: f64) {
        self.before.add(before);
        self.now.add(now);
        self.change.add(now - before);
    }
}

/// The quantile of a two-sided 95% interval. Beyond the table, it is the series of Abramowitz and Stegun, 26.7.5.
fn student_95(degrees: u32) -> f64 {
    const FIRST: [f64; 5] = [12.706_205, 4.302_653, 3.182_446, 2.776_445, 2.570_582];
    if let Some(quantile) = FIRST.get(degrees.saturating_sub(1) as usize) {
        return *quantile;
    }
    let z = |power: i32| Z_95.powi(power);
    let terms = [
        z(1),
        (z(3) + z(1)) / 4.0,
        (5.0 * z(5) + 16.0 * z(3) + 3.0 * z(1)) / 96.0,
        (3.0 * z(7) + 19.0 * z(5) + 17.0 * z(3) - 15.0 * z(1)) / 384.0,
        (79.0 * z(9) + 776.0 * z(7) + 1482.0 * z(5) - 1920.0 * z(3) - 945.0 * z(1)) / 92_160.0,
    ];
    terms.into_iter().zip(0..).map(|(term, power)| term / f64::from(degrees).powi(power)).sum()
}

/// The chance of a sum at least this large, were each difference as likely to have the other sign.
pub(crate) fn sign_flip_test(differences: impl IntoIterator<Item = f64>) -> f64 {
    let (mut sum, mut squares, mut count) = (0.0, 0.0, 0);
    for difference in differences.into_iter().filter(|difference| difference.abs() > 1e-9) {
        sum += difference;
        squares += difference.powi(2);
        count += 1;
    }
    if sum <= 0.0 {
        return 1.0;
    }
    // The sum is close to normal, but few differences have only so many ways to fall.
    normal_tail(sum / f64::sqrt(squares)).max(0.5_f64.powi(count))
}

/// The chance of a standard normal value above `z`, which is not negative. Abramowitz and Stegun, 26.2.17.
fn normal_tail(z: f64) -> f64 {
    const COEFFICIENTS: [f64; 5] = [0.319_381_530, -0.356_563_782, 1.781_477_937, -1.821_255_978, 1.330_274_429];
    let step = 1.0 / (1.0 + 0.231_641_9 * z);
    let series: f64 = COEFFICIENTS.into_iter().zip(1..).map(|(factor, power)| factor * step.powi(power)).sum();
    series * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_quantiles_match_published_tables() {
        for (degrees, quantile) in [(1, 12.706), (4, 2.776), (6, 2.447), (10, 2.228), (29, 2.045), (1000, 1.962)] {
            assert!((student_95(degrees) - quantile).abs() < 1e-3, "{degrees}");
        }
        for (z, tail) in [(0.0, 0.5), (1.0, 0.158_655), (1.96, 0.024_998), (3.0, 0.001_350)] {
            assert!((normal_tail(z) - tail).abs() < 1e-6, "{z}");
        }
    }

    #[test]
    fn few_differences_cannot_be_more_telling_than_as_many_coins() {
        assert_eq!(sign_flip_test([0.4; 4]), 0.0625);
        assert_eq!(sign_flip_test([0.0, -0.1]), 1.0);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn parts_merge_to_the_whole(values in prop::collection::vec(-1e3..1e3, 2..40), cut in 0..40_usize) {
            let (first, second) = values.split_at(cut.min(values.len()));
            let mut merged: Moments = first.iter().copied().collect();
            merged.merge(second.iter().copied().collect());
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64;
            prop_assert!((merged.mean().unwrap() - mean).abs() < 1e-9);
            prop_assert!((merged.deviation().unwrap() - variance.sqrt()).abs() < 1e-9);
        }
    }
}
