//! Draws the samples that test the suite as a whole.

use super::SampleSource;
use super::source::{draw_pairs, draw_side};
use crate::error::Result;
use crate::report::{PairedCase, Side};
use crate::review::{BroadTest, Provenance, SuiteShift};
use crate::stats::Paired;

/// The pairs that the test rests on, and how many of those that it drew an outage took.
struct TestedPairs {
    pairs: Paired,
    drawn: u32,
    lost: u32,
}

impl TestedPairs {
    fn count_drawn(&mut self, pair: Option<(bool, bool)>) {
        self.drawn += 1;
        match pair {
            Some((before, now)) => self.pairs.count(before, now),
            None => self.lost += 1,
        }
    }

    fn lost_over_a_tenth(&self) -> bool {
        self.lost * 10 > self.drawn
    }
}

pub(super) async fn test(
    cases: &mut [PairedCase],
    provenance: Provenance,
    alpha: f64,
    source: &mut impl SampleSource,
) -> Result<BroadTest> {
    let first = BroadTest::of_first_pass(cases, alpha, source.can_ask_baseline());
    if first.tested.p_value() > BroadTest::WORTH_A_LOOK {
        return Ok(first);
    }
    let level = BroadTest::level(alpha);
    let paired: Vec<usize> = (0..cases.len()).filter(|position| cases[*position].first_pair().is_some()).collect();
    let mut tested = TestedPairs { pairs: first.tested, drawn: 0, lost: 0 };

    // One lucky pass of the baseline must not fail every gate that reuses it, so an old one is drawn afresh.
    if provenance != Provenance::Fresh && source.can_ask_baseline() {
        let redrawn = draw_side(cases, &paired, Side::Baseline, "asking the baseline again", source).await?;
        tested.pairs = Paired::default();
        for (position, before) in paired.iter().zip(redrawn) {
            let candidate_passed = cases[*position].first_pair().map(|(_, now)| now);
            tested.count_drawn(before.passed().zip(candidate_passed));
        }
    }
    let p_value = tested.pairs.p_value();
    let is_in_doubt = p_value > level && p_value <= BroadTest::WORTH_A_LOOK;
    if is_in_doubt && source.can_ask_baseline() {
        let positions = paired.repeat(BroadTest::passes_of_a_second_round(first.tested) as usize);
        for pair in draw_pairs(cases, &positions, "running both sides again", source).await? {
            tested.count_drawn(pair.passed());
        }
    }
    if provenance == Provenance::Stored && !source.can_ask_baseline() {
        // The stored samples are all that there is.
        return Ok(BroadTest::of_first_pass(cases, alpha, false));
    }
    let shift = if tested.pairs.p_value() <= level {
        SuiteShift::Fell
    } else if tested.lost_over_a_tenth() || !source.can_ask_baseline() {
        SuiteShift::Undecided
    } else if first.shift == SuiteShift::Fell {
        SuiteShift::Drift
    } else {
        SuiteShift::None
    };
    Ok(BroadTest { shift, tested: tested.pairs, ..first })
}
