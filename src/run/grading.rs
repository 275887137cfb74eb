//! Grades a transcript, and answers the questions that its checks have on the way.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::judge;
use crate::check::{Answer, CaseValues, CheckInput, Finding, FindingKind, Grade, Grader, Op, Output, Question};
use crate::dataset::Case;
use crate::error::Problem;
use crate::model::{ModelError, Reply, Request, cosine};
use crate::report::{Judged, Sample};
use crate::subject::{ConnectedModel, SampleScope, fault_of_every_request};
use crate::text::clip_words;

/// A check on every item of a list asks once for each.
const MAX_QUESTIONS: usize = 100;
const MAX_REASON_LENGTH: usize = 2000;

/// A suite's checks, and the models that they ask.
#[derive(Clone)]
pub(super) struct Grading {
    pub(super) grader: Arc<Grader>,
    pub(super) judge: Option<ConnectedModel>,
    pub(super) embedder: Option<ConnectedModel>,
}

/// One answer that is to be graded.
#[derive(Clone, Copy)]
pub(super) struct Submission<'a> {
    pub(super) case: &'a Case,
    pub(super) output: &'a Output,
    pub(super) scope: &'a SampleScope,
    /// The system message that the sample leaves out.
    pub(super) known_prompt: &'a str,
}

/// Why there is no grade.
pub(super) enum Ungraded {
    Sample(Box<Finding>),
    /// No other sample would get one either.
    Suite(Problem),
}

impl Ungraded {
    fn because(kind: FindingKind, message: impl Into<String>) -> Self {
        Self::Sample(Finding::new(kind, message).into())
    }

    fn no_verdict(who: &str, cause: impl Display) -> Self {
        Self::because(FindingKind::NoVerdict, format!("{who} gave no verdict: {cause}"))
    }
}

impl Grading {
    pub(super) fn models(&self) -> impl Iterator<Item = &ConnectedModel> {
        self.judge.iter().chain(&self.embedder)
    }

    /// What a judge says is added to the sample.
    pub(super) async fn grade(&self, submission: Submission<'_>, sample: &mut Sample) -> Result<Grade, Ungraded> {
        let Submission { case, output, known_prompt, .. } = submission;
        if self.grader.is_unreviewed(case) {
            return Err(Ungraded::because(FindingKind::Unreviewed, "the case has no `expected` yet"));
        }
        // Checks do no I/O. They stop at a question, and are run again once it has its answer.
        let mut answers = Vec::new();
        loop {
            let graded = {
                let root = |name: &str| sample.value_at(name, known_prompt);
                self.grader.grade(CheckInput { case, output, root: &root, answers: &answers })
            };
            let mut grade = graded.map_err(|cause| Ungraded::because(FindingKind::Error, cause))?;
            let Some(question) = grade.question.take() else { return Ok(grade) };
            if answers.len() == MAX_QUESTIONS {
                let message =
                    format!("the checks ask more than the limit of {MAX_QUESTIONS} questions about this sample");
                return Err(Ungraded::because(FindingKind::Error, message));
            }
            let answer = match question.op {
                Op::Judge => self.ask_judge(&question, submission, sample).await?,
                Op::Similar => self.ask_embedder(&question, submission.scope).await?,
                _ => ask_function(&question, submission, sample).await?,
            };
            answers.push((question, answer));
        }
    }

    async fn ask_judge(
        &self,
        question: &Question,
        submission: Submission<'_>,
        sample: &mut Sample,
    ) -> Result<Answer, Ungraded> {
        let who = "the judge";
        let whole_response = sample.app.as_ref().and_then(|app| app.response.as_ref());
        let request = judge::request(question, submission.case.input(), whole_response);
        let reply = ask_model(self.judge.as_ref(), who, request, submission.scope).await?;
        let verdict = match judge::verdict(&reply, question) {
            Ok(verdict) => verdict,
            Err(cause) => {
                submission.scope.asking.uncache_last();
                return Err(Ungraded::no_verdict(who, cause));
            }
        };
        let reason = clip_words(&verdict.reason, MAX_REASON_LENGTH).into_owned();
        sample.verdicts.push(Judged { rubric: question.operand.clone(), pass: verdict.pass, reason: reason.clone() });
        Ok(Answer::Verdict { holds: verdict.pass, reason })
    }

    async fn ask_embedder(&self, question: &Question, scope: &SampleScope) -> Result<Answer, Ungraded> {
        let who = "the embedding model";
        let texts = [crate::json::to_text(&question.value), question.operand.clone()];
        let reply = ask_model(self.embedder.as_ref(), who, Request::for_embeddings(&texts), scope).await?;
        let vectors = reply.vectors(texts.len()).map_err(|cause| Ungraded::no_verdict(who, cause))?;
        match cosine(&vectors[0], &vectors[1]) {
            Some(similarity) => Ok(Answer::Similarity(similarity)),
            None => Err(Ungraded::no_verdict(who, "a vector is all zeros")),
        }
    }
}

async fn ask_model(
    model: Option<&ConnectedModel>,
    who: &str,
    request: Request,
    scope: &SampleScope,
) -> Result<Reply, Ungraded> {
    let model = model.ok_or_else(|| Ungraded::no_verdict(who, "the suite has none"))?;
    let request = Request { params: Arc::clone(&model.target.params), ..request };
    let error = match model.for_sample(&scope.asking).complete(&request).await {
        Ok(reply) => return Ok(reply),
        Err(error) => error,
    };
    if let Some(problem) = fault_of_every_request(&error, &model.target.provider) {
        return Err(Ungraded::Suite(Problem { message: format!("{who}: {}", problem.message), ..problem }));
    }
    Err(match error {
        ModelError::Unavailable { .. } => {
            Ungraded::because(FindingKind::Outage, format!("{who} gave no verdict: {error}"))
        }
        _ => Ungraded::no_verdict(who, error),
    })
}

/// Runs a `custom` check, which is a function in the suite's tools module.
async fn ask_function(question: &Question, submission: Submission<'_>, sample: &Sample) -> Result<Answer, Ungraded> {
    let Submission { case, output, scope, .. } = submission;
    let who = format!("the check `{}`", question.operand);
    let tools = scope.tools.as_ref().ok_or_else(|| Ungraded::no_verdict(&who, "the suite has no tools module"))?;
    let values = [
        ("input", Some(case.input())),
        ("expected", case.expected.clone()),
        ("output", Some(output.value.clone())),
        ("text", sample.value_at("text", "")),
        ("toolCalls", sample.value_at("toolCalls", "")),
    ];
    let mut context: Map<_, _> =
        values.into_iter().map(|(key, value)| (key.to_owned(), value.unwrap_or_default())).collect();
    context.extend(sample.value_at("response", "").map(|response| ("response".to_owned(), response)));
    let called = tools.check(&question.operand, &question.value, context).await;
    let result = called.result.map_err(|error| Ungraded::no_verdict(&who, error))?;
    let Some(holds) = result.as_bool().or(result["pass"].as_bool()) else {
        let cause = format!("it returned {}, and not a boolean or `{{pass, reason}}`", crate::json::kind(&result));
        return Err(Ungraded::no_verdict(&who, cause));
    };
    let reason = result.get("reason").and_then(Value::as_str).unwrap_or_default();
    Ok(Answer::Verdict { holds, reason: clip_words(reason, MAX_REASON_LENGTH).into() })
}
