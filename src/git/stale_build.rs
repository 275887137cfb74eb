//! Notices an app that runs from a build which is older than the change, so that the candidate would lack that change.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::base::Base;
use super::lockfiles::is_in_installed_package;
use crate::config::SuiteConfig;
use crate::error::{Problem, shown};
use crate::files::real;
use crate::project::Project;

const JAVASCRIPT_ENDINGS: [&str; 8] = ["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"];
const COMPILED_ENDINGS: [&str; 10] = ["rs", "go", "java", "kt", "scala", "cs", "c", "cc", "cpp", "swift"];

impl Base {
    /// Refuses an app whose program git ignores, where a source file beside the config has changed since it was built.
    pub(crate) fn check_build_has_the_change(&self, today: &Project, suite: &SuiteConfig) -> Result<(), Problem> {
        let Some(app) = &suite.app else { return Ok(()) };
        let mut named = app.module.iter().chain(app.command_line()).map(|word| real(&today.resolve(word)));
        let Some(program) = named.find(|path| is_a_program(path) && self.is_built(path)) else { return Ok(()) };
        // An incremental build leaves the files alone whose sources are unchanged, so the newest one counts.
        let mut built_files = today.code_files(suite);
        built_files.insert(program.clone());
        let built_at = built_files.iter().filter(|path| self.is_built(path)).filter_map(|path| modified(path)).max();

        let source_endings: &[&str] =
            if ends_in(&program, &JAVASCRIPT_ENDINGS) { &JAVASCRIPT_ENDINGS } else { &COMPILED_ENDINGS };
        let root = real(&today.root);
        let own_files = today.tool_files(suite);
        let is_source = |path: &Path| {
            let is_of_the_tests = own_files.contains(path) || path == real(today.config_path());
            path.starts_with(&root) && ends_in(path, source_endings) && !is_of_the_tests
        };
        let is_newer_source = |path: &&PathBuf| is_source(path) && modified(path) > built_at;
        let Some(source) = self.changes.iter().map(|change| &change.path).find(is_newer_source) else { return Ok(()) };
        let message = format!(
            "the app was built before `{}` changed, so the gate would not see that change",
            shown(source).display()
        );
        let hint = "build it again; if that leaves this file as it is, `touch` it";
        Err(Problem::new(message).in_file(&program).hint(hint))
    }

    fn is_built(&self, path: &Path) -> bool {
        let is_in_environment = path.ancestors().any(|folder| folder.join("pyvenv.cfg").is_file());
        !is_in_installed_package(path) && !is_in_environment && self.is_ignored_and_uncommitted(path)
    }
}

/// An argument may also name a file of settings or data, which no build has made.
fn is_a_program(path: &Path) -> bool {
    let is_native = path.extension().is_none() && !path.ends_with(".env");
    path.is_file() && (is_native || ends_in(path, &JAVASCRIPT_ENDINGS) || ends_in(path, &["jar", "dll", "exe"]))
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
