//! Picks the cases that views show, and fetches their names and the samples that tell most about them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{CaseReason, SuiteResults, Verdict, reason_shifts};
use crate::dataset::{CaseKey, Dataset};
use crate::error::Problem;
use crate::report::{CaseReport, Cases, Outcome, PairedCase, Preference, Sample, Standing};

/// The cases that come with their findings, and of those, with their conversations.
const MAX_WITH_FINDINGS: usize = 2000;
pub(crate) const MAX_WITH_CONVERSATIONS: usize = 300;

/// The pairs that a judge has compared which come with both answers.
const MAX_JUDGED_PAIRS: usize = 100;

/// The traces that Markdown draws.
pub(crate) const MAX_DRAWN: usize = 10;

/// How much the chosen views need.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    /// Cases about which there is nothing to say, too.
    pub(crate) every_case: bool,
    pub(crate) conversations: bool,
}

pub(crate) struct ListedCase {
    /// Its position among the cases of the results.
    pub(crate) position: usize,
    /// Why it blocks, as the verdict has it.
    pub(crate) reason: Option<CaseReason>,
    /// Its real id, where a dataset or a saved baseline has that.
    pub(crate) id: Option<String>,
    /// Its line in today's dataset.
    pub(crate) line: Option<usize>,
    pub(crate) samples: Option<Box<ShownSamples>>,
    /// Whether it is one of the few where some score fell most.
    has_fallen: bool,
    /// Whether it is one of the first whose two answers a judge has compared.
    is_judged_pair: bool,
}

/// One sample of each side, where that is wanted and can be had.
#[derive(Default)]
pub(crate) struct ShownSamples {
    pub(crate) baseline: Option<Sample>,
    pub(crate) candidate: Option<Sample>,
    pub(crate) expected: Option<Value>,
}

/// Where whole samples and the names of cases can be read.
#[derive(Default)]
pub(crate) struct SampleStores<'a> {
    pub(crate) candidate: Vec<&'a dyn Cases>,
    pub(crate) baseline: Vec<&'a dyn Cases>,
    /// The candidate's samples of the cases that today's dataset no longer has.
    pub(crate) removed: Option<&'a dyn Cases>,
    pub(crate) dataset: Option<&'a Dataset>,
    pub(crate) base_dataset: Option<&'a Dataset>,
}

impl ListedCase {
    pub(crate) fn blocks(&self) -> bool {
        self.reason.is_some()
    }

    pub(crate) fn candidate_sample(&self) -> Option<&Sample> {
        self.samples.as_ref()?.candidate.as_ref()
    }
}

/// The cases that views show, the gravest first.
pub(super) fn list(
    results: &SuiteResults,
    verdict: &Verdict,
    stores: &SampleStores,
    depth: Depth,
) -> Result<Vec<ListedCase>, Problem> {
    let is_traced = reason_shifts::is_traced(&results.candidate);
    let fallen: HashSet<usize> =
        results.scores.iter().flat_map(|score| &score.falls).map(|fall| fall.position).collect();
    let mut rulings: Vec<_> = results.measures.iter().flat_map(|result| &result.first_rulings).collect();
    rulings.retain(|(_, ruling)| ruling.preference != Preference::Equal);
    rulings.sort_by_key(|(_, ruling)| ruling.preference != Preference::Old);
    let judged: HashSet<usize> = rulings.iter().take(MAX_JUDGED_PAIRS).map(|(position, _)| *position).collect();
    let mut listed = Vec::new();
    for (position, case) in results.cases.iter().enumerate() {
        let is_drawn = is_traced && position < MAX_DRAWN;
        let has_fallen = fallen.contains(&position);
        let is_judged_pair = judged.contains(&position);
        if depth.every_case || is_drawn || has_fallen || is_judged_pair || results.is_news(case) {
            let reason = verdict.reason_of_case(position);
            listed.push(ListedCase {
                position,
                reason,
                id: None,
                line: None,
                samples: None,
                has_fallen,
                is_judged_pair,
            });
        }
    }
    listed.sort_by_key(|listed| {
        let case = &results.cases[listed.position];
        (!listed.blocks(), case.standing, !results.is_news(case))
    });

    let mut listing = Listing { cases: &results.cases, listed, depth, is_traced };
    listing.add_names(stores.dataset, false)?;
    // A case that only a diff's baseline has may well be in today's dataset.
    listing.add_names(stores.base_dataset.or(stores.dataset), true)?;
    for store in &stores.candidate {
        listing.add_candidate_samples(*store, false)?;
    }
    if let Some(store) = stores.removed {
        listing.add_candidate_samples(store, true)?;
    }
    for store in &stores.baseline {
        listing.add_baseline_samples(*store)?;
    }
    Ok(listing.listed)
}

/// A list that is being filled in. A case's rank is its place in the list, and the first ones get the most detail.
struct Listing<'a> {
    cases: &'a [PairedCase],
    listed: Vec<ListedCase>,
    depth: Depth,
    is_traced: bool,
}

impl<'a> Listing<'a> {
    fn case_at(&self, rank: usize) -> &'a PairedCase {
        &self.cases[self.listed[rank].position]
    }

    fn shows_conversation(&self, rank: usize) -> bool {
        let listed = &self.listed[rank];
        listed.is_judged_pair || (self.depth.conversations && (rank < MAX_WITH_CONVERSATIONS || listed.has_fallen))
    }

    /// A fall is that of the first samples, so those are the ones to show, unless a regression has more to tell.
    fn shows_first_samples(&self, rank: usize) -> bool {
        let listed = &self.listed[rank];
        (listed.has_fallen || listed.is_judged_pair) && !self.case_at(rank).standing.is_regression()
    }

    /// Names either the removed cases or the others.
    fn add_names(&mut self, dataset: Option<&Dataset>, of_removed: bool) -> Result<(), Problem> {
        let Some(dataset) = dataset else { return Ok(()) };
        let ranks: Vec<usize> =
            (0..self.listed.len()).filter(|rank| self.case_at(*rank).is_removed == of_removed).collect();
        let keys: HashSet<CaseKey> = ranks.iter().map(|rank| self.case_at(*rank).key).collect();
        let mut names = dataset.names(&keys)?;
        for rank in ranks {
            if let Some((id, line)) = names.remove(&self.case_at(rank).key) {
                self.listed[rank].id = Some(id);
                self.listed[rank].line = (!of_removed).then_some(line);
            }
        }
        Ok(())
    }

    fn add_candidate_samples(&mut self, store: &dyn Cases, of_removed: bool) -> Result<(), Problem> {
        let is_wanted = |listing: &Self, rank: usize| {
            let case = listing.case_at(rank);
            let has_something_to_show = listing.is_traced || !case.candidate_rate().is_all();
            let shows_findings = rank < MAX_WITH_FINDINGS && has_something_to_show;
            case.is_removed == of_removed && (shows_findings || listing.shows_conversation(rank))
        };
        self.fetch(store, is_wanted, |listing, rank, stored| {
            let shows_conversation = listing.shows_conversation(rank);
            let shows_first_samples = listing.shows_first_samples(rank);
            let shown = listing.listed[rank].samples.get_or_insert_default();
            keep_the_best(&mut shown.candidate, stored.samples, |sample| match sample.outcome {
                outcome if shows_first_samples => u8::from(outcome.passed().is_some()),
                Outcome::Fail | Outcome::Error => 2,
                Outcome::NoEvidence | Outcome::Unreviewed => 1,
                Outcome::Pass => 0,
            });
            if shows_conversation {
                shown.expected = Some(stored.expected);
            } else if let Some(sample) = &mut shown.candidate {
                sample.messages = Vec::new();
            }
        })
    }

    fn add_baseline_samples(&mut self, store: &dyn Cases) -> Result<(), Problem> {
        let is_wanted = |listing: &Self, rank: usize| {
            let case = listing.case_at(rank);
            // A saved baseline knows the ids of cases that no dataset has any more.
            let lacks_a_name = case.is_removed && listing.listed[rank].id.is_none();
            case.is_known_to_the_baseline() && (listing.shows_conversation(rank) || lacks_a_name)
        };
        self.fetch(store, is_wanted, |listing, rank, stored| {
            let shows_conversation = listing.shows_conversation(rank);
            // The sample that contrasts with the candidate's shows what changed.
            let should_pass = listing.case_at(rank).standing != Standing::Improved;
            let shows_first_samples = listing.shows_first_samples(rank);
            let listed = &mut listing.listed[rank];
            listed.id = listed.id.take().or(stored.case_id);
            if shows_conversation {
                let conversations =
                    stored.samples.into_iter().filter(|sample| !sample.messages.is_empty() || sample.app.is_some());
                let shown = listed.samples.get_or_insert_default();
                keep_the_best(&mut shown.baseline, conversations, |sample| {
                    u8::from(sample.outcome.passed().is_some_and(|passed| passed == should_pass || shows_first_samples))
                });
            }
        })
    }

    /// Reads the wanted cases from the store, and gives each to `take` with its rank.
    fn fetch(
        &mut self,
        store: &dyn Cases,
        is_wanted: impl Fn(&Self, usize) -> bool,
        mut take: impl FnMut(&mut Self, usize, CaseReport),
    ) -> Result<(), Problem> {
        let wanted = (0..self.listed.len()).filter(|rank| is_wanted(self, *rank));
        let ranks: HashMap<CaseKey, usize> = wanted.map(|rank| (self.case_at(rank).key, rank)).collect();
        store.visit(&|key| ranks.contains_key(&key), &mut |stored| {
            if let Some(rank) = ranks.get(&stored.hashed_case_id) {
                take(self, *rank, stored);
            }
        })
    }
}

/// Keeps the first sample of the highest merit.
fn keep_the_best(best: &mut Option<Sample>, samples: impl IntoIterator<Item = Sample>, merit: impl Fn(&Sample) -> u8) {
    for sample in samples {
        if best.as_ref().is_none_or(|best| merit(&sample) > merit(best)) {
            *best = Some(sample);
        }
    }
}
