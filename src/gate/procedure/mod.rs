//! Decides which samples to draw after the first pass, and what they show. `docs/gate.md` has the method.
//!
//! Samples are asked for in rounds and read in the dataset's order, so the same replies always lead to
//! the same verdict, whatever order they arrive in.

mod base_pass;
mod broad;
mod first_edition;
#[cfg(test)]
mod measure_simulation;
mod measures;
mod running_test;
mod second_look;
mod settle;
#[cfg(test)]
mod simulation;
mod source;
mod suspects;
mod terms;
mod tested_pairs;

pub(super) use base_pass::{complete_the_base, excuses_without_proof};
pub(super) use measures::MeasureTerms;
pub(super) use second_look::needs_a_second_look;
pub(super) use settle::{Procedure, Settlement};
pub(super) use source::{SampleRequest, SampleSource};
pub(super) use terms::{Edition, Terms};
