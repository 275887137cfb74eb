//! Draws one sample: the subject answers a case, and the answer is graded.

use std::sync::Arc;

use serde_json::Value;

use super::grading::{Assessment, Grading};
use super::limits::SamplingLimits;
use crate::check::{Finding, FindingKind, Output};
use crate::dataset::Case;
use crate::error::Problem;
use crate::model::batch::Seat;
use crate::model::store::{Asking, Draw};
use crate::model::{Bill, Notices};
use crate::report::{Graded, Outcome, Paid, Sample, Side, take_secrets_out};
use crate::subject::{ConnectedModel, SampleScope, Subject, Transcript};

/// All that it takes to draw samples under one setup.
#[derive(Clone)]
pub(crate) struct Sampler {
    pub(crate) subject: Subject,
    pub(super) grading: Grading,
    pub(crate) limits: SamplingLimits,
    /// What its models have to tell the user.
    pub(super) notices: Notices,
    pub(crate) side: Side,
    /// Names the experiment that it serves, whose stored replies are kept apart from a run's.
    pub(super) trial: Option<String>,
    /// Whether each sample gets the decision trace that is in its answer.
    pub(super) extracts_trace: bool,
}

pub(super) struct Drawn {
    pub(super) graded: Graded,
    pub(super) paid: Paid,
    /// Why neither it nor any other can be graded. Its answer is paid for, and worth keeping.
    pub(super) fatal: Option<Problem>,
}

impl Sampler {
    /// The suite's own model.
    pub(crate) fn model(&self) -> &ConnectedModel {
        &self.subject.harness.model
    }

    /// Every model that a sample may ask, also for its grade.
    pub(super) fn models(&self) -> impl Iterator<Item = &ConnectedModel> {
        self.subject.harness.models().chain(self.grading.models())
    }

    /// The scope of a case's sample with this number, which counts from 0.
    pub(super) fn scope_for(&self, case_id: &str, number: u32, case: Option<&Case>) -> SampleScope {
        let draw = |side: Side| Draw {
            case: case_id.to_owned(),
            series: side.name().to_owned(),
            sample: number,
            trial: self.trial.clone(),
        };
        // A base's first pass is what a plain run recorded when that base was the candidate. In the same way, a
        // candidate whose change was taken back asks what a gate recorded of its base.
        let stand_in = (number == 0).then(|| draw(self.side.other()));
        let stubs = case.and_then(|case| case.tool_results.clone());
        self.subject.harness.scope_for(Asking::new(draw(self.side), stand_in), stubs)
    }

    /// With an earlier answer to the case, the subject is not asked, and that answer is only graded.
    ///
    /// An error means that no case can run.
    pub(super) async fn draw(
        &self,
        case: Case,
        number: u32,
        earlier_answer: Option<Graded>,
        seat: Option<Arc<Seat>>,
    ) -> Result<Drawn, Problem> {
        let scope = self.scope_for(&case.id, number, Some(&case));
        if let Some(seat) = seat {
            scope.asking.take_seat(seat);
        }
        let Transcript { mut sample, output, paid } = match earlier_answer {
            Some(earlier) => self.transcript_of(earlier),
            None => self.subject.answer(&case, &scope).await?,
        };
        let is_answered = output.is_some() && sample.findings.is_empty();
        let mut assessment = match &output {
            Some(output) => self.assess(&case, output, &scope, &mut sample).await,
            None => self.grading.assess_no_answer(&case),
        };
        sample.outcome = outcome_of(&sample.findings, output.is_some());
        assessment.put_into(&mut sample);
        let Assessment { grade, fatal, .. } = assessment;
        if sample.outcome != Outcome::NoEvidence {
            self.model().replies.end_sample(&scope.asking);
        }
        let grading_account = scope.asking.settle();
        sample.grading = grading_account.all;
        let mut graded = Graded {
            key: case.key(),
            input_hash: case.input_hash(),
            expected_hash: case.expected_hash(),
            id: case.id,
            line: case.line,
            expected: case.expected.unwrap_or_default(),
            tags: case.tags,
            known_failure: case.known_failure,
            output: output.map(|output| output.value).unwrap_or_default(),
            is_answered,
            schema_valid: grade.schema_valid,
            assertions: grade.assertions,
            sample,
        };
        // The checks have seen the real values, and nothing after them needs to.
        if take_secrets_out(&mut graded) {
            // Grading the masked answer again could give another outcome.
            graded.is_answered = false;
        }
        Ok(Drawn { graded, paid: Paid { model: paid, grading: grading_account.paid }, fatal })
    }

    /// Puts the findings in the sample.
    async fn assess(&self, case: &Case, output: &Output, scope: &SampleScope, sample: &mut Sample) -> Assessment {
        if self.extracts_trace {
            sample.trace = Some(sample.reasoning());
        }
        let mut assessment = self.grading.assess((case, output), scope, sample, &self.subject.known_prompt()).await;
        let findings = std::mem::take(&mut assessment.grade.findings);
        // A sample that has an output and a finding is of a flow or an app that went on without a source that was
        // down. If it then fails, or would score badly, that may be why, so the outage stays its finding.
        let is_unreviewed = findings.iter().any(|finding| finding.kind == FindingKind::Unreviewed);
        let may_have_suffered = !is_unreviewed && (!findings.is_empty() || self.grading.has_scores());
        let had_an_outage = !sample.findings.is_empty();
        if !(may_have_suffered && had_an_outage) {
            sample.findings = findings;
        }
        assessment
    }

    /// What the subject gave for an earlier sample, which costs nothing now.
    fn transcript_of(&self, earlier: Graded) -> Transcript {
        let output = self.output_of(&earlier);
        Transcript { sample: earlier.sample.ungraded(), output: Some(output), paid: Bill::default() }
    }

    pub(super) fn output_of(&self, Graded { output, sample, .. }: &Graded) -> Output {
        match output {
            // Reading the reply again tells the checks once more why it is no JSON.
            Value::String(text) if sample.value_at("text", "").is_some_and(|reply| reply == *text) => {
                Output::read(text, self.subject.harness.unwrap_json)
            }
            value => Output::of(value.clone()),
        }
    }
}

fn outcome_of(findings: &[Finding], has_output: bool) -> Outcome {
    match findings.first().map(|finding| finding.kind) {
        None => Outcome::Pass,
        Some(FindingKind::Outage) => Outcome::NoEvidence,
        Some(FindingKind::Unreviewed) => Outcome::Unreviewed,
        Some(FindingKind::Error | FindingKind::NoVerdict) => Outcome::Error,
        Some(_) if has_output => Outcome::Fail,
        Some(_) => Outcome::Error,
    }
}
