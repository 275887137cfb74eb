//! Copies only the files that a project reads, which is enough where none of the base's code has to run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::base::Base;
use super::listing::Listing;
use super::repository::Entry;
use crate::config::{self, SuiteConfig};
use crate::error::{Diagnostics, Problem};
use crate::files::{TextFile, real};
use crate::project::Project;

/// Whether loading a project and running its suites starts none of its own code.
pub(super) fn runs_no_code(project: &Project) -> bool {
    config::is_literal(&project.document.file) && !project.config.suites.iter().any(SuiteConfig::runs_code)
}

pub(super) struct PartialCopy<'a> {
    pub(super) base: &'a Base,
    pub(super) listing: &'a Listing<'a>,
    pub(super) tree: &'a Path,
}

impl PartialCopy<'_> {
    /// The project of the base's config at `path`. In any doubt it is `None`, and the whole base has to be copied.
    pub(super) fn project(
        &self,
        path: &Path,
        read: impl Fn(&Path) -> Option<Project>,
    ) -> Result<Option<Project>, Problem> {
        if !self.add(&[path.to_owned(), path.with_file_name(".env")])? {
            return Ok(None);
        }
        let is_literal = TextFile::read(path).is_ok_and(|file| config::is_literal(&file));
        let Some(project) = is_literal.then(|| read(path)).flatten().filter(runs_no_code) else { return Ok(None) };
        let suites = &project.config.suites;
        let mut named = Vec::new();
        for suite in suites {
            named.extend(project.prompt_folder_of(suite));
            named.extend(suite.paths().map(|path| project.resolve(path)));
        }
        let recordings = suites.iter().map(|suite| project.recordings(suite));
        if !self.add(&recordings.chain(named.clone()).collect::<Vec<_>>())? {
            return Ok(None);
        }
        if !self.add_included_files(&project)? {
            return Ok(None);
        }
        let mut attached = Vec::new();
        for suite in suites {
            // The full copy is tried next, and loading the suite from that reports the cause.
            let Ok(paths) = project.dataset(suite).attached_files() else { return Ok(None) };
            attached.extend(paths);
        }
        let is_complete = self.add(&attached)?
            && named.iter().chain(&attached).all(|path| path.exists())
            // A flow fails to load without the schemas that it names.
            && suites.iter().all(|suite| project.load_flow(suite, &mut Diagnostics::default()).is_some());
        Ok(is_complete.then_some(project))
    }

    /// Copies what the templates include. Each file that is copied may name more.
    fn add_included_files(&self, project: &Project) -> Result<bool, Problem> {
        let mut copied = BTreeSet::new();
        loop {
            let mut places = Vec::new();
            for suite in &project.config.suites {
                places.extend(project.included_places(suite)?);
            }
            places.retain(|place| copied.insert(place.clone()));
            if places.is_empty() {
                return Ok(true);
            }
            if !self.add(&places)? {
                return Ok(false);
            }
        }
    }

    /// Copies these files and folders. It gives `false` where one of them lies behind a link or in a submodule.
    fn add(&self, paths: &[PathBuf]) -> Result<bool, Problem> {
        let mut entries: Vec<&Entry> = Vec::new();
        for path in paths.iter().map(|path| real(path)) {
            let Ok(inside) = path.strip_prefix(self.tree) else { return Ok(false) };
            entries.extend(self.listing.needed_for(inside));
        }
        if entries.iter().any(|entry| entry.is_link() || entry.is_submodule()) {
            return Ok(false);
        }
        entries.sort_by_key(|entry| entry.path_bytes());
        entries.dedup_by_key(|entry| entry.path_bytes());
        if !entries.is_empty() {
            self.base.repository.write_entries(&entries, self.tree)?;
        }
        Ok(true)
    }
}
