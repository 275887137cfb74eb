//! Judges an output: its JSON Schema, its keys and the checks on its fields. Does no I/O.
//!
//! [`Grader`] holds all that a suite asks of an output, and gives a [`Grade`].

mod assertions;
mod condition;
mod difference;
mod grader;
mod op;
mod output;
mod path;
mod pattern;
mod schema;

pub(crate) use assertions::Assertions;
pub(crate) use condition::{Comparison, ConditionSpec};
pub(crate) use difference::differences;
pub(crate) use grader::{AssertionResult, CheckResult, Finding, FindingKind, Grade, Grader};
pub(crate) use op::{Check, Op};
pub(crate) use output::Output;
pub(crate) use path::ValuePath;
pub(crate) use pattern::Pattern;
pub(crate) use schema::Schema;
