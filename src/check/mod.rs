//! Judges a sample: its output's JSON Schema and keys, the checks, the scores and the label. Does no I/O.
//!
//! [`Grader`] holds all that a suite asks, and gives a [`Grade`], or a [`Question`] that has to be answered first.

mod assertions;
mod choices;
mod dialect;
mod difference;
mod finding;
mod grader;
mod label;
mod look_alike;
mod matching;
mod measured;
mod op;
mod operand;
mod output;
mod overlap;
mod path;
mod pattern;
mod place;
mod question;
mod rubrics;
mod rule;
mod schema;
mod schema_slips;
mod score;
mod score_spec;
mod spec;
mod template;
#[cfg(test)]
mod tests;
mod truth;
mod wrapper;

pub(crate) use assertions::Assertions;
pub(crate) use difference::differences;
pub(crate) use finding::{AssertionResult, CheckResult, Finding, FindingKind};
pub(crate) use grader::{Grade, Grader, Scoring};
pub(crate) use label::{Classifier, Label};
pub(crate) use look_alike::{code_points_apart, contains_in_any_form};
pub(crate) use measured::Measured;
pub(crate) use op::Comparison;
pub(crate) use output::Output;
pub(crate) use path::ValuePath;
pub(crate) use pattern::Pattern;
pub(crate) use place::Place;
pub(crate) use question::{Answer, Answers, Question, Wanted};
pub(crate) use rule::{CaseValues, Check, CheckInput, Leaf};
pub(crate) use schema::Schema;
pub(crate) use schema_slips::slips_in_schema;
pub(crate) use score::{Score, ScoreBar};
pub(crate) use spec::{CheckSpec, Op, Order};
pub(crate) use template::{Piece, Placeholder, Template, TemplateValues, fill_strings};
pub(crate) use truth::Truth;
pub(crate) use wrapper::unwrapped_schema;
