//! Mends the committed links that would lead out of the copy, where they would reach today's files or nothing.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::base::Base;
use super::listing::{Listing, Part};
use crate::error::Problem;
use crate::files::real;
use crate::project::Relocation;

/// A link that has been taken out of the copy.
pub(super) struct OutwardLink {
    path: PathBuf,
    /// Where it leads from its place in the work tree.
    target: PathBuf,
}

/// Points each link that leads into the work tree at the copy's own file. Those that have none are removed and given
/// back, so that `baseSetup` cannot write through them.
pub(super) fn turn_inward(
    base: &Base,
    listing: &Listing,
    relocation: &Relocation,
) -> Result<Vec<OutwardLink>, Problem> {
    let mut inward = Vec::new();
    let mut outward = Vec::new();
    for Part { folder, entries, .. } in listing.parts() {
        for place in entries.iter().filter(|entry| entry.is_link()).map(|entry| folder.join(&entry.path)) {
            let path = relocation.copy.join(&place);
            // Where the system has no links, git writes plain files.
            if !path.is_symlink() {
                continue;
            }
            let written = fs::read_link(&path).map_err(|cause| Problem::io("read", &path, &cause))?;
            if written.starts_with(&relocation.copy) || stays_inside(&place, &written) {
                continue;
            }
            let target =
                if written.is_absolute() { written } else { real(&base.top.join(place.with_file_name(written))) };
            // A file that this change adds is not the base's to read, so a link to it is left dangling.
            let is_added = || base.changes.iter().any(|change| change.path == real(&target));
            match relocation.twin_of(&target).filter(|twin| twin.symlink_metadata().is_ok() || is_added()) {
                Some(twin) => inward.push((path, twin)),
                None => outward.push(OutwardLink { path, target }),
            }
        }
    }
    for path in inward.iter().map(|(path, _)| path).chain(outward.iter().map(|link| &link.path)) {
        fs::remove_file(path).or_else(|_| fs::remove_dir(path)).map_err(|cause| Problem::io("remove", path, &cause))?;
    }
    for (path, twin) in inward {
        link(&twin, &path)?;
    }
    Ok(outward)
}

impl OutwardLink {
    pub(super) fn put_back(&self, relocation: &Relocation) -> Result<(), Problem> {
        link(&relocation.prefer_twin(&self.target), &self.path)
    }
}

/// Whether a link at `place` leads to `target` without passing the top of the tree.
fn stays_inside(place: &Path, target: &Path) -> bool {
    let step = |depth: usize, part: Component| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    place.with_file_name(target).components().try_fold(0, step).is_some()
}

/// Makes a link, unless the copy has something of its own in that place.
pub(super) fn link(target: &Path, path: &Path) -> Result<(), Problem> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    let made = path.parent().map(fs::create_dir_all).transpose().and_then(|_| symlink(target, path));
    made.map_err(|cause| Problem::io("link", path, &cause))
}

#[cfg(unix)]
fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Windows lets few users make links. The base then does without, and says what it misses.
#[cfg(windows)]
fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    let _ = if target.is_file() { symlink_file(target, path) } else { symlink_dir(target, path) };
    Ok(())
}
