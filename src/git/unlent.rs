//! Finds what the work tree has and the base's copy lacks, because git ignores it: an index, a database, a build.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::{Base, Checkout};
use crate::files::{paths_in, real};
use crate::project::Project;

/// Such files lie near the top, and a large repository must not slow the gate.
const MAX_FOUND: usize = 50;
const MAX_VISITED: usize = 2000;

impl Checkout {
    /// Some of them, the nearest first. They only explain a failure, so a folder that cannot be read is passed over.
    pub(crate) fn ignored_files_it_lacks(&self, base: &Base, today: &Project) -> Vec<PathBuf> {
        let reports = real(&today.resolve(&today.config.reporting.out_dir));
        let root = real(&today.root);
        // An app in a folder of its own may read the data beside that folder.
        let folders = root.ancestors().take_while(|folder| folder.starts_with(&base.top));
        let entries = folders.flat_map(|folder| paths_in(folder).unwrap_or_default());
        let mut waiting: VecDeque<PathBuf> = entries.filter(|path| !root.starts_with(path)).collect();
        let mut found = Vec::new();
        for _ in 0..MAX_VISITED {
            let Some(path) = waiting.pop_front().filter(|_| found.len() < MAX_FOUND) else { break };
            if path == reports || is_made_by_a_tool(&path) {
                continue;
            }
            if !self.relocation.twin_of(&path).is_some_and(|twin| twin.exists()) {
                if base.is_ignored_and_uncommitted(&path) {
                    found.push(path);
                }
            } else if !path.is_symlink() {
                waiting.extend(paths_in(&path).unwrap_or_default());
            }
        }
        found
    }
}

/// Packages, caches, logs and the results of tests, which hold none of an app's data.
fn is_made_by_a_tool(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_such_a_name = ["node_modules", "__pycache__", "coverage", "htmlcov"].contains(&&*name)
        || name.starts_with('.')
        || [".egg-info", ".log", ".html", ".xml", ".tsbuildinfo"].iter().any(|ending| name.ends_with(ending));
    has_such_a_name || path.join("pyvenv.cfg").is_file()
}
