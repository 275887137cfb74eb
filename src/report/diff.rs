//! Compares two reports case by case, without new calls.

use serde::Serialize;

use super::{EditedInput, Report, Row, Standing, Status, pair};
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
    /// The hashed ids of cases that only the baseline has.
    pub removed: Vec<String>,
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
pub(crate) fn weigh(baseline: &Report, candidate: &Report, alpha: f64) -> Vec<Row> {
    let mut rows = pair(&baseline.briefs, &candidate.briefs, EditedInput::SameCase);
    let number_of = |is_one: fn(&Row) -> bool| rows.iter().filter(|row| is_one(row)).count().max(1) as f64;
    let bars = Bars {
        after_first: 2.0 * number_of(Row::is_suspect) / alpha,
        overall: 4.0 * number_of(|row| row.first_pair().is_some()) / alpha,
        likely: number_of(|row| (row.baseline_rate() + row.candidate_rate()).is_mixed()) / LIKELY_ALPHA,
    };
    for row in &mut rows {
        let has_repeats = row.baseline_rate().of > 1 || row.candidate_rate().of > 1;
        row.standing = match row.first_pair() {
            Some(_) if has_repeats => bars.standing(row),
            _ => row.strict_standing(),
        };
    }
    rows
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
    fn standing(&self, row: &Row) -> Standing {
        let (before, now) = (row.baseline_rate(), row.candidate_rate());
        let later = || {
            evidence_of_a_fall(Rate { passed: before.passed - 1, of: before.of - 1 }, Rate { of: now.of - 1, ..now })
        };
        match evidence_of_a_fall(before, now) {
            fall if fall >= self.overall || (row.is_suspect() && later() >= self.after_first) => Standing::Regressed,
            fall if fall >= self.likely || (before.is_all() && now.is_none()) => Standing::Likely,
            _ if evidence_of_a_fall(now, before) >= self.likely => Standing::Improved,
            _ => row.plain_standing(),
        }
    }
}

impl Diff {
    pub(crate) fn of(rows: &[Row], baseline_suite_id: &str, candidate_suite_id: &str) -> Self {
        let change = |row: &Row| {
            Some(Change {
                hashed_case_id: row.key.into(),
                baseline_status: row.baseline?.first.status(),
                candidate_status: row.candidate?.first.status(),
            })
        };
        let with = |standings: &[Standing]| -> Vec<Change> {
            rows.iter().filter(|row| standings.contains(&row.standing)).filter_map(change).collect()
        };
        let ids = |is_one: fn(&Row) -> bool| rows.iter().filter(|row| is_one(row)).map(|row| row.key.into()).collect();
        let compared = || rows.iter().filter(|row| row.baseline.is_some() && row.candidate.is_some());
        let stayed = [Standing::Unchanged, Standing::Failing, Standing::Removed, Standing::Unreviewed];
        Self {
            baseline_suite_id: baseline_suite_id.to_owned(),
            candidate_suite_id: candidate_suite_id.to_owned(),
            compared_at: timestamp(),
            total_compared: compared().count(),
            regressions: with(&[Standing::Regressed, Standing::Broken, Standing::Likely]),
            improvements: with(&[Standing::Improved]),
            unchanged: compared().filter(|row| stayed.contains(&row.standing)).count(),
            flaky: with(&[Standing::Flaky]),
            known_failures: with(&[Standing::KnownFailure]),
            undecided: with(&[Standing::Undecided]),
            added: ids(|row| row.baseline.is_none()),
            removed: ids(|row| row.is_removed),
            edited: ids(|row| row.has_edited_input && !row.is_removed),
        }
    }
}
