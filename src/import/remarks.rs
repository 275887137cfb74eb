//! What an import has to tell its user.

use crate::error::Problem;

#[derive(Default)]
pub(crate) struct Remarks {
    /// What was not carried over. No case that one of these concerns can pass.
    pub(crate) gaps: Vec<Problem>,
    /// What was carried over with a difference, or left out because no verdict depends on it.
    pub(crate) notes: Vec<Problem>,
}

impl Remarks {
    /// A default assertion is met once for each test and suite, and is listed once.
    pub(super) fn gap(&mut self, problem: &Problem) {
        if !self.gaps.contains(problem) {
            self.gaps.push(problem.clone());
        }
    }

    /// A note is given once, at the first place that it is about.
    pub(super) fn note(&mut self, problem: Problem) {
        if self.notes.iter().all(|earlier| earlier.message != problem.message) {
            self.notes.push(problem);
        }
    }
}
