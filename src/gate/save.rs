//! Writes a baseline that is small and steady enough to commit: outcomes, and no conversations.

use std::iter::repeat_n;
use std::path::Path;

use serde::Serialize;

use super::shifts;
use crate::dataset::{CaseKey, Dataset};
use crate::error::{Error, ErrorKind, Problem, Result};
use crate::report::{self, Brief, Cases, Head, Mask, Outcome, Report, Seen, Status};
use crate::run::{Finished, Plan};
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
fn outcomes(Seen { first, tally }: Seen) -> Vec<Outcome> {
    let counts = [
        (Outcome::Pass, tally.pass),
        (Outcome::Fail, tally.fail),
        (Outcome::Error, tally.error),
        (Outcome::Unreviewed, tally.unreviewed),
    ];
    let rest = counts
        .into_iter()
        .flat_map(|(outcome, times)| repeat_n(outcome, (times - u32::from(outcome == first)) as usize));
    [first].into_iter().chain(rest).collect()
}

/// Refuses, before any call, to save over a file that is no report of this suite, or that has more cases.
pub(crate) fn check_replaceable(path: &Path, plan: &Plan) -> Result<(), Problem> {
    let suite_id = &plan.sampler.suite.config.id;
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
    let unanswered = run.briefs.iter().filter(|brief| brief.seen.first == Outcome::NoEvidence).count();
    if unanswered > 0 {
        let message =
            format!("an outage left {} without an answer, so nothing was saved", text::count(unanswered, "case"));
        return Err(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint("run again")));
    }
    let old = Report::open(path).ok();
    let reasons_in = |cases: &dyn Cases| shifts::is_traced(&run.head).then(|| shifts::reasons(&[cases])).transpose();
    let reasons = reasons_in(finished)?;
    if old.as_ref().is_some_and(|old| says_the_same(old, run) && reasons_in(old).is_ok_and(|old| old == reasons)) {
        return Ok(Saved::Kept);
    }
    let mut reasons = reasons.unwrap_or_default();
    let mut names = dataset.names(&run.briefs.iter().map(|brief| brief.key).collect());
    let cases = run.briefs.iter().map(|brief| {
        let mut case = SavedCase {
            case_id: names.remove(&brief.key).map(|(id, _)| id),
            status: brief.seen.first.status(),
            samples: outcomes(brief.seen).into_iter().map(|outcome| SavedSample { outcome }).collect(),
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
    let setup = |head: &Head| {
        (
            head.prompt.clone(),
            head.provider.clone(),
            head.model.clone(),
            head.settings.clone(),
            head.checks_hash,
            head.flow.clone(),
            head.model_versions.clone(),
        )
    };
    let case = |brief: &Brief| (brief.key, brief.content, brief.seen.first, brief.seen.tally, brief.labels.clone());
    setup(&old.head) == setup(&new.head)
        && (old.head.filtered, old.head.partial) == (new.head.filtered, false)
        && old.briefs.iter().map(case).eq(new.briefs.iter().map(case))
}
