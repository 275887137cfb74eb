//! Finds memories by meaning where there are embeddings, and by their words where not.

use std::time::Duration;

use serde::Serialize;

use super::bank::tidy_tags;
use super::record::{Entry, Memory, Scope, Status};
use super::words::{self, Terms};
use crate::model::Request;
use crate::server::Refusal;
use crate::studio::names::{FolderId, ModelName};
use crate::studio::{Result, Studio};

/// A slow embedding must not hold up a chat.
const PATIENCE: Duration = Duration::from_secs(5);
/// A whole pasted document would make a search slow, and no better.
const MAX_QUERY: usize = 4000;

pub(in crate::studio) struct Query {
    is_empty: bool,
    terms: Terms,
    embedded: Option<(ModelName, Vec<f32>)>,
}

#[derive(Default)]
pub(in crate::studio) struct Search {
    /// Both, without one. With no folder either, that is everything.
    pub(in crate::studio) scope: Option<Scope>,
    pub(in crate::studio) folder: Option<FolderId>,
    pub(in crate::studio) asker: Asker,
    pub(in crate::studio) top_k: usize,
    pub(in crate::studio) tags: Vec<String>,
    pub(in crate::studio) from: Option<i64>,
    pub(in crate::studio) to: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub(in crate::studio) enum Asker {
    #[default]
    User,
    /// A model, or the studio on its behalf. It never gets the first message of a thread in another folder.
    Thread { folder: Option<FolderId> },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(in crate::studio) struct Hit {
    #[serde(flatten)]
    pub(in crate::studio) memory: Memory,
    pub(in crate::studio) score: f32,
}

impl Query {
    /// Where both were embedded by the same model.
    fn cosine_with(&self, entry: &Entry) -> Option<f32> {
        let (model, vector) = self.embedded.as_ref()?;
        let is_comparable = entry.memory.embedded_by.as_ref() == Some(model) && vector.len() == entry.vector.len();
        is_comparable.then(|| dot(vector, &entry.vector))
    }
}

/// In lanes, which the compiler turns into vector instructions.
fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest), mut lanes) =
        (left.as_chunks::<16>(), right.as_chunks::<16>(), [0.0; 16]);
    for (left, right) in left.iter().zip(right) {
        lanes.iter_mut().zip(left.iter().zip(right)).for_each(|(lane, (a, b))| *lane += a * b);
    }
    lanes.into_iter().chain(left_rest.iter().zip(right_rest).map(|(a, b)| a * b)).sum()
}

impl Search {
    fn covers(&self, Entry { memory, first_said_in, .. }: &Entry) -> bool {
        if matches!(self.asker, Asker::Thread { folder } if first_said_in.is_some() && *first_said_in != folder) {
            return false;
        }
        let is_in_place = match (self.scope, memory.scope) {
            (None | Some(Scope::User), Scope::User) => true,
            (None, Scope::Folder) => self.folder.is_none() || memory.folder == self.folder,
            (Some(Scope::Folder), Scope::Folder) => memory.folder == self.folder,
            _ => false,
        };
        is_in_place && (self.from.unwrap_or(i64::MIN)..=self.to.unwrap_or(i64::MAX)).contains(&memory.updated_at)
    }
}

impl Studio {
    /// Each of length 1, so that a cosine is a dot product.
    pub(super) async fn embed(&self, model: &ModelName, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let reply = self.reach(model)?.model.complete(&Request::for_embeddings(texts)).await;
        let mut vectors =
            reply.and_then(|reply| reply.vectors(texts.len())).map_err(|cause| Refusal::because(cause.to_string()))?;
        for vector in &mut vectors {
            let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
            vector.iter_mut().for_each(|part| *part /= length);
        }
        Ok(vectors)
    }

    /// It is embedded if a model is chosen, has embedded any memory, and answers in time.
    pub(in crate::studio) async fn query(&self, text: &str) -> Query {
        let text: String = crate::text::single_spaced(text).chars().take(MAX_QUERY).collect();
        let terms = Terms::of(&text).distinct();
        let is_empty = text.is_empty();
        let embed = async {
            let model = self.settings().ok()?.memory.embedding_model.filter(|_| !text.is_empty())?;
            self.bank().ok()?.entries.values().find(|entry| entry.memory.embedded_by.as_ref() == Some(&model))?;
            let vector = tokio::time::timeout(PATIENCE, self.embed(&model, &[text])).await.ok()?.ok()?.pop()?;
            Some((model, vector))
        };
        Query { embedded: embed.await, is_empty, terms }
    }

    /// The best first, and of equals, the newest.
    pub(in crate::studio) fn search(&self, query: &Query, search: &Search) -> Result<Vec<Hit>> {
        Ok(self.browse(query, search, Status::Active, false)?.0)
    }

    /// The same among those of any status, with how many there are in all. Where it `lists`, an empty query finds everything.
    pub(in crate::studio) fn browse(
        &self,
        query: &Query,
        search: &Search,
        status: Status,
        lists: bool,
    ) -> Result<(Vec<Hit>, usize)> {
        let (bank, tags) = (self.bank()?, tidy_tags(search.tags.clone()));
        let is_candidate = |entry: &&Entry| {
            entry.memory.status == status
                && search.covers(entry)
                && (tags.is_empty() || tags.iter().any(|tag| entry.memory.tags.contains(tag)))
        };
        let candidates: Vec<&Entry> = bank.entries.values().filter(is_candidate).collect();
        let by_words = words::scores(&query.terms, &candidates.iter().map(|entry| &entry.terms).collect::<Vec<_>>());
        let scored = candidates
            .iter()
            .zip(by_words)
            .map(|(entry, by_words)| (query.cosine_with(entry).unwrap_or(by_words), &entry.memory));
        let mut scored: Vec<_> = scored.filter(|(score, _)| *score > 0.0 || (lists && query.is_empty)).collect();
        scored
            .sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((b.1.updated_at, b.1.id).cmp(&(a.1.updated_at, a.1.id))));
        let hits =
            scored.iter().take(search.top_k).map(|(score, memory)| Hit { memory: (*memory).clone(), score: *score });
        Ok((hits.collect(), scored.len()))
    }
}
