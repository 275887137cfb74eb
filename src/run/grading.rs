//! Grades a transcript: runs its checks, measures its scores, and reads its label.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::consultation::{Advisers, Consultation, Submission, Ungraded};
use crate::check::{Finding, FindingKind, Grade, Grader, Label, Measured, Output, Score, ScoreBar};
use crate::dataset::Case;
use crate::error::Problem;
use crate::report::{Judged, Sample};
use crate::subject::{ConnectedModel, Harness, SampleScope};

/// A suite's checks and scores, and whom they ask.
#[derive(Clone)]
pub(super) struct Grading {
    pub(super) grader: Arc<Grader>,
    pub(super) of_checks: GradingModels,
    /// Both sides of a gate have today's, so that they are measured alike.
    pub(super) of_scores: GradingModels,
    /// The same for the tools module, where a score is a function in it.
    pub(super) score_functions: Option<Box<Harness>>,
}

#[derive(Clone, Default)]
pub(super) struct GradingModels {
    pub(super) judge: Option<ConnectedModel>,
    pub(super) embedder: Option<ConnectedModel>,
}

/// All that grading has to say of a sample.
#[derive(Default)]
pub(super) struct Assessment {
    pub(super) grade: Grade,
    /// Why neither it nor any other sample can be graded.
    pub(super) fatal: Option<Problem>,
    verdicts: Vec<Judged>,
    scores: BTreeMap<String, f64>,
    unscored: BTreeMap<String, String>,
    unreadable: BTreeMap<String, String>,
    named_checks: BTreeMap<String, bool>,
    label: Option<Label>,
}

impl GradingModels {
    fn advisers<'a>(&'a self, scope: Option<&'a SampleScope>) -> Advisers<'a> {
        let functions = scope.and_then(|scope| scope.tools.as_deref());
        Advisers { judge: self.judge.as_ref(), embedder: self.embedder.as_ref(), functions }
    }
}

impl Grading {
    /// The models of its checks, which for today's suite are those of its scores too.
    pub(super) fn models(&self) -> impl Iterator<Item = &ConnectedModel> {
        self.of_checks.judge.iter().chain(&self.of_checks.embedder)
    }

    pub(super) fn has_scores(&self) -> bool {
        !self.grader.scoring.scores.is_empty()
    }

    /// The scores that a sample of this case gets.
    fn scores_on<'a>(&'a self, case: &'a Case) -> Vec<&'a Score> {
        let is_wanted = |score: &&Score| case.score_bar.as_ref().is_none_or(|bar| bar.name == score.name);
        self.grader.scoring.scores.iter().filter(|score| !score.is_preference()).filter(is_wanted).collect()
    }

    /// A sample that already has a finding has had an outage on the way, and is not measured.
    pub(super) async fn assess(
        &self,
        (case, output): (&Case, &Output),
        scope: &SampleScope,
        sample: &Sample,
        known_prompt: &str,
    ) -> Assessment {
        let mut assessment = Assessment::default();
        if self.grader.is_unreviewed(case) {
            assessment.lacks_a_grade(Ungraded::because(FindingKind::Unreviewed, "the case has no `expected` yet"));
            return assessment;
        }
        let root = |name: &str| sample.value_at(name, known_prompt);
        let whole_response = sample.app.as_ref().and_then(|app| app.response.as_ref());
        let submission = Submission { case, output, root: &root, whole_response, asking: &scope.asking };
        let mut consultation = Consultation::new(submission);
        if case.score_bar.is_none() {
            match self.check(&mut consultation, scope).await {
                Ok(grade) => assessment.grade = grade,
                Err(cause) => assessment.lacks_a_grade(cause),
            }
        }
        if sample.findings.is_empty()
            && assessment.fatal.is_none()
            && let Err(problem) = self.measure(case, &mut consultation, scope, &mut assessment).await
        {
            assessment.lacks_a_grade(Ungraded::Suite(problem));
        }
        assessment.verdicts = consultation.verdicts;
        assessment
    }

    async fn check(&self, consultation: &mut Consultation<'_>, scope: &SampleScope) -> Result<Grade, Ungraded> {
        loop {
            let graded = self.grader.grade(consultation.input());
            let mut grade = graded.map_err(|cause| Ungraded::because(FindingKind::Error, cause))?;
            let Some(question) = grade.question.take() else { return Ok(grade) };
            consultation.answer(question, self.of_checks.advisers(Some(scope))).await?;
        }
    }

    /// Measures a sample that has failed a check too, since a mean without the worst answers would flatter.
    async fn measure(
        &self,
        case: &Case,
        consultation: &mut Consultation<'_>,
        scope: &SampleScope,
        assessment: &mut Assessment,
    ) -> Result<(), Problem> {
        let classifier = self.grader.scoring.classifier.as_ref();
        assessment.label = classifier.and_then(|classifier| classifier.label_of(consultation.input()));

        let named_checks = if case.score_bar.is_none() { self.grader.named_checks_on(case) } else { Vec::new() };
        for (name, check) in named_checks {
            match consultation.measure(self.of_checks.advisers(Some(scope)), |input| check.measure(input)).await {
                Ok(Measured::Value { value, .. }) => {
                    assessment.named_checks.insert(name.to_owned(), value == 1.0);
                }
                Err(Ungraded::Suite(problem)) => return Err(problem),
                // The check's own finding says so, unless the sample has failed anyway.
                Ok(_) | Err(Ungraded::Sample(_)) => {}
            }
        }
        let is_free = |name: &String| self.grader.score(name).is_none();
        assessment
            .scores
            .extend(std::mem::take(&mut consultation.scores_of_checks).into_iter().filter(|(name, _)| is_free(name)));
        // A function's score says more than the pass rate of a check with the same name.
        assessment.named_checks.retain(|name, _| is_free(name) && !assessment.scores.contains_key(name));

        let functions = self.score_functions.as_ref().map(|harness| harness.scope_for(Arc::clone(&scope.asking), None));
        for score in self.scores_on(case) {
            let measured =
                consultation.measure(self.of_scores.advisers(functions.as_ref()), |input| score.measure(input));
            let finding = assessment.add_score(score, measured.await)?;
            if self.grader.enforces(score) && case.score_bar.is_none() {
                assessment.grade.findings.extend(finding);
            }
        }
        if let Some(bar) = &case.score_bar {
            assessment.grade.findings.extend(self.miss_of(bar, assessment));
        }
        Ok(())
    }

    fn miss_of(&self, ScoreBar { name, bar }: &ScoreBar, assessment: &Assessment) -> Option<Finding> {
        if let Some(cause) = assessment.unscored.get(name) {
            return Some(Finding::new(FindingKind::Outage, cause));
        }
        let value = assessment.scores.get(name)?;
        let misses = if self.grader.score(name)?.lower_is_better { value > bar } else { value < bar };
        misses.then(|| Finding::new(FindingKind::Check, format!("is {value}")).at(name))
    }

    /// For a sample whose subject is at fault for giving no answer: the worst of every score, and no label.
    pub(super) fn assess_no_answer(&self, case: &Case) -> Assessment {
        if self.grader.is_unreviewed(case) {
            return Assessment::default();
        }
        let expected = self.grader.scoring.classifier.as_ref().and_then(|classifier| classifier.expected_of(case));
        let named_checks = self.grader.named_checks_on(case).into_iter().map(|(name, _)| (name.to_owned(), false));
        Assessment {
            scores: self.scores_on(case).into_iter().map(|score| (score.name.clone(), score.worst())).collect(),
            named_checks: named_checks.filter(|(name, _)| self.grader.score(name).is_none()).collect(),
            label: expected.map(|expected| Label { expected, given: None }),
            ..Assessment::default()
        }
    }
}

impl Assessment {
    fn lacks_a_grade(&mut self, cause: Ungraded) {
        let finding = match cause {
            Ungraded::Sample(finding) => *finding,
            Ungraded::Suite(problem) => Finding::new(FindingKind::Outage, &self.fatal.insert(problem).message),
        };
        self.grade.findings = vec![finding];
    }

    /// Gives the finding that the score would fail the sample with.
    fn add_score(&mut self, score: &Score, measured: Result<Measured, Ungraded>) -> Result<Option<Finding>, Problem> {
        let (value, finding) = match measured {
            Ok(Measured::Value { value, reason }) => (value, score.shortfall(value, &reason)),
            Ok(Measured::Fault(finding)) => {
                self.unreadable.insert(score.name.clone(), finding.sentence());
                (score.worst(), Some(*finding))
            }
            Ok(Measured::Asks(_)) => return Ok(None),
            Err(Ungraded::Suite(problem)) => return Err(problem),
            Err(Ungraded::Sample(finding)) => {
                self.unscored.insert(score.name.clone(), finding.message.clone());
                return Ok(score.is_a_check_too().then_some(*finding));
            }
        };
        self.scores.insert(score.name.clone(), value);
        Ok(finding)
    }

    /// Gives a sample what was measured of it. One that is no evidence keeps only what the judge said.
    pub(super) fn put_into(&mut self, sample: &mut Sample) {
        sample.verdicts = std::mem::take(&mut self.verdicts);
        sample.unscored = std::mem::take(&mut self.unscored);
        if sample.outcome.passed().is_some() {
            sample.scores = std::mem::take(&mut self.scores);
            sample.unreadable = std::mem::take(&mut self.unreadable);
            sample.named_checks = std::mem::take(&mut self.named_checks);
            sample.label = self.label.take();
        }
    }
}
