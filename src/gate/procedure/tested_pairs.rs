//! The fresh pairs that the test of a whole suite rests on.

use super::SampleSource;
use super::base_pass::complete_the_base;
use super::source::{draw_pairs, draw_side};
use crate::error::Result;
use crate::report::{PairedCase, Side, first_pairs};
use crate::review::{BroadTest, Provenance, SuiteShift};
use crate::stats::Paired;

#[derive(Default)]
pub(super) struct TestedPairs {
    pub(super) pairs: Paired,
    /// How many pairs were drawn for this test, and how many of those an outage took.
    drawn: usize,
    lost: usize,
}

impl TestedPairs {
    /// The candidate's first samples, each with a sample of the baseline that this gate drew.
    pub(super) async fn of_first_pass(
        cases: &mut [PairedCase],
        provenance: Provenance,
        source: &mut impl SampleSource,
    ) -> Result<Self> {
        if provenance == Provenance::Fresh {
            let drawn = complete_the_base(cases, source).await?;
            let lost = cases.iter().filter(|case| case.lacks_only_the_base()).count();
            let mut tested = Self { pairs: Paired::default(), drawn, lost };
            if !tested.lost_over_a_tenth() {
                tested.pairs = first_pairs(&*cases);
                // Only cases that pass can be missing, so leaving them out would make the candidate look worse.
                (0..lost).for_each(|_| tested.pairs.count(false, true));
            }
            return Ok(tested);
        }
        // One lucky pass of the baseline must not fail every gate that reuses it, so an old one is drawn afresh.
        let positions = paired_positions(cases);
        let redrawn = draw_side(cases, &positions, Side::Baseline, "asking the baseline again", source).await?;
        let mut tested = Self::default();
        for (position, before) in positions.into_iter().zip(redrawn) {
            let candidate_passed = cases[position].first_pair().map(|(_, now)| now);
            tested.count(before.passed().zip(candidate_passed));
        }
        Ok(tested)
    }

    pub(super) async fn draw_more(
        &mut self,
        cases: &mut [PairedCase],
        positions: &[usize],
        source: &mut impl SampleSource,
    ) -> Result<()> {
        for pair in draw_pairs(cases, positions, "running both sides again", source).await? {
            self.count(pair.passed());
        }
        Ok(())
    }

    fn count(&mut self, pair: Option<(bool, bool)>) {
        self.drawn += 1;
        match pair {
            Some((before, now)) => self.pairs.count(before, now),
            None => self.lost += 1,
        }
    }

    pub(super) fn lost_over_a_tenth(&self) -> bool {
        self.lost * 10 > self.drawn
    }

    /// What it means that these pairs have shown no fall. `first` is what the first samples said.
    pub(super) fn shift_without_a_fall(&self, first: BroadTest, provenance: Provenance, can_ask: bool) -> SuiteShift {
        if self.lost_over_a_tenth() || !can_ask {
            SuiteShift::Undecided
        } else if first.shift == SuiteShift::Fell && provenance != Provenance::Fresh {
            SuiteShift::Drift
        } else {
            SuiteShift::None
        }
    }
}

pub(super) fn paired_positions(cases: &[PairedCase]) -> Vec<usize> {
    (0..cases.len()).filter(|position| cases[*position].first_pair().is_some()).collect()
}
