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
use crate::files::real;
use crate::project::Project;

// These three only add detail to other commands, which work without git. So a repository that cannot be read counts
// as none here, and it is the gate that says what is wrong with it.

impl Project {
    /// Whether `git add` would pick up the `.env`, with its keys.
    pub(crate) fn exposes_keys(&self) -> bool {
        let path = real(&self.root).join(".env");
        let Ok(Some(repository)) = open_without_files(&self.root) else { return false };
        let Ok(inside) = path.strip_prefix(repository.top()) else { return false };
        path.is_file() && repository.ignored_among(&[inside.to_owned()]).is_ok_and(|ignored| ignored.is_empty())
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
