//! Notices an app that does badly on the base only because it runs from a copy. Its failures there would excuse the
//! candidate's.

use super::suite_gate::GitBaseline;
use crate::error::{Error, ErrorKind, Problem, shown};
use crate::report::{Outcome, PairedCase};
use crate::text::{count, quoted_list};

/// How the base's copy differs from the work tree, with the remedy for each.
pub(super) const MEND_THE_COPY: &str = "the base's copy lacks what git ignores, which `baseSetup` can make; it also lies in a hidden folder, \
     which `\"baseCopy\": \"temp\"` avoids";

const OR_MARK_THE_CASES: &str = "a case that failed before can be given a `knownFailure`";

/// `first_error` is what the first of the base's errors said.
pub(super) fn doubt(base: &GitBaseline, name: &str, cases: &[PairedCase], first_error: Option<&str>) -> Option<Error> {
    base.plan.suite.config.app.as_ref()?;
    let message = of_errors(name, cases, first_error).or_else(|| of_failures(base, name, cases))?;
    let problem = Problem::new(message).hint(format!("{MEND_THE_COPY}; {OR_MARK_THE_CASES}"));
    Some(Error::new(ErrorKind::Inconclusive, problem))
}

fn of_errors(name: &str, cases: &[PairedCase], first_error: Option<&str>) -> Option<String> {
    let is_untested = |case: &&PairedCase| {
        let only_had_errors = case.baseline.as_ref().is_some_and(|before| {
            before.first.outcome == Outcome::Error && before.tally.fail + case.baseline_again.fail == 0
        });
        let answers_wrongly = case.candidate.as_ref().is_some_and(|now| now.first.outcome == Outcome::Fail);
        only_had_errors && answers_wrongly && fails_on_both_sides(case)
    };
    let untested = cases.iter().filter(is_untested).count();
    let cause = first_error.map(|cause| format!(": {cause}")).unwrap_or_default();
    (untested > 0)
        .then(|| format!("`{name}` has no answer to {} to compare with{cause}", count(untested, "failing case")))
}

/// An app that finds no index may well answer that it does not know, and still pass the cases that expect so.
fn of_failures(base: &GitBaseline, name: &str, cases: &[PairedCase]) -> Option<String> {
    let failing = cases.iter().filter(|case| fails_on_both_sides(case)).count();
    let counted = cases.iter().filter(|case| !case.is_known_failure() && !case.is_removed).count();
    if failing * 2 <= counted || base.ignored_files.is_empty() {
        return None;
    }
    let files = quoted_list(base.ignored_files.iter().map(|path| shown(path).display().to_string()));
    Some(format!("{failing} of {counted} cases fail on `{name}` too, perhaps only because its copy lacks {files}"))
}

fn fails_on_both_sides(case: &PairedCase) -> bool {
    let counts = !case.is_known_failure() && !case.is_removed;
    counts && case.candidate_rate().is_none() && case.known_baseline_rate().is_none()
}
