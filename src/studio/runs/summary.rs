//! What lists and plots show of a run, and the list of its cases.

use serde::Serialize;

use super::reports::id_of;
use crate::dataset::CaseKey;
use crate::render::review::overview::Overview;
use crate::render::units;
use crate::report::{Brief, Outcome, Report};
use crate::studio::evidence::SHIELD;
use crate::studio::{Result, Studio};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Run"))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct RunOutline {
    id: CaseKey,
    suite: String,
    /// Empty where the subject has no versions.
    version: String,
    /// The version, or else the prompt's file, or `app`.
    label: String,
    is_app: bool,
    /// With its provider, or for an app, as the replies name it.
    model: String,
    started_at: String,
    /// Counted and rounded as the terminal does it, where a sample without a grade has not passed.
    passed: u32,
    of: u32,
    percent: String,
    ungraded: u32,
    /// Each score's name and mean, and the macro F1 where the suite has labels.
    scores: Vec<(String, f64)>,
    cost_usd: Option<f64>,
    latency_ms: Option<f64>,
    partial: bool,
    filtered: bool,
    replayed: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct RunCases {
    run: RunOutline,
    overview: Overview,
    cases: Vec<RunCase>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct RunCase {
    key: CaseKey,
    /// Missing where today's dataset lacks the case.
    id: Option<String>,
    #[serde(flatten)]
    result: CaseResult,
    tags: Vec<String>,
    known_failure: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct CaseResult {
    /// That of its first sample.
    outcome: Outcome,
    is_flaky: bool,
    passed: u32,
    of: u32,
}

impl CaseResult {
    pub(super) fn of(brief: &Brief) -> Self {
        let rate = brief.observed.tally.rate();
        Self { outcome: brief.observed.first.outcome, is_flaky: rate.is_mixed(), passed: rate.passed, of: rate.of }
    }
}

impl RunOutline {
    pub(super) fn of(Report { path, head, .. }: &Report) -> Self {
        // A gate's further draws are of its suspects, and would skew the rate.
        let first = head.summary.first_pass;
        let (passed, of) = match first.samples.total() {
            0 => (head.summary.pass as u32, head.summary.total as u32),
            total => (first.samples.pass, total),
        };
        let measures = &head.summary.measures;
        let means = measures.scores.iter().filter_map(|(name, score)| Some((name.clone(), score.mean?)));
        Self {
            id: id_of(path),
            suite: head.suite_id.clone(),
            version: head.prompt.version.clone(),
            label: head.prompt.label(),
            is_app: head.app_hash.is_some(),
            model: units::model(head),
            started_at: head.started_at.clone(),
            passed,
            of,
            percent: units::percent(passed, of),
            ungraded: first.samples.total() - first.samples.evidence(),
            scores: means.chain(measures.macro_f1.map(|f1| ("macro F1".to_owned(), f1))).collect(),
            cost_usd: first.cost_usd.and_then(|sum| first.mean(sum)),
            latency_ms: first.mean_latency_ms(),
            partial: head.partial,
            filtered: head.filtered,
            replayed: head.replayed,
        }
    }
}

impl Studio {
    /// The newest first.
    pub(in crate::studio) fn history(&self) -> Result<Vec<RunOutline>> {
        Ok(self.all_reports(&*self.project()?)?.iter().map(|report| RunOutline::of(report)).collect())
    }

    pub(in crate::studio) fn run_cases(&self, id: CaseKey) -> Result<RunCases> {
        let project = self.project()?;
        let report = self.report(&project, id)?;
        let keys = report.briefs.iter().map(|brief| brief.key).collect();
        let mut names = match project.suite(report.suite_id()) {
            Ok(suite) => project.dataset(suite).names(&keys)?,
            // A report outlives its suite.
            Err(_) => Default::default(),
        };
        let case = |brief: &Brief| RunCase {
            key: brief.key,
            id: names.remove(&brief.key).map(|(id, _)| id),
            result: CaseResult::of(brief),
            tags: brief.labels.tags.clone(),
            known_failure: brief.labels.known_failure.clone(),
        };
        let cases = report.briefs.iter().map(case).collect();
        Ok(RunCases { run: RunOutline::of(&report), overview: Overview::of_run(&report, SHIELD), cases })
    }
}
