//! Gets the answers to the questions that checks and scores have about one output.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::judge::{self, Reasoned};
use crate::check::{Answer, CaseValues, CheckInput, Finding, FindingKind, Measured, Op, Output, Question, Wanted};
use crate::dataset::Case;
use crate::error::Problem;
use crate::model::store::Asking;
use crate::model::{ModelError, Reply, Request, cosine};
use crate::report::{Judged, Points};
use crate::subject::{ConnectedModel, fault_of_every_request};
use crate::tool::CaseTools;

/// A check on every item of a list asks once for each.
const MAX_QUESTIONS: usize = 100;

/// Whom questions go to.
#[derive(Clone, Copy, Default)]
pub(super) struct Advisers<'a> {
    pub(super) judge: Option<&'a ConnectedModel>,
    pub(super) embedder: Option<&'a ConnectedModel>,
    pub(super) functions: Option<&'a CaseTools>,
}

/// One answer that is to be graded.
#[derive(Clone, Copy)]
pub(super) struct Submission<'a> {
    pub(super) case: &'a Case,
    pub(super) output: &'a Output,
    /// Gives any other value that a path can start at.
    pub(super) root: &'a (dyn Fn(&str) -> Option<Value> + Sync),
    /// An app's whole answer, where only a part of it is the output.
    pub(super) whole_response: Option<&'a Value>,
    /// The sample whose account pays.
    pub(super) asking: &'a Arc<Asking>,
}

/// Why there is no grade.
#[derive(Clone)]
pub(super) enum Ungraded {
    Sample(Box<Finding>),
    /// No other sample would get one either.
    Suite(Problem),
}

impl Ungraded {
    pub(super) fn because(kind: FindingKind, message: impl Into<String>) -> Self {
        Self::Sample(Finding::new(kind, message).into())
    }

    pub(super) fn no_verdict(who: &str, cause: impl Display) -> Self {
        Self::because(FindingKind::NoVerdict, format!("{who} gave no verdict: {cause}"))
    }
}

/// Checks and scores do no I/O. They stop at a question, and are run again once it has its answer here.
pub(super) struct Consultation<'a> {
    submission: Submission<'a>,
    answers: Vec<(Question, Answer)>,
    /// Kept so that none of them is paid for twice.
    unanswered: Vec<(Question, Ungraded)>,
    pub(super) verdicts: Vec<Judged>,
    /// The `score`s that custom checks gave beside their verdicts, by the function's name.
    pub(super) scores_of_checks: BTreeMap<String, f64>,
}

impl<'a> Consultation<'a> {
    pub(super) fn new(submission: Submission<'a>) -> Self {
        let scores_of_checks = BTreeMap::new();
        Self { submission, answers: Vec::new(), unanswered: Vec::new(), verdicts: Vec::new(), scores_of_checks }
    }

    /// The output with the answers so far.
    pub(super) fn input(&self) -> CheckInput<'_> {
        let Submission { case, output, root, .. } = self.submission;
        CheckInput { case, output, root, answers: &self.answers }
    }

    /// Runs `measure` until it has no further question.
    pub(super) async fn measure(
        &mut self,
        advisers: Advisers<'_>,
        measure: impl Fn(CheckInput) -> Result<Measured, String>,
    ) -> Result<Measured, Ungraded> {
        loop {
            let measured = measure(self.input()).map_err(|cause| Ungraded::because(FindingKind::NoVerdict, cause))?;
            let Measured::Asks(question) = measured else { return Ok(measured) };
            self.answer(*question, advisers).await?;
        }
    }

    pub(super) async fn answer(&mut self, question: Question, advisers: Advisers<'_>) -> Result<(), Ungraded> {
        if let Some((_, cause)) = self.unanswered.iter().find(|(asked, _)| *asked == question) {
            return Err(cause.clone());
        }
        if self.answers.len() >= MAX_QUESTIONS {
            let message = format!("the checks ask more than the limit of {MAX_QUESTIONS} questions about this sample");
            return Err(Ungraded::because(FindingKind::Error, message));
        }
        let answer = match question.op {
            Op::Judge => self.ask_judge(&question, advisers.judge).await,
            Op::Similar => ask_embedder(&question, advisers.embedder, self.submission.asking).await,
            _ => self.ask_function(&question, advisers.functions).await,
        };
        match answer {
            Ok(answer) => self.answers.push((question, answer)),
            Err(cause) => {
                self.unanswered.push((question, cause.clone()));
                return Err(cause);
            }
        }
        Ok(())
    }

    async fn ask_judge(&mut self, question: &Question, judge: Option<&ConnectedModel>) -> Result<Answer, Ungraded> {
        let Submission { case, whole_response, asking, .. } = self.submission;
        let request = judge::request(question, case.input(), whole_response);
        let rubric = question.operand.clone();
        if let Wanted::Points(of) = question.wanted {
            let read = |reply: &Reply| judge::points(reply, question, of);
            let Reasoned { decision: given, reason } = decision_of(judge, request, asking, read).await?;
            self.verdicts.push(Judged {
                rubric,
                pass: None,
                points: Some(Points { given, of }),
                reason: reason.clone(),
            });
            return Ok(Answer::Number { number: given, reason });
        }
        let read = |reply: &Reply| judge::verdict(reply, question);
        let Reasoned { decision: holds, reason } = decision_of(judge, request, asking, read).await?;
        self.verdicts.push(Judged { rubric, pass: Some(holds), points: None, reason: reason.clone() });
        Ok(Answer::Verdict { holds, reason })
    }

    /// Runs a `custom` check or score, which is a function in the suite's tools module.
    async fn ask_function(&mut self, question: &Question, functions: Option<&CaseTools>) -> Result<Answer, Ungraded> {
        let Submission { case, output, root, .. } = self.submission;
        let wants_a_number = question.wanted == Wanted::Number;
        let who = format!(
            "the {} `{}`",
            if question.wanted == Wanted::Verdict { "check" } else { "function" },
            question.operand
        );
        let functions = functions.ok_or_else(|| Ungraded::no_verdict(&who, "the suite has no tools module"))?;
        let values = [
            ("input", Some(case.input())),
            ("expected", case.expected.clone()),
            ("output", Some(output.value.clone())),
            ("text", root("text")),
            ("toolCalls", root("toolCalls")),
        ];
        let mut context: Map<_, _> =
            values.into_iter().map(|(key, value)| (key.to_owned(), value.unwrap_or_default())).collect();
        context.extend(root("response").map(|response| ("response".to_owned(), response)));
        let called = functions.check(&question.operand, &question.value, context).await;
        let result = called.result.map_err(|error| Ungraded::no_verdict(&who, error))?;
        if question.wanted == Wanted::Value {
            return Ok(Answer::Value(result));
        }

        let reason = judge::clipped_reason(result["reason"].as_str().unwrap_or_default());
        let number = result.as_f64().or(result["score"].as_f64());
        // A `score` that is no number must not be made up for by a `pass` beside it.
        let has_broken_score = wants_a_number && result.get("score").is_some();
        match (number, result.as_bool().or(result["pass"].as_bool())) {
            (Some(number), _) if wants_a_number => Ok(Answer::Number { number, reason }),
            (_, Some(holds)) if !has_broken_score => {
                self.scores_of_checks.extend(number.map(|number| (question.operand.clone(), number)));
                Ok(Answer::Verdict { holds, reason })
            }
            _ => {
                let wanted =
                    if wants_a_number { "a number or `{score, reason}`" } else { "a boolean or `{pass, reason}`" };
                Err(Ungraded::no_verdict(&who, format!("it returned {}, and not {wanted}", crate::json::kind(&result))))
            }
        }
    }
}

/// Asks a judge. A reply that `read` has no use for is not kept in the cache.
pub(super) async fn decision_of<T>(
    judge: Option<&ConnectedModel>,
    request: Request,
    asking: &Arc<Asking>,
    read: impl Fn(&Reply) -> Result<Reasoned<T>, String>,
) -> Result<Reasoned<T>, Ungraded> {
    let who = "the judge";
    read(&ask_model(judge, who, request, asking).await?).map_err(|cause| {
        asking.uncache_last();
        Ungraded::no_verdict(who, cause)
    })
}

async fn ask_embedder(
    question: &Question,
    embedder: Option<&ConnectedModel>,
    asking: &Arc<Asking>,
) -> Result<Answer, Ungraded> {
    let who = "the embedding model";
    let texts = [crate::json::to_text(&question.value), question.operand.clone()];
    let reply = ask_model(embedder, who, Request::for_embeddings(&texts), asking).await?;
    let vectors = reply.vectors(texts.len()).map_err(|cause| Ungraded::no_verdict(who, cause))?;
    match cosine(&vectors[0], &vectors[1]) {
        Some(similarity) => Ok(Answer::Similarity(similarity)),
        None => Err(Ungraded::no_verdict(who, "a vector is all zeros")),
    }
}

async fn ask_model(
    model: Option<&ConnectedModel>,
    who: &str,
    request: Request,
    asking: &Arc<Asking>,
) -> Result<Reply, Ungraded> {
    let model = model.ok_or_else(|| Ungraded::no_verdict(who, "the suite has none"))?;
    let request = Request { params: Arc::clone(&model.target.params), ..request };
    let error = match model.for_sample(asking).complete(&request).await {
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
