//! Which suites a change can affect. In doubt, a suite is affected.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::{Base, Change, ChangeKind, LOCKFILES};
use crate::config::{self, SuiteConfig};
use crate::error::{Diagnostics, Problem};
use crate::files::real;
use crate::json;
use crate::project::{Project, Target};

/// The files that differ from a base, sorted by whom they concern.
pub(crate) struct Impact<'a> {
    project: &'a Project,
    base: &'a Base,
    /// Those that are no suite's own, and that any tool might read.
    loose: Vec<&'a Path>,
}

/// Whether one is the other or lies in it. Git names a changed submodule, not its files.
fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}

fn covers(glob: &GlobMatcher, path: &Path) -> bool {
    path.ancestors().any(|part| glob.is_match(part))
}

impl Project {
    /// The files and folders that a suite's config names, both as written and where links lead.
    fn files_of(&self, suite: &SuiteConfig) -> Vec<PathBuf> {
        let flow = self.load_flow(suite, &mut Diagnostics::default()).flatten();
        let prompts = self.root.join("prompts").join(&suite.prompt_id);
        let versions = prompts.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let links: Vec<PathBuf> = versions.filter(|path| path.is_symlink()).collect();
        let paths = suite
            .paths()
            .map(|path| self.resolve(path))
            .chain([prompts])
            .chain(links)
            .chain(flow.iter().flat_map(|flow| flow.files()));
        let both = |path: PathBuf| {
            let as_written = path.parent().zip(path.file_name()).map(|(folder, name)| real(folder).join(name));
            as_written.into_iter().chain([real(&path)])
        };
        paths.flat_map(both).collect()
    }

    pub(super) fn is_suite_file(&self, path: &Path) -> bool {
        let mut files = self.config.suites.iter().flat_map(|suite| self.files_of(suite));
        path == real(self.config_path()) || files.any(|file| overlap(path, &file))
    }

    /// All that the config says about how a suite behaves at this target.
    pub(crate) fn setup_of(&self, suite: &SuiteConfig, target: &Target) -> String {
        let suite = SuiteConfig { model_by_provider: Default::default(), depends_on: None, ..suite.clone() };
        let mut target = target.clone();
        target.settings.prices.clear();
        let runner = suite.has_tools().then_some(&self.config.tool_runner);
        // A flow or a check may ask any provider.
        let asks_others = suite.flow_path.is_some() || suite.judge.is_some() || suite.embeddings.is_some();
        let providers = asks_others.then_some(&self.config.providers);
        format!("{:?}", (suite, target, runner, providers))
    }

    /// A hash of what a base's tools borrow from today: variables, and installed dependencies.
    pub(crate) fn borrowed_by_tools(&self) -> u64 {
        let variables = self.config.tool_runner.env_allowlist.iter().map(|name| self.environment.text(name));
        let lockfiles = self.root.ancestors().flat_map(|folder| LOCKFILES.map(|name| folder.join(name)));
        let contents =
            lockfiles.map(|path| std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into()));
        json::digest(&variables.chain(contents).flatten().collect::<Vec<String>>().join("\0"))
    }

    fn globs_of(&self, suite: &SuiteConfig, found: &mut Diagnostics) -> Option<Vec<(String, GlobMatcher)>> {
        let glob = |pattern: &String| {
            let whole = real(Path::new(&globset::escape(&real(&self.root).to_string_lossy())).join(pattern).as_path());
            let built = GlobBuilder::new(&whole.to_string_lossy()).literal_separator(true).build().map_err(|error| {
                self.problem_in(suite, "dependsOn", format!("`{pattern}` is no glob: {}", error.kind()))
                    .hint("write it as in `tools/**/*.mjs`")
            });
            found.take(built).map(|glob| (pattern.clone(), glob.compile_matcher()))
        };
        Some(suite.depends_on.as_ref()?.iter().filter_map(glob).collect())
    }
}

impl<'a> Impact<'a> {
    /// `outputs` are the files and folders that this command writes.
    pub(crate) fn new(project: &'a Project, base: &'a Base, outputs: &[PathBuf]) -> Self {
        let Project { config, .. } = project;
        let reports = [project.resolve(&config.reporting.out_dir), project.state_folder("")];
        let outputs = outputs.iter().filter_map(|path| std::path::absolute(path).ok());
        let recordings = config.suites.iter().map(|suite| project.recordings(suite));
        let others = reports.into_iter().chain(outputs).chain(recordings).chain([project.config_path().to_owned()]);
        // An output folder that holds the project would hide every change.
        let others = others.map(|path| real(&path)).filter(|path| !real(&project.root).starts_with(path));
        let spoken_for: Vec<PathBuf> =
            others.chain(config.suites.iter().flat_map(|suite| project.files_of(suite))).collect();
        let is_readme = |path: &Path| path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("readme"));
        let paths = base.changes.iter().map(|change: &Change| change.path.as_path());
        let loose = paths.filter(|path| !is_readme(path) && !spoken_for.iter().any(|own| path.starts_with(own)));
        Self { project, base, loose: loose.collect() }
    }

    fn touches(&self, file: &Path) -> bool {
        self.base.changes.iter().any(|change| overlap(&change.path, file))
    }

    fn has_file_for(&self, glob: &GlobMatcher) -> bool {
        self.base.changes.iter().any(|change| covers(glob, &change.path))
            || self.base.tracked_files().is_ok_and(|files| files.iter().any(|file| covers(glob, file)))
    }

    /// Whether the base's config can say anything else than today's.
    pub(crate) fn may_change_config(&self) -> bool {
        let file = &self.project.document.file;
        self.touches(&real(&file.path)) || self.is_hidden(&real(&file.path)) || !config::is_literal(file)
    }

    /// Whether git is told to ignore a file, and so cannot say if it changed.
    fn is_hidden(&self, file: &Path) -> bool {
        self.base.is_ignored_and_uncommitted(file)
    }

    /// Whether a file that the suite depends on has changed.
    pub(crate) fn reaches(&self, suite: &SuiteConfig, is_replayed: bool, found: &mut Diagnostics) -> bool {
        let project = self.project;
        let globs = project.globs_of(suite, found);
        for (pattern, _) in globs.iter().flatten().filter(|(_, glob)| !self.has_file_for(glob)) {
            let message =
                format!("`{pattern}` matches no file that git sees, so no change sets the gate off through it");
            found.warn(project.problem_in(suite, "dependsOn", message).hint("a glob starts at the config's folder"));
        }
        for outside in project.files_of(suite).iter().filter(|file| !file.starts_with(&self.base.top)) {
            let problem = Problem::new("this lies outside the git repository, so the gate cannot see it change");
            found.warn(problem.in_file(outside).hint("move it in, or compare with a file through `--baseline`"));
        }
        let imports = project.tool_files(suite).into_iter();
        let recordings = is_replayed.then(|| real(&project.recordings(suite)));
        let is_named = |path: &Path| globs.iter().flatten().any(|(_, glob)| covers(glob, path));
        project.files_of(suite).iter().any(|file| self.touches(file) || self.is_hidden(file))
            || imports.chain(recordings).any(|file| self.touches(&file))
            || self.base.changes.iter().any(|change| is_named(&change.path))
            || (suite.has_tools() && globs.is_none() && !self.loose.is_empty())
            || project.dataset(suite).attached_files().iter().any(|file| self.touches(&real(file)))
    }

    /// A warning for each version of the suite's prompt that the base has with other words.
    pub(crate) fn edited_versions(&self, suite: &SuiteConfig) -> impl Iterator<Item = Problem> {
        let folder = real(&self.project.root.join("prompts").join(&suite.prompt_id));
        let is_version = move |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let version = name.strip_prefix('v').and_then(|rest| rest.strip_suffix(".md"));
            path.parent() == Some(&folder) && version.is_some_and(|version| semver::Version::parse(version).is_ok())
        };
        let edited = self
            .base
            .changes
            .iter()
            .filter(move |change| change.kind == ChangeKind::Modified && is_version(&change.path));
        edited.map(|change| {
            Problem::new(format!("this version was released on `{}`, and is edited in place", self.base.name))
                .in_file(&change.path)
                .hint("make a new one with `promptmgr prompt bump`, so that a version always means one text")
        })
    }
}
