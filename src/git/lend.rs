//! Links into the copy of a base what git does not hold. Where a link fails, the base says what it misses.

use std::fs;
use std::path::{Path, PathBuf};

use super::Base;

const MODULES: &str = "node_modules";

impl Base {
    /// Gives one package of the copy today's dependencies, and if it is unchanged, what was built from it.
    pub(super) fn lend_to(&self, package: &Path, copy: &Path) {
        let original = self.top.join(package);
        self.lend_modules(&package.join(MODULES), copy);
        if self.changes.iter().all(|change| !change.path.starts_with(&original)) {
            let built = names_in(&original).map(|name| package.join(name));
            for path in built.filter(|path| self.repository.is_path_ignored(path).unwrap_or(false)) {
                link(&self.top.join(&path), &copy.join(&path));
            }
        }
    }

    fn lend_modules(&self, folder: &Path, copy: &Path) {
        for name in names_in(&self.top.join(folder)) {
            let path = folder.join(&name);
            let original = self.top.join(&path);
            if name.to_string_lossy().starts_with('@') && !original.is_symlink() {
                self.lend_modules(&path, copy);
                continue;
            }
            // A workspace's own package is a link into the work tree, where it may be the very change.
            let real = original.canonicalize().unwrap_or(original);
            let own = real.strip_prefix(&self.top).ok().filter(|inside| inside.iter().all(|part| part != MODULES));
            let committed = own.map(|inside| copy.join(inside)).filter(|committed| committed.exists());
            link(&committed.unwrap_or(real), &copy.join(&path));
        }
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name().into())
}

fn link(original: &Path, link: &Path) {
    let _ = link.parent().map(fs::create_dir_all);
    #[cfg(unix)]
    let _ = std::os::unix::fs::symlink(original, link);
    #[cfg(windows)]
    let _ = std::os::windows::fs::symlink_dir(original, link);
}
