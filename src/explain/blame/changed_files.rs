//! The changed files that a suite's code depends on, split into suspects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::hunks::{Grain, Patch};
use crate::config::SuiteConfig;
use crate::error::Problem;
use crate::files::real;
use crate::git::{ChangeKind, TrialFile, TrialTree, well_known_lockfiles};
use crate::project::{PathSet, Project};
use crate::review::{Hunk, WholeFile};
use crate::run::Plan;
use crate::setup::is_report;

/// A larger file is data or generated, and is one suspect.
const MAX_SPLIT_BYTES: u64 = 512 << 10;

pub(super) struct ChangedFiles {
    /// In the order of their paths, which is the same on every machine.
    pub(super) suspected: Vec<SuspectedFile>,
    /// The changed cases and checks. Every trial has today's.
    pub(super) of_the_test: Vec<PathBuf>,
}

pub(super) struct SuspectedFile {
    pub(super) path: PathBuf,
    /// The base's text and today's, unless the whole file is one suspect.
    texts: Option<(String, String)>,
    pub(super) hunks: Vec<Hunk>,
}

impl ChangedFiles {
    /// The tree must not have had a trial yet. `outputs` are the files that the command writes.
    pub(super) fn of(today: &Project, plan: &Plan, tree: &TrialTree, outputs: &[PathBuf]) -> Result<Self, Problem> {
        let dependencies = &plan.setup.dependencies;
        let test_files = files_of_the_test(today, plan)?;
        let own: PathSet = dependencies.named.iter().chain(&dependencies.imported).cloned().collect();
        let former = former_code(tree, &plan.suite.config)?;
        let unread = today.files_that_code_does_not_read(outputs)?;
        let never_read = config_and_results(today);
        let is_depended_on = |path: &Path| {
            own.overlaps(path)
                || former.overlaps(path)
                || dependencies.globs().iter().any(|glob| glob.covers(path))
                || (dependencies.may_read_any_file() && !unread.covers(path))
        };

        let mut changes: Vec<_> = tree.changes().iter().collect();
        changes.sort_by_key(|change| &change.path);
        changes.dedup_by_key(|change| &change.path);
        let mut this = Self { suspected: Vec::new(), of_the_test: Vec::new() };
        for change in changes {
            let path = change.path.as_path();
            // The base borrows these from today, as it does ignored ones.
            let is_lent = change.kind == ChangeKind::Untracked && (tree.is_installed(path) || path.ends_with(".env"));
            if test_files.covers(path) {
                this.of_the_test.push(path.to_owned());
            } else if is_depended_on(path) && !is_lent && !never_read.covers(path) && !is_report(path) {
                this.suspected.push(SuspectedFile::new(path, &tree.place_of(path)?, &real(&today.root)));
            }
        }
        Ok(this)
    }
}

/// Whether all that the suite has from its tools module are functions for its checks.
pub(super) fn has_only_checks_in_tools(plan: &Plan) -> bool {
    plan.suite.config.app.is_some() || plan.setup.tool_descriptions.is_empty()
}

fn files_of_the_test(today: &Project, plan: &Plan) -> Result<PathSet, Problem> {
    let suite = &plan.suite.config;
    let named = [&suite.schema_path, &suite.assertions_path].into_iter().flatten().chain([&suite.dataset_path]);
    let mut files: BTreeSet<PathBuf> = named.map(|path| today.resolve(path)).collect();
    files.extend(plan.suite.dataset.attached_files()?);
    if has_only_checks_in_tools(plan) {
        let of_subject = today.code_files(&SuiteConfig { tools_module: None, ..suite.clone() });
        files.extend(today.tool_files(suite).into_iter().filter(|path| !of_subject.contains(path)));
    }
    Ok(files.iter().map(|path| real(path)).collect())
}

/// What the base's code imports, which today's may no longer have, by its paths in the work tree.
fn former_code(tree: &TrialTree, suite: &SuiteConfig) -> Result<PathSet, Problem> {
    let (project, former) = tree.base_suite(suite)?;
    let relocation = tree.relocation()?;
    let in_work_tree = |path: PathBuf| Some(relocation.work_tree.join(path.strip_prefix(&relocation.copy).ok()?));
    Ok(project.code_files(former).into_iter().filter_map(in_work_tree).collect())
}

/// These are no suspects even where `dependsOn` matches them. The config is compared setting by setting.
fn config_and_results(today: &Project) -> PathSet {
    let mut paths =
        vec![today.config_path().to_owned(), today.state_folder(""), today.resolve(&today.config.reporting.out_dir)];
    paths.extend(today.config.suites.iter().map(|suite| today.recordings(suite)));
    let root = real(&today.root);
    paths.iter().map(|path| real(path)).filter(|path| !root.starts_with(path)).collect()
}

impl SuspectedFile {
    fn new(path: &Path, of_base: &Path, root: &Path) -> Self {
        let texts = text_of(of_base).zip(text_of(path)).filter(|_| may_be_split(path));
        let lines = texts.as_ref().map(|(old, new)| Patch::with_grain(old, new, grain_of(path)).hunks);
        let lines = lines.filter(|hunks| !hunks.is_empty());
        let texts = texts.filter(|_| lines.is_some());
        let whole_file = match (of_base.symlink_metadata(), path.symlink_metadata()) {
            (Err(_), _) => WholeFile::Added,
            (_, Err(_)) => WholeFile::Deleted,
            _ => WholeFile::Changed,
        };
        let hunks = lines.unwrap_or_else(|| vec![Hunk { line: 1, whole_file: Some(whole_file), ..Hunk::default() }]);
        let hunks = hunks.into_iter().map(|hunk| hunk.in_file(path, root)).collect();
        Self { path: path.to_owned(), texts, hunks }
    }

    /// What a trial has in its place with these of its hunks. With none, that is the base's own.
    pub(super) fn with(&self, is_applied: impl Fn(usize) -> bool) -> Option<TrialFile> {
        let applied = (0..self.hunks.len()).filter(|hunk| is_applied(*hunk)).count();
        match &self.texts {
            _ if applied == 0 => None,
            Some((old, new)) if applied < self.hunks.len() => {
                Some(TrialFile::Text(Patch::with_grain(old, new, grain_of(&self.path)).apply(is_applied)))
            }
            _ => Some(TrialFile::AsToday),
        }
    }
}

/// The lines of a `.env` must not be shown, and those of a lockfile mean nothing apart.
fn may_be_split(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(".env") && !name.ends_with(".env") && well_known_lockfiles().all(|lockfile| lockfile != name)
}

fn grain_of(path: &Path) -> Grain {
    let is_prose = path.extension().is_some_and(|end| end == "md" || end == "txt");
    if is_prose { Grain::Prose } else { Grain::Code }
}

/// Missing for anything but a plain file of UTF-8 text that is small enough.
fn text_of(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_SPLIT_BYTES)?;
    std::fs::read_to_string(path).ok().filter(|text| !text.contains('\0'))
}
