//! Which suites a change can affect. In doubt, a suite is affected.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::config::{self, SuiteConfig};
use crate::error::{Diagnostics, Problem};
use crate::files::real;
use crate::git::{Base, ChangeKind, Checkout};
use crate::project::{PathSet, Project};
use crate::run::{ReplySource, RunOptions};
use crate::setup::{DeclaredGlob, Dependencies, Setup};

/// The files that differ from a base.
pub(super) struct ChangedFiles<'a> {
    project: &'a Project,
    base: &'a Base,
    options: &'a RunOptions,
    changed: PathSet,
    /// Whether one of them is no suite's own, and so might be read by any suite's code.
    has_unclaimed: bool,
    /// What promptmgr writes. An app may read anything else, such as a README or another suite's prompt.
    written: PathSet,
    /// Listing these takes a while in a large repository, and only a `dependsOn` needs them.
    tracked: OnceCell<Result<Vec<PathBuf>, Problem>>,
}

impl<'a> ChangedFiles<'a> {
    /// `outputs` are the files and folders that this command writes.
    pub(super) fn new(
        project: &'a Project,
        base: &'a Base,
        options: &'a RunOptions,
        outputs: &[PathBuf],
    ) -> Result<Self, Problem> {
        let unread = project.files_that_code_does_not_read(outputs)?;
        let paths = || base.changes.iter().map(|change| &change.path);
        let has_unclaimed = paths().any(|path| !unread.covers(path));
        let written = project.written_files(outputs)?;
        // All that is reached through a link changes when the link does.
        let behind_links = paths().filter(|path| path.is_symlink()).map(|link| real(link));
        let changed: PathSet = paths().cloned().chain(behind_links).collect();
        Ok(Self { project, base, options, changed, has_unclaimed, written, tracked: OnceCell::new() })
    }

    /// Whether the file has changed, or anything in it, or the submodule that holds it.
    fn has_changed(&self, path: &Path) -> bool {
        self.changed.overlaps(path)
    }

    /// Whether the base's config can say anything else than today's.
    pub(super) fn may_change_config(&self) -> bool {
        let file = &self.project.document.file;
        let path = real(&file.path);
        // Even a literal config takes addresses, and its tools' variables, from there.
        let has_other_variables = self.has_changed(&real(&self.project.root.join(".env")));
        self.has_changed(&path)
            || has_other_variables
            || self.base.is_ignored_and_uncommitted(&path)
            || !config::is_literal(file)
    }

    /// Whether a file that the suite depends on has changed. What keeps the gate from telling is noted in `found`.
    pub(super) fn can_affect(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> bool {
        let Some(dependencies) = found.take(Dependencies::of(self.project, suite)) else { return true };
        self.note_blind_spots(suite, &dependencies, found);
        let attached_files = || self.project.dataset(suite).attached_files();
        self.reaches(suite, &dependencies, &|_| true)
            || found.take(attached_files()).is_none_or(|paths| paths.iter().any(|path| self.has_changed(&real(path))))
    }

    /// Whether nothing that the suite depends on has changed, besides its cases.
    pub(super) fn affects_only_the_cases(&self, suite: &SuiteConfig) -> bool {
        let Ok(dependencies) = Dependencies::of(self.project, suite) else { return false };
        let dataset = real(&self.project.resolve(&suite.dataset_path));
        !self.reaches(suite, &dependencies, &|path| real(path) != dataset)
    }

    /// Files for which `counts` is false are taken to be unchanged, unless the suite's code is known to read them.
    fn reaches(&self, suite: &SuiteConfig, dependencies: &Dependencies, counts: &dyn Fn(&Path) -> bool) -> bool {
        // Git cannot say whether a file that it ignores has changed.
        let may_have_changed =
            |path: &PathBuf| (self.has_changed(path) && counts(path)) || self.base.is_ignored_and_uncommitted(path);
        let is_replayed = self.options.replies == ReplySource::Replay;
        let may_be_read_by_an_app = |path: &Path| !self.written.covers(path) && counts(path);
        let has_any_for_an_app = || self.base.changes.iter().any(|change| may_be_read_by_an_app(&change.path));
        dependencies.named.iter().any(may_have_changed)
            || dependencies.imported.iter().any(|path| self.has_changed(path))
            || (is_replayed && self.has_changed(&real(&self.project.recordings(suite))))
            || dependencies.globs().iter().any(|glob| self.has_changed_match(glob))
            || (dependencies.may_read_any_file() && self.has_unclaimed)
            || (dependencies.may_read_any_file() && suite.app.is_some() && has_any_for_an_app())
    }

    fn has_changed_match(&self, glob: &DeclaredGlob) -> bool {
        // For a submodule or a link, git names the folder and not the files in it.
        let is_folder_of_matches = |path: &PathBuf| {
            (path.starts_with(&glob.fixed_start) || glob.fixed_start.starts_with(path)) && path.is_dir()
        };
        if self.changed.iter().any(|path| glob.covers(path) || is_folder_of_matches(path)) {
            return true;
        }
        // Where these cannot be listed, the gate does not run at all.
        let Some(Ok(tracked)) = self.tracked.get() else { return false };
        let mut links = tracked.iter().filter(|path| path.starts_with(&glob.fixed_start) && path.is_symlink());
        links.any(|link| (glob.covers(link) || link.is_dir()) && self.has_changed(&real(link)))
    }

    fn note_blind_spots(&self, suite: &SuiteConfig, dependencies: &Dependencies, found: &mut Diagnostics) {
        let problem = |message: String| self.project.problem_in(suite, "dependsOn", message);
        for glob in dependencies.globs() {
            let pattern = &glob.pattern;
            if let Err(error) = &glob.matcher {
                let message = format!("`{pattern}` is no glob: {}", error.kind());
                found.error(problem(message).hint("write it as in `tools/**/*.mjs`"));
                continue;
            }
            let tracked = self.tracked.get_or_init(|| self.base.tracked_files());
            let Some(tracked) = found.take(tracked.as_ref().map_err(Problem::clone)) else { continue };
            if !self.changed.iter().chain(tracked).any(|path| glob.covers(path)) {
                let message =
                    format!("`{pattern}` matches no file that git sees, so no change sets the gate off through it");
                found.warn(problem(message).hint("a glob starts at the config's folder"));
            }
        }
        for outside in dependencies.named.iter().filter(|path| !path.starts_with(&self.base.top)) {
            let problem = Problem::new("this lies outside the git repository, so the gate cannot see it change");
            found.warn(problem.in_file(outside).hint("move it in, or compare with a file through `--baseline`"));
        }
    }

    /// Whether the base's config sets the suite up in another way than today's does.
    pub(super) fn has_new_setup(&self, suite: &SuiteConfig, checkout: &Checkout) -> bool {
        let Some(Ok(base_project)) = &checkout.project else { return true };
        let setup_in = |project: &Project| {
            let suite = project.suite(&suite.id).ok()?;
            let target = project.target(suite, self.options.provider.as_deref(), self.options.model.as_deref()).ok()?;
            Some(Setup::of_config(project, suite, &target))
        };
        match (setup_in(base_project), setup_in(self.project)) {
            (Some(before), Some(now)) => !before.differences(&now).is_empty(),
            _ => true,
        }
    }

    /// Warns of each version of the suite's prompt that the base has with other words.
    pub(super) fn note_edited_versions(&self, suite: &SuiteConfig, found: &mut Diagnostics) {
        let Some(folder) = self.project.prompt_folder_of(suite).as_deref().map(real) else { return };
        if !self.has_changed(&folder) {
            return;
        }
        let edited =
            self.base.changes.iter().filter(|change| change.kind == ChangeKind::Modified).map(|change| &change.path);
        for path in edited.filter(|path| path.parent() == Some(&folder) && is_prompt_version(path)) {
            let message = format!("this version was released on `{}`, and is edited in place", self.base.name);
            let hint = "make a new one with `promptmgr prompt bump`, so that a version always means one text";
            found.warn(Problem::new(message).in_file(path).hint(hint));
        }
    }
}

fn is_prompt_version(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).and_then(crate::project::version_of).is_some()
}
