//! Takes one suite through the gate's stages, from its first sample to its review.

use std::time::Instant;

use super::base_pass::{self, BaselinePass};
use super::procedure::{MeasureTerms, Procedure, Settlement, Terms};
use super::runs::{FinishedRuns, GateRuns, Lane};
use super::suite_gate::Baseline;
use super::waves::{self, Wave};
use super::{GateOptions, SuiteGate, borrowed, first_pass, incomplete_base, notes, silent_app, unread_scores};
use crate::config::Rule;
use crate::error::{Error, Problem, Result};
use crate::project::Project;
use crate::report::{Cases, Head, Outcome, PairedCase, Spent, Standing};
use crate::review::{
    BaselineOrigin, Circumstances, HeldAgainst, LeftOutCases, Provenance, SampleStores, SuiteFiles, SuiteResults,
    SuiteReview,
};
use crate::run::{Control, SuiteRun};

/// The cases, once each has its standing.
#[derive(Default)]
struct Settled {
    cases: Vec<PairedCase>,
    left_out: Option<LeftOutCases>,
    settlement: Settlement,
    notes: Vec<Problem>,
}

impl SuiteGate {
    /// Draws what the verdict needs. Whatever stops that is in the review, and what was paid for is saved.
    pub(crate) async fn run(&self, project: &Project, options: &GateOptions, control: &Control) -> SuiteReview {
        let began = Instant::now();
        let mut runs = GateRuns::new(project, control, self.candidate.suite_id());
        let (baseline, settled) = match base_pass::of_baseline(self, project, &mut runs).await {
            Ok(baseline) => {
                let settled = self.settle_cases(baseline.as_ref(), options.fail_fast, &mut runs).await;
                (baseline, settled)
            }
            Err(error) => (None, Err(error)),
        };
        let first_error_of_the_baseline = runs.first_error_of_the_baseline();
        let finished = runs.finish(settled.as_ref().err().cloned()).await;
        let Settled { cases, left_out, settlement, notes } = settled.unwrap_or_default();
        let Settlement { broad, measures, is_baseline_remeasured, net } = settlement;

        let results = SuiteResults {
            cases,
            left_out,
            broad: broad.filter(|_| baseline.is_some()),
            measures,
            is_baseline_remeasured,
            removed_scores: self.removed_scores(),
            net,
            has_edited_gate: self.has_edited_gate(),
            ..self.results_without_cases(baseline.as_ref(), &finished, project)
        };
        let mut circumstances = Circumstances { notes, ..self.circumstances(&results, &finished, project) };
        if let Baseline::Git(base) = &self.baseline
            && circumstances.stopped.is_none()
        {
            match borrowed::judge(base, &self.baseline_name, &results) {
                Ok(note) => circumstances.notes.extend(note),
                Err(doubt) => circumstances.stopped = Some(doubt),
            }
        }
        if circumstances.stopped.is_none() {
            circumstances.stopped = self
                .doubt_about_an_app(&results, first_error_of_the_baseline.as_deref())
                .or_else(|| unread_scores::doubt(&results, &self.baseline_name, |name| self.was_edited(name)));
        }
        circumstances.spent.duration_ms = began.elapsed().as_millis() as u64;
        let stores = self.sample_stores(baseline.as_ref(), &finished);
        SuiteReview::new(results, circumstances, &options.policy, &stores, options.depth)
    }

    /// Why an app's two sides may not have been compared as they are.
    fn doubt_about_an_app(&self, results: &SuiteResults, first_error_of_the_base: Option<&str>) -> Option<Error> {
        let Baseline::Git(base) = &self.baseline else { return None };
        let name = &self.baseline_name;
        let silence = silent_app::doubt(&self.candidate.suite.config, name, results.baseline()?, &results.candidate);
        if silence.is_some() || self.differs_only_in_cases {
            return silence;
        }
        incomplete_base::doubt(base, name, &results.cases, first_error_of_the_base)
    }

    /// The candidate's first pass, and then the samples that confirm or clear what looks worse.
    async fn settle_cases(
        &self,
        baseline: Option<&BaselinePass>,
        fail_fast: bool,
        runs: &mut GateRuns<'_>,
    ) -> Result<Settled> {
        let run = first_pass::start_candidate(self, runs)?;
        // A batch may take a day, so several in a row would not fail fast.
        let waves = if fail_fast && !run.is_batched() {
            waves::split(self, baseline, &run.first_in_line)?
        } else {
            vec![Wave::of_every_case()]
        };
        let mut procedure = Procedure::in_waves(waves.len());
        let mut cases = Vec::new();
        let mut left_out = self.unedited_cases.map(LeftOutCases::Unedited);
        for wave in &waves {
            let of_wave = first_pass::of_wave(wave, self, baseline, runs).await?;
            // Moving the first wave spares a large suite a copy of all its cases.
            if cases.is_empty() {
                cases = of_wave;
            } else {
                cases.extend(of_wave);
            }
            let terms = self.terms(baseline, &cases, runs);
            if !wave.is_last && procedure.examine_wave(&mut cases, &terms, runs).await? {
                let tested = cases.iter().filter(|case| !case.is_removed).count();
                left_out = Some(LeftOutCases::AfterARegression(self.candidate.suite.selected.len() - tested));
                break;
            }
        }
        self.check_cost_is_known(&cases)?;
        let terms = self.terms(baseline, &cases, runs);
        let settlement = procedure.finish(&mut cases, &terms, runs).await?;
        if let (Baseline::Git(base), Some(pass)) = (&self.baseline, baseline)
            && pass.is_asked_as_needed
            && left_out.is_none()
        {
            base_pass::check_can_excuse(&mut cases, base, &self.baseline_name, runs).await?;
        }
        let mut notes = notes::on_missing_measures(self, baseline, &terms.measures);
        if self.rule != Rule::Strict {
            notes.extend(notes::on_limits(self, baseline.map(|pass| pass.provenance), &cases, runs));
        }
        Ok(Settled { cases, left_out, settlement, notes })
    }

    fn terms(&self, baseline: Option<&BaselinePass>, cases: &[PairedCase], runs: &GateRuns) -> Terms {
        let suite = &self.candidate.suite.config;
        let made_no_call = runs.run_in(Lane::Candidate).is_some_and(SuiteRun::has_made_no_call);
        Terms {
            edition: self.edition(),
            rule: self.rule,
            must_hold: suite.gate.must_hold.clone(),
            provenance: baseline.map_or(Provenance::Fresh, |pass| pass.provenance),
            alpha: self.alpha,
            measures: self.measure_terms(baseline, cases),
            runs_code: self.candidate.setup.dependencies.runs_code,
            may_have_gone_silent: silent_app::is_silent(suite, made_no_call),
            compares_scores: runs.run_in(Lane::Candidate).is_some_and(SuiteRun::has_scores),
            has_same_subject: self.unedited_cases.is_some(),
        }
    }

    fn measure_terms(&self, baseline: Option<&BaselinePass>, cases: &[PairedCase]) -> MeasureTerms {
        let mut tests = Vec::new();
        if let Some(baseline) = baseline {
            for test in self.measure_tests() {
                let is_known = test.is_known_to(&baseline.report.head.measures, &self.candidate.setup.measures, cases);
                tests.push((test, is_known));
            }
        }
        let is_replayed = self.candidate.setup.replayed;
        MeasureTerms { tests, is_replayed, differs_only_in_cases: self.differs_only_in_cases }
    }

    /// What planning could not tell: an app may ask a model that has no price, and a provider may count no tokens.
    fn check_cost_is_known(&self, cases: &[PairedCase]) -> Result<(), Problem> {
        let first_samples = cases.iter().filter_map(|case| case.candidate.as_ref()).map(|now| &now.first);
        let mut answered = first_samples.filter(|sample| matches!(sample.outcome, Outcome::Pass | Outcome::Fail));
        let has_limit = self.candidate.suite.config.gate.max_cost_increase.is_some();
        if !has_limit || answered.all(|sample| sample.cost_usd().is_some()) {
            return Ok(());
        }
        let problem = Problem::new("`maxCostIncrease` needs the cost of each sample, which is not known");
        Err(problem.hint("add each model to its provider's `prices`, and see that its replies count their tokens"))
    }

    fn was_edited(&self, score: &str) -> bool {
        matches!(&self.baseline, Baseline::Git(base) if base.plan.suite.grader.had_another_form_of(score))
    }

    fn has_edited_gate(&self) -> bool {
        matches!(&self.baseline, Baseline::Git(base) if base.plan.suite.config.gate != self.candidate.suite.config.gate)
    }

    /// The names of the scores that the baseline has of its own, and today's suite does not.
    fn removed_scores(&self) -> Vec<String> {
        let before = match &self.baseline {
            Baseline::Git(base) => base.plan.suite.grader.own_score_names.clone(),
            Baseline::Stored(stored) => stored.report.head.measures.scores.iter().map(|it| it.name.clone()).collect(),
            Baseline::Missing | Baseline::Unusable { .. } => Vec::new(),
        };
        before.into_iter().filter(|name| self.candidate.setup.measures.score(name).is_none()).collect()
    }

    fn results_without_cases(
        &self,
        baseline: Option<&BaselinePass>,
        finished: &FinishedRuns,
        project: &Project,
    ) -> SuiteResults {
        let own_report = finished.in_lane(Lane::Candidate).map(|run| &run.report);
        let candidate = match self.candidate_report.as_ref().or(own_report) {
            Some(report) => report.head.clone(),
            None => self.candidate.head(project),
        };
        let origin = |pass: &BaselinePass| {
            let mut head = pass.report.head.clone();
            if let Some(run) = finished.in_lane(Lane::Baseline).filter(|_| pass.is_asked_as_needed) {
                head = Head { git_commit: head.git_commit, ..run.report.head.clone() };
            }
            BaselineOrigin { head, provenance: pass.provenance }
        };
        let against =
            HeldAgainst::Gate { name: self.baseline_name.clone(), baseline: baseline.map(origin).map(Box::new) };
        SuiteResults::new(candidate, against)
    }

    fn circumstances(&self, results: &SuiteResults, finished: &FinishedRuns, project: &Project) -> Circumstances {
        let untested = nothing_was_tested(&results.cases).filter(|_| results.left_out.is_none());
        let mut circumstances = Circumstances {
            stopped: finished.stopped.clone().or(untested.map(Into::into)),
            files: SuiteFiles::of(&results.candidate, Some(project)),
            ..Circumstances::default()
        };
        for (lane, run) in &finished.runs {
            circumstances.spent += Spent::of(&run.report.head.summary);
            circumstances.warnings.extend(run.warnings.iter().cloned());
            if run.recording.is_some() {
                circumstances.files.recording.clone_from(&run.recording);
            }
            if *lane == Lane::Candidate {
                circumstances.files.report = Some(run.report.path.clone());
            }
        }
        circumstances
    }

    fn sample_stores<'a>(&'a self, baseline: Option<&'a BaselinePass>, finished: &'a FinishedRuns) -> SampleStores<'a> {
        let drawn_in = |lane: Lane| finished.in_lane(lane).map(|run| run as &dyn Cases);
        let given_candidate = self.candidate_report.as_ref().map(|report| report as &dyn Cases);
        let baseline_file = baseline.filter(|pass| pass.provenance != Provenance::Fresh);
        let baseline_file = baseline_file.map(|pass| &*pass.report as &dyn Cases);
        let baseline_lanes = [Lane::BaselineOnNewInputs, Lane::Baseline, Lane::BaselineAgain];
        SampleStores {
            candidate: given_candidate.into_iter().chain(drawn_in(Lane::Candidate)).collect(),
            baseline: baseline_lanes.into_iter().filter_map(drawn_in).chain(baseline_file).collect(),
            removed: drawn_in(Lane::CandidateOnRemoved),
            dataset: Some(&self.candidate.suite.dataset),
            base_dataset: match &self.baseline {
                Baseline::Git(base) => Some(&base.plan.suite.dataset),
                _ => None,
            },
        }
    }
}

fn nothing_was_tested(cases: &[PairedCase]) -> Option<Problem> {
    let mut present = cases.iter().filter(|case| !case.is_removed).peekable();
    let are_all_unreviewed = present.peek().is_some() && present.all(|case| case.standing == Standing::Unreviewed);
    let problem = Problem::new("no case has an `expected`, so nothing was tested");
    are_all_unreviewed.then(|| {
        problem.hint("review them with `promptmgr accept`, or where the checks need none, write `\"expected\": {}`")
    })
}
