//! Has a judge compare two answers to one case, blind and in both orders.

use std::sync::Arc;

use super::Sampler;
use super::consultation::{Ungraded, decision_of};
use super::journal::Entry;
use super::judge::{self, Reasoned, Winner};
use crate::check::{CaseValues, CheckInput, Question, Score};
use crate::dataset::{Case, CaseKey};
use crate::error::Problem;
use crate::model::Reply;
use crate::model::store::{Account, Asking, Draw};
use crate::report::{Graded, Preference, Ruling};
use crate::text::clip_words;

const MAX_REASON_LENGTH: usize = 400;

/// Two answers, and the preference that they are to be compared by.
pub(super) struct AnswerPair<'a> {
    pub(super) score: &'a str,
    pub(super) case: &'a Case,
    pub(super) old: &'a Entry,
    pub(super) new: &'a Entry,
    /// Sets the judge's stored replies apart from those about another old side.
    pub(super) old_lane: &'a str,
}

impl AnswerPair<'_> {
    /// The same for the same two samples, and for no others.
    pub(super) fn digest(&self) -> CaseKey {
        let side =
            |entry: &Entry| serde_json::json!([entry.number, entry.graded.output, entry.graded.sample.latency_ms]);
        let case = [self.case.key(), self.case.input_hash(), self.case.expected_hash()];
        CaseKey::of(&serde_json::json!([self.score, case, side(self.old), side(self.new)]).to_string())
    }
}

impl Sampler {
    /// The ruling, and what it took. An error means that no other pair could be judged either.
    pub(super) async fn compare(&self, pair: &AnswerPair<'_>) -> (Result<Ruling, Problem>, Account) {
        let draw = Draw {
            case: pair.case.id.clone(),
            series: self.side.name().to_owned(),
            sample: pair.new.number,
            trial: Some(format!("prefer {} to {}", pair.score, pair.old_lane)),
        };
        let asking = Asking::new(draw, None);
        let ruling = match self.rule_on(pair, &asking).await {
            Ok(ruling) => Ok(ruling),
            Err(Ungraded::Sample(finding)) => Ok(ruling(Preference::Lost, &finding.message)),
            Err(Ungraded::Suite(problem)) => Err(problem),
        };
        (ruling, asking.settle())
    }

    async fn rule_on(&self, pair: &AnswerPair<'_>, asking: &Arc<Asking>) -> Result<Ruling, Ungraded> {
        let (old, new) = (&pair.old.graded, &pair.new.graded);
        let is_evidence = old.sample.outcome.passed().is_some() && new.sample.outcome.passed().is_some();
        let Some(score) = self.grading.grader.score(pair.score).filter(|_| is_evidence) else {
            return Ok(ruling(Preference::Lost, "an outage took one of the two answers"));
        };
        let are_answers_equal = old.output == new.output;
        let (old, new) = match (self.entry_of(old, score, pair.case)?, self.entry_of(new, score, pair.case)?) {
            (None, None) if !are_answers_equal => {
                return Ok(ruling(Preference::Lost, "neither answer has anything at its `path` or `context`"));
            }
            (old, new) if old == new => return Ok(Preference::Equal.into()),
            (Some(old), Some(new)) => (old, new),
            (Some(_), None) => return Ok(ruling(Preference::Old, "the new side has no answer to compare")),
            (None, _) => return Ok(Preference::NewByDefault.into()),
        };
        let old_first = self.winner_of(&old, &new, pair.case, asking).await?;
        let new_first = self.winner_of(&new, &old, pair.case, asking).await?;
        if let Some(judge) = &self.grading.of_scores.judge {
            judge.replies.end_sample(asking);
        }
        Ok(match (old_first.decision, new_first.decision) {
            (Winner::First, Winner::Second) => ruling(Preference::Old, &old_first.reason),
            (Winner::Second, Winner::First) => Preference::New.into(),
            (Winner::Tie, Winner::Tie) => Preference::Tie.into(),
            _ => Preference::Contradiction.into(),
        })
    }

    /// What the judge is to see of a sample, unless its subject gave nothing of the kind.
    fn entry_of(&self, graded: &Graded, score: &Score, case: &Case) -> Result<Option<Question>, Ungraded> {
        if graded.output.is_null() {
            return Ok(None);
        }
        let output = self.output_of(graded);
        let root = |name: &str| graded.sample.value_at(name, "");
        let entry = score.entry_in_a_comparison(CheckInput { case, output: &output, root: &root, answers: &[] });
        entry.map_err(|cause| Ungraded::no_verdict("the judge", format!("its rubric {cause}")))
    }

    async fn winner_of(
        &self,
        first: &Question,
        second: &Question,
        case: &Case,
        asking: &Arc<Asking>,
    ) -> Result<Reasoned<Winner>, Ungraded> {
        let request = judge::comparison(first, second, case.input());
        let read = |reply: &Reply| judge::winner(reply, first, second);
        decision_of(self.grading.of_scores.judge.as_ref(), request, asking, read).await
    }
}

fn ruling(preference: Preference, reason: &str) -> Ruling {
    Ruling { preference, reason: clip_words(reason, MAX_REASON_LENGTH).into_owned() }
}
