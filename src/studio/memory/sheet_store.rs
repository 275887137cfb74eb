//! Reads and writes the profile, and the doc of a folder.

use super::note::Note;
use super::record::Source;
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

    /// Takes the user's edit, and gives the notes that they took out. The writer does not put those back.
    pub(super) fn replace_sheet(&self, folder: Option<FolderId>, edited: Sheet) -> Result<Vec<(Note, Option<Source>)>> {
        let before = self.sheet(folder)?;
        let kept = self.change_sheet(folder, |sheet| sheet.replace(edited).map(|()| sheet.notes()))?;
        let mut removed = Vec::new();
        for note in before.notes().into_iter().filter(|note| !kept.contains(note)) {
            let source = before.source_of(&note);
            self.forget(&note.text(), folder, source.as_slice())?;
            removed.push((note, source));
        }
        for note in &kept {
            self.allow_again(&note.text(), folder)?;
        }
        Ok(removed)
    }
}
