//! What a check has to ask outside: a judge, an embedding model, or a function of the user's.

use serde_json::Value;

use super::Op;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Question {
    pub(crate) op: Op,
    /// The rubric, the text to be near to, or the function's name.
    pub(crate) operand: String,
    pub(crate) value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Verdict { holds: bool, reason: String },
    Similarity(f64),
}

/// The questions about one sample that are settled.
pub(crate) type Answers = [(Question, Answer)];
