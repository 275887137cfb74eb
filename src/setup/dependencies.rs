//! The files that a suite's samples depend on.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::config::SuiteConfig;
use crate::error::Problem;
use crate::files::real;
use crate::project::Project;

const MAX_WATCHED_FILES: usize = 5000;

#[derive(Debug, Default)]
pub(crate) struct Dependencies {
    /// The files and folders that the suite's config and its flow name.
    pub(crate) named: Vec<PathBuf>,
    /// The scripts of its tools, its prompt and its app, and the files that those lead to.
    pub(crate) imported: BTreeSet<PathBuf>,
    /// The globs of its `dependsOn`, if it has that key.
    pub(crate) declared: Option<Vec<DeclaredGlob>>,
    /// Whether a sample runs the user's own code, which can read any file and use any installed package.
    pub(crate) runs_code: bool,
}

#[derive(Debug)]
pub(crate) struct DeclaredGlob {
    pub(crate) pattern: String,
    /// The absolute path up to its first wildcard. All that it matches is this, or lies in it.
    pub(crate) fixed_start: PathBuf,
    /// Only the gate refuses a pattern that is no glob, since a plain run does without it.
    pub(crate) matcher: Result<GlobMatcher, globset::Error>,
}

impl Dependencies {
    pub(crate) fn of(project: &Project, suite: &SuiteConfig) -> Result<Self, Problem> {
        let compile = |patterns: &Vec<String>| patterns.iter().map(|it| DeclaredGlob::new(it, &project.root)).collect();
        Ok(Self {
            named: project.files_named_by(suite)?,
            imported: project.code_files(suite),
            declared: suite.depends_on.as_ref().map(compile),
            runs_code: suite.runs_code(),
        })
    }

    /// Whether it runs code, and nothing says which files that reads.
    pub(crate) fn may_read_any_file(&self) -> bool {
        self.runs_code && self.declared.is_none()
    }

    /// The files that git tracks in the project, or those of them that `dependsOn` matches.
    fn files_that_an_app_may_read(&self, project: &Project) -> Result<Vec<PathBuf>, Problem> {
        let (root, written) = (real(&project.root), project.written_files(&[])?);
        let is_declared = |path: &Path| self.globs().iter().any(|glob| glob.covers(path));
        let mut files = project.tracked_files();
        files.retain(|path| if self.declared.is_some() { is_declared(path) } else { path.starts_with(&root) });
        files.retain(|path| !written.covers(path));
        // Each is looked at several times a second.
        Ok(if files.len() > MAX_WATCHED_FILES { Vec::new() } else { files })
    }

    pub(crate) fn globs(&self) -> &[DeclaredGlob] {
        self.declared.as_deref().unwrap_or_default()
    }
}

impl DeclaredGlob {
    fn new(pattern: &str, root: &Path) -> Self {
        let escaped_root = globset::escape(&real(root).to_string_lossy());
        let absolute = real(&Path::new(&escaped_root).join(pattern));
        let glob = GlobBuilder::new(&absolute.to_string_lossy()).literal_separator(true).build();
        let has_wildcard = |part: &Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
        let fixed: PathBuf = Path::new(pattern).components().take_while(|part| !has_wildcard(part)).collect();
        Self {
            pattern: pattern.to_owned(),
            fixed_start: real(&real(root).join(fixed)),
            matcher: glob.map(|glob| glob.compile_matcher()),
        }
    }

    /// Whether it matches the file, or a folder that holds it.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        self.matcher.as_ref().is_ok_and(|matcher| path.ancestors().any(|ancestor| matcher.is_match(ancestor)))
    }
}

/// The files whose saving makes `run --watch` run these suites again.
pub(crate) fn watched_files(project: &Project, suite_id: Option<&str>) -> Result<Vec<PathBuf>, Problem> {
    let mut files = project.sources()?;
    for suite in project.suites(suite_id)? {
        let dependencies = Dependencies::of(project, suite)?;
        if suite.app.is_some() {
            files.extend(dependencies.files_that_an_app_may_read(project)?);
        }
        files.extend(dependencies.named);
        files.extend(dependencies.imported);
        // A dataset that is half edited must not end the watch. The run says what is wrong, and the file is watched.
        if let Ok(attached) = project.dataset(suite).attached_files() {
            files.extend(attached);
        }
    }
    Ok(files)
}
