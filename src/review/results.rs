//! What the samples of one suite showed, before anything is decided.

use std::collections::{BTreeMap, HashMap};

use super::{BroadTest, MeasureResult, ScoreChange};
use crate::dataset::CaseKey;
use crate::report::{Head, PairedCase, Standing, is_base_whole};
use crate::stats::Paired;
use crate::trace::Shift;

pub(crate) struct SuiteResults {
    pub(crate) candidate: Head,
    pub(crate) against: HeldAgainst,
    /// Empty where the work was stopped, or where no view needs them.
    pub(crate) cases: Vec<PairedCase>,
    pub(crate) left_out: Option<LeftOutCases>,
    pub(crate) broad: Option<BroadTest>,
    /// What a gate's tests of scores, labels and limits came to.
    pub(crate) measures: Vec<MeasureResult>,
    /// Whether the baseline's first samples were drawn again, and measured as today's are.
    pub(crate) is_baseline_remeasured: bool,
    pub(crate) scores: Vec<ScoreChange>,
    /// The names of the baseline's scores that today's suite lacks.
    pub(crate) removed_scores: Vec<String>,
    /// Whether the suite's `gate` differs from the base's.
    pub(crate) has_edited_gate: bool,
    /// Present under `--gate net`.
    pub(crate) net: Option<NetRule>,
    /// The cases whose decision stayed while its reasons changed.
    pub(crate) reason_shifts: HashMap<CaseKey, Shift>,
}

/// How many of the selected cases a gate did not run, and why.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LeftOutCases {
    /// Nothing but other cases has changed.
    Unedited(usize),
    /// `--fail-fast` stopped before them.
    AfterARegression(usize),
}

/// What regressions are weighed against, where they need not block.
#[derive(Clone, Debug, Default)]
pub(crate) struct NetRule {
    /// The improvements that fresh samples have confirmed. No more are confirmed than could be needed.
    pub(crate) gains: usize,
    /// Those that an outage left open.
    pub(crate) undecided_gains: usize,
    /// A case with one of these tags blocks by itself.
    pub(crate) must_hold: Vec<String>,
}

/// What the candidate was held against.
pub(crate) enum HeldAgainst {
    /// It is a plain run.
    Nothing,
    /// Another report, in a diff.
    Report(Box<Head>),
    Gate {
        /// What views call the baseline, as in `main`.
        name: String,
        /// Missing where the suite is new, or its base cannot run.
        baseline: Option<Box<BaselineOrigin>>,
    },
}

pub(crate) struct BaselineOrigin {
    pub(crate) head: Head,
    pub(crate) provenance: Provenance,
}

/// Where the baseline's first pass came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// It was drawn just now.
    Fresh,
    /// It was drawn for an earlier gate on the same base.
    Cached,
    /// It is in a file that the user named.
    Stored,
}

impl SuiteResults {
    /// Results that have no case yet.
    pub(crate) fn new(candidate: Head, against: HeldAgainst) -> Self {
        Self {
            candidate,
            against,
            cases: Vec::new(),
            left_out: None,
            broad: None,
            measures: Vec::new(),
            is_baseline_remeasured: false,
            scores: Vec::new(),
            removed_scores: Vec::new(),
            has_edited_gate: false,
            net: None,
            reason_shifts: HashMap::new(),
        }
    }

    pub(crate) fn is_gate(&self) -> bool {
        matches!(self.against, HeldAgainst::Gate { .. })
    }

    pub(crate) fn is_plain_run(&self) -> bool {
        matches!(self.against, HeldAgainst::Nothing)
    }

    /// What views call the other side, unless it is a plain run.
    pub(crate) fn baseline_name(&self) -> Option<&str> {
        match &self.against {
            HeldAgainst::Nothing => None,
            HeldAgainst::Report(_) => Some("baseline"),
            HeldAgainst::Gate { name, .. } => Some(name),
        }
    }

    pub(crate) fn baseline(&self) -> Option<&Head> {
        match &self.against {
            HeldAgainst::Nothing => None,
            HeldAgainst::Report(head) => Some(head),
            HeldAgainst::Gate { baseline, .. } => baseline.as_ref().map(|origin| &origin.head),
        }
    }

    /// The baseline, if it was asked about every case. Only then can the sides' rates and means be compared.
    pub(crate) fn whole_baseline(&self) -> Option<&Head> {
        self.baseline().filter(|_| self.left_out.is_none() && is_base_whole(&self.cases))
    }

    /// Only a gate's baseline has one.
    pub(crate) fn provenance(&self) -> Option<Provenance> {
        match &self.against {
            HeldAgainst::Gate { baseline: Some(origin), .. } => Some(origin.provenance),
            _ => None,
        }
    }

    /// Whether the schema, the assertions or the grading models differ between the sides.
    pub(crate) fn has_edited_checks(&self) -> bool {
        match (self.baseline().and_then(|head| head.checks_hash), self.candidate.checks_hash) {
            (Some(before), Some(now)) => before != now,
            _ => false,
        }
    }

    /// Whether a stored baseline ran other tools than it is asked again with.
    pub(crate) fn has_other_tools_than_stored(&self) -> bool {
        let differs =
            |baseline: &Head| baseline.tools_hash.is_some() && baseline.tools_hash != self.candidate.tools_hash;
        self.provenance() == Some(Provenance::Stored) && self.baseline().is_some_and(differs)
    }

    /// Whether there is anything to say about a case.
    pub(crate) fn is_news(&self, case: &PairedCase) -> bool {
        if case.has_edited_expected || case.has_edited_input || self.reason_shifts.contains_key(&case.key) {
            return true;
        }
        match case.standing {
            Standing::Unchanged => false,
            // In a comparison it failed before as well.
            Standing::Failing => self.is_plain_run(),
            _ => true,
        }
    }

    /// The first samples of each tag's cases.
    pub(crate) fn by_tag(&self) -> BTreeMap<&str, Paired> {
        let mut tags: BTreeMap<&str, Paired> = BTreeMap::new();
        if self.whole_baseline().is_none() {
            return tags;
        }
        for case in &self.cases {
            let Some((before, now)) = case.first_pair() else { continue };
            for tag in case.labels.distinct_tags() {
                tags.entry(tag).or_default().count(before, now);
            }
        }
        tags
    }
}
