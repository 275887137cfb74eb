//! Notices an app that does badly on the base only because it runs from a copy. Its failures there would excuse the
//! candidate's.

use std::path::PathBuf;

use super::suite_gate::GitBaseline;
use crate::error::{Error, ErrorKind, Problem, shown};
use crate::report::{Outcome, PairedCase};
use crate::text::{count, quoted_list};

/// How the base's copy differs from the work tree, with the remedy for each.
pub(super) const MEND_THE_COPY: &str = "the base's copy lacks what git ignores, which `baseSetup` can make; it also lies in a hidden folder, \
     which `\"baseCopy\": \"temp\"` avoids";

const FILES_NAMED: usize = 3;
/// Fewer may well be a suite's hard cases, as under `--tag`.
const MIN_DOUBTED_FAILURES: usize = 3;

/// `first_error` is what the first of the base's errors said.
pub(super) fn doubt(base: &GitBaseline, name: &str, cases: &[PairedCase], first_error: Option<&str>) -> Option<Error> {
    if base.ignored_files.is_empty() {
        return None;
    }
    let first_error = first_error.unwrap_or_default();
    let is_in_the_error =
        |path: &PathBuf| path.file_name().is_some_and(|it| first_error.contains(&*it.to_string_lossy()));
    let mut files: Vec<&PathBuf> = base.ignored_files.iter().collect();
    files.sort_by_key(|path| !is_in_the_error(path));
    let files = quoted_list(files.iter().take(FILES_NAMED).map(|path| shown(path).display().to_string()));

    // An error on both sides is most likely one and the same, unless the base's is about a file that only it lacks.
    let names_a_missing_file = base.ignored_files.iter().any(is_in_the_error);
    let is_untested =
        |case: &&PairedCase| only_has_errors_on_the_base(case) && (answers_wrongly(case) || names_a_missing_file);
    let counting = || cases.iter().filter(|case| !case.is_known_failure() && !case.is_removed);
    let failing = || counting().filter(|case| case.candidate_rate().is_none() && case.known_baseline_rate().is_none());
    let untested = failing().filter(is_untested).count();
    // An app that finds no index may well answer that it does not know, and still pass the cases that expect so.
    let counted = counting().count();
    let failures = failing().count();
    let what_happened = if untested > 0 {
        format!("`{name}` has no answer to {} to compare with", count(untested, "failing case"))
    } else if failures >= MIN_DOUBTED_FAILURES && failures * 2 > counted {
        format!("{failures} of {counted} cases fail on `{name}` too")
    } else {
        return None;
    };
    let problem = Problem::new(format!("{what_happened}, perhaps only because its copy lacks {files}"));
    let hint = "make what it needs in `baseSetup`, or give a case that failed before a `knownFailure`";
    Some(Error::new(ErrorKind::Inconclusive, problem.hint(hint)))
}

fn only_has_errors_on_the_base(case: &PairedCase) -> bool {
    let wrong_answers = case.baseline.as_ref().map_or(0, |before| before.tally.fail) + case.baseline_again.fail;
    case.began_with_an_error_on_the_baseline() && wrong_answers == 0
}

fn answers_wrongly(case: &PairedCase) -> bool {
    case.candidate.as_ref().is_some_and(|now| now.first.outcome == Outcome::Fail)
}
