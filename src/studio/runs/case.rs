//! One case: its samples in one run, and how it has fared in all of them.

use serde::Serialize;
use serde_json::Value;

use super::summary::{CaseResult, RunOutline};
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::project::{Project, PromptFormat};
use crate::render::units;
use crate::report::{AppRecord, Head, Outcome, Report, Sample, StoredMessage};
use crate::run::past_runs::{self, PastCase};
use crate::studio::evidence::Evidence;
use crate::studio::{Result, Studio};

const MAX_HISTORY: usize = 30;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct CaseDetail {
    prompt: Option<String>,
    expected: Value,
    samples: Vec<SampleView>,
    /// The position of the sample that best shows what goes wrong.
    telling: usize,
    can_be_thread: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Sample"))]
struct SampleView {
    outcome: Outcome,
    messages: Vec<StoredMessage>,
    app: Option<AppRecord>,
    evidence: Evidence,
    /// A line for each score, named check and label.
    measures: Vec<String>,
    /// What the judge said, and why.
    verdicts: Vec<(String, String)>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct CaseInRun {
    run: RunOutline,
    #[serde(flatten)]
    result: CaseResult,
    /// Whether it had another input or `expected` then.
    was_different: bool,
}

pub(in crate::studio) fn why_no_thread(project: &Project, head: &Head) -> Option<&'static str> {
    // The suite may have become an app since the run, or the other way round.
    if head.app_hash.is_some() || project.suite(&head.suite_id).is_ok_and(|suite| suite.app.is_some()) {
        return Some("this suite tests an app, which has no prompt that a thread could start from");
    }
    let is_function = head.prompt.form.format == PromptFormat::Function;
    is_function.then_some("this prompt is a function, which has no text that a thread could start from")
}

/// Unmasked while its journal is kept, as in `show`.
pub(in crate::studio) fn past_case(project: &Project, report: &Report, key: CaseKey) -> Result<PastCase, Problem> {
    let name = String::from(key);
    past_runs::unmasked(project, &report.head, &name).map_or_else(|| past_runs::case_in(report.clone(), &name), Ok)
}

impl CaseDetail {
    pub(super) fn new(project: &Project, PastCase { head, case, .. }: PastCase) -> Self {
        let is_telling = |sample: &Sample| case.telling_sample().is_some_and(|telling| std::ptr::eq(telling, sample));
        Self {
            can_be_thread: why_no_thread(project, &head).is_none(),
            prompt: head.prompt.text,
            telling: case.samples.iter().position(is_telling).unwrap_or_default(),
            expected: case.expected,
            samples: case.samples.into_iter().map(SampleView::new).collect(),
        }
    }
}

impl SampleView {
    fn new(sample: Sample) -> Self {
        let verdicts =
            sample.verdicts.iter().map(|judged| (judged.word(), format!("{}\n\n{}", judged.rubric, judged.reason)));
        Self {
            outcome: sample.outcome,
            evidence: Evidence::new(&sample.findings, sample.trace.as_ref()),
            measures: units::measures(&sample),
            verdicts: verdicts.collect(),
            messages: sample.messages,
            app: sample.app.map(|app| *app),
        }
    }
}

impl Studio {
    /// Nothing where the run does not have the case.
    pub(in crate::studio) fn case_detail(&self, run: CaseKey, key: CaseKey) -> Result<Option<CaseDetail>> {
        let project = self.project()?;
        let report = self.report(&project, run)?;
        if report.briefs.iter().all(|brief| brief.key != key) {
            return Ok(None);
        }
        Ok(Some(CaseDetail::new(&project, past_case(&project, &report, key)?)))
    }

    /// In the runs of this run's suite, the newest first.
    pub(in crate::studio) fn case_history(&self, run: CaseKey, key: CaseKey) -> Result<Vec<CaseInRun>> {
        let project = self.project()?;
        let own = self.report(&project, run)?;
        let content = own.briefs.iter().find(|brief| brief.key == key).and_then(|brief| brief.content);
        let in_run = |report: &Report| {
            let brief = report.briefs.iter().find(|brief| brief.key == key)?;
            let was_different = brief.content.zip(content).is_some_and(|(then, now)| then != now);
            Some(CaseInRun { run: RunOutline::of(report), result: CaseResult::of(brief), was_different })
        };
        let reports = self.all_reports(&project)?;
        let of_suite = reports.iter().filter(|report| report.suite_id() == own.suite_id());
        Ok(of_suite.filter_map(|report| in_run(report)).take(MAX_HISTORY).collect())
    }
}
