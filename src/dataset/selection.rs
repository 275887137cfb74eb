//! Which of a suite's cases are to run.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Case, CaseKey, Dataset};
use crate::error::Problem;

/// Which cases to run. Empty lists leave nothing out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Selection {
    /// A case needs one of these.
    pub(crate) tags: Vec<String>,
    pub(crate) ids: Vec<String>,
    pub(crate) shard: Option<Shard>,
    /// The cases that had one of the tags on a gate's baseline, and so count as having it.
    #[serde(skip)]
    pub(crate) formerly_tagged: Arc<HashSet<CaseKey>>,
}

/// One of several parts of a suite. A case's part follows from its id alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Shard {
    /// From 1 to `count`.
    pub(crate) index: u16,
    pub(crate) count: u16,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = parts.map(|(index, count)| Self { index, count });
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("give I/N, from `1/N` to `N/N`")
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl Selection {
    /// Whether the shards together take every case.
    pub(crate) fn is_everything(&self) -> bool {
        self.tags.is_empty() && self.ids.is_empty()
    }

    pub(crate) fn has_any_of(&self, tags: &[String]) -> bool {
        tags.iter().any(|tag| self.tags.contains(tag))
    }

    pub(crate) fn takes(&self, case: &Case) -> bool {
        (self.ids.is_empty() || self.ids.contains(&case.id))
            && (self.tags.is_empty() || self.has_any_of(&case.tags) || self.formerly_tagged.contains(&case.key()))
            && self.shard.is_none_or(|shard| case.key().0 % u64::from(shard.count) + 1 == u64::from(shard.index))
    }

    /// A problem for each id or tag that none of the datasets has, which is likely a slip.
    pub(crate) fn unmatched(&self, datasets: &[Dataset]) -> Result<Vec<Problem>, Problem> {
        if self.is_everything() {
            return Ok(Vec::new());
        }
        let mut ids = BTreeSet::new();
        let mut tags = BTreeSet::new();
        for dataset in datasets {
            for case in dataset.cases()? {
                let case = case?;
                tags.extend(case.tags);
                if !self.ids.is_empty() {
                    ids.insert(case.id);
                }
            }
        }
        let missing = |what: &str, wanted: &[String], known: &BTreeSet<String>| -> Vec<Problem> {
            let problem = |name: &String| {
                let hint = crate::text::choose_from(name, known.iter().map(String::as_str));
                Problem::new(format!("no case has the {what} `{name}`")).hint(hint)
            };
            wanted.iter().filter(|name| !known.contains(*name)).map(problem).collect()
        };
        Ok([missing("id", &self.ids, &ids), missing("tag", &self.tags, &tags)].concat())
    }
}

impl Dataset {
    /// The wanted cases as a stream. A case that cannot be read is never passed over, since it may be wanted.
    pub(crate) fn cases_where<F: Fn(&Case) -> bool>(
        &self,
        is_wanted: F,
    ) -> Result<impl Iterator<Item = Result<Case, Problem>> + use<F>, Problem> {
        Ok(self.cases()?.filter(move |case| case.as_ref().map_or(true, &is_wanted)))
    }

    /// A hash of the cases that the shards of this selection share out, unless there are none.
    pub(crate) fn fingerprint(&self, selection: &Selection) -> Result<Option<CaseKey>, Problem> {
        let whole = Selection { shard: None, ..selection.clone() };
        let mut so_far: Option<CaseKey> = None;
        for case in self.cases_where(|case| whole.takes(case))? {
            let case = case?;
            let parts = serde_json::json!([
                so_far,
                case.key(),
                case.input_hash(),
                case.expected_hash(),
                case.tags,
                case.known_failure
            ]);
            so_far = Some(CaseKey::of(&parts.to_string()));
        }
        Ok(so_far)
    }
}
