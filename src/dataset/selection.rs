//! Which of a suite's cases are to run.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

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

    pub(crate) fn takes(&self, case: &Case) -> bool {
        (self.ids.is_empty() || self.ids.contains(&case.id))
            && (self.tags.is_empty() || case.tags.iter().any(|tag| self.tags.contains(tag)))
            && self.shard.is_none_or(|shard| case.key().0 % u64::from(shard.count) + 1 == u64::from(shard.index))
    }

    /// A problem for each id or tag that none of the datasets has, which is likely a slip.
    pub(crate) fn unmatched(&self, datasets: &[Dataset]) -> Vec<Problem> {
        if self.is_everything() {
            return Vec::new();
        }
        let (mut ids, mut tags) = (BTreeSet::new(), BTreeSet::new());
        for case in datasets.iter().flat_map(|dataset| dataset.cases().into_iter().flatten().flatten()) {
            ids.extend((!self.ids.is_empty()).then_some(case.id));
            tags.extend(case.tags);
        }
        let missing = |what: &str, wanted: &[String], known: &BTreeSet<String>| -> Vec<Problem> {
            let problem = |name: &String| {
                let hint = crate::text::choose_from(name, known.iter().map(String::as_str));
                Problem::new(format!("no case has the {what} `{name}`")).hint(hint)
            };
            wanted.iter().filter(|name| !known.contains(*name)).map(problem).collect()
        };
        [missing("id", &self.ids, &ids), missing("tag", &self.tags, &tags)].concat()
    }
}

impl Dataset {
    /// A hash of the cases that the shards of this selection share out, unless there are none.
    pub(crate) fn fingerprint(&self, selection: &Selection) -> Option<CaseKey> {
        let whole = Selection { shard: None, ..selection.clone() };
        let cases = self.cases().into_iter().flatten().flatten().filter(|case| whole.takes(case));
        cases.fold(None, |so_far, case| {
            let [key, input, expected] = [case.key(), case.input_hash(), case.expected_hash()];
            let parts = serde_json::json!([so_far, key, input, expected, case.tags, case.known_failure]);
            Some(CaseKey::of(&parts.to_string()))
        })
    }
}
