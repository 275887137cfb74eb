//! The memory bank. All of it is held in memory beside the database, so that a search reads no rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::MutexGuard;

use rusqlite::params;
use serde::Deserialize;

use super::record::{Bank, Confidence, Entry, Memory, Scope, Source, Status};
use crate::lock::lock;
use crate::server::{Refusal, Stored};
use crate::studio::names::{FolderId, MemoryId};
use crate::studio::news::News;
use crate::studio::{Result, Studio, now};

const MAX_TEXT: usize = 4000;
/// Far below what providers take in one request.
const EMBEDDING_BATCH: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::studio) struct Upsert {
    pub(super) text: String,
    pub(super) tags: Vec<String>,
    pub(super) scope: Scope,
    pub(super) folder: Option<FolderId>,
    pub(super) confidence: Option<Confidence>,
    pub(super) supersedes: Vec<MemoryId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(optional_fields))]
pub(in crate::studio) struct MemoryEdit {
    text: Option<String>,
    tags: Option<Vec<String>>,
    confidence: Option<Confidence>,
    status: Option<Status>,
}

pub(super) fn tidy_tags(tags: impl IntoIterator<Item = String>) -> Vec<String> {
    let tidy = |tag: String| {
        tag.to_lowercase()
            .split([' ', '\t', '\n', '_', '-'])
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-")
    };
    tags.into_iter().map(tidy).filter(|tag| !tag.is_empty()).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

fn tidy_text(text: &str) -> Result<String> {
    let text = crate::text::single_spaced(text);
    crate::studio::settings::within("a memory's length", text.chars().count(), 1..=MAX_TEXT).map(|()| text)
}

impl Studio {
    pub(in crate::studio) fn bank(&self) -> Result<MutexGuard<'_, Bank>> {
        let version = Some(self.commits_of_others()?);
        let mut bank = lock(&self.bank);
        if bank.read_at != version {
            *bank = Bank { entries: self.read_entries()?, read_at: version };
        }
        Ok(bank)
    }

    fn read_entries(&self) -> Result<BTreeMap<MemoryId, Entry>> {
        let folders: HashMap<_, _> = self.listings()?.into_iter().map(|thread| (thread.id, thread.folder)).collect();
        let entry = |row: &rusqlite::Row| {
            let (id, Stored::<Memory>(memory)) = (row.get(0)?, row.get(1)?);
            let (floats, _) = row.get_ref(2)?.as_blob().unwrap_or_default().as_chunks();
            let mut entry =
                Entry::new(Memory { id, ..memory }, floats.iter().copied().map(f32::from_le_bytes).collect());
            if entry.memory.is_a_first_message() && entry.first_said_in.is_none() {
                entry.first_said_in = entry.memory.sources.iter().find_map(|source| *folders.get(&source.thread)?);
            }
            Ok((id, entry))
        };
        let sql = self.database.read();
        Ok(sql
            .prepare("SELECT id, memory, embedding FROM memories")?
            .query_map([], entry)?
            .collect::<Result<_, _>>()?)
    }

    /// Stores them in one commit, and gives their ids. One whose id is 0 is new.
    fn put(&self, bank: &mut Bank, mut entries: Vec<Entry>) -> Result<Vec<MemoryId>> {
        self.database.write(|sql| {
            for Entry { memory, vector, .. } in &mut entries {
                let bytes: Vec<u8> = vector.iter().flat_map(|float| float.to_le_bytes()).collect();
                let mut replace =
                    sql.prepare_cached("REPLACE INTO memories VALUES (nullif(?, 0), ?, ?) RETURNING id")?;
                memory.id = replace.query_row(params![memory.id, Stored(&*memory), bytes], |row| row.get(0))?;
            }
            Ok::<_, Refusal>(())
        })?;
        let ids = entries.iter().map(|entry| entry.memory.id).collect();
        bank.entries.extend(entries.into_iter().map(|entry| (entry.memory.id, entry)));
        self.tell(&News::Memories);
        Ok(ids)
    }

    pub(super) fn memory(&self, id: MemoryId) -> Result<Option<Memory>> {
        Ok(self.bank()?.entries.get(&id).map(|entry| entry.memory.clone()))
    }

    pub(in crate::studio) fn active_memory(&self, id: MemoryId) -> Result<Option<Memory>> {
        Ok(self.memory(id)?.filter(|memory| memory.status == Status::Active))
    }

    /// Adds a fact, or merges it into one with the same text and place, which is then active again.
    /// One with a `source` comes from the writer, which may not bring back what the user has deleted.
    pub(in crate::studio) fn upsert(&self, upsert: Upsert, source: Option<Source>) -> Result<Option<MemoryId>> {
        let (text, scope) = (tidy_text(&upsert.text)?, upsert.scope);
        let folder = (scope == Scope::Folder)
            .then(|| self.folder(upsert.folder.unwrap_or_default()))
            .transpose()?
            .map(|folder| folder.id);
        if source.is_none() {
            self.allow_again(&text, folder)?;
        } else if self.forgotten()?.holds(&text, upsert.folder) {
            return Ok(None);
        }
        let mut bank = self.bank()?;
        let same = bank
            .entries
            .values()
            .find(|Entry { memory, .. }| memory.text == text && (memory.scope, memory.folder) == (scope, folder));
        let new = || {
            Entry::new(Memory { text: text.clone(), scope, folder, created_at: now(), ..Memory::default() }, Vec::new())
        };
        let entry = same.cloned().unwrap_or_else(new);
        if source.is_some() && entry.memory.status == Status::Deleted {
            return Ok(None);
        }
        let mut memory = entry.memory.clone();
        memory.is_by_hand |= source.is_none();
        memory.tags = tidy_tags(memory.tags.into_iter().chain(upsert.tags));
        memory.sources.extend(source.filter(|source| !memory.sources.contains(source)));
        (memory.status, memory.updated_at, memory.confidence) =
            (Status::Active, now(), upsert.confidence.unwrap_or(memory.confidence));
        // A thread has no say over another folder's facts, and the user's over none.
        let is_replaced = |old: &&Entry| {
            old.memory.id != memory.id
                && old.memory.status == Status::Active
                && [None, folder].contains(&old.memory.folder)
        };
        let superseded = upsert.supersedes.iter().filter_map(|id| bank.entries.get(id)).filter(is_replaced);
        let mut superseded: Vec<Entry> = superseded.cloned().collect();
        let is_new = memory.id == 0;
        let entry = if is_new { Entry::new(memory, Vec::new()) } else { entry.with(memory, entry.vector.clone()) };
        // A new memory has no id to point to until it is stored.
        let id = self.put(&mut bank, vec![entry])?.pop();
        for Entry { memory: old, .. } in &mut superseded {
            old.status = Status::Superseded;
            old.superseded_by = id;
            old.updated_at = now();
        }
        if !superseded.is_empty() {
            self.put(&mut bank, superseded)?;
        }
        Ok(id)
    }

    pub(in crate::studio) fn edit_memory(&self, id: MemoryId, edit: MemoryEdit) -> Result<()> {
        let entry = self.bank()?.entries.get(&id).cloned().ok_or_else(|| Refusal::not_found("memory"))?;
        let Entry { mut memory, mut vector, .. } = entry.clone();
        if let Some(text) = edit.text.as_deref().map(tidy_text).transpose()?.filter(|text| *text != memory.text) {
            memory.text = text;
            memory.is_by_hand = true;
            memory.embedded_by = None;
            vector.clear();
        }
        // Where a memory may be sent must not change with its tags.
        memory.began_as_a_first_message = Some(memory.is_a_first_message());
        memory.tags = tidy_tags(edit.tags.unwrap_or(memory.tags));
        memory.status = edit.status.unwrap_or(memory.status);
        memory.confidence = edit.confidence.unwrap_or(memory.confidence);
        memory.updated_at = now();
        if memory.status == Status::Deleted || memory.text != entry.memory.text {
            self.forget(&entry.memory.text, memory.folder, &entry.memory.sources)?;
        }
        if memory.status == Status::Active {
            self.allow_again(&memory.text, memory.folder)?;
        }
        self.put(&mut *self.bank()?, vec![entry.with(memory, vector)]).map(drop)
    }

    /// Takes it out of the bank, and out of the replies whose searches found it.
    pub(super) fn erase_memory(&self, id: MemoryId) -> Result<()> {
        self.erase_from_searches(id)?;
        let mut bank = self.bank()?;
        self.release_superseded_by(&mut bank, id)?;
        self.database.read().execute("DELETE FROM memories WHERE id = ?", [id])?;
        bank.entries.remove(&id);
        self.tell(&News::Memories);
        Ok(())
    }

    /// What an erased memory had superseded is active again, unless a still newer memory has superseded both.
    fn release_superseded_by(&self, bank: &mut Bank, erased: MemoryId) -> Result<()> {
        let superseded = || bank.entries.values().filter(|entry| entry.memory.status == Status::Superseded);
        let newer = superseded().find(|entry| entry.memory.id == erased).and_then(|entry| entry.memory.superseded_by);
        let mut released: Vec<Entry> =
            superseded().filter(|entry| entry.memory.superseded_by == Some(erased)).cloned().collect();
        for Entry { memory, .. } in &mut released {
            memory.superseded_by = newer;
            if newer.is_none() {
                memory.status = Status::Active;
            }
        }
        self.put(bank, released).map(drop)
    }

    /// A deleted folder's facts can be restored, and are then the user's.
    pub(in crate::studio) fn orphan_memories(&self, folder: FolderId) -> Result<()> {
        let mut bank = self.bank()?;
        let orphan = |entry: &Entry| Entry {
            memory: Memory { scope: Scope::User, folder: None, status: Status::Deleted, ..entry.memory.clone() },
            ..entry.clone()
        };
        let orphans = bank.entries.values().filter(|entry| entry.memory.folder == Some(folder)).map(orphan).collect();
        self.put(&mut bank, orphans).map(drop)
    }

    /// Embeds the active facts, or `only` these, that the chosen model has not. Gives how many those were.
    pub(in crate::studio) async fn embed_memories(&self, only: Option<&[MemoryId]>) -> Result<usize> {
        let Some(model) = self.settings()?.memory.embedding_model else { return Ok(0) };
        let is_stale = |memory: &&Memory| {
            memory.status == Status::Active
                && memory.embedded_by.as_ref() != Some(&model)
                && only.is_none_or(|ids| ids.contains(&memory.id))
        };
        let stale: Vec<_> = self
            .bank()?
            .entries
            .values()
            .map(|entry| &entry.memory)
            .filter(is_stale)
            .map(|it| (it.id, it.text.clone()))
            .collect();
        for batch in stale.chunks(EMBEDDING_BATCH) {
            let vectors = self.embed(&model, &batch.iter().map(|(_, text)| text.clone()).collect::<Vec<_>>()).await?;
            let mut bank = self.bank()?;
            let embedded = batch.iter().zip(vectors).filter_map(|((id, text), vector)| {
                let entry = bank.entries.get(id).filter(|entry| entry.memory.text == *text)?;
                Some(entry.with(Memory { embedded_by: Some(model.clone()), ..entry.memory.clone() }, vector))
            });
            let embedded = embedded.collect();
            self.put(&mut bank, embedded)?;
        }
        Ok(stale.len())
    }
}
