//! Compares two reports case by case, without new calls.

use serde::Serialize;

use super::{EditedInput, PairedCase, Report, Standing, Status, pair};
use crate::stats::{Rate, evidence_of_a_fall};
use crate::text::timestamp;

/// The share of comparisons that may name a regression where nothing has changed.
pub(crate) const DEFAULT_ALPHA: f64 = 0.01;
/// The same share for what is only called likely.
const LIKELY_ALPHA: f64 = 0.05;

/// What changed between two runs. It serializes to PromptManager's shape, with more keys.
///
/// [`diff_runs`] has an example.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diff {
    /// The baseline's suite.
    pub baseline_suite_id: String,
    /// The candidate's suite.
    pub candidate_suite_id: String,
    /// When they were compared, in UTC.
    pub compared_at: String,
    /// The number of cases that both have.
    pub total_compared: usize,
    /// Cases whose status fell. Where a case has repeats, noise must be an unlikely cause.
    pub regressions: Vec<Change>,
    /// Cases whose status rose.
    pub improvements: Vec<Change>,
    /// The number of cases whose status stayed.
    pub unchanged: usize,
    /// Cases that pass only sometimes, and give no clear sign of a change.
    pub flaky: Vec<Change>,
    /// Cases that are marked `knownFailure`, whatever became of them.
    pub known_failures: Vec<Change>,
    /// Cases that an outage on one side leaves open.
    pub undecided: Vec<Change>,
    /// The hashed ids of cases that only the candidate has.
    pub added: Vec<String>,
    /// The hashed ids of cases that only the baseline has, although the candidate ran all of its own.
    pub removed: Vec<String>,
    /// The hashed ids of cases that the candidate lacks because it was stopped, filtered or only a shard.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
    /// The hashed ids of cases whose input is not the same on both sides.
    pub edited: Vec<String>,
}

/// One case, on both sides.
///
/// [`diff_runs`] has an example.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The first 16 hex digits of the SHA-256 of the case's id.
    pub hashed_case_id: String,
    /// Its status before.
    pub baseline_status: Status,
    /// Its status now.
    pub candidate_status: Status,
}

/// Compares two runs. Cases are paired by their ids, and listed in the candidate's order.
///
/// ```
/// use promptmgr::{Report, Status, diff_runs};
///
/// let diff = diff_runs(&Report::open("tests/formats/1/baseline.json")?, &Report::open("tests/formats/1/report.json")?);
/// assert_eq!(diff.regressions[0].candidate_status, Status::Fail);
/// # Ok::<(), promptmgr::Error>(())
/// ```
pub fn diff_runs(baseline: &Report, candidate: &Report) -> Diff {
    Diff::of(&weigh(baseline, candidate, DEFAULT_ALPHA), baseline.suite_id(), candidate.suite_id())
}

/// Gives each case the standing that the samples at hand support.
pub(crate) fn weigh(baseline: &Report, candidate: &Report, alpha: f64) -> Vec<PairedCase> {
    let mut cases = pair(&baseline.briefs, &candidate.briefs, EditedInput::SameCase);
    if !candidate.head.covers_every_case() {
        // Its dataset may well have the cases that its report lacks.
        for case in cases.iter_mut().filter(|case| case.is_removed && case.old_part().is_none()) {
            case.is_removed = false;
        }
    }
    let number_of = |is_one: fn(&PairedCase) -> bool| cases.iter().filter(|case| is_one(case)).count().max(1) as f64;
    let bars = Bars {
        after_first: 2.0 * number_of(PairedCase::is_suspect) / alpha,
        overall: 4.0 * number_of(|case| case.first_pair().is_some()) / alpha,
        likely: number_of(|case| (case.baseline_rate() + case.candidate_rate()).is_mixed()) / LIKELY_ALPHA,
    };
    for case in &mut cases {
        let has_repeats = case.baseline_rate().of > 1 || case.candidate_rate().of > 1;
        case.standing = match case.first_pair() {
            Some(_) if has_repeats => bars.standing(case),
            _ => case.strict_standing(),
        };
    }
    cases
}

/// The e-values that a case has to reach.
struct Bars {
    /// As in the gate: for a suspect, by the samples that did not make it one.
    after_first: f64,
    /// For any case, by all of its samples.
    overall: f64,
    likely: f64,
}

impl Bars {
    fn standing(&self, case: &PairedCase) -> Standing {
        let before = case.baseline_rate();
        let now = case.candidate_rate();
        let evidence = evidence_of_a_fall(before, now);
        if evidence >= self.overall || self.is_confirmed_suspect(case) {
            Standing::Regressed
        } else if evidence >= self.likely || (before.is_all() && now.is_none()) {
            Standing::Likely
        } else if evidence_of_a_fall(now, before) >= self.likely {
            Standing::Improved
        } else {
            case.plain_standing()
        }
    }

    fn is_confirmed_suspect(&self, case: &PairedCase) -> bool {
        if !case.is_suspect() {
            return false;
        }
        // The first pair made it a suspect, and so cannot also count against it.
        let before = case.baseline_rate();
        let now = case.candidate_rate();
        let later_before = Rate { passed: before.passed - 1, of: before.of - 1 };
        let later_now = Rate { passed: now.passed, of: now.of - 1 };
        evidence_of_a_fall(later_before, later_now) >= self.after_first
    }
}

impl Diff {
    pub(crate) fn of(cases: &[PairedCase], baseline_suite_id: &str, candidate_suite_id: &str) -> Self {
        let change = |case: &PairedCase| {
            let mut baseline_status = case.baseline.as_ref().map(|before| before.first.outcome.status());
            if case.is_base_unasked() {
                let remembered = if case.remembered.passed > 0 { Status::Pass } else { Status::Fail };
                baseline_status = (case.remembered.of > 0).then_some(remembered);
            }
            // A gate may have had to ask the baseline again to see it pass.
            if case.standing.is_regression() && case.baseline_again.pass > 0 {
                baseline_status = Some(Status::Pass);
            }
            Some(Change {
                hashed_case_id: case.key.into(),
                baseline_status: baseline_status?,
                candidate_status: case.candidate.as_ref()?.first.outcome.status(),
            })
        };
        let with = |standings: &[Standing]| -> Vec<Change> {
            cases.iter().filter(|case| standings.contains(&case.standing)).filter_map(change).collect()
        };
        let ids = |is_one: fn(&PairedCase) -> bool| {
            cases.iter().filter(|case| is_one(case)).map(|case| case.key.into()).collect()
        };
        let compared = || cases.iter().filter(|case| case.baseline.is_some() && case.candidate.is_some());
        let stayed = [Standing::Unchanged, Standing::Failing, Standing::Removed, Standing::Unreviewed];
        Self {
            baseline_suite_id: baseline_suite_id.to_owned(),
            candidate_suite_id: candidate_suite_id.to_owned(),
            compared_at: timestamp(),
            total_compared: compared().count(),
            regressions: with(&[Standing::Regressed, Standing::Broken, Standing::Likely]),
            improvements: with(&[Standing::Improved]),
            unchanged: compared().filter(|case| stayed.contains(&case.standing)).count(),
            flaky: with(&[Standing::Flaky]),
            known_failures: with(&[Standing::KnownFailure]),
            undecided: with(&[Standing::Undecided]),
            added: ids(|case| case.baseline.is_none() && !case.standing.is_regression()),
            removed: ids(|case| case.is_removed),
            not_run: ids(|case| case.standing == Standing::NotRun),
            edited: ids(|case| case.has_edited_input && !case.is_removed),
        }
    }
}
