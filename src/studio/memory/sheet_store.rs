//! Reads and writes the profile, and the doc of a folder.

use super::sheet::Sheet;
use crate::studio::names::FolderId;
use crate::studio::news::News;
use crate::studio::{Result, Studio};

impl Studio {
    /// A folder's doc, or without a folder, the profile.
    pub(in crate::studio) fn sheet(&self, folder: Option<FolderId>) -> Result<Sheet> {
        match folder {
            Some(id) => Ok(self.folder(id)?.doc),
            None => Ok(self.single("profile")?.unwrap_or_else(Sheet::empty_profile)),
        }
    }

    pub(super) fn change_sheet<T>(
        &self,
        folder: Option<FolderId>,
        change: impl FnOnce(&mut Sheet) -> Result<T>,
    ) -> Result<T> {
        let mut sheet = self.sheet(folder)?;
        let version = sheet.version;
        let done = change(&mut sheet)?;
        match folder {
            _ if sheet.version == version => {}
            Some(id) => {
                let mut folder = self.folder(id)?;
                folder.doc = sheet;
                self.save_folder(&folder)?;
            }
            None => {
                self.set_single("profile", &sheet)?;
                self.tell(&News::Profile);
            }
        }
        Ok(done)
    }

    /// Takes the user's edit. What they have taken out, the writer does not put back.
    pub(in crate::studio) fn edit_sheet(&self, folder: Option<FolderId>, edited: Sheet) -> Result<()> {
        let before = self.sheet(folder)?;
        let kept = self.change_sheet(folder, |sheet| sheet.replace(edited).map(|()| sheet.notes()))?;
        for note in before.notes().iter().filter(|note| !kept.contains(note)) {
            self.forget(&note.text(), before.source_of(note).as_slice())?;
        }
        kept.iter().try_for_each(|note| self.allow_again(&note.text()))
    }
}
