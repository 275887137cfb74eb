//! The little of each case that is kept in memory.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::{Measures, Observation, Outcome, Status, Tally};
use crate::check::Label;
use crate::dataset::{Case, CaseKey};
use crate::model::{Savings, Usage};

/// A case of a report, without its conversations.
#[derive(Clone, Debug)]
pub(crate) struct Brief {
    pub(crate) key: CaseKey,
    /// Missing where PromptManager wrote the report.
    pub(crate) content: Option<Content>,
    pub(crate) labels: Arc<Labels>,
    /// That of its very first sample.
    pub(crate) status: Status,
    pub(crate) observed: Observed,
}

/// Hashes that tell whether a case was edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    pub(crate) input: CaseKey,
    pub(crate) expected: CaseKey,
}

impl Content {
    pub(crate) fn of(case: &Case) -> Self {
        Self { input: case.input_hash(), expected: case.expected_hash() }
    }
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Labels {
    pub(crate) tags: Vec<String>,
    pub(crate) known_failure: Option<String>,
}

impl Labels {
    pub(crate) fn distinct_tags(&self) -> impl Iterator<Item = &str> {
        self.tags.iter().enumerate().filter(|(at, tag)| !self.tags[..*at].contains(tag)).map(|(_, tag)| tag.as_str())
    }
}

/// Holds each set of labels once, since most cases share theirs with many others.
#[derive(Clone, Default)]
pub(crate) struct LabelPool(HashSet<Arc<Labels>>);

impl LabelPool {
    pub(crate) fn share(&mut self, labels: Labels) -> Arc<Labels> {
        self.0.get(&labels).cloned().unwrap_or_else(|| {
            let shared = Arc::new(labels);
            self.0.insert(Arc::clone(&shared));
            shared
        })
    }
}

/// What one side has observed of a case.
#[derive(Clone, Debug)]
pub(crate) struct Observed {
    /// Its first sample that is evidence, if any is.
    pub(crate) first: Observation,
    pub(crate) tally: Tally,
    /// Whether no sample has been asked for yet, as opposed to one that an outage took.
    pub(crate) is_unasked: bool,
}

impl Observed {
    pub(crate) fn nothing() -> Self {
        Self { first: Outcome::NoEvidence.into(), tally: Tally::default(), is_unasked: false }
    }

    pub(crate) fn unasked() -> Self {
        Self { is_unasked: true, ..Self::nothing() }
    }

    pub(crate) fn add(&mut self, observation: Observation) {
        self.is_unasked = false;
        self.tally.add(observation.outcome);
        if self.first.outcome == Outcome::NoEvidence {
            self.first = observation;
        }
    }
}

impl FromIterator<Observation> for Observed {
    fn from_iter<I: IntoIterator<Item = Observation>>(observations: I) -> Self {
        let mut observed = Self::nothing();
        for observation in observations {
            observed.add(observation);
        }
        observed
    }
}

/// The keys of a stored case that its brief is made from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outline {
    hashed_case_id: CaseKey,
    status: Status,
    input_hash: Option<CaseKey>,
    expected_hash: Option<CaseKey>,
    #[serde(default)]
    tags: Vec<String>,
    known_failure: Option<String>,
    #[serde(default)]
    samples: Vec<SampleOutline>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SampleOutline {
    outcome: Outcome,
    #[serde(default)]
    latency_ms: u64,
    cost_usd: Option<f64>,
    #[serde(default)]
    saved: Savings,
    #[serde(default)]
    batched: bool,
    #[serde(default)]
    usage: Usage,
    #[serde(default)]
    scores: BTreeMap<String, f64>,
    #[serde(default)]
    unscored: BTreeMap<String, String>,
    #[serde(default)]
    named_checks: BTreeMap<String, bool>,
    label: Option<Label>,
}

impl SampleOutline {
    fn observation(&self) -> Observation {
        let cost_usd = self.saved.at_the_plain_price(self.cost_usd);
        let mut observation = Observation::new(self.outcome, self.latency_ms, self.usage.total_tokens, cost_usd);
        observation.was_batched = self.batched;
        observation.measures = Measures::of(&self.scores, &self.unscored, &self.named_checks, self.label.as_ref());
        observation
    }
}

impl Outline {
    pub(super) fn brief(self, pool: &mut LabelPool) -> Brief {
        let mut observations = self.samples.iter().map(SampleOutline::observation);
        // `status` decides, since it is what other tools write and edit.
        let agreeing_first = observations.next().filter(|first| first.outcome.status() == self.status);
        let first = agreeing_first.unwrap_or(self.status.outcome().into());
        Brief {
            key: self.hashed_case_id,
            content: self.input_hash.zip(self.expected_hash).map(|(input, expected)| Content { input, expected }),
            status: self.status,
            observed: [first].into_iter().chain(observations).collect(),
            labels: pool.share(Labels { tags: self.tags, known_failure: self.known_failure }),
        }
    }
}
