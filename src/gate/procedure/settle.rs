//! The steps of the procedure, in their order.

use super::measures::MeasureTests;
use super::suspects::{Examiner, Tolerance};
use super::{Edition, SampleRequest, SampleSource, Terms, base_pass, broad, first_edition, second_look};
use crate::config::Rule;
use crate::error::Result;
use crate::report::{Observed, Outcome, PairedCase, Side, Standing, first_pairs, is_base_whole};
use crate::review::{BroadTest, MeasureResult, NetRule, Provenance, SuiteShift};

/// What the procedure found, besides each case's standing.
#[derive(Default)]
pub(in crate::gate) struct Settlement {
    pub(in crate::gate) broad: Option<BroadTest>,
    pub(in crate::gate) measures: Vec<MeasureResult>,
    pub(in crate::gate) is_baseline_remeasured: bool,
    pub(in crate::gate) net: Option<NetRule>,
}

/// The procedure for one suite. Its cases come in one wave, or under `--fail-fast`, in several.
pub(in crate::gate) struct Procedure {
    waves: usize,
    /// How many of the cases have had their suspects examined.
    examined: usize,
    /// The positions of all cases that were a suspect.
    suspects: Vec<usize>,
    /// The standings that tests have settled, by position.
    settled: Vec<(usize, Standing)>,
    net: Option<NetRule>,
    is_blocked: bool,
}

/// The tests of measures get half of the budget, if there are any, and those of pass and fail the other half.
fn alpha_of_each_kind(terms: &Terms) -> f64 {
    if terms.measures.tests.is_empty() { terms.alpha } else { terms.alpha / 2.0 }
}

impl Procedure {
    pub(in crate::gate) fn in_waves(waves: usize) -> Self {
        Self { waves, examined: 0, suspects: Vec::new(), settled: Vec::new(), net: None, is_blocked: false }
    }

    /// Examines the cases that were added since the last wave, and gives whether one of them blocks.
    pub(in crate::gate) async fn examine_wave(
        &mut self,
        cases: &mut [PairedCase],
        terms: &Terms,
        source: &mut impl SampleSource,
    ) -> Result<bool> {
        complete_first_samples(&mut cases[self.examined..], terms, source).await?;
        self.examine_suspects(cases, terms, source).await?;
        Ok(self.is_blocked)
    }

    /// Examines the last wave, gives every case its standing, and tests the suite as a whole.
    pub(in crate::gate) async fn finish(
        mut self,
        cases: &mut [PairedCase],
        terms: &Terms,
        source: &mut impl SampleSource,
    ) -> Result<Settlement> {
        let was_cut_short = self.is_blocked;
        let is_strict = terms.rule == Rule::Strict;
        if !is_strict {
            complete_first_samples(&mut cases[self.examined..], terms, source).await?;
        }
        let (alpha, is_baseline_fresh) = (alpha_of_each_kind(terms), terms.provenance == Provenance::Fresh);
        let mut tests = MeasureTests::on_first_pass(cases, &terms.measures, alpha, is_baseline_fresh, source).await?;

        let tests_the_whole = !was_cut_short && !terms.has_same_subject;
        let mut broad = None;
        if is_strict {
            self.settled = cases.iter().map(PairedCase::strict_standing).enumerate().collect();
            self.is_blocked = self.settled.iter().any(|(_, standing)| standing.is_regression());
        } else {
            self.examine_suspects(cases, terms, source).await?;
            if tests_the_whole {
                base_pass::spot_check(cases, terms, source).await?;
                broad = Some(self.test_the_whole(cases, terms, source).await?);
            }
        }
        // Once something blocks, more samples could not change the decision.
        if !self.is_blocked {
            tests.confirm(cases, source).await?;
        }
        let knows_every_gain = tests_the_whole && is_base_whole(cases);
        for case in cases.iter_mut() {
            case.standing = match case.plain_standing() {
                Standing::Improved if !knows_every_gain && !case.has_edited_expected => Standing::Unchanged,
                standing => standing,
            };
        }
        for (position, standing) in self.settled {
            cases[position].standing = standing;
        }
        let is_baseline_remeasured = tests.is_baseline_remeasured;
        let measures = tests.into_results(source.can_ask_baseline());
        Ok(Settlement { broad, measures, is_baseline_remeasured, net: self.net })
    }

    /// Settles the suspects among the cases that have not been examined yet.
    async fn examine_suspects(
        &mut self,
        cases: &mut [PairedCase],
        terms: &Terms,
        source: &mut impl SampleSource,
    ) -> Result<()> {
        let start = std::mem::replace(&mut self.examined, cases.len());
        let wave = &mut cases[start..];
        if source.can_ask_baseline() {
            second_look::ask_baseline(wave, source).await?;
        }
        let examiner = Examiner::new(wave, terms, alpha_of_each_kind(terms) / self.waves as f64);
        let mut tolerance = Tolerance { regressions: 0, must_hold: &terms.must_hold };
        let mut settled = Vec::new();
        if terms.rule == Rule::Net {
            settled = examiner.confirm_gains(wave, source).await?;
            let with = |wanted: Standing| settled.iter().filter(|(_, standing)| *standing == wanted).count();
            let (gains, undecided_gains) = (with(Standing::Improved), with(Standing::Undecided));
            tolerance.regressions = gains + undecided_gains;
            self.net = Some(NetRule { gains, undecided_gains, must_hold: terms.must_hold.clone() });
            // An improvement that stays open matters only to the count.
            settled.retain(|(_, standing)| *standing == Standing::Improved);
        }
        let (of_suspects, is_blocked) = examiner.confirm_regressions(wave, tolerance, source).await?;
        settled.extend(of_suspects);
        self.settled.extend(settled.into_iter().map(|(position, standing)| (start + position, standing)));
        self.suspects.extend(examiner.suspects().iter().map(|position| start + position));
        self.is_blocked |= is_blocked;
        Ok(())
    }

    async fn test_the_whole(
        &mut self,
        cases: &mut [PairedCase],
        terms: &Terms,
        source: &mut impl SampleSource,
    ) -> Result<BroadTest> {
        let alpha = alpha_of_each_kind(terms);
        let has_only_stored_samples = terms.provenance == Provenance::Stored && !source.can_ask_baseline();
        let mut broad = BroadTest::of_first_pass(cases, alpha);
        if !self.is_blocked && !has_only_stored_samples {
            broad = match terms.edition {
                Edition::First => first_edition::test(cases, terms, alpha, source).await?,
                Edition::Current => broad::test(cases, &self.suspects, terms, alpha, source).await?,
            };
        }
        if source.can_ask_baseline() {
            let settled = self.settled.iter().filter(|(_, standing)| *standing != Standing::Improved).count();
            let cleared = self.suspects.len().saturating_sub(settled);
            broad.visible_drop = match terms.edition {
                Edition::First => first_edition::visible_drop(first_pairs(&*cases), alpha),
                Edition::Current => broad::visible_drop(cases, cleared, alpha),
            };
        } else if terms.provenance == Provenance::Stored {
            // The baseline has proved to be gone, so the stored samples are all that there is.
            broad = BroadTest::of_first_pass(cases, alpha);
        }
        self.is_blocked |= broad.shift == SuiteShift::Fell;
        Ok(broad)
    }
}

/// Sees to it that each side has the first samples that tell which cases are suspects.
async fn complete_first_samples(cases: &mut [PairedCase], terms: &Terms, source: &mut impl SampleSource) -> Result<()> {
    retry_lost_samples(cases, Side::Candidate, source).await?;
    if !source.can_ask_baseline() {
        return Ok(());
    }
    base_pass::ask_about_failures(cases, terms, source).await?;
    if terms.provenance == Provenance::Cached {
        forget_errors_of_the_baseline(cases);
    }
    retry_lost_samples(cases, Side::Baseline, source).await
}

/// An error in a cached pass may be of a fault that has long passed, so that sample is drawn again like a lost one.
fn forget_errors_of_the_baseline(cases: &mut [PairedCase]) {
    for case in cases.iter_mut().filter(|case| case.candidate.is_some() && !case.is_known_failure()) {
        if case.began_with_an_error_on_the_baseline() {
            case.baseline = Some(Observed::nothing());
        }
    }
}

/// Gives a second chance to first samples that an outage took. Doing so only where the other side
/// failed would be cheaper, but those pairs could then turn out worse and never better.
async fn retry_lost_samples(cases: &mut [PairedCase], side: Side, source: &mut impl SampleSource) -> Result<()> {
    let mut requests = Vec::new();
    for position in 0..cases.len() {
        let case = &mut cases[position];
        let counts = case.candidate.is_some() && !case.is_known_failure();
        let is_lost = first_pass_of(case, side)
            .is_some_and(|observed| observed.first.outcome == Outcome::NoEvidence && !observed.is_unasked);
        if counts && is_lost {
            requests.push(SampleRequest::new(cases, position, side));
        }
    }
    if requests.is_empty() {
        return Ok(());
    }
    let observations = source.draw("retrying", &requests).await?;
    for (request, observation) in requests.iter().zip(observations) {
        if let Some(observed) = first_pass_of(&mut cases[request.position], side) {
            observed.add(observation);
        }
    }
    Ok(())
}

fn first_pass_of(case: &mut PairedCase, side: Side) -> Option<&mut Observed> {
    match side {
        Side::Baseline => case.baseline.as_mut(),
        Side::Candidate => case.candidate.as_mut(),
    }
}
