//! Looks into each regressed case with real samples, and puts what it finds into words.

use std::path::PathBuf;

use futures_util::future::join_all;
use serde::Serialize;

use super::code_trials::{CodeChange, CodeOnCase, GitSide};
use super::hunks::Patch;
use super::score_bars::with_bar;
use super::search::{Conclusion, search};
use crate::dataset::Case;
use crate::error::{Error, Problem, Result};
use crate::explain::inquiry::{OnCase, Proof};
use crate::json;
use crate::project::Project;
use crate::report::Spent;
use crate::review::{BlamedCase, BlamedCause, Hunk, SettingChange};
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
struct Suspects {
    settings: Vec<SettingChange>,
    hunks: Vec<Hunk>,
    is_code: bool,
    is_a_template: bool,
}

/// The same for a prompt's text, whose trials need no files.
struct PromptChange<'a> {
    old: &'a Plan,
    new: &'a Plan,
    settings: Vec<RevertibleChange>,
    patch: Patch<'a>,
}

impl<'a> PromptChange<'a> {
    fn between(old: &'a Plan, new: &'a Plan) -> Self {
        let text_of = |plan: &'a Plan| plan.suite.prompt.as_ref().map_or("", |prompt| &prompt.text);
        let patch = Patch::new(text_of(old), text_of(new));
        Self { old, new, settings: new.changes_since(old), patch }
    }

    fn suspects(&self, project: &Project) -> Suspects {
        let shown = |RevertibleChange { name, before, now, .. }: &RevertibleChange| SettingChange {
            what: name.clone(),
            removed: before.clone(),
            added: now.clone(),
        };
        let file = self.new.suite.prompt.as_ref().map(|prompt| prompt.path.clone()).unwrap_or_default();
        let hunks = self.patch.hunks.iter().map(|hunk| hunk.clone().in_file(&file, &project.root)).collect();
        let is_a_template = self.new.suite.config.template.is_some();
        Suspects { settings: self.settings.iter().map(shown).collect(), hunks, is_code: false, is_a_template }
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
}

impl Suspects {
    fn len(&self) -> usize {
        self.settings.len() + self.hunks.len()
    }

    fn cause(&self, positions: &[usize], proof: &Proof) -> BlamedCause {
        let mut cause =
            BlamedCause { hunks: Vec::new(), settings: Vec::new(), with: proof.worse, without: proof.better };
        for position in positions {
            match self.settings.get(*position) {
                Some(setting) => cause.settings.push(setting.clone()),
                None => cause.hunks.extend(self.hunks.get(position - self.settings.len()).cloned()),
            }
        }
        cause
    }

    fn blamed(&self, case: &Case, conclusion: &Conclusion) -> BlamedCase {
        let why_unsure = match conclusion {
            Conclusion::Causes(proven) => {
                let causes: Vec<_> = proven.iter().map(|(positions, proof)| self.cause(positions, proof)).collect();
                let hunks = causes.iter().flat_map(|cause| cause.hunks.clone()).collect();
                return BlamedCase { hunks, causes, not_sure: None, ..unsure(case, "") };
            }
            Conclusion::NewPasses(rate) if self.is_code => &format!(
                "it does not fail on the base with all of these changes: {rate} samples passed; \
                the cause may be a package, a built file, or a file outside `dependsOn`"
            ),
            Conclusion::OldDoesNotRun(cause) => {
                &format!("the base does not run with today's cases and checks: {cause}")
            }
            Conclusion::NewDoesNotRun(cause) => &format!("the base does not run with all of these changes: {cause}"),
            Conclusion::Inseparable => "too few parts of the change run without the rest; try it in smaller steps",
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
    let score = case.score_bar.as_deref().cloned();
    BlamedCase { case_id: case.id.clone(), key: case.key(), score, hunks: Vec::new(), causes: Vec::new(), not_sure }
}

/// The cases to look into.
#[derive(Clone, Copy)]
pub(super) struct Accused<'a> {
    pub(super) cases: &'a [Case],
    /// With this, it is the fall of a score that is to be explained, and not a failure.
    pub(super) score: Option<&'a str>,
}

/// The cases as the search needs them, and those that it cannot look into.
#[derive(Default)]
struct Searchable {
    cases: Vec<Case>,
    others: Vec<BlamedCase>,
    stopped: Option<Error>,
}

impl Accused<'_> {
    async fn searchable(self, sides: (&Plan, &Plan), experiment: &Experiment) -> Searchable {
        let Some(score) = self.score else { return Searchable { cases: self.cases.to_vec(), ..Searchable::default() } };
        let mut searchable = Searchable::default();
        for case in self.cases {
            match with_bar(case, score, sides, experiment).await {
                Ok(Ok(barred)) => searchable.cases.push(barred),
                Ok(Err(why)) => searchable.others.push(unsure(case, &why)),
                Err(error) => {
                    searchable.others.push(unsure(case, "the search was stopped"));
                    searchable.stopped.get_or_insert(error);
                }
            }
        }
        searchable
    }
}

/// Whether a suite's subject is code, whose trials need a copy of the base.
pub(super) fn is_code(plan: &Plan) -> bool {
    plan.suite.config.app.is_some() || plan.suite.config.prompt_module().is_some()
}

/// Looks into each case. What stops that is in the result, beside the cases that were finished.
pub(super) async fn blame_prompt(
    project: &Project,
    (old, old_name): (&Plan, &str),
    new: &Plan,
    accused: Accused<'_>,
    control: &Control,
) -> Blame {
    let change = PromptChange::between(old, new);
    let suspects = change.suspects(project);
    let experiment = Experiment::start(&format!("{}, blame", new.suite_id()), control);
    let sampler_of = |applied: &[usize]| change.sampler_with(applied);
    let search_for = async |case: &Case, hints: &[Vec<usize>]| {
        search(OnCase { experiment: &experiment, case, sampler_of: &sampler_of }, suspects.len(), hints).await
    };
    let searchable = accused.searchable((old, new), &experiment).await;
    let (cases, stopped) = look_into(searchable, &suspects, WAVE, search_for).await;
    let old_name = if old_name.is_empty() { String::new() } else { format!(" ({old_name})") };
    Blame {
        from: format!("{}{old_name}", old.setup.prompt.label()),
        to: new.setup.prompt.label(),
        suspects: suspects.len(),
        cases,
        stopped,
        ..Blame::at_the_end_of(experiment, new, &[&old.sampler, &new.sampler]).await
    }
}

/// The same for an app, or a prompt that is built in code.
pub(super) async fn blame_code(
    side: &GitSide<'_>,
    old: &Plan,
    new: &Plan,
    accused: Accused<'_>,
    control: &Control,
) -> Blame {
    let experiment = Experiment::start(&format!("{}, blame", new.suite_id()), control);
    let searchable = accused.searchable((old, new), &experiment).await;
    // Planning has started both sides, and the trials need neither.
    old.sampler.subject.shut_down().await;
    new.sampler.subject.shut_down().await;
    let (suspects, (cases, stopped)) = match CodeChange::between(side, new) {
        Ok(change) => {
            let hunks = change.hunks().to_vec();
            let suspects = Suspects { settings: change.settings(), hunks, is_code: true, is_a_template: false };
            let search_for = async |case: &Case, hints: &[Vec<usize>]| {
                search(CodeOnCase::new(&change, &experiment, control, case), suspects.len(), hints).await
            };
            // The trials share one folder, so cases that took turns would only have it laid out again and again.
            let found = look_into(searchable, &suspects, 1, search_for).await;
            change.end().await;
            (suspects.len(), found)
        }
        Err(problem) => (0, (Vec::new(), Some(problem.into()))),
    };
    Blame {
        from: side.name.to_owned(),
        to: "work tree".to_owned(),
        suspects,
        cases,
        stopped,
        ..Blame::at_the_end_of(experiment, new, &[&old.sampler, &new.sampler]).await
    }
}

impl Blame {
    /// What an experiment has spent and recorded, as yet without its findings. The samplers are released.
    async fn at_the_end_of(experiment: Experiment, new: &Plan, samplers: &[&Sampler]) -> Self {
        let spent = experiment.end();
        let aftermath = release(samplers).await;
        Self {
            suite_id: new.suite_id().to_owned(),
            from: String::new(),
            to: String::new(),
            suspects: 0,
            cases: Vec::new(),
            spent,
            replayed_from: new.setup.replayed.then(|| new.setup.model.clone()),
            warnings: aftermath.all_warnings(),
            recording: aftermath.recording,
            stopped: None,
        }
    }
}

/// `search_for` gets a case, and the causes that are known so far.
async fn look_into(
    Searchable { cases, others, mut stopped }: Searchable,
    suspects: &Suspects,
    cases_at_once: usize,
    search_for: impl AsyncFn(&Case, &[Vec<usize>]) -> Result<Conclusion>,
) -> (Vec<BlamedCase>, Option<Error>) {
    if suspects.len() == 0 {
        let why = match suspects.is_a_template {
            true => "no line differs between the two sides; look for an included file that was added or deleted",
            false => "nothing differs between the two sides",
        };
        let unexplained = cases.iter().map(|case| unsure(case, why));
        return (unexplained.chain(others).collect(), stopped);
    }
    let mut blamed = Vec::new();
    let mut known_causes: Vec<Vec<usize>> = Vec::new();
    let (first, rest) = cases.split_at(cases.len().min(1));
    for wave in std::iter::once(first).chain(rest.chunks(cases_at_once)) {
        if stopped.is_some() {
            blamed.extend(wave.iter().map(|case| unsure(case, "the search was stopped")));
            continue;
        }
        let conclusions = join_all(wave.iter().map(|case| search_for(case, &known_causes))).await;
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
    blamed.extend(others);
    (blamed, stopped)
}
