//! Finds what memory holds because of a thread, a message or a fact, and erases it for good.

use serde::{Deserialize, Serialize};

use super::note::Note;
use super::record::{Memory, Source};
use super::words::Terms;
use crate::server::Refusal;
use crate::studio::names::{FolderId, MemoryId, NodeId, ROOT, ThreadId};
use crate::studio::thread::Kind;
use crate::studio::{Result, Studio};

/// A shorter note may stand in any message by chance.
const MIN_QUOTATION: usize = 12;

/// What is about to be deleted or edited.
#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "of", rename_all = "camelCase")]
pub(in crate::studio) enum Ancestor {
    Thread {
        thread: ThreadId,
    },
    /// A message with all below it.
    Branch {
        thread: ThreadId,
        node: NodeId,
    },
    Message {
        thread: ThreadId,
        node: NodeId,
    },
    Memory {
        memory: MemoryId,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct Offspring {
    /// Where it is kept, in words.
    place: String,
    text: String,
    item: MemoryItem,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
enum MemoryItem {
    Memory {
        id: MemoryId,
    },
    /// Without a folder, it is in the profile.
    Note {
        folder: Option<FolderId>,
        note: Note,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Erasure {
    items: Vec<MemoryItem>,
    /// Whether the facts themselves are unwanted. Those that only go along with a message may be stated anew.
    stays_forgotten: bool,
}

/// Whether a note says what a memory does, as far as their words show.
fn repeats(note: &Note, source: Option<Source>, memory: &Memory) -> bool {
    let [of_note, of_memory] = [&note.words(), &memory.text].map(|text| Terms::of(text).distinct());
    let shared = of_note.shared_with(&of_memory).count();
    let shorter = of_note.len().min(of_memory.len());
    let has_the_same_source = source.is_some_and(|source| memory.sources.contains(&source));
    shared > 0 && (shared * 3 >= shorter * 2 || (has_the_same_source && shared * 3 >= shorter))
}

impl Studio {
    pub(in crate::studio) fn offspring_of(&self, origin: Ancestor) -> Result<Vec<Offspring>> {
        let (thread, top) = match origin {
            Ancestor::Memory { memory } => {
                let memory = self.memory(memory)?.ok_or_else(|| Refusal::not_found("memory"))?;
                return self.notes_where(|note, source| repeats(note, source, &memory));
            }
            Ancestor::Thread { thread } => (thread, ROOT),
            Ancestor::Branch { thread, node } | Ancestor::Message { thread, node } => (thread, node),
        };
        let graph = self.graph(thread)?;
        let nodes = if matches!(origin, Ancestor::Message { .. }) { vec![top] } else { graph.subtree(top) };
        // A whole thread also answers for the messages that were deleted earlier.
        let is_meant = |source: &Source| {
            source.thread == thread && (matches!(origin, Ancestor::Thread { .. }) || nodes.contains(&source.node))
        };
        let of_memory = |memory: &Memory| Offspring {
            place: "Memory Bank".to_owned(),
            text: memory.text.clone(),
            item: MemoryItem::Memory { id: memory.id },
        };
        let memories: Vec<Memory> = self
            .bank()?
            .entries
            .values()
            .map(|entry| &entry.memory)
            .filter(|it| it.sources.iter().any(is_meant))
            .cloned()
            .collect();
        let messages: Vec<_> =
            nodes.iter().filter_map(|id| graph.nodes.get(id)).filter(|node| node.kind == Kind::User).collect();
        // The first release noted no sources, so its notes are known only by their words.
        let is_quoted = |note: &Note| {
            let words = note.words();
            words.len() >= MIN_QUOTATION && messages.iter().any(|message| message.content.contains(&words))
        };
        let notes =
            self.notes_where(|note, source| source.map_or_else(|| is_quoted(note), |source| is_meant(&source)))?;
        Ok(memories.iter().map(of_memory).chain(notes).collect())
    }

    fn notes_where(&self, is_meant: impl Fn(&Note, Option<Source>) -> bool) -> Result<Vec<Offspring>> {
        let docs =
            self.folders()?.into_iter().map(|folder| (Some(folder.id), format!("Doc of {}", folder.name), folder.doc));
        let mut found = Vec::new();
        for (folder, place, sheet) in [(None, "User Profile".to_owned(), self.sheet(None)?)].into_iter().chain(docs) {
            for note in sheet.notes().into_iter().filter(|note| is_meant(note, sheet.source_of(note))) {
                found.push(Offspring {
                    place: place.clone(),
                    text: note.text(),
                    item: MemoryItem::Note { folder, note },
                });
            }
        }
        Ok(found)
    }

    pub(in crate::studio) fn erase(&self, Erasure { items, stays_forgotten }: Erasure) -> Result<()> {
        for item in items {
            let (text, sources) = match item {
                MemoryItem::Memory { id } => {
                    let Some(memory) = self.memory(id)? else { continue };
                    self.erase_memory(id)?;
                    (memory.text, memory.sources)
                }
                MemoryItem::Note { folder, note } => self.change_sheet(folder, |sheet| {
                    let source = sheet.source_of(&note);
                    sheet.erase(&note);
                    Ok((note.text(), source.into_iter().collect()))
                })?,
            };
            if stays_forgotten {
                self.forget(&text, &sources)?;
            }
        }
        self.wipe_deleted_text()
    }
}
