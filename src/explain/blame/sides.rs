//! Works out which cases to blame, and between which two sides, before the first paid call.

use super::Blame;
use super::in_gate::{blame_in, first_falls, first_regressions, obstacle, old_side_of};
use super::investigation::{Accused, blame_prompt};
use super::score_bars;
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Selection};
use crate::error::{Diagnostics, Problem};
use crate::gate::{self, Against, GateOptions, LastGate, SuiteGate};
use crate::project::Project;
use crate::run::{self, Control, Plan, RunOptions};

pub(crate) struct BlameOptions {
    pub(crate) suite: Option<String>,
    /// Without any, the last gate's regressions.
    pub(crate) cases: Vec<String>,
    /// The score whose fall is to be explained. Without it, one that the last gate found, if it found no regression.
    pub(crate) score: Option<String>,
    /// Without it, what the last gate used, or else the version before.
    pub(crate) since: Option<Since>,
    pub(crate) run: RunOptions,
}

/// Where the old side comes from.
#[derive(Clone)]
pub(crate) enum Since {
    Version(String),
    Gate(Against),
}

/// One suite's old and new side, and the cases to look into.
pub(crate) struct BlameSides {
    old: Plan,
    old_name: String,
    new: Plan,
    cases: Vec<Case>,
    score: Option<String>,
    /// Keeps the base's files on disk.
    gate: Option<(SuiteGate, GateOptions)>,
}

impl BlameSides {
    pub(crate) async fn blame(&self, project: &Project, control: &Control) -> Blame {
        let old = (&self.old, self.old_name.as_str());
        let accused = Accused { cases: &self.cases, score: self.score.as_deref() };
        match &self.gate {
            Some((gate, options)) => blame_in(project, options, gate, old, accused, control).await,
            None => blame_prompt(project, old, &self.new, accused, control).await,
        }
    }
}

/// The sides of each suite that has something to blame. Problems go to `found`.
pub(crate) async fn prepare(project: &Project, options: &BlameOptions, found: &mut Diagnostics) -> Vec<BlameSides> {
    let suites = found.take(project.suites(options.suite.as_deref())).unwrap_or_default();
    let last_gate = LastGate::read(project);
    let datasets: Vec<_> = suites.iter().map(|suite| project.dataset(suite)).collect();
    if options.cases.is_empty() && last_gate.is_none() {
        let hint = "name one with `--case`, or run `promptmgr ci` first to blame its regressions";
        found.error(Problem::new("there is no case to blame").hint(hint));
    } else if !suites.is_empty() {
        let named = Selection { ids: options.cases.clone(), ..Selection::default() };
        for problem in found.take(named.unmatched(&datasets)).unwrap_or_default() {
            found.error(problem);
        }
    }
    let named_keys = options.cases.iter().map(|id| CaseKey::of(id)).collect();
    let mut all = Vec::new();
    for (suite, dataset) in suites.into_iter().zip(datasets) {
        let gated = last_gate.iter().flat_map(|last| &last.suites).find(|gated| gated.id == suite.id);
        let mut keys: Vec<CaseKey> = Vec::new();
        let is_meant = |(name, _): &&(String, Vec<CaseKey>)| match &options.score {
            Some(named) => named == name,
            None => gated.is_some_and(|gated| gated.regressions.is_empty()),
        };
        let fallen = gated.and_then(|gated| gated.fallen_score.as_ref()).filter(is_meant);
        let score = options.score.clone().or(fallen.map(|(name, _)| name.clone()));
        if !options.cases.is_empty() {
            keys.extend(found.take(dataset.names(&named_keys)).unwrap_or_default().into_keys());
        } else if let Some((_, cases)) = fallen {
            keys.extend(first_falls(cases));
        } else if let Some(gated) = gated.filter(|_| score.is_none()) {
            let (first, left_out) = first_regressions(&gated.regressions);
            keys.extend(first);
            found.warnings.extend(left_out);
        }
        if !keys.is_empty() {
            let last_gate = last_gate.as_ref().filter(|_| gated.is_some());
            let Some(sides) = sides_of(project, suite, &keys, options, last_gate, found).await else { continue };
            // A suite that has scores and no checks has no failure to explain.
            let first_score = sides.new.setup.measures.scores.iter().find(|score| !score.is_preference);
            let has_only_scores =
                sides.new.suite.grader.checks_nothing() && gated.is_none_or(|it| it.regressions.is_empty());
            let score = score.or(first_score.filter(|_| has_only_scores).map(|score| score.name.clone()));
            found.errors.extend(score.as_ref().and_then(|name| score_bars::check_name(&sides.new, name).err()));
            all.push(BlameSides { score, ..sides });
        }
    }
    if let (Some(score), true) = (&options.score, all.is_empty() && found.errors.is_empty()) {
        found.error(
            Problem::new(format!("the last gate named no case where `{score}` fell")).hint("name one with `--case`"),
        );
    }
    all
}

async fn sides_of(
    project: &Project,
    suite: &SuiteConfig,
    keys: &[CaseKey],
    options: &BlameOptions,
    last_gate: Option<&LastGate>,
    found: &mut Diagnostics,
) -> Option<BlameSides> {
    // A user who names both the cases and a side is asking a new question, to which the last gate's flags do not apply.
    let names_a_side = options.since.is_some() || options.run.prompt_version.is_some();
    let last_gate = last_gate.filter(|_| options.cases.is_empty() || !names_a_side);
    let run = run_options(&options.run, last_gate);
    let since_last_gate = || last_gate?.against(&suite.id).map(Since::Gate);
    let mut sides = match options.since.clone().or_else(since_last_gate) {
        Some(Since::Gate(against)) => {
            sides_of_a_gate(project, GateOptions::of_suite(&suite.id, against, run), found).await?
        }
        Some(Since::Version(version)) => sides_of_versions(project, suite, Some(version), &run, found).await?,
        None => sides_of_versions(project, suite, None, &run, found).await?,
    };
    // The last gate's base is found again by its commit, but keeps the name that the user knows.
    if let (None, Some(name), Some(_)) = (&options.since, last_gate.and_then(|last| last.base.as_ref()), &sides.gate) {
        sides.old_name.clone_from(name);
    }
    sides.cases = found.take(sides.new.cases_with(keys))?;
    let suite = &sides.new.suite;
    for case in sides.cases.iter().filter(|case| suite.grader.is_unreviewed(*case)) {
        let problem = Problem::new(format!("`{}` has no `expected`, so it cannot fail", case.id));
        found.error(problem.at(&suite.dataset.path, case.line).hint("give it one, as `promptmgr accept` does"));
    }
    Some(sides)
}

/// The user's flags, with the last gate's where they leave something open.
fn run_options(given: &RunOptions, last_gate: Option<&LastGate>) -> RunOptions {
    let mut run = RunOptions { is_experiment: true, ..given.clone() };
    let Some(last_gate) = last_gate else { return run };
    run.prompt_version = run.prompt_version.or(last_gate.prompt_version.clone());
    // The last gate's model means nothing at another provider.
    if run.provider.is_none() {
        run.provider.clone_from(&last_gate.provider);
        run.model = run.model.or(last_gate.model.clone());
    }
    run
}

async fn sides_of_a_gate(project: &Project, options: GateOptions, found: &mut Diagnostics) -> Option<BlameSides> {
    let gate = gate::prepare(project, &options, found).await.suites.pop()?;
    if !found.errors.is_empty() {
        return None;
    }
    let has_versions = gate.candidate.suite.config.prompt_id.is_some();
    let with_remedy =
        |problem: Problem| if has_versions { problem.hint("compare two versions with `--from`") } else { problem };
    let old = found.take(old_side_of(&gate).map_err(with_remedy))?;
    Some(BlameSides {
        old: old.clone(),
        old_name: gate.baseline_name.clone(),
        new: gate.candidate.clone(),
        cases: Vec::new(),
        score: None,
        gate: Some((gate, options)),
    })
}

/// Without a version, the old side is the one before the new side's.
async fn sides_of_versions(
    project: &Project,
    suite: &SuiteConfig,
    old_version: Option<String>,
    options: &RunOptions,
    found: &mut Diagnostics,
) -> Option<BlameSides> {
    let new = run::plan(project, Some(&suite.id), options, found).await.pop()?;
    let old = found.take(at_version(project, &new, old_version))?;
    Some(BlameSides { old, old_name: String::new(), new, cases: Vec::new(), score: None, gate: None })
}

fn at_version(project: &Project, new: &Plan, version: Option<String>) -> Result<Plan, Problem> {
    obstacle(new, false).map_or(Ok(()), Err)?;
    let prompt = new.suite.prompt()?;
    if new.suite.config.prompt_id.is_none() {
        let problem =
            Problem::new(format!("the prompt of `{}` has no versions, since git is its history", new.suite_id()));
        return Err(problem.hint("name the old side with `--base` or `--baseline`"));
    }
    let folder = project.prompt_folder(&prompt.id, &mut Diagnostics::default())?;
    let earlier_versions = folder.versions.iter().map(ToString::to_string).take_while(|it| *it != prompt.version);
    let Some(version) = version.or(earlier_versions.last()) else {
        let problem = Problem::new(format!("there is no version before v{} to compare it with", prompt.version));
        return Err(problem.hint("name the old side with `--base`, `--baseline` or `--from`"));
    };
    new.with_prompt(folder.read(Some(&version))?, project)
}
