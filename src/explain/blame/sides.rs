//! Works out which cases to blame, and between which two sides, before the first paid call.

use super::{Blame, blame, cases_of, first_regressions};
use crate::config::SuiteConfig;
use crate::dataset::{Case, CaseKey, Selection};
use crate::error::{Diagnostics, Problem};
use crate::gate::{self, Against, Contest, GateOptions, LastGate};
use crate::project::Project;
use crate::run::{self, Control, RunOptions, Sampler};

pub(crate) struct BlameOptions {
    pub(crate) suite: Option<String>,
    /// Without any, the last gate's regressions.
    pub(crate) cases: Vec<String>,
    /// Without it, what the last gate used, or else the version before.
    pub(crate) since: Option<Since>,
    pub(crate) run: RunOptions,
}

#[derive(Clone)]
pub(crate) enum Since {
    Version(String),
    Gate(Against),
}

pub(crate) struct Sides {
    old: Sampler,
    old_name: String,
    new: Sampler,
    cases: Vec<Case>,
    /// It holds the base's files.
    _contest: Option<Contest>,
}

impl Sides {
    pub(crate) async fn blame(&self, control: &Control) -> Blame {
        blame(&self.old, &self.old_name, &self.new, &self.cases, control).await
    }
}

/// The sides of each suite that has something to blame. Problems go to `found`.
pub(crate) async fn prepare(project: &Project, options: &BlameOptions, found: &mut Diagnostics) -> Vec<Sides> {
    let (suites, last) =
        (found.take(project.suites(options.suite.as_deref())).unwrap_or_default(), LastGate::read(project));
    let datasets: Vec<_> = suites.iter().map(|suite| project.dataset(suite)).collect();
    let named = Selection { ids: options.cases.clone(), ..Selection::default() };
    if options.cases.is_empty() && last.is_none() {
        let hint = "name one with `--case`, or run `promptmgr ci` first to blame its regressions";
        found.error(Problem::new("there is no case to blame").hint(hint));
    } else if !suites.is_empty() {
        named.unmatched(&datasets).into_iter().for_each(|problem| found.error(problem));
    }
    let mut all = Vec::new();
    for (suite, dataset) in suites.into_iter().zip(datasets) {
        let gated = last.iter().flat_map(|last| &last.suites).find(|gated| gated.id == suite.id);
        let keys: Vec<CaseKey> = match (options.cases.as_slice(), gated) {
            ([], None) => Vec::new(),
            ([], Some(gated)) => {
                let (first, note) = first_regressions(&gated.regressions);
                found.warnings.extend(note);
                first.to_vec()
            }
            (ids, _) => dataset.names(&ids.iter().map(|id| CaseKey::of(id)).collect()).into_keys().collect(),
        };
        if !keys.is_empty() {
            all.extend(sides(project, suite, &keys, options, last.as_ref().filter(|_| gated.is_some()), found).await);
        }
    }
    all
}

async fn sides(
    project: &Project,
    suite: &SuiteConfig,
    keys: &[CaseKey],
    options: &BlameOptions,
    last: Option<&LastGate>,
    found: &mut Diagnostics,
) -> Option<Sides> {
    let mut run = RunOptions { is_experiment: true, ..options.run.clone() };
    // The last gate says how to run only where it also says what to run.
    let last = last.filter(|_| options.cases.is_empty() || (options.since.is_none() && run.prompt_version.is_none()));
    if let Some(last) = last {
        run.prompt_version = run.prompt_version.or(last.prompt_version.clone());
        if run.provider.is_none() {
            (run.provider, run.model) = (last.provider.clone(), run.model.or(last.model.clone()));
        }
    }
    let (old, old_name, new, contest) =
        match options.since.clone().or_else(|| last?.against(&suite.id).map(Since::Gate)) {
            Some(Since::Gate(against)) => {
                let contest =
                    gate::prepare(project, &GateOptions::of_suite(&suite.id, against, run), found).await.0.pop();
                let contest = contest.filter(|_| found.errors.is_empty())?;
                let old = found
                    .take(contest.old_side().map_err(|problem| problem.hint("compare two versions with `--from`")))?;
                let name = last.filter(|_| options.since.is_none()).and_then(|last| last.base.clone());
                let name = name.unwrap_or(contest.name.clone());
                (old.sampler.clone(), name, contest.plan.sampler.clone(), Some(contest))
            }
            since => {
                let new = run::plan(project, Some(&suite.id), &run, found).await.pop()?.sampler;
                let from = if let Some(Since::Version(version)) = since { Some(version) } else { None };
                (found.take(at_version(project, &new, from))?, String::new(), new, None)
            }
        };
    let cases = cases_of(&new, keys);
    for case in cases.iter().filter(|case| new.suite.grader.is_unreviewed(*case)) {
        let problem = Problem::new(format!("`{}` has no `expected`, so it cannot fail", case.id));
        found.error(problem.at(&new.suite.dataset.path, case.line).hint("give it one, as `promptmgr accept` does"));
    }
    Some(Sides { old, old_name, new, cases, _contest: contest })
}

/// The same sampler with this version of the prompt, or with the one before its own.
fn at_version(project: &Project, new: &Sampler, version: Option<String>) -> Result<Sampler, Problem> {
    let prompt = &new.suite.prompt;
    let folder = project.prompt_folder(&prompt.id, &mut Diagnostics::default())?;
    let earlier =
        || folder.versions.iter().map(ToString::to_string).take_while(|version| *version != prompt.version).last();
    let version = version.or_else(earlier).ok_or_else(|| {
        Problem::new(format!("there is no version before v{} to compare it with", prompt.version))
            .hint("name the old side with `--base`, `--baseline` or `--from`")
    })?;
    let mut old = new.clone();
    old.suite.prompt = folder.read(Some(&version))?;
    old.suite.template()?;
    Ok(old)
}
