//! What came of a gate, a diff or a run. Every view is drawn from this.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::Serialize;

use super::detail::Evidence;
use super::{Blamed, Broad, Depth, FailOn, Listed, Provenance, Shift};
use crate::dataset::{CaseKey, Dataset};
use crate::error::{Error, Problem};
use crate::model::Bill;
use crate::project::Project;
use crate::report::{DEFAULT_ALPHA, Head, Report, Row, Standing, Summary, weigh};
use crate::run::{Finished, Plan};
use crate::stats::Paired;

/// A worse decision is a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Decision {
    Pass,
    Inconclusive,
    Fail,
}

/// All that one command found.
pub(crate) struct Review {
    pub(crate) verdicts: Vec<Verdict>,
    /// Whether output is laid out for several suites, however many of them turned out to run.
    pub(crate) spans_suites: bool,
    pub(crate) is_gate: bool,
    /// The name of the git base.
    pub(crate) base: Option<String>,
    /// The suites that the change cannot affect.
    pub(crate) unaffected: Vec<String>,
    /// The suites whose turn never came, because an earlier one stopped the command.
    pub(crate) not_reached: Vec<String>,
    /// The suites that only the baseline has.
    pub(crate) removed: Vec<String>,
    pub(crate) blocks_on_removed: bool,
    pub(crate) warnings: Vec<Problem>,
}

pub(crate) struct Verdict {
    /// Only a gate decides.
    pub(crate) decision: Option<Decision>,
    pub(crate) candidate: Head,
    /// What the other side is called. A plain run has none.
    pub(crate) rival: Option<String>,
    /// Missing where the suite is new, or its base cannot run.
    pub(crate) baseline: Option<Origin>,
    pub(crate) rows: Vec<Row>,
    /// The rows that views show, the gravest first.
    pub(crate) listed: Vec<Listed>,
    pub(crate) broad: Option<Broad>,
    pub(crate) fail_on: Vec<FailOn>,
    /// The cases whose decision stayed while its reasons changed.
    pub(crate) shifts: HashMap<CaseKey, crate::trace::Shift>,
    /// What `--blame` found.
    pub(crate) blamed: Vec<Blamed>,
    /// What a reader should know about how far the verdict can be trusted.
    pub(crate) notes: Vec<Problem>,
    /// Why it was not finished.
    pub(crate) stopped: Option<Error>,
    /// The `--fail-under` that it missed, and whether an outage may be the reason.
    pub(crate) shortfall: Option<(f64, Decision)>,
    pub(crate) spent: Spent,
    pub(crate) dataset: Option<Dataset>,
    pub(crate) prompt: Option<PathBuf>,
    pub(crate) report: Option<PathBuf>,
    pub(crate) recording: Option<PathBuf>,
    /// What only showed at the end.
    pub(crate) warnings: Vec<Problem>,
}

pub(crate) struct Origin {
    pub(crate) head: Head,
    /// Missing in a diff.
    pub(crate) from: Option<Provenance>,
}

/// What this command took, on all sides together.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spent {
    #[serde(flatten)]
    pub(crate) model: Bill,
    #[serde(skip_serializing_if = "Bill::is_empty")]
    pub(crate) grading: Bill,
    /// The replies that came from the cache or a resumed run, and are not counted above.
    pub(crate) reused_calls: u64,
    pub(crate) duration_ms: u64,
}

impl Spent {
    pub(crate) fn of(summary: &Summary) -> Self {
        let paid = summary.paid();
        let reused_calls = summary.taken().calls().saturating_sub(paid.calls());
        Self { model: paid.model, grading: paid.grading, reused_calls, duration_ms: summary.duration_ms }
    }

    pub(crate) fn plus(mut self, more: Self) -> Self {
        self.model += more.model;
        self.grading += more.grading;
        self.reused_calls += more.reused_calls;
        self.duration_ms += more.duration_ms;
        self
    }
}

impl Review {
    pub(crate) fn new(spans_suites: bool) -> Self {
        Self {
            verdicts: Vec::new(),
            spans_suites,
            is_gate: false,
            base: None,
            not_reached: Vec::new(),
            unaffected: Vec::new(),
            removed: Vec::new(),
            blocks_on_removed: false,
            warnings: Vec::new(),
        }
    }

    pub(crate) fn decision(&self) -> Option<Decision> {
        let of_removed =
            if self.blocks_on_removed && !self.removed.is_empty() { Decision::Fail } else { Decision::Pass };
        self.verdicts.iter().map(|verdict| verdict.decision).chain([self.is_gate.then_some(of_removed)]).max()?
    }

    pub(crate) fn spent(&self) -> Spent {
        self.verdicts.iter().map(|verdict| verdict.spent).fold(Spent::default(), Spent::plus)
    }
}

impl Verdict {
    fn new(candidate: Head, project: Option<&Project>) -> Self {
        let known = project.and_then(|project| Some((project, project.suite(&candidate.suite_id).ok()?)));
        Self {
            dataset: known.map(|(project, suite)| project.dataset(suite)),
            prompt: known.zip(candidate.prompt.path.as_ref()).map(|((project, _), path)| project.resolve(path)),
            candidate,
            decision: None,
            rival: None,
            baseline: None,
            rows: Vec::new(),
            listed: Vec::new(),
            broad: None,
            fail_on: Vec::new(),
            shifts: HashMap::new(),
            blamed: Vec::new(),
            notes: Vec::new(),
            stopped: None,
            shortfall: None,
            spent: Spent::default(),
            report: None,
            recording: None,
            warnings: Vec::new(),
        }
    }

    /// A suite that has not run yet.
    pub(crate) fn of_plan(plan: &Plan, project: &Project) -> Self {
        Self::new(plan.head(project), Some(project))
    }

    /// A run that is compared with nothing. Without a depth, no case is listed.
    pub(crate) fn of_run(finished: &Finished, project: &Project, depth: Option<Depth>) -> Result<Self, Problem> {
        let Report { head, briefs, path } = &finished.report;
        let mut verdict = Self::new(head.clone(), Some(project));
        verdict.count(finished);
        (verdict.stopped, verdict.report) = (finished.stopped.clone(), Some(path.clone()));
        if let Some(depth) = depth {
            let rows = briefs.iter().map(|brief| Row::new(brief, None, Some(brief.seen)));
            verdict.rows = rows.map(|row| Row { standing: row.lone_standing(), ..row }).collect();
            verdict.list(&Evidence { candidate: vec![finished], ..Evidence::default() }, depth)?;
        }
        Ok(verdict)
    }

    /// Two reports, by the samples that they hold.
    pub(crate) fn of_diff(
        baseline: &Report,
        candidate: &Report,
        project: Option<&Project>,
        depth: Depth,
    ) -> Result<Self, Problem> {
        let mut verdict = Self::new(candidate.head.clone(), project);
        verdict.rival = Some("baseline".to_owned());
        verdict.baseline = Some(Origin { head: baseline.head.clone(), from: None });
        verdict.report = Some(candidate.path.clone());
        verdict.rows = weigh(baseline, candidate, DEFAULT_ALPHA);
        verdict.broad = Some(Broad::of_first_pass(&verdict.rows, DEFAULT_ALPHA, false));
        let rests_on_little = |row: &Row| match row.standing {
            Standing::Regressed => row.baseline_rate().of == 1 && row.candidate_rate().of == 1,
            standing => standing == Standing::Likely,
        };
        if verdict.rows.iter().any(rests_on_little) {
            let problem = Problem::new("so few samples cannot tell a regression from noise");
            verdict
                .notes
                .push(problem.hint("`promptmgr ci` draws more until it can; so does `run --repeat 10` on both sides"));
        }
        for report in [baseline, candidate].into_iter().filter(|report| report.head.partial) {
            verdict.notes.push(Problem::new("this report is partial: its run was stopped").in_file(&report.path));
        }
        if baseline.suite_id() != candidate.suite_id() {
            let message = format!("the baseline is of another suite, `{}`", baseline.suite_id());
            verdict.notes.push(Problem::new(message));
        }
        verdict
            .list(&Evidence { candidate: vec![candidate], baseline: vec![baseline], ..Evidence::default() }, depth)?;
        Ok(verdict)
    }

    /// Adds what one of its runs took and left.
    pub(super) fn count(&mut self, finished: &Finished) {
        self.spent = self.spent.plus(Spent::of(&finished.report.head.summary));
        if let Some(recording) = &finished.recording {
            self.recording = Some(recording.clone());
            self.warnings.extend(finished.warnings.iter().cloned());
        }
    }

    /// Holds the first pass against a least pass rate, in percent.
    pub(crate) fn require(&mut self, percentage: f64) {
        let samples = self.candidate.summary.first_pass.samples;
        if self.stopped.is_none() && !samples.reaches(percentage) {
            let at_best = crate::report::Tally { pass: samples.pass + samples.no_evidence, no_evidence: 0, ..samples };
            let decision = if at_best.reaches(percentage) { Decision::Inconclusive } else { Decision::Fail };
            self.shortfall = Some((percentage, decision));
            self.decision = self.decision.max(Some(decision));
        }
    }

    pub(super) fn decide(&mut self) {
        let shift = self.broad.map(|broad| broad.shift);
        let is_open =
            self.rows.iter().any(|row| row.standing == Standing::Undecided) || shift == Some(Shift::Undecided);
        let mut present = self.rows.iter().filter(|row| !row.is_removed).peekable();
        if present.peek().is_some() && present.all(|row| row.standing == Standing::Unreviewed) {
            let problem = Problem::new("no case has an `expected`, so nothing was tested");
            self.stopped.get_or_insert(problem.hint("review them with `promptmgr accept`").into());
        }
        let has_fallen = shift == Some(Shift::Fell) || self.rows.iter().any(|row| self.blocks(row));
        self.decision = Some(if has_fallen || self.blocks_on_request() {
            Decision::Fail
        } else if is_open || self.stopped.is_some() {
            Decision::Inconclusive
        } else {
            Decision::Pass
        });
    }

    /// Whether this case is a reason to fail. In a run or a diff: whether it would be shown as one.
    pub(crate) fn blocks(&self, row: &Row) -> bool {
        match row.standing {
            Standing::Regressed | Standing::Broken | Standing::Likely => true,
            Standing::Failing | Standing::Flaky if self.rival.is_none() => true,
            _ => self.breaks_a_rule(row),
        }
    }

    fn breaks_a_rule(&self, row: &Row) -> bool {
        let is_failing = || row.candidate.is_some_and(|seen| seen.first.passed() == Some(false));
        let breaks = |rule: &FailOn| match rule {
            FailOn::AddedFailure if row.standing == Standing::Unreviewed => row.baseline.is_none(),
            FailOn::AddedFailure => row.standing == Standing::Added && is_failing(),
            FailOn::Removed => row.is_removed,
            FailOn::EditedChecks => row.has_edited_expected,
            FailOn::Drift => false,
        };
        !row.is_known_failure() && self.fail_on.iter().any(breaks)
    }

    /// Whether it fails through `--fail-on` or `--fail-under`.
    pub(crate) fn blocks_on_request(&self) -> bool {
        (self.broad.is_some_and(|broad| broad.shift == Shift::Drift) && self.fail_on.contains(&FailOn::Drift))
            || (self.has_edited_checks() && self.fail_on.contains(&FailOn::EditedChecks))
            || self.shortfall.is_some_and(|(_, decision)| decision == Decision::Fail)
            || self.rows.iter().any(|row| self.breaks_a_rule(row))
    }

    /// Whether there is anything to say about a case.
    pub(crate) fn is_news(&self, row: &Row) -> bool {
        match row.standing {
            _ if row.has_edited_expected || row.has_edited_input || self.shifts.contains_key(&row.key) => true,
            Standing::Failing => self.rival.is_none(),
            standing => standing != Standing::Unchanged,
        }
    }

    /// Today's cases that got worse, the surest first.
    pub(crate) fn regressions(&self) -> impl Iterator<Item = CaseKey> {
        let rows = self.listed.iter().map(|listed| &self.rows[listed.row]);
        rows.filter(|row| row.standing <= Standing::Likely && !row.is_removed).map(|row| row.key)
    }

    pub(crate) fn news(&self) -> impl Iterator<Item = &Listed> {
        self.listed.iter().filter(|listed| self.is_news(&self.rows[listed.row]))
    }

    /// Whether the schema or the assertions differ between the sides.
    pub(crate) fn has_edited_checks(&self) -> bool {
        let before = self.baseline.as_ref().and_then(|origin| origin.head.checks_hash);
        before.zip(self.candidate.checks_hash).is_some_and(|(before, now)| before != now)
    }

    /// The first samples of each tag's cases.
    pub(crate) fn by_tag(&self) -> BTreeMap<&str, Paired> {
        let mut tags: BTreeMap<&str, Paired> = BTreeMap::new();
        for (row, (before, now)) in self.rows.iter().filter_map(|row| Some((row, row.first_pair()?))) {
            row.labels.distinct_tags().for_each(|tag| tags.entry(tag).or_default().count(before, now));
        }
        tags
    }
}
