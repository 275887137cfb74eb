//! Finds the base's version of a suite, also where it was renamed or moved, so that neither hides a regression.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::base::{Base, OR_A_FILE};
use super::checkout::Checkout;
use super::repository::ChangeKind;
use crate::config::SuiteConfig;
use crate::dataset::{CaseKey, Dataset};
use crate::error::Problem;
use crate::files::{TextFile, real};
use crate::json;
use crate::project::Project;

/// What the base has of one of today's suites.
pub(crate) enum Counterpart<'a> {
    Suite(&'a Project, &'a SuiteConfig),
    /// The base's config cannot be read, or its `baseSetup` failed.
    Unusable(&'a [Problem]),
    /// The suite is new.
    None,
}

impl Checkout {
    /// It is an error where the base has the suite's files, and nothing says how they were run.
    pub(crate) fn counterpart(
        &self,
        base: &Base,
        today: &Project,
        suite: &SuiteConfig,
    ) -> Result<Counterpart<'_>, Problem> {
        let own = match &self.project {
            Some(Err(problems)) => return Ok(Counterpart::Unusable(problems)),
            Some(Ok(own)) => Some(own),
            None => None,
        };
        let namesake = own.and_then(|own| own.config.suites.iter().find(|old| old.id == suite.id));
        if let (Some(own), Some(namesake), true) = (own, namesake, self.is_in_place) {
            return Ok(Counterpart::Suite(own, namesake));
        }
        let mut candidates = Vec::new();
        for project in own.into_iter().chain(&self.others) {
            let is_own = own.is_some_and(|own| std::ptr::eq(own, project));
            for old in &project.config.suites {
                let is_free = if is_own {
                    old.id == suite.id || !has_suite(today, &old.id)
                } else {
                    self.has_left(base, project, old)
                };
                if is_free {
                    candidates.push(Candidate { project, suite: old, is_own });
                }
            }
        }
        if let Some(Candidate { project, suite, .. }) = likeliest(candidates, base, today, suite)? {
            return Ok(Counterpart::Suite(project, suite));
        }
        if let Some(own) = own
            && let Some(origin) = split_off_from(own, today, suite)
        {
            return Ok(Counterpart::Suite(own, origin));
        }
        if !self.is_in_place {
            self.check_is_new(base, today, suite)?;
        }
        Ok(Counterpart::None)
    }

    /// Whether a suite of another project may no longer be there. Otherwise today's is at most a copy of it.
    fn has_left(&self, base: &Base, project: &Project, suite: &SuiteConfig) -> bool {
        let original = |path: &Path| Some(base.top.join(real(path).strip_prefix(&self.relocation.copy).ok()?));
        let config = original(project.config_path()).and_then(|path| TextFile::read(&path).ok());
        let is_still_named = config.is_some_and(|config| {
            ['"', '\'', '`'].iter().any(|quote| config.text.contains(&format!("{quote}{}{quote}", suite.id)))
        });
        let dataset = original(&project.resolve(&suite.dataset_path));
        !is_still_named || base.changes.iter().any(|change| Some(&change.path) == dataset.as_ref())
    }

    /// Refuses a suite whose cases the base has, where no config of the base leads to them.
    fn check_is_new(&self, base: &Base, today: &Project, suite: &SuiteConfig) -> Result<(), Problem> {
        let dataset = real(&today.resolve(&suite.dataset_path));
        let former = self.relocation.twin_of(&dataset).filter(|twin| twin.is_file());
        let projects = self.project.iter().filter_map(|own| own.as_ref().ok()).chain(&self.others);
        let mut datasets =
            projects.flat_map(|then| then.config.suites.iter().map(|old| then.resolve(&old.dataset_path)));
        // A second suite on the cases of one that is still there is new.
        if former.as_ref().is_some_and(|former| datasets.any(|used| real(&used) == real(former))) {
            return Ok(());
        }
        let has_moved = former.is_none() && self.has_deleted_cases_of(base, today, suite);
        if former.is_none() && !has_moved {
            return Ok(());
        }
        let message =
            format!("`{}` has the cases of the suite `{}`, but no config that runs them", base.name, suite.id);
        let problem = Problem::new(message).in_file(today.config_path());
        if base.is_ignored_and_uncommitted(&real(today.config_path())) {
            return Err(problem.hint(format!("git ignores this config; commit it, or {OR_A_FILE}")));
        }
        // A change that only adds a config to files which are there already can have made nothing worse.
        let mut files: Vec<PathBuf> = suite.paths().map(|path| real(&today.resolve(path))).collect();
        files.extend(today.prompt_folder_of(suite).as_deref().map(real));
        files.extend(today.code_files(suite));
        if has_moved || base.changes.iter().any(|change| files.iter().any(|file| change.path.starts_with(file))) {
            return Err(problem.hint(format!("commit the config in a change of its own first, or {OR_A_FILE}")));
        }
        Ok(())
    }

    fn has_deleted_cases_of(&self, base: &Base, today: &Project, suite: &SuiteConfig) -> bool {
        let cases = Cases::of(&today.dataset(suite));
        let ending = Path::new(&suite.dataset_path).extension();
        let deleted = base.changes.iter().filter(|change| change.kind == ChangeKind::Deleted);
        let alike = deleted.filter(|change| change.path.extension() == ending);
        let mut twins = alike.filter_map(|change| self.relocation.twin_of(&change.path));
        twins.any(|twin| cases.are_mostly_those_of(&Cases::of(&today.cases_in(twin, suite))))
    }
}

/// The suite that is still there, and has given up most of the cases that this one has.
fn split_off_from<'a>(base: &'a Project, today: &Project, suite: &SuiteConfig) -> Option<&'a SuiteConfig> {
    let ours = Cases::of(&today.dataset(suite));
    base.config.suites.iter().find(|old| {
        let Ok(remainder) = today.suite(&old.id) else { return false };
        let mut given_up = Cases::of(&base.dataset(old));
        if given_up.inputs.is_disjoint(&ours.inputs) {
            return false;
        }
        let kept = Cases::of(&today.dataset(remainder));
        given_up.inputs.retain(|input| !kept.inputs.contains(input));
        ours.are_mostly_those_of(&given_up)
    })
}

fn has_suite(project: &Project, id: &str) -> bool {
    project.config.suites.iter().any(|suite| suite.id == id)
}

/// A suite of the base that today's may have been.
struct Candidate<'a> {
    project: &'a Project,
    suite: &'a SuiteConfig,
    /// Whether it is in the base's version of today's project. Only there do equal names and paths mean much.
    is_own: bool,
}

/// How much a suite of the base is like today's. An earlier field outweighs all the later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    has_most_cases: bool,
    has_id: bool,
    has_a_prompt_text: bool,
    has_dataset_path: bool,
    has_prompt_id: bool,
    has_models: bool,
    shared_inputs: usize,
    has_folder_name: bool,
    has_tools: bool,
    is_own: bool,
}

fn likeliest<'a>(
    candidates: Vec<Candidate<'a>>,
    base: &Base,
    today: &Project,
    suite: &SuiteConfig,
) -> Result<Option<Candidate<'a>>, Problem> {
    if candidates.is_empty() {
        return Ok(None);
    }
    let ours = Contents::of(today, suite)?;
    let mut alike = Vec::new();
    for candidate in candidates {
        let theirs = Contents::of(candidate.project, candidate.suite)?;
        let likeness = Likeness {
            has_most_cases: ours.cases.are_mostly_those_of(&theirs.cases),
            has_id: candidate.suite.id == suite.id,
            has_a_prompt_text: !ours.prompts.is_disjoint(&theirs.prompts),
            has_dataset_path: candidate.suite.dataset_path == suite.dataset_path,
            has_prompt_id: suite.prompt_id.is_some() && candidate.suite.prompt_id == suite.prompt_id,
            has_models: candidate.suite.model_by_provider == suite.model_by_provider,
            shared_inputs: ours.cases.inputs.intersection(&theirs.cases.inputs).count(),
            has_folder_name: candidate.project.root.file_name() == real(&today.root).file_name(),
            has_tools: ours.tools == theirs.tools,
            is_own: candidate.is_own,
        };
        let has_a_name = likeness.has_id || likeness.has_dataset_path || likeness.has_prompt_id;
        let has_case_ids = !ours.cases.ids.is_empty() && ours.cases.ids == theirs.cases.ids;
        if likeness.has_most_cases || likeness.has_a_prompt_text || has_case_ids || (candidate.is_own && has_a_name) {
            alike.push((likeness, theirs, candidate));
        }
    }
    alike.sort_by(|(one, ..), (other, ..)| one.cmp(other));
    let Some((best, contents, candidate)) = alike.pop() else { return Ok(None) };
    // Between two that are the same in all but name, the choice makes no difference.
    if alike.iter().any(|(likeness, other, _)| *likeness == best && *other != contents) {
        let message = format!("the suite `{}` is equally like several that `{}` has", suite.id, base.name);
        let hint = format!("move or rename it in a change that edits nothing else, or {OR_A_FILE}");
        return Err(Problem::new(message).in_file(today.config_path()).hint(hint));
    }
    Ok(Some(candidate))
}

/// What a suite's files hold, as hashes.
#[derive(PartialEq)]
struct Contents {
    cases: Cases,
    prompts: HashSet<u64>,
    tools: Option<CaseKey>,
}

impl Contents {
    fn of(project: &Project, suite: &SuiteConfig) -> Result<Self, Problem> {
        let versions = project.prompt_files_of(suite)?;
        let versions = versions.iter().filter(|path| path.extension().is_some_and(|end| end == "md"));
        // A file with a mistake only tells less here. The mistake is reported if its suite is run.
        let texts = versions.filter_map(|path| TextFile::read(path).ok());
        let prompts = texts.map(|file| json::digest(&file.text.replace("\r\n", "\n"))).collect();
        Ok(Self { cases: Cases::of(&project.dataset(suite)), prompts, tools: project.tools_hash(suite) })
    }
}

#[derive(Default, PartialEq)]
struct Cases {
    ids: HashSet<CaseKey>,
    inputs: HashSet<u64>,
}

impl Cases {
    /// The cases that can be read. The others are reported if their suite is run.
    fn of(dataset: &Dataset) -> Self {
        let mut found = Self::default();
        let Ok(cases) = dataset.cases() else { return found };
        for case in cases.filter_map(Result::ok) {
            found.ids.insert(case.key());
            found.inputs.insert(json::digest(&case.input));
        }
        found
    }

    /// Whether at least half of the smaller set's inputs are in the other.
    fn are_mostly_those_of(&self, other: &Self) -> bool {
        let shared = self.inputs.intersection(&other.inputs).count();
        shared > 0 && 2 * shared >= self.inputs.len().min(other.inputs.len())
    }
}
