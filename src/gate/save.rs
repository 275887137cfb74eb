//! Writes a baseline that is small and steady enough to commit: outcomes, and no conversations.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::path::Path;

use serde::Serialize;

use crate::dataset::{CaseKey, Dataset};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::report::{self, Brief, Cases, Mask, Observed, Outcome, Report, Status};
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
struct SavedCase {
    case_id: Option<String>,
    status: Status,
    samples: Vec<SavedSample>,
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

#[derive(Serialize)]
struct SavedSample {
    outcome: Outcome,
}

/// The first outcome, which the gate pairs, and then the rest in a fixed order.
fn outcomes(Observed { first, tally }: Observed) -> Vec<Outcome> {
    let counts = [
        (Outcome::Pass, tally.pass),
        (Outcome::Fail, tally.fail),
        (Outcome::Error, tally.error),
        (Outcome::Unreviewed, tally.unreviewed),
    ];
    let mut outcomes = vec![first.outcome];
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
pub(crate) fn save(finished: &Finished, dataset: &Dataset, masks: bool, path: &Path) -> Result<Saved> {
    let run = &finished.report;
    let unanswered = run.briefs.iter().filter(|brief| brief.observed.first.outcome == Outcome::NoEvidence).count();
    if unanswered > 0 {
        let message =
            format!("an outage left {} without an answer, so nothing was saved", text::count(unanswered, "case"));
        return Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint("run again")));
    }
    let old = Report::open(path).ok();
    let is_traced = reason_shifts::is_traced(&run.head);
    let reasons_in =
        |cases: &dyn Cases| if is_traced { reason_shifts::common_reasons(&[cases]) } else { Ok(HashMap::new()) };
    let mut reasons = reasons_in(finished)?;
    if old.as_ref().is_some_and(|old| says_the_same(old, run) && reasons_in(old).is_ok_and(|old| old == reasons)) {
        return Ok(Saved::Kept);
    }
    let mut names = dataset.names(&run.briefs.iter().map(|brief| brief.key).collect())?;
    let cases = run.briefs.iter().map(|brief| {
        let mut case = SavedCase {
            case_id: names.remove(&brief.key).map(|(id, _)| id),
            status: brief.observed.first.outcome.status(),
            samples: outcomes(brief.observed).into_iter().map(|outcome| SavedSample { outcome }).collect(),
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

fn says_the_same(old: &Report, new: &Report) -> bool {
    let has_same_setup = !old.head.setup().differences(&new.head.setup()).iter().any(is_read_by_the_gate);
    let has_same_extent = old.head.filtered == new.head.filtered && !old.head.partial;
    let is_same_case = |(old, new): (&Brief, &Brief)| {
        (old.key, old.content, &old.labels) == (new.key, new.content, &new.labels)
            && old.observed.first.outcome == new.observed.first.outcome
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
