//! Links into the copy of a base what git does not hold: installed packages, and what was built.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::base::Base;
use super::links::link;
use super::listing::Listing;
use super::lockfiles::is_in_installed_package;
use crate::error::Problem;
use crate::files::{paths_in, real};
use crate::project::Relocation;

const MODULES: &str = "node_modules";

/// Gives each package of the copy today's dependencies, and if it is unchanged, what was built from it. `root` is the
/// project's folder, from the top of the work tree. It gives the folders that have packages of their own instead.
pub(super) fn lend(
    base: &Base,
    listing: &Listing,
    root: &Path,
    copy: &Relocation,
    is_set_up: bool,
) -> Result<Vec<PathBuf>, Problem> {
    let manifests = listing.paths_where(|path| path.as_os_str().as_encoded_bytes().ends_with(b"package.json"));
    let manifests = manifests.iter().map(|(path, _)| path).filter(|path| path.ends_with("package.json"));
    let packages: BTreeSet<&Path> = manifests.filter_map(|path| path.parent()).collect();
    // Imports also look in the folders above the project, where they would find the work tree's own links.
    let importers: BTreeSet<&Path> = packages.iter().copied().chain(root.ancestors()).collect();
    let has_own_modules = |folder: &&Path| is_set_up && copy.copy.join(folder).join(MODULES).is_dir();
    let own_modules: Vec<PathBuf> = importers.iter().copied().filter(has_own_modules).map(Path::to_owned).collect();
    if own_modules.is_empty() {
        for folder in importers {
            lend_modules(&folder.join(MODULES), copy)?;
        }
    }
    lend_built_files(base, &packages, copy)?;
    Ok(own_modules)
}

fn lend_modules(folder: &Path, relocation: &Relocation) -> Result<(), Problem> {
    let place = relocation.copy.join(folder);
    // A committed link in this place already leads to the packages, and nothing may be written through it.
    if real(&place) != place || place.is_symlink() {
        return Ok(());
    }
    for original in paths_in(&relocation.work_tree.join(folder))? {
        let name = original.file_name().unwrap_or_default();
        if name.as_encoded_bytes().starts_with(b"@") && !original.is_symlink() {
            lend_modules(&folder.join(name), relocation)?;
            continue;
        }
        // A workspace's own package is a link into the work tree, where it may be the very change.
        let target = real(&original);
        let is_installed = target.strip_prefix(&relocation.work_tree).is_ok_and(is_in_installed_package);
        link(&if is_installed { target } else { relocation.prefer_twin(&target) }, &place.join(name))?;
    }
    Ok(())
}

fn lend_built_files(base: &Base, packages: &BTreeSet<&Path>, relocation: &Relocation) -> Result<(), Problem> {
    let changed_folders: HashSet<&Path> = base.changes.iter().flat_map(|change| change.path.ancestors()).collect();
    let mut uncommitted: Vec<PathBuf> = Vec::new();
    for package in packages.iter().filter(|package| !changed_folders.contains(&*base.top.join(package))) {
        for original in paths_in(&base.top.join(package))? {
            let path = package.join(original.file_name().unwrap_or_default());
            let is_ours = relocation.copy.starts_with(&original) || path.ends_with(".git") || path.ends_with(MODULES);
            if !is_ours && relocation.copy.join(&path).symlink_metadata().is_err() {
                uncommitted.push(path);
            }
        }
    }
    for path in base.repository.ignored_among(&uncommitted)? {
        link(&relocation.prefer_twin(&real(&base.top.join(&path))), &relocation.copy.join(&path))?;
    }
    Ok(())
}
