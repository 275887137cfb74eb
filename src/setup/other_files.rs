//! Tells whether the files that a suite's code reads, besides those that it imports, have changed since a run.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Dependencies;
use super::dependencies::DeclaredGlob;
use crate::config::SuiteConfig;
use crate::dataset::CaseKey;
use crate::error::Problem;
use crate::files::{self, real};
use crate::project::{PathSet, Project};

/// Running a suite writes into these, and a lockfile stands for what is installed.
const SKIPPED_FOLDERS: [&str; 6] = [".git", ".promptmgr", "node_modules", "__pycache__", ".venv", "venv"];

/// How every report starts. A glob may well match the file that a run is about to write.
const START_OF_A_REPORT: &[u8] = b"{\n  \"version\": \"1\",\n  \"promptmgr\"";

impl Dependencies {
    /// A hash of the names and the contents of the files that `dependsOn` matches, if the suite has that key.
    pub(crate) fn declared_hash(&self, project: &Project, suite: &SuiteConfig) -> Result<Option<CaseKey>, Problem> {
        let Some(globs) = &self.declared else { return Ok(None) };
        // The suite's own files are compared part by part, so that a run can be resumed after a case is edited.
        let own = [
            project.config_path().to_owned(),
            project.recordings(suite),
            project.resolve(&project.config.reporting.out_dir),
        ];
        let root = real(&project.root);
        let own = own.iter().map(|path| real(path)).filter(|path| !root.starts_with(path));
        let own: PathSet = own.chain(self.named.iter().cloned()).collect();

        let mut listing = String::new();
        for glob in globs {
            for path in matches_of(glob, &own, project)? {
                let Some(hash) = content_hash(&path).map_err(|cause| Problem::io("read", &path, &cause))? else {
                    continue;
                };
                // The name leaves out where the project lies, which differs from machine to machine.
                let name = path.strip_prefix(&glob.fixed_start).unwrap_or(&path);
                listing += &format!("{} {hash}\n", name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
            }
        }
        Ok(Some(CaseKey::of(&listing)))
    }

    /// Where code may read any file, hashing them all would slow every run down. So git is asked for a tracked file
    /// that differs from the run's commit, and that was saved after the run had started.
    pub(crate) fn edited_since(
        &self,
        project: &Project,
        commit: Option<&str>,
        started_at: &str,
    ) -> Result<Option<PathBuf>, Problem> {
        // Nobody edits files in CI, where a build may rewrite some and each job has a checkout of its own.
        let is_ci = project.environment.is_ci();
        let (Some(commit), Ok(started_at)) = (commit, started_at.parse::<jiff::Timestamp>()) else { return Ok(None) };
        if is_ci || !self.may_read_any_file() {
            return Ok(None);
        }
        let was_saved_later = |path: &PathBuf| {
            // Deleting a file counts as saving its folder.
            let saved_at = path.ancestors().find_map(|existing| existing.symlink_metadata().ok()?.modified().ok());
            saved_at.and_then(|time| jiff::Timestamp::try_from(time).ok()).is_some_and(|time| time > started_at)
        };
        let mut edited = project.tracked_changes_since(commit)?;
        edited.retain(|path| was_saved_later(path) && !is_report(path));
        if edited.is_empty() {
            return Ok(None);
        }
        let unread = project.files_that_code_does_not_read(&[])?;
        Ok(edited.into_iter().find(|path| !unread.covers(path)))
    }
}

/// The files that a glob matches, sorted. Those that git ignores count only where it matches no others.
fn matches_of(glob: &DeclaredGlob, left_out: &PathSet, project: &Project) -> Result<Vec<PathBuf>, Problem> {
    let mut matches = Vec::new();
    let mut waiting = vec![glob.fixed_start.clone()];
    while let Some(path) = waiting.pop() {
        let is_start = path == glob.fixed_start;
        let is_skipped = !is_start && SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name));
        if is_skipped || left_out.covers(&path) {
            continue;
        }
        // A link to a folder is not followed, since it may lead in a circle. Where it leads is hashed instead.
        if path.is_dir() && !path.is_symlink() {
            waiting.extend(files::paths_in(&path)?);
        } else if glob.covers(&path) || (!is_start && path.is_dir()) {
            matches.push(path);
        }
    }
    matches.sort();
    let ignored: PathSet = project.ignored_among(&matches).into_iter().collect();
    if matches.iter().any(|path| !ignored.covers(path)) {
        matches.retain(|path| !ignored.covers(path));
    }
    Ok(matches)
}

/// Missing for a report, and for what has no content, such as a socket or a file that is not there.
fn content_hash(path: &Path) -> io::Result<Option<String>> {
    if path.is_dir() {
        return Ok(Some(path.read_link()?.to_string_lossy().into()));
    }
    if !path.is_file() {
        return Ok(None);
    }
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    if file.fill_buf()?.starts_with(START_OF_A_REPORT) {
        return Ok(None);
    }
    let mut hasher = Sha256::new();
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(Some(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()));
        }
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}

pub(crate) fn is_report(path: &Path) -> bool {
    let mut start = [0; START_OF_A_REPORT.len()];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start == START_OF_A_REPORT
}
