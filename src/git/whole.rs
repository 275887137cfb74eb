//! Prepares a copy in which the base's code can run.

use std::path::Path;

use super::base::{Base, PreparedCopy};
use super::copy::WholeCopy;
use super::listing::Listing;
use super::setup::SetupCommand;
use super::slot::Slot;
use super::{lend, links, own_repository, watch};
use crate::error::Problem;
use crate::project::{Project, Relocation};

/// Fills the slot with all of the base. `root` is the project's folder there, from the top of the tree. A failure of
/// `baseSetup` is the inner error, since it leaves the gate inconclusive and is no mistake in how it was called.
pub(super) fn prepare(
    base: &Base,
    today: &Project,
    listing: &Listing,
    root: &Path,
    slot: &mut Slot,
    relocation: &Relocation,
) -> Result<Result<(), Problem>, Problem> {
    let setup = SetupCommand::of(base, today, root).map(|command| (command.cache_key(listing), command));
    let restore = |slot: &Slot| {
        let mut copy = WholeCopy::at(&relocation.copy, &base.tree, listing, slot.folder.join("ledger.json"));
        copy.restore(setup.as_ref().map(|(key, _)| *key)).map(|()| copy)
    };
    slot.unpark()?;
    // A tool may have left the kept copy in a state that cannot be undone file by file.
    let mut copy = restore(slot).or_else(|_| slot.empty().and_then(|()| restore(slot)))?;
    if !today.config.privacy.encryption_at_rest {
        slot.keep();
    }
    own_repository::create(base, &relocation.copy, &slot.folder.join("index-state"))?;
    let outward_links = links::turn_inward(base, listing, relocation)?;
    // Nothing of the user's is linked into the copy before the setup has run.
    if let Some((key, command)) = setup.as_ref().filter(|_| !copy.is_set_up()) {
        if let Err(failure) = command.run(slot, relocation) {
            return Ok(Err(failure));
        }
        copy.note_installation(*key)?;
    }
    for link in &outward_links {
        link.put_back(relocation)?;
    }
    let own_modules = lend::lend(base, listing, root, relocation, copy.is_set_up())?;
    let top = relocation.copy.clone();
    base.whole_copy.get_or_init(|| PreparedCopy { root: top.join(root), top, own_modules });
    watch::write_hooks(base, relocation).map(Ok)
}
