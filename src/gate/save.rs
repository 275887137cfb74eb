//! Writes a baseline that is small and steady enough to commit: outcomes and scores, and no conversations.

use std::collections::{BTreeMap, HashMap};
use std::iter::repeat_n;
use std::path::Path;

use serde::Serialize;

use crate::check::Label;
use crate::dataset::CaseKey;
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::model::Usage;
use crate::project::Suite;
use crate::report::{self, Brief, Cases, Head, Mask, OTHER_LABELS, Observation, Observed, Outcome, Report, Status};
use crate::review::reason_shifts;
use crate::run::{Finished, Plan};
use crate::setup::Aspect;
use crate::trace::Reasons;
use crate::{files, text};

pub(crate) const SAVED_SAMPLES: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Saved {
    Created,
    Updated,
    /// The file already said the same, and was left alone.
    Kept,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SavedCase<'a> {
    case_id: Option<String>,
    status: Status,
    samples: Vec<SavedSample<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasons: Option<Reasons>,
    hashed_case_id: CaseKey,
    input_hash: Option<CaseKey>,
    expected_hash: Option<CaseKey>,
}

/// Only a case's first sample has more than its outcome, since the gate pairs no other.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SavedSample<'a> {
    outcome: Outcome,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    scores: BTreeMap<&'a str, f64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unscored: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    named_checks: BTreeMap<&'a str, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<Label>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_usd: Option<f64>,
}

impl From<Outcome> for SavedSample<'_> {
    fn from(outcome: Outcome) -> Self {
        let (scores, unscored, named_checks) = Default::default();
        Self { outcome, scores, unscored, named_checks, label: None, usage: None, cost_usd: None }
    }
}

/// Gives the hashed names in observations their words back, from the summary of their run.
struct MeasureNames<'a> {
    head: &'a Head,
    labels: HashMap<CaseKey, &'a str>,
    /// Tokens and cost differ in every run, so they are kept only where the gate has a limit on them.
    keeps_costs: bool,
}

impl<'a> MeasureNames<'a> {
    fn new(head: &'a Head, keeps_costs: bool) -> Self {
        let labels = head.summary.measures.labels.keys().map(|label| (CaseKey::of(label), label.as_str())).collect();
        Self { head, labels, keeps_costs }
    }

    fn saved(&self, sample: &Observation) -> SavedSample<'a> {
        let mut saved = SavedSample::from(sample.outcome);
        let summary = &self.head.summary.measures;
        for name in summary.scores.keys() {
            let key = CaseKey::of(name);
            saved.scores.extend(sample.score(key).map(|value| (name.as_str(), value)));
            saved.unscored.extend(sample.is_unscored(key).then_some((name.as_str(), "it had none when it was saved")));
        }
        for name in summary.named_checks.keys() {
            saved.named_checks.extend(sample.score(CaseKey::of(name)).map(|value| (name.as_str(), value == 1.0)));
        }
        let words = |label: CaseKey| self.labels.get(&label).copied().unwrap_or(OTHER_LABELS).to_owned();
        saved.label =
            sample.label().map(|label| Label { expected: words(label.expected), given: label.given.map(words) });
        if self.keeps_costs {
            saved.usage = Some(Usage { total_tokens: sample.tokens.into(), ..Usage::default() });
            saved.cost_usd = sample.cost_usd();
        }
        saved
    }
}

/// The outcomes after the first, in a fixed order.
fn later_outcomes(Observed { first, tally, .. }: &Observed) -> Vec<Outcome> {
    let counts = [
        (Outcome::Pass, tally.pass),
        (Outcome::Fail, tally.fail),
        (Outcome::Error, tally.error),
        (Outcome::Unreviewed, tally.unreviewed),
    ];
    let mut outcomes = Vec::new();
    for (outcome, times) in counts {
        let times_after_the_first = if outcome == first.outcome { times.saturating_sub(1) } else { times };
        outcomes.extend(repeat_n(outcome, times_after_the_first as usize));
    }
    outcomes
}

/// Refuses, before any call, to save over a file that is no report of this suite, or that has more cases.
pub(crate) fn check_replaceable(path: &Path, plan: &Plan) -> Result<(), Problem> {
    let suite_id = plan.suite_id();
    let is_empty = path.metadata().map_or(true, |found| found.len() == 0);
    match Report::open(path) {
        Ok(old) if old.suite_id() != suite_id => {
            let problem = Problem::new(format!("this is the baseline of another suite, `{}`", old.suite_id()));
            Err(problem.in_file(path).hint("name another file in `--out`"))
        }
        Ok(old) if !old.head.filtered && !plan.selection.is_everything() => {
            let problem = Problem::new("this baseline has every case, and would be left with only some");
            Err(problem.in_file(path).hint("drop `--tag` and `--case`, or name another file in `--out`"))
        }
        Err(_) if !is_empty => Err(Problem::new("this file is no report that can be replaced")
            .in_file(path)
            .hint("delete it, or name another in `--out`")),
        _ => Ok(()),
    }
}

/// Saves a whole run as the baseline at `path`.
pub(crate) fn save(finished: &Finished, suite: &Suite, masks: bool, path: &Path) -> Result<Saved> {
    let run = &finished.report;
    let unanswered = run.briefs.iter().filter(|brief| brief.observed.first.outcome == Outcome::NoEvidence).count();
    if unanswered > 0 {
        let message =
            format!("an outage left {} without an answer, so nothing was saved", text::count(unanswered, "case"));
        return Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint("run again")));
    }
    if let Some((name, score)) = run.head.summary.measures.scores.iter().find(|(_, it)| it.unscored * 9 > it.samples) {
        let samples = text::count(score.unscored as usize, "sample");
        let problem = Problem::new(format!("`{name}` could not be measured on {samples}, so nothing was saved"));
        return Err(Error::new(ErrorKind::Inconclusive, problem.hint("`--resume` measures those again")));
    }
    let gate = &suite.config.gate;
    let measure_names = MeasureNames::new(&run.head, gate.max_cost_increase.or(gate.max_token_increase).is_some());
    let old = Report::open(path).ok();
    let is_traced = reason_shifts::is_traced(&run.head);
    let reasons_in =
        |cases: &dyn Cases| if is_traced { reason_shifts::common_reasons(&[cases]) } else { Ok(HashMap::new()) };
    let mut reasons = reasons_in(finished)?;
    if old
        .as_ref()
        .is_some_and(|old| says_the_same(old, run, &measure_names) && reasons_in(old).is_ok_and(|old| old == reasons))
    {
        return Ok(Saved::Kept);
    }
    let mut names = suite.dataset.names(&run.briefs.iter().map(|brief| brief.key).collect())?;
    let cases = run.briefs.iter().map(|brief| {
        let later_samples = later_outcomes(&brief.observed).into_iter().map(SavedSample::from);
        let mut case = SavedCase {
            case_id: names.remove(&brief.key).map(|(id, _)| id),
            status: brief.observed.first.outcome.status(),
            samples: [measure_names.saved(&brief.observed.first)].into_iter().chain(later_samples).collect(),
            tags: brief.labels.tags.clone(),
            known_failure: brief.labels.known_failure.clone(),
            reasons: reasons.remove(&brief.key),
            hashed_case_id: brief.key,
            input_hash: brief.content.map(|content| content.input),
            expected_hash: brief.content.map(|content| content.expected),
        };
        if masks {
            case.case_id.mask();
            case.tags.mask();
            case.known_failure.mask();
        }
        Ok(case)
    });
    files::write_with(path, |out| report::write(out, &run.head, cases))?;
    Ok(if old.is_some() { Saved::Updated } else { Saved::Created })
}

fn says_the_same(old: &Report, new: &Report, names: &MeasureNames) -> bool {
    let as_saved = |brief: &Brief| serde_json::json!(names.saved(&brief.observed.first));
    let has_same_setup = !old.head.setup().differences(&new.head.setup()).iter().any(is_read_by_the_gate);
    let has_same_extent = old.head.filtered == new.head.filtered && !old.head.partial;
    let is_same_case = |(old, new): (&Brief, &Brief)| {
        (old.key, old.content, &old.labels) == (new.key, new.content, &new.labels)
            && as_saved(old) == as_saved(new)
            && old.observed.tally == new.observed.tally
    };
    has_same_setup
        && has_same_extent
        && old.head.model_versions == new.head.model_versions
        && old.briefs.len() == new.briefs.len()
        && old.briefs.iter().zip(&new.briefs).all(is_same_case)
}

/// Whether a gate takes this from a baseline. The rest is not worth a change to a file that is committed.
fn is_read_by_the_gate(aspect: &Aspect) -> bool {
    match aspect {
        Aspect::Suite
        | Aspect::PromptText
        | Aspect::PromptName
        | Aspect::PromptRole
        | Aspect::PromptTemplate
        | Aspect::IncludedFile(_)
        | Aspect::Agent
        | Aspect::Model
        | Aspect::Parameter(_)
        | Aspect::ToolChoice
        | Aspect::StructuredOutput
        | Aspect::Interpolate
        | Aspect::Trace
        | Aspect::Flow
        | Aspect::Checks => true,
        Aspect::App
        | Aspect::Tools
        | Aspect::ToolDescription(_)
        | Aspect::ToolSettings
        | Aspect::DeclaredFiles
        | Aspect::Endpoint
        | Aspect::Replay
        | Aspect::Commit
        | Aspect::OtherSettings => false,
    }
}
