//! Finds what memory holds because of a thread, a message or a fact, and erases it for good.

use serde::{Deserialize, Serialize};

use super::note::Note;
use super::record::{Memory, Source, Status};
use super::sheet::Sheet;
use super::words::Terms;
use crate::server::Refusal;
use crate::studio::names::{FolderId, MemoryId, NodeId, ROOT, ThreadId};
use crate::studio::thread::{Kind, Node};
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
#[serde(rename_all = "camelCase")]
pub(in crate::studio) struct Offspring {
    /// Where it is kept, in words.
    place: String,
    text: String,
    /// Whether it is known to come from there alone. Otherwise it only has similar words, or other origins too.
    is_certain: bool,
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

/// Whether a note and a memory say the same: `true` where that is certain, and `false` where it only looks so.
fn repeats(note: &Note, source: Option<Source>, memory: &Memory) -> Option<bool> {
    let [of_note, of_memory] = [&note.text(), &memory.text].map(|text| Terms::telling(text));
    let shared = of_note.shared_with(&of_memory).count();
    let [shorter, longer] = [of_note.len().min(of_memory.len()), of_note.len().max(of_memory.len())];
    let has_the_same_source = source.is_some_and(|source| memory.sources.contains(&source));
    let is_certain = shared == longer || (has_the_same_source && shared * 2 >= shorter);
    (shared > 0 && (is_certain || has_the_same_source || shared * 2 >= shorter)).then_some(is_certain)
}

/// Whether a fact was taken from one of the `suspects`: `true` where that is likeliest, and `false` where it is only
/// possible. Its source is only the newest message that the writer had read.
fn comes_from(fact: &str, source: Source, messages: &[&Node], suspects: &[NodeId]) -> Option<bool> {
    let terms = Terms::telling(fact);
    let read = || messages.iter().filter(|message| message.id <= source.node);
    let matches = read().map(|message| (Terms::telling(&message.content).shared_with(&terms).count(), message.id));
    let (shared, likeliest) = matches.filter(|(shared, _)| *shared > 0).max().unwrap_or((0, source.node));
    if suspects.contains(&likeliest) {
        return Some(true);
    }
    // A fact in another language than its message has few of that message's words, or none.
    let is_traced_by_its_words = shared > 0 && shared * 2 >= terms.len();
    let has_read_a_suspect = read().any(|message| suspects.contains(&message.id));
    (has_read_a_suspect && !is_traced_by_its_words).then_some(false)
}

impl Studio {
    pub(in crate::studio) fn offspring_of(&self, ancestor: Ancestor) -> Result<Vec<Offspring>> {
        let (thread, top) = match ancestor {
            Ancestor::Memory { memory } => {
                let memory = self.memory(memory)?.ok_or_else(|| Refusal::not_found("memory"))?;
                return self.notes_where(|note, source| repeats(note, source, &memory));
            }
            Ancestor::Thread { thread } => (thread, ROOT),
            Ancestor::Branch { thread, node } | Ancestor::Message { thread, node } => (thread, node),
        };
        let graph = self.graph(thread)?;
        let nodes = if matches!(ancestor, Ancestor::Message { .. }) { vec![top] } else { graph.subtree(top) };
        let messages: Vec<&Node> = graph.nodes.values().filter(|node| node.kind == Kind::User).collect();
        // A whole thread also answers for the messages that were deleted earlier.
        let is_whole_thread = matches!(ancestor, Ancestor::Thread { .. });
        let certainty = |fact: &str, source: Source| {
            if source.thread != thread {
                return None;
            }
            if is_whole_thread { Some(true) } else { comes_from(fact, source, &messages, &nodes) }
        };
        let mut found = self.memories_where(|memory| {
            let by_source: Vec<_> = memory.sources.iter().map(|source| certainty(&memory.text, *source)).collect();
            let has_no_other_origin = !memory.is_by_hand && by_source.iter().all(|it| *it == Some(true));
            by_source.iter().any(Option::is_some).then_some(has_no_other_origin)
        })?;
        // The first release noted no sources, so its notes are known only by their words.
        let quotes = |note: &Note| {
            let words = Some(note.words()).filter(|words| words.len() >= MIN_QUOTATION)?;
            let quoted =
                messages.iter().find(|message| nodes.contains(&message.id) && message.content.contains(&words))?;
            Some(quoted.content.trim_start().starts_with(&words))
        };
        found.extend(self.notes_where(|note, source| match source {
            Some(source) => certainty(&note.text(), source),
            None => quotes(note),
        })?);
        Ok(found)
    }

    /// Takes the user's edit of the profile or of a doc, and gives the memories that repeat what they took out.
    pub(in crate::studio) fn edit_sheet(&self, folder: Option<FolderId>, edited: Sheet) -> Result<Vec<Offspring>> {
        let removed = self.replace_sheet(folder, edited)?;
        self.memories_where(|memory| {
            let is_in_use = memory.status == Status::Active;
            removed.iter().filter_map(|(note, source)| repeats(note, *source, memory)).max().filter(|_| is_in_use)
        })
    }

    /// `certainty` is nothing for one that is not meant.
    fn memories_where(&self, certainty: impl Fn(&Memory) -> Option<bool>) -> Result<Vec<Offspring>> {
        let offspring = |memory: &Memory| {
            let (is_certain, item) = (certainty(memory)?, MemoryItem::Memory { id: memory.id });
            Some(Offspring { place: "Memory Bank".to_owned(), text: memory.text.clone(), is_certain, item })
        };
        Ok(self.bank()?.entries.values().filter_map(|entry| offspring(&entry.memory)).collect())
    }

    fn notes_where(&self, certainty: impl Fn(&Note, Option<Source>) -> Option<bool>) -> Result<Vec<Offspring>> {
        let docs =
            self.folders()?.into_iter().map(|folder| (Some(folder.id), format!("Doc of {}", folder.name), folder.doc));
        let mut found = Vec::new();
        for (folder, place, sheet) in [(None, "User Profile".to_owned(), self.sheet(None)?)].into_iter().chain(docs) {
            for note in sheet.notes() {
                let Some(is_certain) = certainty(&note, sheet.source_of(&note)) else { continue };
                found.push(Offspring {
                    place: place.clone(),
                    text: note.text(),
                    is_certain,
                    item: MemoryItem::Note { folder, note },
                });
            }
        }
        Ok(found)
    }

    pub(in crate::studio) fn erase(&self, Erasure { items, stays_forgotten }: Erasure) -> Result<()> {
        for item in items {
            let (text, folder, sources) = match item {
                MemoryItem::Memory { id } => {
                    let Some(memory) = self.memory(id)? else { continue };
                    self.erase_memory(id)?;
                    (memory.text, memory.folder, memory.sources)
                }
                MemoryItem::Note { folder, note } => self.change_sheet(folder, |sheet| {
                    let source = sheet.source_of(&note);
                    sheet.erase(&note);
                    Ok((note.text(), folder, source.into_iter().collect()))
                })?,
            };
            if stays_forgotten {
                self.forget(&text, folder, &sources)?;
            }
        }
        self.wipe_deleted_text()
    }
}
