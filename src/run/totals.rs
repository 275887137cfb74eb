//! What is counted of the samples that an executor has drawn.

use std::collections::BTreeSet;

use crate::check::{Finding, FindingKind};
use crate::model::Bill;
use crate::model::store::Account;
use crate::report::{MeasureTotals, Outcome, Paid, Sample, Summary};
use crate::stats::Rate;

#[derive(Clone)]
pub(super) struct Totals {
    pub(super) summary: Summary,
    pub(super) measures: MeasureTotals,
    /// The versions that providers said had answered.
    pub(super) model_versions: BTreeSet<String>,
    /// How many calls to tools succeeded.
    pub(super) tool_calls: Rate,
    pub(super) unanswered_streak: Option<UnansweredStreak>,
    /// What the first sample that ended in an error said.
    pub(super) first_error: Option<String>,
    /// The samples with a lower number than this make up the first pass.
    first_pass_samples: u32,
}

/// The latest samples in a row to which no model replied.
#[derive(Clone)]
pub(super) struct UnansweredStreak {
    pub(super) length: usize,
    pub(super) last_cause: Finding,
}

impl Totals {
    pub(super) fn new(first_pass_samples: u32) -> Self {
        Self {
            summary: Summary::of_nothing(),
            measures: MeasureTotals::default(),
            model_versions: BTreeSet::new(),
            tool_calls: Rate::default(),
            unanswered_streak: None,
            first_error: None,
            first_pass_samples,
        }
    }

    /// `start_ups` are the calls that an app has made for no sample, since the last one was counted.
    pub(super) fn count(&mut self, sample: &Sample, number: u32, paid: Paid, start_ups: Account) {
        if !start_ups.all.is_empty() {
            self.summary.charge(start_ups.all, Bill::default(), Paid { model: start_ups.paid, ..Paid::default() });
        }
        self.summary.samples.add(sample.outcome);
        self.summary.warned += u32::from(!sample.warnings.is_empty());
        self.summary.charge(sample.bill(), sample.grading, paid);
        if number < self.first_pass_samples {
            self.summary.first_pass.add(sample);
            self.measures.add(sample);
        }
        if let Some(version) = &sample.model_version
            && !self.model_versions.contains(version)
        {
            self.model_versions.insert(version.clone());
        }
        for tool in sample.messages.iter().filter_map(|message| message.tool.as_ref()) {
            self.tool_calls.count(tool.error_code.is_none());
        }
        if sample.outcome == Outcome::Error && self.first_error.is_none() {
            self.first_error = sample.findings.first().map(Finding::sentence);
        }
        let length_so_far = self.unanswered_streak.as_ref().map_or(0, |streak| streak.length);
        self.unanswered_streak = match sample.findings.first() {
            Some(cause) if sample.calls == 0 && matches!(cause.kind, FindingKind::Outage | FindingKind::Rejected) => {
                Some(UnansweredStreak { length: length_so_far + 1, last_cause: cause.clone() })
            }
            _ => None,
        };
    }
}
