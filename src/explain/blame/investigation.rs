//! Looks into each regressed case with real samples, and puts what it finds into words.

use std::path::PathBuf;

use futures_util::future::join_all;
use serde::Serialize;

use super::hunks::Patch;
use super::search::{Conclusion, search};
use crate::dataset::Case;
use crate::error::{Error, Problem};
use crate::explain::inquiry::{OnCase, Proof};
use crate::json;
use crate::report::Spent;
use crate::review::{BlamedCase, BlamedCause, SettingChange};
use crate::run::{Control, Experiment, Plan, RevertibleChange, Sampler, release};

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
    pub(crate) cases: Vec<BlamedCase>,
    pub(crate) spent: Spent,
    pub(crate) replayed_from: Option<String>,
    #[serde(skip)]
    pub(crate) recording: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) warnings: Vec<Problem>,
    #[serde(skip)]
    pub(crate) stopped: Option<Error>,
}

/// All that differs between two sides. The search knows each by a position: first the settings, then the hunks.
struct Suspects<'a> {
    old: &'a Plan,
    new: &'a Plan,
    settings: Vec<RevertibleChange>,
    patch: Patch<'a>,
}

impl<'a> Suspects<'a> {
    fn between(old: &'a Plan, new: &'a Plan) -> Self {
        let text_of = |plan: &'a Plan| plan.suite.prompt.as_ref().map_or("", |prompt| &prompt.text);
        let patch = Patch::new(text_of(old), text_of(new));
        Self { old, new, settings: new.changes_since(old), patch }
    }

    fn len(&self) -> usize {
        self.settings.len() + self.patch.hunks.len()
    }

    /// The old side with the suspects at these sorted positions laid on it.
    fn sampler_with(&self, applied: &[usize]) -> Result<Sampler, Problem> {
        let is_applied = |position: usize| applied.binary_search(&position).is_ok();
        let settings = self.settings.iter().enumerate();
        let reverted: Vec<_> = settings.filter(|(position, _)| !is_applied(*position)).map(|(_, it)| it).collect();
        let text = self.patch.apply(|hunk| is_applied(self.settings.len() + hunk));
        let name = json::digest(&format!("{} {applied:?}", self.old.suite.prompt_version()));
        self.new.trial_with_reverted(text, format!("blame-{name:016x}"), self.old, &reverted)
    }

    fn cause(&self, positions: &[usize], proof: &Proof) -> BlamedCause {
        let mut cause =
            BlamedCause { hunks: Vec::new(), settings: Vec::new(), with: proof.worse, without: proof.better };
        for position in positions {
            match self.settings.get(*position) {
                Some(RevertibleChange { name, before, now, .. }) => {
                    cause.settings.push(SettingChange {
                        what: name.clone(),
                        removed: before.clone(),
                        added: now.clone(),
                    });
                }
                None => cause.hunks.extend(self.patch.hunks.get(position - self.settings.len()).cloned()),
            }
        }
        cause
    }

    fn blamed(&self, case: &Case, conclusion: &Conclusion) -> BlamedCase {
        let why_unsure = match conclusion {
            Conclusion::Causes(proven) => {
                let causes: Vec<_> = proven.iter().map(|(positions, proof)| self.cause(positions, proof)).collect();
                let hunks = causes.iter().flat_map(|cause| cause.hunks.clone()).collect();
                return BlamedCase { case_id: case.id.clone(), key: case.key(), hunks, causes, not_sure: None };
            }
            Conclusion::NewPasses(rate) => &format!("it does not fail now: {rate} samples passed"),
            Conclusion::OldFails(rate) => {
                &format!("it fails without the change too, under today's checks: {rate} samples passed")
            }
            Conclusion::Unconfirmed => {
                "fresh samples confirmed no cause; the case may be flaky, or have weakened only a little"
            }
            Conclusion::TooMany => "more than six changes seem to take part; try the change in smaller steps",
        };
        unsure(case, why_unsure)
    }
}

fn unsure(case: &Case, why: &str) -> BlamedCase {
    let not_sure = Some(why.to_owned());
    BlamedCase { case_id: case.id.clone(), key: case.key(), hunks: Vec::new(), causes: Vec::new(), not_sure }
}

/// Looks into each case. What stops that is in the result, beside the cases that were finished.
pub(super) async fn blame(old: &Plan, old_name: &str, new: &Plan, cases: &[Case], control: &Control) -> Blame {
    let suspects = Suspects::between(old, new);
    let experiment = Experiment::start(&format!("{}, blame", new.suite_id()), control);
    let (blamed, stopped) = look_into(cases, &suspects, &experiment).await;
    let spent = experiment.end();
    let aftermath = release(&[&old.sampler, &new.sampler]).await;
    let old_name = if old_name.is_empty() { String::new() } else { format!(" ({old_name})") };
    Blame {
        suite_id: new.suite_id().to_owned(),
        from: format!("{}{old_name}", old.setup.prompt.label()),
        to: new.setup.prompt.label(),
        prompt: new.suite.prompt.as_ref().map(|prompt| prompt.path.clone()).unwrap_or_default(),
        suspects: suspects.len(),
        cases: blamed,
        spent,
        replayed_from: new.setup.replayed.then(|| new.setup.model.clone()),
        warnings: aftermath.all_warnings(),
        recording: aftermath.recording,
        stopped,
    }
}

async fn look_into(
    cases: &[Case],
    suspects: &Suspects<'_>,
    experiment: &Experiment,
) -> (Vec<BlamedCase>, Option<Error>) {
    if suspects.len() == 0 {
        return (cases.iter().map(|case| unsure(case, "nothing differs between the two sides")).collect(), None);
    }
    let sampler_of = |applied: &[usize]| suspects.sampler_with(applied);
    let mut blamed = Vec::new();
    let mut known_causes: Vec<Vec<usize>> = Vec::new();
    let mut stopped = None;
    let (first, rest) = cases.split_at(cases.len().min(1));
    for wave in std::iter::once(first).chain(rest.chunks(WAVE)) {
        let trials = wave.iter().map(|case| OnCase { experiment, case, sampler_of: &sampler_of });
        let conclusions = join_all(trials.map(|trials| search(trials, suspects.len(), &known_causes))).await;
        for (case, conclusion) in wave.iter().zip(conclusions) {
            let conclusion = match conclusion {
                Ok(conclusion) => conclusion,
                Err(error) => {
                    stopped.get_or_insert(error);
                    blamed.push(unsure(case, "the search was stopped"));
                    continue;
                }
            };
            blamed.push(suspects.blamed(case, &conclusion));
            let Conclusion::Causes(proven) = conclusion else { continue };
            for (cause, _) in proven {
                if !known_causes.contains(&cause) {
                    known_causes.push(cause);
                }
            }
        }
    }
    (blamed, stopped)
}
