//! What came of measuring a sample by a score, or by a check that has a name.

use super::{Finding, Question};

pub(crate) enum Measured {
    Value {
        value: f64,
        reason: String,
    },
    /// The output has nothing that can be scored, which gives it the worst score.
    Fault(Box<Finding>),
    /// This has to be answered first.
    Asks(Box<Question>),
}

impl Measured {
    pub(super) fn of(value: f64) -> Self {
        Self::Value { value, reason: String::new() }
    }
}
