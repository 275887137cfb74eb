//! What a check or a score has to ask outside: a judge, an embedding model, or a function of the user's.

use serde_json::Value;

use super::Op;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Question {
    pub(crate) op: Op,
    /// The rubric, the text to be near to, or the function's name.
    pub(crate) operand: String,
    pub(crate) value: Value,
    /// What a judge is to see besides, such as the documents behind an answer.
    pub(crate) context: Option<Value>,
    pub(crate) wanted: Wanted,
}

/// The kind of answer that a judge or a function has to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Verdict,
    Number,
    /// A number from 1 up to this.
    Points(u32),
    /// Whatever a check's `transform` makes of the value.
    Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Verdict { holds: bool, reason: String },
    Number { number: f64, reason: String },
    Similarity(f64),
    Value(Value),
}

/// The questions about one sample that are settled.
pub(crate) type Answers = [(Question, Answer)];

impl Question {
    pub(super) fn answer_in<'a>(&self, answers: &'a Answers) -> Option<&'a Answer> {
        answers.iter().find(|(asked, _)| asked == self).map(|(_, answer)| answer)
    }
}
