//! Grades a sample, and answers the questions that its checks have on the way.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::judge;
use super::sampler::{Sampler, fatal};
use crate::check::{Answer, CaseValues, CheckInput, Finding, FindingKind, Grade, Op, Output, Question};
use crate::dataset::Case;
use crate::error::Problem;
use crate::model::store::Asking;
use crate::model::{ModelError, Reply, Request, cosine};
use crate::report::{Judged, Sample};
use crate::text::clip_words;
use crate::tool::CaseTools;

/// A check on every item of a list asks once for each.
const MAX_QUESTIONS: usize = 100;

pub(super) struct Grading<'a> {
    pub(super) sampler: &'a Sampler,
    pub(super) case: &'a Case,
    pub(super) output: &'a Output,
    pub(super) asking: &'a Arc<Asking>,
    pub(super) tools: Option<&'a CaseTools>,
}

/// Why there is no grade.
pub(super) enum Ungraded {
    Sample(Box<Finding>),
    /// No other sample would get one either.
    Suite(Problem),
}

fn no_verdict(who: &str, cause: impl std::fmt::Display) -> Ungraded {
    Ungraded::Sample(Finding::new(FindingKind::NoVerdict, format!("{who} gave no verdict: {cause}")).into())
}

impl Grading<'_> {
    pub(super) async fn grade(&self, sample: &mut Sample) -> Result<Grade, Ungraded> {
        let mut answers = Vec::new();
        while answers.len() <= MAX_QUESTIONS {
            let graded = {
                let root =
                    |name: &str| sample.value_at(name, &self.sampler.suite.instructed(&self.sampler.suite.prompt.text));
                self.sampler.suite.grader.grade(CheckInput {
                    case: self.case,
                    output: self.output,
                    root: &root,
                    answers: &answers,
                })
            };
            let mut grade = graded.map_err(|cause| Ungraded::Sample(Finding::new(FindingKind::Error, cause).into()))?;
            let Some(question) = grade.question.take() else { return Ok(grade) };
            let answer = match question.op {
                Op::Judge => self.ask_judge(&question, sample).await?,
                Op::Similar => self.ask_embedder(&question).await?,
                _ => self.ask_function(&question, sample).await?,
            };
            answers.push((question, answer));
        }
        let message = format!("the checks ask more than the limit of {MAX_QUESTIONS} questions about this sample");
        Err(Ungraded::Sample(Finding::new(FindingKind::Error, message).into()))
    }

    async fn ask(&self, op: Op, who: &str, request: Request) -> Result<Reply, Ungraded> {
        let helper = if op == Op::Judge { &self.sampler.judge } else { &self.sampler.embedder };
        let (target, replies) = helper.as_ref().ok_or_else(|| no_verdict(who, "the suite has none"))?;
        let model = replies.for_draw(&target.identity, target.price(), self.asking);
        model.complete(&Request { params: Arc::clone(&target.params), ..request }).await.map_err(|error| {
            match (fatal(&error, &target.provider), error) {
                (Some(problem), _) => {
                    Ungraded::Suite(Problem { message: format!("{who}: {}", problem.message), ..problem })
                }
                (_, error @ ModelError::Unavailable { .. }) => Ungraded::Sample(
                    Finding::new(FindingKind::Outage, format!("{who} gave no verdict: {error}")).into(),
                ),
                (_, error) => no_verdict(who, error),
            }
        })
    }

    async fn ask_judge(&self, question: &Question, sample: &mut Sample) -> Result<Answer, Ungraded> {
        let reply = self.ask(Op::Judge, "the judge", judge::request(question, self.case.input())).await?;
        let verdict = judge::verdict(&reply, question)
            .inspect_err(|_| self.asking.uncache_last())
            .map_err(|cause| no_verdict("the judge", cause))?;
        let reason = clip_words(&verdict.reason, 2000).into_owned();
        sample.verdicts.push(Judged { rubric: question.operand.clone(), pass: verdict.pass, reason: reason.clone() });
        Ok(Answer::Verdict { holds: verdict.pass, reason })
    }

    async fn ask_embedder(&self, question: &Question) -> Result<Answer, Ungraded> {
        let (who, texts) = ("the embedding model", [crate::json::to_text(&question.value), question.operand.clone()]);
        let reply = self.ask(Op::Similar, who, Request::for_embeddings(&texts)).await?;
        let vectors = reply.vectors(texts.len()).map_err(|cause| no_verdict(who, cause))?;
        cosine(&vectors[0], &vectors[1]).map(Answer::Similarity).ok_or_else(|| no_verdict(who, "a vector is all zeros"))
    }

    async fn ask_function(&self, question: &Question, sample: &Sample) -> Result<Answer, Ungraded> {
        let who = format!("the check `{}`", question.operand);
        let tools = self.tools.ok_or_else(|| no_verdict(&who, "the suite has no tools module"))?;
        let of_sample = ["text", "toolCalls"].map(|name| (name, sample.value_at(name, "")));
        let of_case = [
            ("input", Some(self.case.input())),
            ("expected", self.case.expected.clone()),
            ("output", Some(self.output.value.clone())),
        ];
        let context: Map<_, _> = of_case
            .into_iter()
            .chain(of_sample)
            .map(|(key, value)| (key.to_owned(), value.unwrap_or_default()))
            .collect();
        let result = tools.check(&question.operand, &question.value, context).await.result;
        let result = result.map_err(|error| no_verdict(&who, error))?;
        let holds = result.as_bool().or(result["pass"].as_bool()).ok_or_else(|| {
            no_verdict(
                &who,
                format!("it returned {}, and not a boolean or `{{pass, reason}}`", crate::json::kind(&result)),
            )
        })?;
        let reason = result.get("reason").and_then(Value::as_str).unwrap_or_default();
        Ok(Answer::Verdict { holds, reason: clip_words(reason, 2000).into() })
    }
}
