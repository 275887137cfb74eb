//! What came of a gate, a diff or a run. Every view is drawn from a [`Review`], and decides nothing itself.
//!
//! Samples come in as [`SuiteResults`]. A [`Policy`] turns those into a [`Verdict`], which holds every reason to block
//! and cannot be changed afterwards. A [`SuiteReview`] is the two together, with the cases that views list.

mod broad;
mod exit;
mod explanation;
mod listing;
mod measure_test;
mod per_sample;
mod policy;
pub(crate) mod reason_shifts;
mod repeated_scores;
mod results;
pub(crate) mod score_changes;
mod suite;
mod verdict;
mod whole;

pub(crate) use broad::{BroadTest, SuiteShift};
pub(crate) use exit::Exit;
pub(crate) use explanation::{BlamedCase, BlamedCause, Explanation, Hunk, SettingChange, WholeFile};
pub(crate) use listing::{Depth, ListedCase, MAX_DRAWN, MAX_WITH_CONVERSATIONS, SampleStores};
pub(crate) use measure_test::{Measure, MeasureResult, MeasureShift, MeasureTest, PairReading, SamplePair};
pub(crate) use per_sample::PerSample;
pub(crate) use policy::{FailOn, Policy};
pub(crate) use results::{BaselineOrigin, HeldAgainst, LeftOutCases, NetRule, Provenance, SuiteResults};
pub(crate) use score_changes::{Fall, ScoreChange};
pub(crate) use suite::{Circumstances, SuiteFiles, SuiteReview};
pub(crate) use verdict::{CaseReason, Decision, Effect, SuiteEvent, Verdict};
pub(crate) use whole::{LeftOutSuites, Review};
