//! A pass rate, and the interval around it.

use serde::{Deserialize, Serialize};

use super::Z_95;

/// How many of some samples passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub(crate) passed: u32,
    pub(crate) of: u32,
}

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub(crate) estimate: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Interval {
    /// The same, with no end outside of what is possible.
    pub(crate) fn within(self, [least, most]: [f64; 2]) -> Self {
        Self { low: self.low.max(least), high: self.high.min(most), ..self }
    }
}

impl Rate {
    /// The share that passed, or 0 where there is no sample.
    pub(crate) fn share(self) -> f64 {
        f64::from(self.passed) / f64::from(self.of.max(1))
    }

    pub(crate) fn count(&mut self, passed: bool) {
        self.passed += u32::from(passed);
        self.of += 1;
    }

    pub(crate) fn failed(self) -> u32 {
        self.of - self.passed
    }

    pub(crate) fn is_all(self) -> bool {
        self.of > 0 && self.passed == self.of
    }

    pub(crate) fn is_none(self) -> bool {
        self.of > 0 && self.passed == 0
    }

    pub(crate) fn is_mixed(self) -> bool {
        self.passed > 0 && self.passed < self.of
    }

    /// Wilson's score interval, which stays inside 0 to 1 and holds for few samples.
    pub(crate) fn interval(self) -> Option<Interval> {
        let (n, z2) = (f64::from(self.of), Z_95 * Z_95);
        let estimate = f64::from(self.passed) / n;
        let centre = (estimate + z2 / (2.0 * n)) / (1.0 + z2 / n);
        let reach = Z_95 * (estimate * (1.0 - estimate) / n + z2 / (4.0 * n * n)).sqrt() / (1.0 + z2 / n);
        (self.of > 0).then(|| Interval { estimate, low: (centre - reach).max(0.0), high: (centre + reach).min(1.0) })
    }
}

impl std::ops::Add for Rate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { passed: self.passed + other.passed, of: self.of + other.of }
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}/{}", self.passed, self.of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Newcombe (1998), "Two-sided confidence intervals for the single proportion", method 3.
    #[test]
    fn the_interval_matches_published_values() {
        for (passed, of, low, high) in
            [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0.0, 0.1611), (1, 29, 0.0061, 0.1718)]
        {
            let interval = Rate { passed, of }.interval().unwrap();
            assert!((interval.low - low).abs() < 5e-5 && (interval.high - high).abs() < 5e-5, "{interval:?}");
        }
        assert!(Rate::default().interval().is_none());
    }
}
