//! Where a project's own files lie.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Project;
use crate::config::SuiteConfig;
use crate::error::{Diagnostics, Problem};
use crate::files::{self, TextFile, real};

/// Files and folders, which can be asked about a path without going through all of them.
#[derive(Clone, Debug, Default)]
pub(crate) struct PathSet(BTreeSet<PathBuf>);

impl PathSet {
    /// Whether the path is one of them, or lies in one.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.0.contains(ancestor))
    }

    /// Whether the path is covered, or is a folder that holds one of them.
    pub(crate) fn overlaps(&self, path: &Path) -> bool {
        // Whatever a folder holds is sorted directly after it.
        let next = self.0.range(path.to_owned()..).next();
        self.covers(path) || next.is_some_and(|next| next.starts_with(path))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter()
    }
}

impl FromIterator<PathBuf> for PathSet {
    fn from_iter<I: IntoIterator<Item = PathBuf>>(paths: I) -> Self {
        Self(paths.into_iter().collect())
    }
}

impl Project {
    /// The folder that holds the versions of a suite's prompt, if it has a `promptId`.
    pub(crate) fn prompt_folder_of(&self, suite: &SuiteConfig) -> Option<PathBuf> {
        Some(self.root.join("prompts").join(suite.prompt_id.as_ref()?))
    }

    /// The files in that folder.
    pub(crate) fn prompt_files_of(&self, suite: &SuiteConfig) -> Result<Vec<PathBuf>, Problem> {
        self.prompt_folder_of(suite).map_or(Ok(Vec::new()), |folder| files::paths_in(&folder))
    }

    /// Every place where a suite's template looks for a file to include. No code is run to find them.
    pub(crate) fn included_places(&self, suite: &SuiteConfig) -> Result<Vec<PathBuf>, Problem> {
        if suite.template.is_none() {
            return Ok(Vec::new());
        }
        let mut prompt_files = self.prompt_files_of(suite)?;
        prompt_files.extend(suite.prompt_file().map(|(file, _)| self.resolve(file)));
        // A constant may be put together from those of other modules.
        let imported = if suite.prompt_module().is_some() { self.code_files(suite) } else { Default::default() };
        let mut places = Vec::new();
        for prompt_file in &prompt_files {
            // A file that cannot be read is reported when the suite is loaded.
            for file in imported.iter().chain([prompt_file]).filter_map(|path| TextFile::read(path).ok()) {
                places.extend(self.includes_of(&file.text, prompt_file).places);
            }
        }
        Ok(places)
    }

    /// The files and folders that a suite's config, template and flow name, both as written and where links lead.
    pub(crate) fn files_named_by(&self, suite: &SuiteConfig) -> Result<Vec<PathBuf>, Problem> {
        let mut named: Vec<PathBuf> = suite.paths().map(|path| self.resolve(path)).collect();
        named.extend(self.prompt_files_of(suite)?.into_iter().filter(|version| version.is_symlink()));
        named.extend(self.prompt_folder_of(suite));
        named.extend(self.included_places(suite)?);
        // A mistake in the flow is reported when the suite is planned, which a change to the flow's file leads to.
        if let Some(Some(flow)) = self.load_flow(suite, &mut Diagnostics::default()) {
            named.extend(flow.files());
        }
        Ok(spellings_of(named))
    }

    /// The config, and the files that any of its suites names.
    pub(crate) fn suite_files(&self) -> Result<PathSet, Problem> {
        let mut paths = vec![real(self.config_path())];
        for suite in &self.config.suites {
            paths.extend(self.files_named_by(suite)?);
        }
        Ok(paths.into_iter().collect())
    }

    /// What a suite's code is taken not to read, unless the suite names it. `outputs` are what this command writes.
    pub(crate) fn files_that_code_does_not_read(&self, outputs: &[PathBuf]) -> Result<UnreadFiles, Problem> {
        let mut unread = self.suite_files()?.0;
        // A prompt that lives in the user's own program is there because code reads it.
        for suite in self.config.suites.iter().filter(|suite| suite.prompt_path.is_some()) {
            let mut prompt_files = self.included_places(suite)?;
            prompt_files.extend(suite.prompt_file().map(|(file, _)| self.resolve(file)));
            for path in spellings_of(prompt_files) {
                unread.remove(&path);
            }
        }
        Ok(UnreadFiles(self.written_files(outputs)?.0.into_iter().chain(unread).collect()))
    }

    /// Reports, recordings, the private state, and the `outputs` of this command.
    pub(crate) fn written_files(&self, outputs: &[PathBuf]) -> Result<PathSet, Problem> {
        let mut written = vec![self.resolve(&self.config.reporting.out_dir), self.state_folder("")];
        written.extend(self.config.suites.iter().map(|suite| self.recordings(suite)));
        for output in outputs {
            written.push(std::path::absolute(output).map_err(|cause| Problem::io("find", output, &cause))?);
        }
        let root = real(&self.root);
        // An output folder that holds the project would hide every change.
        Ok(written.iter().map(|path| real(path)).filter(|path| !root.starts_with(path)).collect())
    }

    /// The files that people wrote, which no output may replace.
    pub(crate) fn sources(&self) -> Result<Vec<PathBuf>, Problem> {
        let mut sources = vec![self.config_path().to_owned(), self.root.join(".env")];
        for suite in &self.config.suites {
            sources.extend(self.prompt_files_of(suite)?);
            sources.extend(self.included_places(suite)?.into_iter().filter(|place| place.is_file()));
            sources.extend(suite.paths().chain(suite.modules()).map(|path| self.resolve(path)));
        }
        Ok(sources)
    }
}

/// Each path as it is written, and where links lead.
fn spellings_of(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut spellings = Vec::new();
    for path in paths {
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
            spellings.push(real(folder).join(name));
        }
        spellings.push(real(&path));
    }
    spellings
}

/// READMEs, promptmgr's outputs, the config and the files that suites name.
pub(crate) struct UnreadFiles(PathSet);

impl UnreadFiles {
    pub(crate) fn covers(&self, path: &Path) -> bool {
        path.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("readme")) || self.0.covers(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_overlaps_what_holds_it_and_what_it_holds() {
        let set: PathSet = ["/a/b", "/a/b-c/d", "/e/f/g"].into_iter().map(PathBuf::from).collect();
        let overlapping = ["/a/b", "/a/b/c", "/a", "/a/b-c", "/e/f"];
        assert!(overlapping.iter().all(|path| set.overlaps(Path::new(path))));
        let apart = ["/a/bb", "/a/b-c/e", "/e/g", "/z"];
        assert!(apart.iter().all(|path| !set.overlaps(Path::new(path))));
        assert!(!set.covers(Path::new("/a")));
    }
}
