//! What git knows of a project. Nothing here writes to the user's work tree or index.
//!
//! [`Base`] is the commit that a change is held against, and [`Checkout`] is a private copy of its files, from which
//! its code runs. Both ask git through the `Repository` trait.

mod base;
mod borrowing;
mod checkout;
mod copy;
mod follow;
mod github;
mod installed;
mod ledger;
mod lend;
mod library;
mod links;
mod listing;
mod lockfiles;
mod open;
mod own_repository;
mod partial;
mod program;
mod repository;
mod setup;
mod slot;
mod stale_build;
mod trial_tree;
mod unlent;
mod watch;
mod whole;
mod work_tree_files;

use std::path::{Path, PathBuf};

pub(crate) use base::Base;
pub(crate) use checkout::Checkout;
pub(crate) use follow::Counterpart;
pub(crate) use lockfiles::well_known_lockfiles;
pub(crate) use repository::ChangeKind;
pub(crate) use trial_tree::{TrialFile, TrialTree};

use self::open::open_without_files;
use crate::error::Problem;
use crate::files::real;
use crate::project::Project;

// These only add detail to other commands, which work without git. So a repository that cannot be read counts
// as none here, and it is the gate that says what is wrong with it.

/// Whether an ignore rule covers the file. Missing outside a repository.
fn is_ignored(file: &Path) -> Option<bool> {
    let repository = open_without_files(file.parent()?).ok()??;
    let inside = file.strip_prefix(repository.top()).ok()?;
    Some(!repository.ignored_among(&[inside.to_owned()]).ok()?.is_empty())
}

/// A warning for a file that has just been written, if `git add` would pass it over.
pub(crate) fn warning_if_ignored(file: &Path) -> Option<Problem> {
    let is_ignored = is_ignored(&real(&std::path::absolute(file).ok()?))?;
    let problem = Problem::new("git ignores this file, so the base of a gate would lack it").in_file(file);
    is_ignored
        .then(|| problem.hint("commit it with `git add --force`, or mend the rule that `git check-ignore -v` names"))
}

impl Project {
    /// Whether `git add` would pick up the `.env`, with its keys.
    pub(crate) fn exposes_keys(&self) -> bool {
        let path = real(&self.root).join(".env");
        path.is_file() && is_ignored(&path) == Some(false)
    }

    /// The commit that is checked out, where the project is in a repository that has one.
    pub(crate) fn head_commit(&self) -> Option<String> {
        Some(open_without_files(&self.root).ok()??.commit_of("HEAD").ok()??.to_string())
    }
}

/// The top of the work tree that the working directory is in.
pub(crate) fn work_tree() -> Option<PathBuf> {
    Some(open_without_files(Path::new(".")).ok()??.top().to_owned())
}
