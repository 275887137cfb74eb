//! Finds by experiment which part of a change made a case fail.

mod hunks;
mod search;
mod sides;
#[cfg(test)]
mod simulation;

use std::path::PathBuf;

use futures_util::future::join_all;
use hunks::Patch;
use search::{Conclusion, search};
use serde::Serialize;
pub(crate) use sides::{BlameOptions, Since, prepare};

use super::inquiry::OnCase;
use crate::dataset::{Case, CaseKey};
use crate::error::{Error, Problem};
use crate::gate::{Blamed, Cause, Contest, SettingChange, Spent, Verdict};
use crate::json;
use crate::model::store::Replies;
use crate::run::{Alteration, Control, Lab, Leavings, Sampler};
use crate::text::count;

/// The most regressions of a suite that are looked into unless they are named.
const MAX_UNNAMED: usize = 10;
/// After the first case, this many are looked into at once. Each wave starts from the causes found before it.
const WAVE: usize = 4;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Blame {
    pub(crate) suite_id: String,
    /// As in `v1.2.0 (main)`.
    pub(crate) from: String,
    pub(crate) to: String,
    #[serde(skip)]
    pub(crate) prompt: PathBuf,
    /// The hunks and the other changes.
    pub(crate) suspects: usize,
    pub(crate) cases: Vec<Blamed>,
    pub(crate) spent: Spent,
    pub(crate) replayed_from: Option<String>,
    #[serde(skip)]
    pub(crate) recording: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) warnings: Vec<Problem>,
    #[serde(skip)]
    pub(crate) stopped: Option<Error>,
}

/// All that differs between two sides. The other changes come first, and the hunks after them.
struct Suspects<'a> {
    old: &'a Sampler,
    new: &'a Sampler,
    others: Vec<Alteration>,
    patch: Patch<'a>,
}

impl Suspects<'_> {
    fn len(&self) -> usize {
        self.others.len() + self.patch.hunks.len()
    }

    fn sampler(&self, applied: &[usize]) -> Result<Sampler, Problem> {
        let is_on = |at: usize| applied.binary_search(&at).is_ok();
        let reverted = self.others.iter().enumerate().filter(|(at, _)| !is_on(*at)).map(|(_, other)| &other.aspect);
        let name = json::digest(&format!("{} {applied:?}", self.old.suite.prompt.version));
        let text = self.patch.apply(|hunk| is_on(self.others.len() + hunk));
        self.new.reverted(self.old, &reverted.collect::<Vec<_>>())?.with_prompt(text, format!("blame-{name:016x}"))
    }

    fn blamed(&self, case: &Case, conclusion: Result<Conclusion, &str>) -> Blamed {
        let mut causes = Vec::new();
        let not_sure = match conclusion {
            Ok(Conclusion::Causes(proven)) => {
                let setting = |at: &usize| {
                    let Alteration { aspect, before, now } = self.others.get(*at)?;
                    Some(SettingChange { what: aspect.name(), removed: before.clone(), added: now.clone() })
                };
                let hunk = |at: &usize| self.patch.hunks.get(at.checked_sub(self.others.len())?).cloned();
                causes.extend(proven.iter().map(|(changes, proof)| Cause {
                    hunks: changes.iter().filter_map(hunk).collect(),
                    settings: changes.iter().filter_map(setting).collect(),
                    with: proof.worse,
                    without: proof.better,
                }));
                None
            }
            Ok(Conclusion::NewPasses(rate)) => Some(format!("it does not fail now: {rate} samples passed")),
            Ok(Conclusion::OldFails(rate)) => {
                Some(format!("it fails without the change too, under today's checks: {rate} samples passed"))
            }
            Ok(Conclusion::Unconfirmed) => Some(
                "fresh samples confirmed no cause; the case may be flaky, or have weakened only a little".to_owned(),
            ),
            Ok(Conclusion::TooMany) => {
                Some("more than six changes seem to take part; try the change in smaller steps".to_owned())
            }
            Err(why) => Some(why.to_owned()),
        };
        let hunks = causes.iter().flat_map(|cause| cause.hunks.clone()).collect();
        Blamed { case_id: case.id.clone(), key: case.key(), hunks, causes, not_sure }
    }
}

/// Looks into each case. What stops that is in the result, beside the cases that were finished.
pub(crate) async fn blame(old: &Sampler, old_name: &str, new: &Sampler, cases: &[Case], control: &Control) -> Blame {
    let (suite_id, before, now) = (&new.suite.config.id, &old.suite.prompt, &new.suite.prompt);
    let suspects =
        Suspects { old, new, others: new.alterations_since(old), patch: Patch::new(&before.text, &now.text) };
    let lab = Lab::open(&format!("{suite_id}, blame"), control);
    let (mut blamed, mut hints, mut stopped) = (Vec::new(), Vec::new(), None);
    let sampler_of = |applied: &[usize]| suspects.sampler(applied);
    let (first, rest) = cases.split_at(cases.len().min(1));
    for wave in [first].into_iter().chain(rest.chunks(WAVE)) {
        if suspects.len() == 0 {
            blamed.extend(wave.iter().map(|case| suspects.blamed(case, Err("nothing differs between the two sides"))));
            continue;
        }
        let trials = wave.iter().map(|case| OnCase { lab: &lab, case, sampler_of: &sampler_of });
        let conclusions = join_all(trials.map(|trials| search(trials, suspects.len(), &hints))).await;
        for (case, conclusion) in wave.iter().zip(conclusions) {
            if let Ok(Conclusion::Causes(proven)) = &conclusion {
                let new_ones = proven.iter().map(|(cause, _)| cause.clone()).filter(|cause| !hints.contains(cause));
                hints.extend(new_ones.collect::<Vec<_>>());
            }
            stopped = stopped.or(conclusion.as_ref().err().cloned());
            blamed.push(suspects.blamed(case, conclusion.map_err(|_| "the search was stopped")));
        }
    }
    let Leavings { summary, recording, warnings } = lab.close(&[old, new]).await;
    let old_name = if old_name.is_empty() { String::new() } else { format!(" ({old_name})") };
    Blame {
        suite_id: suite_id.clone(),
        from: format!("v{}{old_name}", before.version),
        to: format!("v{}", now.version),
        prompt: now.path.clone(),
        suspects: suspects.len(),
        cases: blamed,
        spent: Spent::of(&summary),
        replayed_from: matches!(new.replies, Replies::Replay(_)).then(|| new.target.identity.model.clone()),
        recording,
        warnings,
        stopped,
    }
}

/// The first of a gate's regressions, and a word on those that are left out.
fn first_regressions(keys: &[CaseKey]) -> (&[CaseKey], Option<Problem>) {
    let (first, rest) = keys.split_at(keys.len().min(MAX_UNNAMED));
    let note = Problem::new(format!("blame leaves out {}", count(rest.len(), "more regression")));
    (first, (!rest.is_empty()).then(|| note.hint("name one with `promptmgr blame --case`")))
}

fn cases_of(sampler: &Sampler, keys: &[CaseKey]) -> Vec<Case> {
    let cases = sampler.suite.dataset.cases().into_iter().flatten().flatten();
    cases.filter(|case| keys.contains(&case.key())).collect()
}

/// Adds the causes of its regressions to a gate's verdict, which nothing here can change. Gives what stopped it.
pub(crate) async fn add_to(verdict: &mut Verdict, contest: &Contest, control: &Control) -> Option<Error> {
    let regressions: Vec<_> = verdict.regressions().collect();
    let (keys, note) = first_regressions(&regressions);
    if keys.is_empty() || verdict.stopped.is_some() {
        return None;
    }
    let unblamed = |problem: &Problem| Problem {
        message: format!("blame did not finish: {}", problem.message),
        ..problem.clone()
    };
    let old = contest.old_side().map_err(|problem| verdict.notes.push(unblamed(&problem))).ok()?;
    let new = &contest.plan.sampler;
    let found = blame(&old.sampler, &contest.name, new, &cases_of(new, keys), control).await;
    verdict.notes.extend(found.stopped.iter().flat_map(Error::problems).map(unblamed).chain(note));
    verdict.warnings.retain(|warning| !found.warnings.contains(warning));
    verdict.warnings.extend(found.warnings);
    (verdict.blamed, verdict.spent) = (found.cases, verdict.spent.plus(found.spent));
    found.stopped
}
