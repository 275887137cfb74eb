//! All that came of one suite.

use std::path::PathBuf;

use super::{
    BroadTest, Depth, Exit, Explanation, HeldAgainst, ListedCase, MeasureShift, Policy, SampleStores, SuiteResults,
    Verdict, listing, reason_shifts, repeated_scores, score_changes,
};
use crate::dataset::CaseKey;
use crate::error::{Error, Problem};
use crate::project::Project;
use crate::report::{DEFAULT_ALPHA, Head, PairedCase, Report, Spent, Standing, weigh};
use crate::run::Finished;
use crate::setup::ScoreRecord;

/// It is made whole in one step. Only an explanation can be added later, and that leaves the verdict alone.
pub(crate) struct SuiteReview {
    results: SuiteResults,
    verdict: Verdict,
    listed: Vec<ListedCase>,
    circumstances: Circumstances,
    explanation: Explanation,
}

/// How the results came about.
#[derive(Default)]
pub(crate) struct Circumstances {
    /// Why the work was not finished.
    pub(crate) stopped: Option<Error>,
    /// What a reader should know about how far the verdict can be trusted.
    pub(crate) notes: Vec<Problem>,
    /// What only showed at the end.
    pub(crate) warnings: Vec<Problem>,
    pub(crate) spent: Spent,
    pub(crate) files: SuiteFiles,
}

/// The files that views point to.
#[derive(Default)]
pub(crate) struct SuiteFiles {
    pub(crate) dataset: Option<PathBuf>,
    pub(crate) prompt: Option<PathBuf>,
    pub(crate) report: Option<PathBuf>,
    pub(crate) recording: Option<PathBuf>,
}

impl SuiteFiles {
    /// The dataset and the prompt, where the project has the suite that this head is of.
    pub(crate) fn of(head: &Head, project: Option<&Project>) -> Self {
        let Some(project) = project else { return Self::default() };
        let Ok(suite) = project.suite(&head.suite_id) else { return Self::default() };
        Self {
            dataset: Some(project.resolve(&suite.dataset_path)),
            prompt: head.prompt.path.as_ref().map(|path| project.resolve(path)),
            ..Self::default()
        }
    }
}

impl SuiteReview {
    /// Decides, and lists the cases. Samples that cannot be read back stop the review, but leave its cases standing.
    pub(crate) fn new(
        mut results: SuiteResults,
        mut circumstances: Circumstances,
        policy: &Policy,
        stores: &SampleStores,
        depth: Depth,
    ) -> Self {
        match reason_shifts::find(&results, &stores.baseline, &stores.candidate) {
            Ok(shifts) => results.reason_shifts = shifts,
            Err(problem) => circumstances.stopped = circumstances.stopped.or(Some(problem.into())),
        }
        if !results.is_plain_run() && !results.cases.is_empty() {
            let before = results.baseline().map(|head| &head.measures);
            let is_measured_alike = |score: &ScoreRecord| {
                results.is_baseline_remeasured || before.is_some_and(|before| before.score(&score.name) == Some(score))
            };
            let is_whole = results.whole_baseline().is_some();
            let is_comparable = |score: Option<&ScoreRecord>| is_whole && score.is_none_or(is_measured_alike);
            results.scores =
                score_changes::of_comparison(&results.candidate, &results.cases, &results.measures, is_comparable);
        }
        let mut verdict = Verdict::decide(&results, policy, circumstances.stopped.is_some());
        let mut listed = Vec::new();
        match listing::list(&results, &verdict, stores, depth) {
            Ok(cases) => listed = cases,
            Err(problem) => {
                // Samples that cannot be read back stop the suite, which may change its decision.
                circumstances.stopped.get_or_insert(problem.into());
                verdict = Verdict::decide(&results, policy, circumstances.stopped.is_some());
            }
        }
        Self { results, verdict, listed, circumstances, explanation: Explanation::default() }
    }

    /// A run that is compared with nothing. Without a depth, no case is listed.
    pub(crate) fn of_run(finished: &Finished, project: &Project, policy: &Policy, depth: Option<Depth>) -> Self {
        let Report { head, briefs, path } = &finished.report;
        let mut results = SuiteResults::new(head.clone(), HeldAgainst::Nothing);
        if depth.is_some() {
            results.scores = score_changes::of_run(&finished.report);
            for brief in briefs {
                let mut case = PairedCase::new(brief, None, Some(brief.observed.clone()));
                case.standing = case.lone_standing();
                results.cases.push(case);
            }
        }
        let circumstances = Circumstances {
            stopped: finished.stopped.clone(),
            notes: Vec::new(),
            warnings: finished.warnings.clone(),
            spent: Spent::of(&head.summary),
            files: SuiteFiles {
                report: Some(path.clone()),
                recording: finished.recording.clone(),
                ..SuiteFiles::of(head, Some(project))
            },
        };
        let dataset = project.suite(&head.suite_id).ok().map(|suite| project.dataset(suite));
        let stores = SampleStores { candidate: vec![finished], dataset: dataset.as_ref(), ..SampleStores::default() };
        Self::new(results, circumstances, policy, &stores, depth.unwrap_or_default())
    }

    /// A run that left no report.
    pub(crate) fn of_failed_run(head: Head, project: &Project, error: Error) -> Self {
        let files = SuiteFiles::of(&head, Some(project));
        let circumstances = Circumstances { stopped: Some(error), files, ..Circumstances::default() };
        let results = SuiteResults::new(head, HeldAgainst::Nothing);
        Self::new(results, circumstances, &Policy::default(), &SampleStores::default(), Depth::default())
    }

    /// Two reports, by the samples that they hold.
    pub(crate) fn of_diff(
        baseline: &Report,
        candidate: &Report,
        project: Option<&Project>,
        depth: Depth,
    ) -> Result<Self, Error> {
        let mut cases = weigh(baseline, candidate, DEFAULT_ALPHA);
        repeated_scores::average(&mut cases, baseline, candidate)?;
        let circumstances = Circumstances {
            notes: cautions_of_diff(baseline, candidate, &cases),
            files: SuiteFiles { report: Some(candidate.path.clone()), ..SuiteFiles::of(&candidate.head, project) },
            ..Circumstances::default()
        };
        let results = SuiteResults {
            broad: Some(BroadTest::of_first_pass(&cases, DEFAULT_ALPHA)),
            cases,
            ..SuiteResults::new(candidate.head.clone(), HeldAgainst::Report(baseline.head.clone().into()))
        };
        let dataset = project.and_then(|project| Some(project.dataset(project.suite(candidate.suite_id()).ok()?)));
        let stores = SampleStores {
            candidate: vec![candidate],
            baseline: vec![baseline],
            dataset: dataset.as_ref(),
            ..SampleStores::default()
        };
        let review = Self::new(results, circumstances, &Policy::default(), &stores, depth);
        match review.stopped() {
            Some(error) => Err(error.clone()),
            None => Ok(review),
        }
    }

    pub(crate) fn explained_by(self, explanation: Explanation) -> Self {
        Self { explanation, ..self }
    }

    pub(crate) fn results(&self) -> &SuiteResults {
        &self.results
    }

    pub(crate) fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    pub(crate) fn explanation(&self) -> &Explanation {
        &self.explanation
    }

    pub(crate) fn files(&self) -> &SuiteFiles {
        &self.circumstances.files
    }

    pub(crate) fn stopped(&self) -> Option<&Error> {
        self.circumstances.stopped.as_ref()
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = &Problem> {
        self.circumstances.notes.iter().chain(&self.explanation.notes)
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Problem> {
        let of_blame = &self.explanation.warnings;
        self.circumstances.warnings.iter().filter(|warning| !of_blame.contains(warning)).chain(of_blame)
    }

    pub(crate) fn spent(&self) -> Spent {
        let mut spent = self.circumstances.spent;
        spent += self.explanation.spent;
        spent
    }

    pub(crate) fn exit(&self) -> Exit {
        if self.explanation.was_interrupted {
            return Exit::Interrupted;
        }
        self.stopped().map_or(Exit::Done, Exit::from).max(self.verdict.exit())
    }

    /// The cases that views show, the gravest first.
    pub(crate) fn listed(&self) -> &[ListedCase] {
        &self.listed
    }

    pub(crate) fn case(&self, listed: &ListedCase) -> &PairedCase {
        &self.results.cases[listed.position]
    }

    /// The listed cases about which there is something to say.
    pub(crate) fn news(&self) -> impl Iterator<Item = &ListedCase> {
        self.listed.iter().filter(|listed| self.results.is_news(self.case(listed)))
    }

    pub(crate) fn listed_at(&self, position: usize) -> Option<&ListedCase> {
        self.listed.iter().find(|listed| listed.position == position)
    }

    /// The first score that the gate found to be worse, with today's cases where it fell most. Preferences have no
    /// value for one sample, so no line can be blamed for them.
    pub(crate) fn fallen_score(&self) -> Option<(&str, Vec<CaseKey>)> {
        let worse = self.results.measures.iter().filter(|result| result.shift == MeasureShift::Worse);
        let score = worse.filter_map(|result| result.test.score()).find(|score| !score.is_preference)?;
        let change = self.results.scores.iter().find(|change| change.name == score.name)?;
        let cases = change.falls.iter().map(|fall| &self.results.cases[fall.position]);
        Some((&score.name, cases.filter(|case| !case.is_removed).map(|case| case.key).collect()))
    }

    /// Today's cases that got worse, the surest first.
    pub(crate) fn regressions(&self) -> impl Iterator<Item = CaseKey> {
        let cases = self.listed.iter().map(|listed| self.case(listed));
        cases.filter(|case| case.standing.is_regression() && !case.is_removed).map(|case| case.key)
    }
}

fn cautions_of_diff(baseline: &Report, candidate: &Report, cases: &[PairedCase]) -> Vec<Problem> {
    let mut notes = Vec::new();
    let rests_on_little = |case: &PairedCase| match case.standing {
        Standing::Regressed => case.baseline_rate().of == 1 && case.candidate_rate().of == 1,
        standing => standing == Standing::Likely,
    };
    if cases.iter().any(rests_on_little) {
        let hint = "`promptmgr ci` draws more until it can; so does `run --repeat 10` on both sides";
        notes.push(Problem::new("so few samples cannot tell a regression from noise").hint(hint));
    }
    for report in [baseline, candidate].into_iter().filter(|report| report.head.partial) {
        notes.push(Problem::new("this report is partial: its run was stopped").in_file(&report.path));
    }
    let (before, now) = (&baseline.head.measures, &candidate.head.measures);
    for score in &now.scores {
        let name = &score.name;
        notes.extend(
            match before.score(name) {
                _ if score.is_preference => {
                    Some(format!("`{name}` takes a judge's calls, so only `ci` and `compare` have it"))
                }
                None if before.scores.is_empty() => {
                    Some(format!("the baseline has no scores, so `{name}` is not compared"))
                }
                None => Some(format!("the baseline has no score `{name}`")),
                Some(old) => {
                    (old != score).then(|| format!("`{name}` was measured in another way, and is not compared"))
                }
            }
            .map(Problem::new),
        );
    }
    if baseline.suite_id() != candidate.suite_id() {
        notes.push(Problem::new(format!("the baseline is of another suite, `{}`", baseline.suite_id())));
    }
    notes
}
